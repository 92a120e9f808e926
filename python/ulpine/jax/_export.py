"""A JAX function as the program that ulpine would compile."""

from collections.abc import Callable
from typing import Any

import jax

from ulpine import _core
from ulpine.jax import _private
from ulpine.jax._plugin import PLATFORM


def lower(jitted: Any, *arguments: Any) -> Any:
    jax.devices()  # JAX finds its plugins, and so ulpine's rules, when it starts a back end.
    return jitted.trace(*arguments).lower(lowering_platforms=(PLATFORM,))


def to_stablehlo(function: Callable[..., Any], *arguments: Any) -> bytes:
    lowered = lower(jax.jit(function), *arguments)
    return _private.portable_artifact(lowered, _core._STABLEHLO_VERSION)


def to_hlo(function: Callable[..., Any], *arguments: Any) -> str:
    """The HLO text of `function` on such arguments. A Pallas kernel in it is a grid-call."""
    return _core._stablehlo_to_hlo(to_stablehlo(function, *arguments))
