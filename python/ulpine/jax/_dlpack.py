"""DLPack for JAX arrays on ulpine. JAX offers it only on the platforms that it knows."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from ulpine import _core
from ulpine.jax import _private

_HOST = (1, 0)  # DLPack's device type and number for ordinary memory.


def register(platform: str, *, is_default: bool) -> None:
    _private.override_array_method(platform, "__dlpack__", _export)
    _private.override_array_method(platform, "__dlpack_device__", lambda _: _HOST)
    _private.override_dlpack_import(platform, _import)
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


def _export(array: jax.Array | np.ndarray[Any, Any], **options: Any) -> Any:
    host = np.asarray(array)
    shared = np.asarray(_WritableBytes(host)).view(host.dtype).reshape(host.shape)
    return _core.asliteral(shared).__dlpack__(**options)


def _import(capsule: Any, device: Any, copy: bool | None, view: Callable[[Any], Any]) -> Any:
    literal = _core.from_dlpack(capsule, copy=False if copy is False else None)
    host = np.asarray(literal)
    is_packed = literal.nbytes != host.nbytes
    if host.flags.c_contiguous and not is_packed and not copy:
        return view(_export(host))
    if copy is False:
        raise ValueError("copy=False, but JAX can share only row-major arrays of whole bytes")
    with jax.default_device(device):
        return jax.device_put(host)
