"""Each family of ops gives what XLA:CPU gives, on both back ends."""

from functools import partial

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax

from xla_oracle import BACKENDS, Case, integers, normal


def movement(x):
    fill = jnp.ones((), x.dtype)
    return [
        x.transpose(2, 0, 1),
        x[1:, ::2, ::-1],
        jnp.concatenate([x, x[:, :1]], axis=1),
        lax.pad(x, fill, [(1, -1, 0), (-2, 3, 1), (0, 0, 2)]),
        lax.broadcast_in_dim(x[0], (5, 2, 7), (0, 2)),
        lax.broadcasted_iota(x.dtype, (3, 2), 1),
    ]


def dynamic_slices(x, starts):
    options = {"allow_negative_indices": False}
    return [
        (
            lax.dynamic_slice(x, list(start), (2, 3), **options),
            lax.dynamic_update_slice(x, -x[:2, :3], list(start), **options),
        )
        for start in starts
    ]


def indexing(x, indices, updates):
    """Windows of 2 by 3 in a batch of 4. Some are partly or wholly out of range."""
    mode = lax.GatherScatterMode.PROMISE_IN_BOUNDS
    gather = lax.GatherDimensionNumbers((1, 3), (), (2, 1), (0,), (1,))
    scatter = lax.ScatterDimensionNumbers((1, 3), (), (2, 1), (0,), (1,))
    return [
        lax.gather(x, indices, gather, (1, 2, 3), mode=mode),
        lax.scatter_add(x, indices, updates, scatter, mode=mode),
        lax.scatter_max(x, indices, updates, scatter, mode=mode),
    ]


def reductions(x):
    return [x.sum((0, 2)), x.prod(0), x.max(1), x.argmin(2), (x > 2).any(0), x[:0].sum(0)]


def windows(x):
    geometry = ((2, 3), (2, 1), ((1, 2), (0, 1)))

    def pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, *geometry)

    dilated = lax.reduce_window(x, 0.0, lax.add, *geometry, (2, 1), (1, 2))
    running = [x.cumsum(1), lax.cummax(x, 0, reverse=True)]
    return [dilated, pool(x), jax.grad(lambda x: pool(x).sum())(x), *running]


def convolutions(x, kernel):
    convolve = partial(
        lax.conv_general_dilated,
        window_strides=(2, 1),
        padding=((1, 2), (-1, 1)),
        dimension_numbers=("NHWC", "WIHO", "CHNW"),
    )
    return [
        convolve(x, kernel, lhs_dilation=(1, 2), rhs_dilation=(2, 1)),
        convolve(x, kernel[:, :2], feature_group_count=2),
        convolve(x, kernel, batch_group_count=2),
    ]


def batched_dot(result_type):
    dims = (((3, 0), (1, 2)), ((1,), (3,)))
    return partial(lax.dot_general, dimension_numbers=dims, preferred_element_type=result_type)


def sorts(keys, values):
    return [lax.sort((keys, values), 0), lax.sort((keys, values), num_keys=2), lax.top_k(keys, 3)]


def control_flow(x, index):
    branches = [jnp.negative, jnp.square, jnp.abs]
    return [
        lax.scan(lambda carry, row: (carry + row, carry * row), x[0], x),
        lax.switch(index, branches, x),
        lax.cond(index > 1, *branches[:2], x),
    ]


def integer_ops(a, b):
    shifts = [lax.shift_left, lax.shift_right_arithmetic, lax.shift_right_logical]
    binary = [lax.add, lax.mul, lax.div, lax.rem, lax.min, lax.lt, *shifts]
    return [op(a, b) for op in binary] + [lax.clz(a), lax.population_count(a), lax.sign(a)]


def edge_pairs(dtype):
    limits = np.iinfo(dtype)
    edges = [0, 1, 3, limits.bits - 1, limits.bits, limits.min, limits.max]
    return np.meshgrid(*2 * [np.append(np.array(edges, dtype), ~np.zeros(1, dtype))])


