"""ulpine in JAX. The back end needs no import: select it with `JAX_PLATFORMS=ulpine`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ulpine.jax._audit import audit
    from ulpine.jax._export import to_hlo
    from ulpine.jax._quantized import Quantized, matmul, quantize, round_to
    from ulpine.jax._retype import retype

__all__ = ["Quantized", "audit", "matmul", "quantize", "retype", "round_to", "to_hlo"]

# Each name's module, which is imported on first use so that ulpine works without JAX.
_MODULES = {
    "Quantized": "_quantized",
    "audit": "_audit",
    "matmul": "_quantized",
    "quantize": "_quantized",
    "retype": "_retype",
    "round_to": "_quantized",
    "to_hlo": "_export",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
