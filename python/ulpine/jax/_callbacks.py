"""Python functions that compiled programs call: debug.print, pure_callback, io_callback, checks."""

import uuid
import weakref
from collections.abc import Sequence
from typing import Any

from ulpine import _core
from ulpine.errors import InvalidInput
from ulpine.jax import _private

_TARGET = "ulpine.python_callback"

_callbacks: weakref.WeakValueDictionary[str, _private.HostCallback] = weakref.WeakValueDictionary()


def register(platform: str) -> None:
    _core._register_python_call(_TARGET, _call)
    _private.route_callbacks(platform, _TARGET, _name_callback)
    for primitive in ("debug_callback", "debug_print", "check"):
        _private.set_rule(platform, primitive, _private.cpu_rule(primitive))


def _name_callback(callback: _private.HostCallback) -> str:
    name = uuid.uuid4().hex  # A saved program must not find another process's callback.
    _callbacks[name] = callback
    return name


def _call(config: str, operands: list[Any]) -> Sequence[Any]:
    name = config.split('"')[1]  # {name = "5e2c..."}
    callback = _callbacks.get(name)
    if callback is None:
        raise InvalidInput("a callback belongs to another process, or to a program that is gone")
    return callback(*operands)
