"""ulpine's grid-call op as a JAX primitive. src/ulpine/hlo/grid_call.h says what it does."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.extend import core
from jax.interpreters import mlir

from ulpine.jax import _private


def grid_call(
    index_map: Callable[..., Any],
    kernel: Callable[..., Any],
    *,
    sizes: list[jax.Array],
    inputs: Any,
    outputs: list[jax.Array],
    block_shapes: Sequence[tuple[int, ...]],
    scratch: list[jax.Array],
    has_side_effect: bool,
) -> list[jax.Array]:
    """Takes `index_map(ids, inputs)` and `kernel(ids, inputs, blocks, scratch)`, on pytrees."""
    operands, kernel_tree = jax.tree.flatten((sizes, inputs, outputs, scratch))
    shared, map_tree = jax.tree.flatten((sizes, inputs))

    def grid_index_map(*leaves: jax.Array) -> list[jax.Array]:
        return jax.tree.leaves(index_map(*jax.tree.unflatten(map_tree, leaves)))

    def grid_kernel(*leaves: jax.Array) -> list[jax.Array]:
        return jax.tree.leaves(kernel(*jax.tree.unflatten(kernel_tree, leaves)))

    results: list[jax.Array] = _grid_call_p.bind(
        *operands,
        index_map=grid_index_map,
        kernel=grid_kernel,
        rank=len(sizes),
        first_output=len(shared),
        block_shapes=tuple(block_shapes),
        has_side_effect=has_side_effect,
    )
    return results


def _result_types(*avals: Any, first_output: int, block_shapes: Any, **_: Any) -> Sequence[Any]:
    return avals[first_output : first_output + len(block_shapes)]


def _lower(
    ctx: Any,
    *operands: Any,
    index_map: Callable[..., Any],
    kernel: Callable[..., Any],
    rank: int,
    first_output: int,
    block_shapes: Sequence[tuple[int, ...]],
    has_side_effect: bool,
) -> Sequence[Any]:
    # One step sees plain arrays, wherever the whole ones are placed.
    avals = [jax.core.ShapedArray(aval.shape, aval.dtype) for aval in ctx.avals_in]
    for i, shape in enumerate(block_shapes, first_output):
        avals[i] = jax.core.ShapedArray(shape, avals[i].dtype)
    return _private.emit_custom_call(
        ctx,
        "ulpine.grid_call",
        operands,
        config={"grid_rank": rank},
        called_computations=[
            _private.emit_function(ctx, index_map, avals[:first_output]),
            _private.emit_function(ctx, kernel, avals),
        ],
        has_side_effect=has_side_effect,
    )


_grid_call_p = core.Primitive("ulpine_grid_call")
_grid_call_p.multiple_results = True
_grid_call_p.def_abstract_eval(_result_types)
mlir.register_lowering(_grid_call_p, _lower)
