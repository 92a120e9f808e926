"""Lowers `pallas_call` to ulpine's grid-call op, whose passes decide what may run in parallel."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from ulpine.errors import InvalidInput, Unsupported
from ulpine.jax import _private
from ulpine.jax._pallas_grid import grid_call
from ulpine.jax._pallas_kernel import Grid, run_jaxpr
from ulpine.jax._pallas_refs import (
    InputBlock,
    Overhang,
    pad_with_uninitialized,
    read_window,
    uninitialized,
)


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

    @property
    def is_in_place(self) -> bool:
        """Whether a TPU would give the kernel the array itself, and not a copy of a block."""
        space = str(self.mapping.block_aval.memory_space)
        return space in ("any", "hbm") and self.ref_shape == self.mapping.array_aval.shape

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
            unit = dim.size if dim.kind == "Blocked" else 1
            units = (low + extent + high) // max(unit, 1)
            index = jnp.int32(index)
            starts.append(lax.select(index < 0, index + units, index) * unit)
        return starts

    def input_block(self, array: jax.Array, starts: Sequence[jax.Array]) -> InputBlock:
        own = [start - low for start, (low, _) in zip(starts, self.overhang, strict=True)]
        return InputBlock(
            lambda: read_window(array, own, self.sizes, self.overhang).reshape(self.ref_shape)
        )

    def padded(self, array: jax.Array | None) -> jax.Array:
        """The first value of an output, which is uninitialized if no array is given."""
        aval = self.mapping.array_aval
        if array is None:
            shape = [n + sum(ends) for n, ends in zip(aval.shape, self.overhang, strict=True)]
            return uninitialized(shape, aval.dtype)
        return pad_with_uninitialized(array, self.overhang)

    def unpadded(self, array: jax.Array) -> jax.Array:
        limits = [n - high for n, (_, high) in zip(array.shape, self.overhang, strict=True)]
        return lax.slice(array, [low for low, _ in self.overhang], limits)


class _Call:
    """One pallas_call. Its arrays are numbered as their Refs are: inputs, and then outputs."""

    def __init__(self, jaxpr: Any, grid_mapping: Any, aliases: Sequence[tuple[int, int]]) -> None:
        self.jaxpr, self.mapping = jaxpr, grid_mapping
        self.blockings = [_Blocking(mapping) for mapping in grid_mapping.block_mappings]
        self.results = range(grid_mapping.num_inputs, len(self.blockings))
        scalars = grid_mapping.num_index_operands
        self.is_written = _private.written_parameters(jaxpr)[scalars:]
        # By result. A prefetched scalar has a negative number.
        self.aliased_input = {self.results[output]: i - scalars for i, output in aliases}
        # By input: the result that is the same memory, with no block between them.
        self.same_memory = {
            i: result
            for result, i in self.aliased_input.items()
            if i >= 0 and self.blockings[i].is_in_place and self.blockings[result].is_in_place
        }
        own = [i for i in range(len(self.blockings)) if i not in self.same_memory]
        # The grid-call must carry an input that the kernel stores to.
        self.outputs = [i for i in own if i in self.results or self.is_written[i]]
        self.inputs = [i for i in own if i not in self.outputs]

    def run(self, operands: Sequence[jax.Array]) -> list[jax.Array]:
        rest = iter(operands)
        sizes = [jnp.int32(n if isinstance(n, int) else next(rest)) for n in self.mapping.grid]
        scalars = [next(rest) for _ in range(self.mapping.num_index_operands)]
        arrays = dict(enumerate([*scalars, *rest], start=-len(scalars)))
        scratch = [var.aval for var in self.jaxpr.invars[self.mapping.slice_scratch_ops]]
        outputs = grid_call(
            self._index_map,
            self._kernel,
            sizes=sizes,
            inputs=(sizes, scalars, [arrays[i] for i in self.inputs]),
            outputs=[
                self.blockings[i].padded(arrays.get(self.aliased_input.get(i, i)))
                for i in self.outputs
            ],
            block_shapes=[self.blockings[i].sizes for i in self.outputs],
            scratch=[uninitialized(aval.shape, aval.dtype) for aval in scratch],
            has_side_effect=_private.has_side_effect(self.jaxpr),
        )
        final = dict(zip(self.outputs, outputs, strict=True))
        return [self.blockings[i].unpadded(final[i]) for i in map(self._holder, self.results)]

    def _holder(self, result: int) -> int:
        """A kernel may store a result through the input that is aliased to it."""
        source = self.aliased_input.get(result)
        return source if source in self.outputs and not self.is_written[result] else result

    def _step(self, ids: Any, inputs: Any) -> tuple[Grid, list[InputBlock]]:
        sizes, scalars, _ = inputs
        grid = Grid(ids, sizes, self.mapping.grid_names, self.mapping.vmapped_dims)
        return grid, [InputBlock.whole(scalar) for scalar in scalars]

    def _index_map(self, ids: Any, inputs: Any) -> list[list[jax.Array]]:
        return [self.blockings[i].starts(*self._step(ids, inputs)) for i in self.outputs]

    def _kernel(self, ids: Any, inputs: Any, blocks: Any, scratch: Any) -> Any:
        grid, scalars = self._step(ids, inputs)
        refs: dict[int, Any] = {}
        for i, array in zip(self.inputs, inputs[-1], strict=True):
            refs[i] = self.blockings[i].input_block(array, self.blockings[i].starts(grid, scalars))
        for i, block in zip(self.outputs, blocks, strict=True):
            refs[i] = jax.new_ref(block.reshape(self.blockings[i].ref_shape))
        refs |= {i: refs[result] for i, result in self.same_memory.items()}
        scratch_refs = [jax.new_ref(array) for array in scratch]

        run_jaxpr(self.jaxpr, [*scalars, *(refs[i] for i in sorted(refs)), *scratch_refs], grid)
        new_blocks = [refs[i][...].reshape(self.blockings[i].sizes) for i in self.outputs]
        return new_blocks, [ref[...] for ref in scratch_refs]


def _pallas_call(
    *operands: jax.Array,
    jaxpr: Any,
    grid_mapping: Any,
    input_output_aliases: Sequence[tuple[int, int]],
    debug: bool,
    **_hints: Any,
) -> list[jax.Array]:
    if jaxpr.constvars:
        raise InvalidInput("a Pallas kernel cannot capture arrays or Refs: pass them as inputs")
    if debug:
        print(f"The kernel of pallas_call {jaxpr.debug_info.func_src_info}:\n{jaxpr}")
    return _Call(jaxpr, grid_mapping, input_output_aliases).run(operands)
