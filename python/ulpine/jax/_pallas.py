"""Lowers `pallas_call` to ulpine's grid-call op, whose passes decide what may run in parallel."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from ulpine.errors import Unsupported
from ulpine.jax import _private
from ulpine.jax._pallas_grid import grid_call
from ulpine.jax._pallas_kernel import Grid, run_jaxpr
from ulpine.jax._pallas_refs import InputBlock, Overhang, read_window, uninitialized


def register(platform: str) -> None:
    compiled = _private.traced_rule(_pallas_call, multiple_results=True)
    simulated = _private.default_rule("pallas_call")

    def rule(ctx: Any, *operands: Any, interpret: Any, **params: Any) -> Sequence[Any]:
        if interpret and not isinstance(interpret, int):  # The options of a TPU or GPU simulator.
            return simulated(ctx, *operands, interpret=interpret, **params)
        return compiled(ctx, *operands, **params)

    _private.set_rule(platform, "pallas_call", rule)


@dataclasses.dataclass(frozen=True)
class _Blocking:
    """How the steps of a grid see one array."""

    mapping: Any  # Pallas's BlockMapping.

    @functools.cached_property
    def dims(self) -> list[_private.BlockDim]:
        dims = _private.block_dims(self.mapping)
        for dim in dims:
            if dim.kind not in ("Blocked", "Element", "Squeezed"):
                raise Unsupported(f"pl.{dim.kind} in the BlockSpec of {self.mapping.origin}")
        return dims

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(dim.size for dim in self.dims)

    @property
    def ref_shape(self) -> tuple[int, ...]:
        return tuple(dim.size for dim in self.dims if dim.kind != "Squeezed")

    @functools.cached_property
    def overhang(self) -> Overhang:
        """The padding that was asked for, and then enough to make the last block whole."""
        return [
            (dim.low, dim.high + -(dim.low + extent + dim.high) % max(dim.size, 1))
            for dim, extent in zip(self.dims, self.mapping.array_aval.shape, strict=True)
        ]

    def starts(self, grid: Grid, scalars: Sequence[InputBlock]) -> list[jax.Array]:
        """Where the block starts in the padded array. A negative index counts from the end."""
        indices = run_jaxpr(self.mapping.index_map_jaxpr, [*grid.ids, *scalars], grid)
        starts = []
        for index, dim, extent, (low, high) in zip(
            indices, self.dims, self.mapping.array_aval.shape, self.overhang, strict=True
        ):
            start = jnp.asarray(index).astype(jnp.int32) * (
                dim.size if dim.kind == "Blocked" else 1
            )
            starts.append(lax.select(start < 0, start + (low + extent + high), start))
        return starts

    def input_block(self, array: jax.Array, starts: Sequence[jax.Array]) -> InputBlock:
        own = [start - low for start, (low, _) in zip(starts, self.overhang, strict=True)]
        return InputBlock(
            lambda: read_window(array, own, self.sizes, self.overhang).reshape(self.ref_shape)
        )

    def padded(self, array: jax.Array) -> jax.Array:
        if not any(map(any, self.overhang)):
            return array
        return lax.pad(array, uninitialized((), array.dtype), [(*p, 0) for p in self.overhang])

    def blank(self) -> jax.Array:
        aval = self.mapping.array_aval
        shape = [n + sum(ends) for n, ends in zip(aval.shape, self.overhang, strict=True)]
        return uninitialized(shape, aval.dtype)

    def unpadded(self, array: jax.Array) -> jax.Array:
        limits = [n - high for n, (_, high) in zip(array.shape, self.overhang, strict=True)]
        return lax.slice(array, [low for low, _ in self.overhang], limits)


def _pallas_call(
    *operands: jax.Array,
    jaxpr: Any,
    grid_mapping: Any,
    input_output_aliases: Sequence[tuple[int, int]],
    debug: bool,
    **_hints: Any,
) -> list[jax.Array]:
    if jaxpr.constvars:
        raise ValueError("Cannot lower a pallas_call with constants.")
    if debug:
        print(f"\nJaxpr of the kernel in pallas_call {jaxpr.debug_info.func_src_info}:\n{jaxpr}")
    dynamic_sizes = iter(operands)
    sizes = [jnp.int32(n if isinstance(n, int) else next(dynamic_sizes)) for n in grid_mapping.grid]
    arguments = operands[grid_mapping.num_dynamic_grid_bounds :]
    scalars = arguments[: grid_mapping.num_index_operands]
    arrays = dict(enumerate(arguments[len(scalars) :]))
    blockings = [_Blocking(mapping) for mapping in grid_mapping.block_mappings]
    results = range(len(arrays), len(blockings))
    arrays |= {results[output]: arguments[source] for source, output in input_output_aliases}

    # An input that the kernel stores to is an output which nobody reads.
    is_written = _private.written_parameters(jaxpr)[len(scalars) :]
    outputs = [i for i in range(len(blockings)) if i in results or is_written[i]]
    inputs = {i: arrays[i] for i in range(len(blockings)) if i not in outputs}

    def enter(ids: Any, shared: Any) -> tuple[Grid, list[InputBlock]]:
        own_sizes, own_scalars, _ = shared
        grid = Grid(ids, own_sizes, grid_mapping.grid_names, grid_mapping.vmapped_dims)
        return grid, [InputBlock.whole(scalar) for scalar in own_scalars]

    def index_map(ids: Any, shared: Any) -> list[list[jax.Array]]:
        return [blockings[i].starts(*enter(ids, shared)) for i in outputs]

    def kernel(ids: Any, shared: Any, blocks: Any, scratch: Any) -> Any:
        grid, scalar_refs = enter(ids, shared)
        refs: dict[int, Any] = {
            i: blockings[i].input_block(array, blockings[i].starts(grid, scalar_refs))
            for i, array in shared[-1].items()
        }
        for i, block in zip(outputs, blocks, strict=True):
            refs[i] = jax.new_ref(block.reshape(blockings[i].ref_shape))
        scratch_refs = [jax.new_ref(array) for array in scratch]
        run_jaxpr(jaxpr, [*scalar_refs, *(refs[i] for i in sorted(refs)), *scratch_refs], grid)
        new_blocks = [refs[i][...].reshape(blockings[i].sizes) for i in outputs]
        return new_blocks, [ref[...] for ref in scratch_refs]

    final = grid_call(
        index_map,
        kernel,
        sizes=sizes,
        inputs=(sizes, scalars, inputs),
        outputs=[
            blockings[i].padded(arrays[i]) if i in arrays else blockings[i].blank() for i in outputs
        ],
        block_shapes=[blockings[i].sizes for i in outputs],
        scratch=[
            uninitialized(var.aval.shape, var.aval.dtype)
            for var in jaxpr.invars[grid_mapping.slice_scratch_ops]
        ],
        has_side_effect=_private.has_side_effect(jaxpr),
    )
    return [blockings[i].unpadded(x) for i, x in zip(outputs, final, strict=True) if i in results]
