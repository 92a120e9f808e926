"""Calls of ulpine's intrinsics (passes/intrinsics.h) from JAX programs, on any back end."""

import functools
from typing import Any

import jax
import numpy as np
from jax import lax

from ulpine import _intrinsics
from ulpine.jax._plugin import PLATFORM

Config = _intrinsics.Config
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
    shapes = [(result.dtype, batch + result.shape) for result in results]
    values = _intrinsics.run(target, shapes, *map(np.asarray, operands), config=config)
    return [np.asarray(value) for value in values]
