"""Pallas kernels compiled by ulpine, against Pallas's interpreter on XLA:CPU."""

import functools
import importlib
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.pallas.primitives import load, store  # No public name lasts across versions.
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

import ulpine
from ulpine.testing import assert_allclose, assert_ulp

pytestmark = pytest.mark.usefixtures("on_ulpine")

X = np.random.default_rng(0).integers(-99, 99, (24, 40)).astype(np.float32)
ROWS = pl.BlockSpec((4, 40), lambda i, *_: (i, 0))
ANYWHERE = pl.BlockSpec(memory_space=pl.ANY)


def like(array, shape=None):
    return jax.ShapeDtypeStruct(array.shape if shape is None else shape, array.dtype)


def assert_same(got, want):
    assert_ulp(got, want, 0)


def assert_like_interpreter(function, *arguments, check=assert_same):
    got = jax.tree.leaves(jax.jit(functools.partial(function, interpret=False))(*arguments))
    with jax.default_device(jax.devices("cpu")[0]):
        want = jax.tree.leaves(jax.jit(functools.partial(function, interpret=True))(*arguments))
    for ours, theirs in zip(got, want, strict=True):
        assert (ours.device.platform, theirs.device.platform) == ("ulpine", "cpu")
        check(np.asarray(ours), np.asarray(theirs))


def copy(x_ref, out_ref):
    out_ref[...] = x_ref[...]


def ragged_and_squeezed(x, **options):
    def kernel(x_ref, out_ref, sums_ref):
        out_ref[...] = x_ref[...] * pl.num_programs(1) + pl.program_id(0)
        sums_ref[...] = x_ref[...].sum(axis=1)  # NaN where the block passes the edge.

    tile = pl.BlockSpec((5, 16), lambda i, j: (i, j))
    sums = pl.BlockSpec((None, 5), lambda i, j: (j, i))
    specs = {"grid": (5, 3), "in_specs": [tile], "out_specs": (tile, sums)}
    return pl.pallas_call(kernel, (like(x), like(x, (3, 24))), **specs, **options)(x)


def padded_windows(x, **options):
    window = pl.BlockSpec((pl.Element(4, (1, 2)), pl.Element(40)), lambda i: (3 * i, 0))
    specs = {"grid": (8,), "in_specs": [window], "out_specs": ROWS}
    return pl.pallas_call(copy, like(x, (32, 40)), **specs, **options)(x)


def accumulating(x, **options):
    def kernel(x_ref, out_ref):
        @pl.when(pl.program_id(0) == 0)
        def _():
            out_ref[...] = jnp.zeros_like(out_ref)

        x_ref[0] += 1
        out_ref[...] = out_ref[...] * 2 + x_ref[...]

    tile, total = (pl.BlockSpec((4, 8), f) for f in (lambda i, j: (i, j), lambda i, j: (0, j)))
    specs = {"grid": (6, 5), "in_specs": [tile], "out_specs": total}
    return pl.pallas_call(kernel, like(x, (4, 40)), **specs, **options)(x)


def running_sum_in_scratch(x, **options):
    def kernel(x_ref, out_ref, sum_ref):
        sum_ref[...] = lax.cond(
            pl.program_id(1) == 0, lambda: x_ref[...], lambda: sum_ref[...] + x_ref[...]
        )
        out_ref[...] = sum_ref[...]

    tile = pl.BlockSpec((4, 8), lambda i, j: (i, j))
    specs = {"grid": (6, 5), "in_specs": [tile], "out_specs": tile}
    scratch = [pltpu.VMEM((4, 8), x.dtype)]
    return pl.pallas_call(kernel, like(x), scratch_shapes=scratch, **specs, **options)(x)


def prefetched_indices_out_of_range(x, **options):
    def kernel(order_ref, x_ref, out_ref):
        out_ref[...] = x_ref[...] + order_ref[pl.program_id(0)].astype(x.dtype)

    chosen = pl.BlockSpec((4, 40), lambda i, order: (order[i], 0))
    spec = pltpu.PrefetchScalarGridSpec(1, grid=(5,), in_specs=[chosen], out_specs=chosen)
    order = (x[0, :5] * 0).astype(np.int32) + np.int32([2, -2, 1000, 2, -1000])
    return pl.pallas_call(kernel, like(x), grid_spec=spec, **options)(order, x)


