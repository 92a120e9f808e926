"""Audits a function: traces it for ulpine, whichever back end JAX is using."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from ulpine import _core
from ulpine.errors import InvalidInput
from ulpine.jax import _arguments, _export, _private
from ulpine.jax._policy import Format, Formats, policy_text


def audit(
    function: Callable[..., Any],
    /,
    *args: Any,
    format: Formats = None,
    ops: Mapping[str, Format] | None = None,
    scopes: Mapping[str, Formats] | None = None,
    **kwargs: Any,
) -> _core.Report:
    """Runs `function` in its own types and in `format`, and reports on each op.

    `format`, `ops` and `scopes` are as in `retype`. The other arguments go to the function. As
    under `jax.jit`, another audit with the same function and shapes reuses the compiled program.
    """
    if format is None and not ops and not scopes:
        raise InvalidInput('choose a format to audit, as with format="f8e4m3fn"')
    call, arrays = _arguments.split(args, kwargs)
    if any(isinstance(array, jax.core.Tracer) for array in arrays):
        raise InvalidInput("an audit needs values: put jit, grad or vmap inside it, not around it")
    shapes = tuple(map(_shape_of, arrays))
    compiled = _compile(_ByIdentity(function), call, shapes, policy_text(format, ops, scopes))
    return compiled.auditor([_on_host(array) for array in (*compiled.captured, *arrays)])


class _ByIdentity:
    """Not every callable can be hashed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __hash__(self) -> int:
        return id(self.function)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.function is self.function


@dataclasses.dataclass(frozen=True)
class _Compiled:
    auditor: _core._Auditor
    captured: list[Any]  # The arrays that the function closes over, which go first.
    lowered: Any  # Keeps the program's Python callbacks alive.


# Few, because each may hold a model's weights.
@functools.lru_cache(maxsize=4)
def _compile(key: _ByIdentity, call: _arguments.Call, shapes: Any, policy: str) -> _Compiled:
    traced = jax.make_jaxpr(functools.partial(call.apply, key.function))(shapes)

    def closed(captured: list[Any], *arrays: Any) -> Any:
        return jaxpr_as_fun(ClosedJaxpr(traced.jaxpr, captured))(*arrays)

    closed.__name__ = ""  # Or else it would be the outermost scope of every op.
    captured = list(traced.consts)
    lowered = _export.lower(jax.jit(closed, keep_unused=True), [*map(_shape_of, captured)], *shapes)
    artifact = _private.portable_artifact(lowered, _core._STABLEHLO_VERSION)
    auditor = _core._Auditor(artifact, policy, _arguments.name_of(key.function))
    return _Compiled(auditor, captured, lowered)


def _shape_of(array: Any) -> jax.ShapeDtypeStruct:
    """Without its devices, since an audit runs on the host."""
    type = jax.typeof(array)
    return jax.ShapeDtypeStruct(type.shape, type.dtype, weak_type=type.weak_type)


def _on_host(array: Any) -> np.ndarray[Any, Any]:
    dtype = jax.typeof(array).dtype
    if jax.numpy.issubdtype(dtype, jax.dtypes.prng_key):
        return np.asarray(jax.random.key_data(array))
    return np.asarray(array, dtype)
