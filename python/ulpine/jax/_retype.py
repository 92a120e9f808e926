"""Runs a function in other formats.

The policy travels as metadata on the function's ops. JAX hands metadata on to the ops that it
derives, so gradients, batches and loops need no rules here, and the compiler does the rest.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

import jax
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ulpine import _core
from ulpine.errors import Unsupported
from ulpine.jax import _arguments
from ulpine.jax._plugin import PLATFORM
from ulpine.jax._policy import Format, Formats, policy_text

_P = ParamSpec("_P")
_R = TypeVar("_R")

_NEEDS_ULPINE = f"a retyped function runs only on ulpine: set JAX_PLATFORMS={PLATFORM}"


def retype(
    function: Callable[_P, _R],
    types: Formats = None,
    *,
    ops: Mapping[str, Format] | None = None,
    scopes: Mapping[str, Formats] | None = None,
) -> Callable[_P, _R]:
    """`function`, jitted, with its arithmetic and that of its gradients in other formats.

    Args:
        types: the format for each float type, as in `{"f32": "bf16"}`, or one format for all.
        ops: formats by HLO op, which override `types`: `{"dot": "mxfp8"}`.
        scopes: formats by `jax.named_scope`, which override both: `{"norm": "f32"}`. A scope may
            have its own formats by op: `{"mlp": {"dot": "mxfp4"}}`.

    A format of None keeps the function's own types. Inputs and outputs always keep theirs.
    """
    metadata = {_core._POLICY_ATTRIBUTE: policy_text(types, ops, scopes)}

    @functools.partial(jax.jit, static_argnums=0)
    def retyped(call: _arguments.Call, arrays: list[Any]) -> Any:
        def region(arrays: list[Any]) -> Any:
            return call.apply(function, arrays)

        region.__name__ = _arguments.name_of(function)
        with set_xla_metadata(**metadata):
            results = jax.jit(region)(arrays)
        return jax.tree.map(_only_on_ulpine.bind, results)

    @functools.wraps(function, updated=())
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> Any:
        call, arrays = _arguments.split(args, kwargs)
        if _default_platform() == PLATFORM:
            return retyped(call, arrays)
        device = _first_device()
        # With a memory kind, this also brings a jit around the call to the device.
        place = jax.sharding.make_single_device_sharding(device, memory_kind="device")
        with jax.default_device(device):
            return retyped(call, jax.device_put(arrays, place))

    return wrapper


def _default_platform() -> str:
    chosen = jax.default_device.value  # A device, a platform's name or None.
    return str(getattr(chosen, "platform", chosen) or jax.default_backend())


def _first_device() -> Any:
    try:
        return jax.devices(PLATFORM)[0]
    except RuntimeError as error:
        raise Unsupported(_NEEDS_ULPINE) from error


def _lower_only_on_ulpine(ctx: Any, value: Any) -> list[Any]:
    if tuple(ctx.module_context.platforms) != (PLATFORM,):
        raise Unsupported(_NEEDS_ULPINE)
    return [value]


# The identity. Another back end would ignore the metadata, and give results in the wrong format.
_only_on_ulpine = Primitive("only_on_ulpine")
_only_on_ulpine.def_impl(lambda value: value)
_only_on_ulpine.def_abstract_eval(lambda value: value)
ad.deflinear2(_only_on_ulpine, lambda cotangent, _: [_only_on_ulpine.bind(cotangent)])
batching.defvectorized(_only_on_ulpine)
mlir.register_lowering(_only_on_ulpine, _lower_only_on_ulpine)