def aliased_with_dynamic_grid(x, **options):
    def kernel(x_ref, out_ref):
        out_ref[...] += x_ref[...] * pl.num_programs(0)

    specs = {"grid": (jnp.sum(x[0] > 999) + 4,), "in_specs": [ROWS], "out_specs": ROWS}
    return x, pl.pallas_call(kernel, like(x), input_output_aliases={0: 0}, **specs, **options)(x)


def masked(x, **options):
    def kernel(x_ref, out_ref):
        start = pl.program_id(0) * 16
        is_inside = start + jnp.arange(16) < 40
        piece = load(x_ref, (start % 24, pl.ds(start, 16)), mask=is_inside, other=7.0)
        store(out_ref, (start * 0, pl.ds(start, 16)), piece + piece.sum(), mask=is_inside)
        store(out_ref, (start * 0 + 1, start + jnp.arange(16)), piece, mask=is_inside & (piece > 0))

    return pl.pallas_call(kernel, like(x, (2, 40)), grid=(3,), **options)(x)


def windows_of_whole_arrays(x, **options):
    def kernel(x_ref, _first, _second, out_ref, crossing_ref):
        i = pl.program_id(0)
        out_ref[pl.ds(4 * i, 4)] += x_ref[pl.ds(20 - 4 * i, 4)]
        crossing_ref[pl.ds(4 * i, 4)] = crossing_ref[pl.ds(3 * i, 4)] + 1

    aliases = {"input_output_aliases": {1: 0, 2: 1}}
    return pl.pallas_call(kernel, (like(x), like(x)), grid=(5,), **aliases, **options)(x, x, x)


def loops_under_vmap(x, **options):
    def kernel(x_ref, out_ref):
        def add_row(i, total):
            out_ref[i] = total + x_ref[i]
            return out_ref[i]

        total = lax.fori_loop(0, 4, add_row, jnp.zeros(40))
        lax.fori_loop(0, pl.program_id(0), add_row, total)

    call = pl.pallas_call(
        kernel, like(x, (12, 40)), grid=(3,), in_specs=[ROWS], out_specs=ROWS, **options
    )
    return jax.vmap(call)(x.reshape(2, 12, 40))


def local_dma(x, **options):
    def kernel(x_ref, out_ref, semaphore):
        rows = x_ref.at[pl.ds(20 - 4 * pl.program_id(0), 4)]

        def through(buffer):
            pltpu.async_copy(rows, buffer, semaphore).wait()
            out_ref[...] = -buffer[...]

        pl.run_scoped(through, pltpu.VMEM((4, 40), x.dtype))

    specs = {"grid": (6,), "in_specs": [ANYWHERE], "out_specs": ROWS}
    scratch = [pltpu.SemaphoreType.DMA]
    return pl.pallas_call(kernel, like(x), scratch_shapes=scratch, **specs, **options)(x)


@pytest.mark.parametrize(
    "function",
    [
        ragged_and_squeezed,
        padded_windows,
        accumulating,
        running_sum_in_scratch,
        prefetched_indices_out_of_range,
        aliased_with_dynamic_grid,
        masked,
        windows_of_whole_arrays,
        loops_under_vmap,
        local_dma,
    ],
)
def test_kernel_matches_the_interpreter(function):
    assert_like_interpreter(function, X)


