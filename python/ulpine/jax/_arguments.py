"""Lets a function be traced as it is called, with no list of its static arguments."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

# Integers, booleans and strings often set shapes or choose branches, so they stay as they are.
_TRACED = (jax.Array, np.ndarray, np.generic, float, complex)


@dataclasses.dataclass(frozen=True)
class Call:
    """The arguments of a call, less the traced ones. Equal calls trace alike."""

    structure: Any
    # For each leaf, its type and value, or None if it is traced.
    leaves: tuple[tuple[type, Any] | None, ...]

    def apply(self, function: Callable[..., Any], arrays: Sequence[Any]) -> Any:
        remaining = iter(arrays)
        leaves = [next(remaining) if leaf is None else leaf[1] for leaf in self.leaves]
        args, kwargs = self.structure.unflatten(leaves)
        return function(*args, **kwargs)


def split(args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Call, list[Any]]:
    leaves, structure = jax.tree.flatten((args, kwargs))
    fixed = tuple(None if isinstance(leaf, _TRACED) else (type(leaf), leaf) for leaf in leaves)
    return Call(structure, fixed), [leaf for leaf in leaves if isinstance(leaf, _TRACED)]


def name_of(function: Callable[..., Any]) -> str:
    """Looks through functools.partial."""
    return str(getattr(getattr(function, "func", function), "__name__", type(function).__name__))
