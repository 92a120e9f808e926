"""DLPack for JAX arrays on ulpine. JAX offers it only on the platforms that it knows."""

from typing import Any

import jax
import numpy as np

from ulpine import _core
from ulpine.jax import _private

_HOST = (1, 0)  # DLPack's device type and number for ordinary memory.


def register(platform: str, *, is_default: bool) -> None:
    _private.override_array_method(platform, "__dlpack__", _export)
    _private.override_array_method(platform, "__dlpack_device__", lambda _: _HOST)
    if is_default:
        _private.import_host_dlpack_to(platform)


class _WritableBytes:
    """The memory of a read-only array. Consumers older than DLPack 1.0 share no other kind."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        self._array = array
        self.__array_interface__ = {
            "data": (array.ctypes.data, False),
            "shape": (array.nbytes,),
            "typestr": "|u1",
            "version": 3,
        }


def _export(array: jax.Array, **options: Any) -> Any:
    host = np.asarray(array)
    shared = np.asarray(_WritableBytes(host)).view(host.dtype).reshape(host.shape)
    return _core.asliteral(shared).__dlpack__(**options)
