"""Python functions that compiled programs call: debug.print, pure_callback, io_callback, checks."""

import itertools
import weakref
from collections.abc import Sequence
from typing import Any

from ulpine import _core
from ulpine.errors import InvalidInput
from ulpine.jax import _private

_TARGET = "ulpine.python_callback"

_callbacks: weakref.WeakValueDictionary[str, _private.HostCallback] = weakref.WeakValueDictionary()
_numbers = itertools.count()


def register(platform: str) -> None:
    _core._register_python_call(_TARGET, _call)
    _private.route_callbacks(platform, _TARGET, _name_callback)
    for primitive in ("debug_callback", "debug_print", "check"):
        _private.set_rule(platform, primitive, _private.cpu_rule(primitive))


def _name_callback(callback: _private.HostCallback) -> str:
    name = f"callback{next(_numbers)}"
    _callbacks[name] = callback
    return name


def _call(config: str, operands: list[Any]) -> Sequence[Any]:
    name = config.split('"')[1]  # {name = "callback7"}
    callback = _callbacks.get(name)
    if callback is None:
        raise InvalidInput(f"{name} belongs to another process, or to a program that is gone")
    return callback(*operands)