@pytest.mark.parametrize(
    ("module", "name", "shapes"),
    [
        ("pallas_matmul", "matmul", [(256, 384), (384, 128)]),
        ("pallas_attention", "attention", [(2, 256, 32)] * 3),
        ("pallas_mxfp4", "quantize", [(20, 256)]),
    ],
)
def test_example_matches_the_interpreter(module, name, shapes, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    random = np.random.default_rng(1)
    arguments = [random.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]
    check = assert_same if name == "quantize" else assert_allclose
    assert_like_interpreter(getattr(importlib.import_module(module), name), *arguments, check=check)


@pytest.mark.parametrize(
    "dtype", [jnp.bool, jnp.int2, jnp.uint4, jnp.float4_e2m1fn, jnp.float8_e8m0fnu, jnp.float16]
)
@pytest.mark.parametrize("block", [(3, 5), (4, 8)])
def test_blocks_of_narrow_types(dtype, block):
    x = (np.abs(X) % 2 + (X > 0) * (dtype != jnp.int2)).astype(np.int32).astype(dtype)
    spec = pl.BlockSpec(block, lambda i, j: (i, j))
    grid = tuple(map(pl.cdiv, x.shape, block))
    got = pl.pallas_call(copy, like(x), grid=grid, in_specs=[spec], out_specs=spec)(x)
    assert_ulp(np.asarray(got), x, 0)


def test_masked_window_may_start_before_its_ref():
    def kernel(x_ref, out_ref):
        start = pl.program_id(0) * 16 - 3
        is_inside = (start + jnp.arange(16) >= 0) & (start + jnp.arange(16) < 40)
        piece = load(x_ref, (pl.ds(start, 16)), mask=is_inside, other=1000.0)
        store(out_ref, (pl.ds(start, 16)), piece, mask=is_inside)

    assert_ulp(pl.pallas_call(kernel, like(X[0]), grid=(3,))(X[0]), X[0], 0)


def test_an_aliased_input_is_the_output_as_on_hardware():
    def add_last_row(x_ref, out_ref):
        out_ref[pl.program_id(0) + 1] += x_ref[pl.program_id(0)]

    def negate_input(x_ref, _):
        x_ref[...] = -x_ref[...]

    cases = [(add_last_row, 23, ANYWHERE, X.cumsum(axis=0)), (negate_input, 6, ROWS, -X)]
    for kernel, steps, spec, want in cases:
        specs = {"grid": (steps,), "in_specs": [spec], "out_specs": spec}
        assert_same(pl.pallas_call(kernel, like(X), input_output_aliases={0: 0}, **specs)(X), want)


def test_ids_are_known_inside_branches_and_calls():
    def kernel(out_ref):
        @pl.when(pl.program_id(0) >= 0)
        def _():
            out_ref[0] = jax.jit(lambda: pl.program_id(0) * 10)() + lax.axis_index("row")

    spec = pl.BlockSpec((1,), lambda i: (i,))
    call = pl.pallas_call(kernel, like(np.int32([0] * 3)), grid=(("row", 3),), out_specs=spec)
    assert call().tolist() == [0, 11, 22]


def test_prints_come_in_order(capsys):
    def kernel(x_ref, out_ref):
        pl.debug_print("step {}", pl.program_id(0))

    pl.pallas_call(kernel, like(X), grid=(6,), in_specs=[ROWS], out_specs=ROWS)(X)
    jax.effects_barrier()
    assert capsys.readouterr().out.split("\n")[:-1] == [f"step {i}" for i in range(6)]


def test_interpret_is_compiled_too():
    call = pl.pallas_call(copy, like(X), grid=(6,), in_specs=[ROWS], out_specs=ROWS, interpret=True)
    text = jax.jit(call).lower(X).as_text()
    assert "ulpine.grid_call" in text
    assert "while" not in text


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda x, y, s: pltpu.async_remote_copy(x, y, s, s, 1), "dma_start: .* remote DMA"),
        (lambda x, y, s: pltpu.prng_seed(1), "prng_seed: .* random number generator"),
        (lambda x, y, s: pl.semaphore_signal(pltpu.get_barrier_semaphore()), "get_barrier_sem"),
    ],
)
def test_what_needs_a_tpu_is_refused_by_name(use, message):
    def kernel(*refs):
        use(*refs)

    call = pl.pallas_call(kernel, like(X), scratch_shapes=[pltpu.SemaphoreType.DMA])
    with pytest.raises(ulpine.Unsupported, match=f"{re.escape(Path(__file__).name)}.*{message}"):
        call(X)


def round_both_ways(x_ref, low_ref, high_ref):
    low_ref[...], high_ref[...] = jnp.floor(x_ref[...]), jnp.ceil(x_ref[...])


@pytest.mark.parametrize("target", ulpine.targets.names())
def test_floor_and_ceil_kernels_are_right_under_every_profile(target):
    x = np.arange(65536, dtype=np.uint16).view(jnp.bfloat16).reshape(512, 128)
    spec = pl.BlockSpec((10, 128), lambda i: (i, 0))
    specs = {"grid": (52,), "in_specs": [spec], "out_specs": (spec, spec)}
    kernel = pl.pallas_call(round_both_ways, (like(x), like(x)), **specs)

    found = [(f.op, f.first_line) for f in ulpine.targets.report(kernel, target, like(x)).widened]
    line = round_both_ways.__code__.co_firstlineno + 1
    assert found == ([] if target in ("tpu-v6e", "tpu-v7") else [("floor", line), ("ceil", line)])

    results = ulpine.compile(ulpine.targets.legalize(kernel, target, x))(x)
    for got, function in zip(results, (np.floor, np.ceil), strict=True):
        with np.errstate(invalid="ignore"):
            want = function(x.astype(np.float32))
        assert_ulp(got, want, 0)
        assert (np.signbit(np.asarray(got)) == np.signbit(want))[want == 0].all()