def complex_ops(a, b):
    unary = [lax.abs, lax.exp, lax.expm1, lax.log, lax.log1p, lax.rsqrt, lax.sign, lax.sqrt]
    unary += [lax.sin, lax.cos, lax.tan, lax.tanh]
    return [op(a) for op in unary] + [op(a, b) for op in (lax.mul, lax.div, lax.pow, lax.atan2)]


def bitcasts(x):
    narrow = lax.bitcast_convert_type(x, np.uint8)
    nibbles = lax.bitcast_convert_type(x, ml_dtypes.uint4)
    return [narrow, nibbles, lax.bitcast_convert_type(narrow.reshape(-1, 8), np.int64)]


def reduced_precisions(x):
    return [lax.reduce_precision(x, e, m) for e, m in [(5, 10), (4, 3), (8, 0), (2, 1), (11, 52)]]


def random_bits(algorithm, state):
    outputs = [((), "u4"), ((3, 4), "u4"), ((3, 5, 3), "u1"), ((7,), "u8")]
    return [lax.rng_bit_generator(state, shape, dtype, algorithm) for shape, dtype in outputs]


def wide_range(dtype):
    with np.errstate(over="ignore"):
        return np.append(np.ldexp(normal(61), np.arange(-30, 31)), [np.inf, np.nan]).astype(dtype)


STARTS = np.array([[1, 2], [-3, 9], [2**31 - 1, -(2**31)]], np.int32)
INDICES = integers(3, 4, 2, dtype=np.int32, low=-1, high=6)
KEYS = np.array([[1, np.nan, -0.0, 0, 1], [0, -np.inf, 1, -0.0, np.nan], [1, 2, 0, 0, 1]], "f")
STATE = np.array([0x0123456789ABCDEF, 2**64 - 2], np.uint64)

CASES = {
    "movement f32": Case(movement, [normal(3, 5, 7)]),
    "movement s4": Case(movement, [integers(3, 5, 7, dtype=ml_dtypes.int4)]),
    "movement c128": Case(movement, [normal(3, 5, 7, dtype=np.complex128)]),
    "dynamic slices": Case(dynamic_slices, [normal(4, 6), STARTS]),
    "gather and scatter": Case(indexing, [integers(4, 6, 7), INDICES, integers(3, 2, 4, 3)]),
    "reductions": Case(reductions, [integers(3, 4, 5)]),
    "windows": Case(windows, [integers(6, 7)]),
    "convolutions": Case(convolutions, [integers(4, 7, 6, 4), integers(2, 4, 3, 6)]),
    "dot f32": Case(batched_dot(np.float32), [normal(2, 3, 4, 5), normal(6, 5, 2, 3)], 1e-6),
    "dot c64": Case(
        batched_dot(np.complex64),
        [normal(2, 3, 4, 5, dtype=np.complex64), normal(6, 5, 2, 3, dtype=np.complex64)],
        1e-6,
    ),
    "dot s8": Case(
        batched_dot(np.int32),
        [integers(*shape, dtype=np.int8, low=-128) for shape in [(2, 3, 4, 5), (6, 5, 2, 3)]],
    ),
    "sorts": Case(sorts, [KEYS, integers(3, 5, dtype=np.int8)]),
    "control flow": Case(control_flow, [integers(5, 3), np.int32(2)]),
    "integers s8": Case(integer_ops, edge_pairs(np.int8)),
    "integers u32": Case(integer_ops, edge_pairs(np.uint32)),
    "integers s64": Case(integer_ops, edge_pairs(np.int64)),
    "complex": Case(complex_ops, list(normal(2, 40, dtype=np.complex128)), 1e-14),
    "bitcasts": Case(bitcasts, [normal(3, 2)]),
    "reduce precision f32": Case(reduced_precisions, [wide_range(np.float32)]),
    "reduce precision f16": Case(reduced_precisions, [wide_range(np.float16)]),
    **{
        algorithm.name.lower(): Case(partial(random_bits, algorithm), [STATE])
        for algorithm in lax.RandomAlgorithm
    },
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CASES)
def test_agrees_with_xla(name, backend):
    CASES[name].check(backend)
