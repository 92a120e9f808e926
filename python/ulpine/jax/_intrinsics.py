"""Calls of ulpine's intrinsics (passes/intrinsics.h) from JAX programs, on any back end."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from ulpine import _core
from ulpine._core import ElementType
from ulpine.jax._plugin import PLATFORM

Config = tuple[tuple[str, str | int | bool], ...]
Results = tuple[jax.ShapeDtypeStruct, ...]


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def call(target: str, config: Config, results: Results, *operands: jax.Array) -> list[jax.Array]:
    """Part of the program on ulpine, and a callback elsewhere. vmap adds leading dimensions."""

    def inline(*operands: jax.Array) -> Any:
        function = jax.ffi.ffi_call(target, results, vmap_method="broadcast_all")
        return list(function(*operands, **dict(config)))

    def called_back(*operands: jax.Array) -> Any:
        run = functools.partial(_run, target, config, results, operands[0].ndim)
        return jax.pure_callback(run, list(results), *operands, vmap_method="broadcast_all")

    return list(lax.platform_dependent(*operands, default=called_back, **{PLATFORM: inline}))


def _run(
    target: str, config: Config, results: Results, unbatched_rank: int, *operands: jax.Array
) -> list[np.ndarray[Any, Any]]:
    batch = operands[0].shape[: operands[0].ndim - unbatched_rank]
    shapes = [_shape_text(result.dtype, batch + result.shape) for result in results]
    fields = ", ".join(f"{name} = {_value_text(value)}" for name, value in config)
    lines = [
        f"p{i} = {_shape_text(x.dtype, x.shape)} parameter({i})" for i, x in enumerate(operands)
    ]
    lines.append(
        f"y = {shapes[0] if len(shapes) == 1 else '(' + ', '.join(shapes) + ')'}"
        f" custom-call({', '.join(f'p{i}' for i in range(len(operands)))}),"
        f' custom_call_target="{target}", backend_config={{{fields}}}'
    )
    values = _compile("\n".join(lines))(*map(np.asarray, operands))
    return [np.asarray(value) for value in (values if len(shapes) > 1 else [values])]


_compile = functools.lru_cache(maxsize=256)(_core.compile)


def _shape_text(dtype: Any, shape: Sequence[int]) -> str:
    return f"{ElementType(dtype)}[{','.join(map(str, shape))}]"


def _value_text(value: str | int | bool) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).lower()
