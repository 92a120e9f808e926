"""Further kinds of program that people run. They check that no common shape of work is slow."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from workloads import BF16, E2M1, E4M3, F16, F32, dequantize, int4_weight, linear, workload


def add_linear(name, rows, build):
    def with_rows(d):
        return build(d, rows, d.size(2048), d.size(2048, 128))

    with_rows.__name__ = f"{name}_{rows}_rows"
    workload("wide")(with_rows)


def int4_by_row(d, rows, n, k):
    return (lambda x, w: linear(x, dequantize(*w))), (d.normal(BF16, rows, k), int4_weight(d, n, k))


def int4_by_column(d, rows, n, k):
    def f(x, codes, scales):
        blocks = codes.astype(BF16).reshape(-1, 128, n) * scales[:, None]
        return x @ blocks.reshape(k, n)

    codes = d.integers(jnp.int4, -8, 8, k, n)
    return f, (d.normal(BF16, rows, k), codes, d.normal(BF16, k // 128, n, scale=0.005))


def f32_by_row(d, rows, n, k):
    return linear, (d.normal(F32, rows, k), d.normal(F32, n, k))


def f32_by_column(d, rows, n, k):
    return jnp.matmul, (d.normal(F32, rows, k), d.normal(F32, k, n))


for row_count in (1, 4, 16, 64):
    for layout in (int4_by_row, int4_by_column, f32_by_row, f32_by_column):
        add_linear(layout.__name__, row_count, layout)


@workload("wide")
def int4_with_int8_activations(d):
    def f(x, codes, scales):
        blocks = x.reshape(-1, 32)
        step = jnp.max(jnp.abs(blocks), -1) / 127
        rounded = jnp.round(blocks / step[:, None]).astype(jnp.int8)
        weights = codes.reshape(len(codes), -1, 32).astype(jnp.int8)
        sums = jnp.einsum("nbk,bk->nb", weights, rounded, preferred_element_type=jnp.int32)
        return (sums * scales.astype(F32) * step).sum(-1)

    n, k = d.size(4096), d.size(4096, 32)
    return f, (d.normal(F32, k), d.integers(jnp.int4, -8, 8, n, k), d.normal(F16, n, k // 32))


@workload("wide")
def nvfp4_matvec(d):
    n, k = d.size(4096), d.size(4096, 16)
    return (lambda x, w, s: linear(x, dequantize(w, s))), (
        d.normal(BF16, 1, k),
        d.normal(E2M1, n, k, scale=2),
        d.normal(E4M3, n, k // 16),
    )


def attention(q, k, v):
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k, preferred_element_type=F32) / q.shape[-1] ** 0.5
    weights = jax.nn.softmax(jnp.where(jnp.tri(q.shape[1], dtype=bool), scores, -jnp.inf))
    return jnp.einsum("bhqk,bkhd->bqhd", weights.astype(v.dtype), v)


def attention_inputs(d, dtype):
    shape = 2, d.size(384), 8, d.size(64, 16)
    return tuple(d.normal(dtype, *shape) for _ in range(3))


@workload("wide")
def attention_bf16(d):
    return attention, attention_inputs(d, BF16)


@workload("wide")
def attention_gradient(d):
    return jax.grad(lambda *a: (attention(*a) ** 2).sum(), (0, 1, 2)), attention_inputs(d, F32)


@workload("wide")
def rotary_embedding(d):
    def f(x):
        angles = jnp.arange(len(x))[:, None, None] * 1e-4 ** jnp.linspace(0, 1, x.shape[-1] // 2)
        a, b = jnp.split(x, 2, -1)
        cos, sin = jnp.cos(angles), jnp.sin(angles)
        return jnp.concatenate([a * cos - b * sin, a * sin + b * cos], -1)

    return f, (d.normal(F32, d.size(512), 16, 128),)


@workload("wide")
def strided_slices(d):
    shape = d.size(1024, 2), d.size(3072, 6)
    return (lambda x: (x[::2, ::2] - x[1::2, 1::2], x[:, ::-3])), (d.normal(F32, *shape),)


@workload("wide")
def permute_axes(d):
    return (lambda x: x.transpose(0, 3, 1, 2)), (d.normal(BF16, 8, d.size(56), d.size(56), 96),)


@workload("wide")
def sum_over_any_axes(d):
    def f(x):
        return x.sum((0, 2)), x.max(1), x.sum((1, 3)), x.mean()

    return f, (d.normal(F32, d.size(24), d.size(50), d.size(60), d.size(35)),)


@workload("wide")
def short_rows(d):
    return (lambda x: x / jnp.linalg.norm(x, axis=-1, keepdims=True)), (
        d.normal(F32, d.size(500000), 3),
    )


@workload("wide")
def batch_norm(d):
    return (lambda x: jax.nn.standardize(x, (0, 1, 2))), (
        d.normal(F32, 16, d.size(32), d.size(32), 96),
    )


@workload("wide")
def stencil_loop(d):
    def step(_, u):
        return u.at[1:-1, 1:-1].set((u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4)

    return (lambda u: lax.fori_loop(0, 50, step, u)), (d.normal(F32, d.size(256), d.size(256)),)


@workload("wide")
def periodic_stencil_loop(d):
    def step(_, u):
        return u + 0.1 * (sum(jnp.roll(u, s, axis) for s in (1, -1) for axis in (0, 1)) - 4 * u)

    return (lambda u: lax.fori_loop(0, 50, step, u)), (d.normal(F32, d.size(256), d.size(256)),)


@workload("wide")
def depthwise_convolution(d):
    def f(x, w):
        layout = "NHWC", "HWIO", "NHWC"
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, layout, x.shape[-1])

    side, channels = d.size(56), d.size(96)
    return f, (d.normal(F32, 4, side, side, channels), d.normal(F32, 3, 3, 1, channels))


@workload("wide")
def convolution_gradient(d):
    def loss(x, w):
        return (lax.conv(x, w, (2, 2), "SAME") ** 2).sum()

    side, channels = d.size(32), d.size(32)
    return jax.grad(loss, (0, 1)), (
        d.normal(F32, 16, channels, side, side),
        d.normal(F32, 64, channels, 3, 3),
    )


def max_pool(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


@workload("wide")
def max_pooling(d):
    return max_pool, (d.normal(F32, 4, d.size(112), d.size(112), d.size(64)),)


@workload("wide")
def max_pooling_gradient(d):
    return jax.grad(lambda x: max_pool(x).sum()), (
        d.normal(F32, 4, d.size(56), d.size(56), d.size(64)),
    )


@workload("wide")
def small_batched_matmuls(d):
    def f(a, b):
        return a @ a, b @ b

    return f, (d.normal(F32, d.size(20000), 4, 4), d.normal(F32, d.size(500), 24, 24))


@workload("wide")
def pairwise_distances(d):
    def f(x, centres):
        return ((x[:, None] - centres) ** 2).sum(-1).min(-1)

    width = d.size(32)
    return f, (d.normal(F32, d.size(4096), width), d.normal(F32, d.size(128), width))


@workload("wide")
def argsort(d):
    return jnp.argsort, (d.normal(F32, d.size(8), d.size(16384)),)


@workload("wide")
def top_k(d):
    return (lambda x: lax.top_k(x, 40)), (d.normal(F32, d.size(16), d.size(50257)),)


@workload("wide")
def histogram(d):
    return (lambda x: jnp.bincount(x, length=1000)), (
        d.integers(np.int32, 0, 1000, d.size(1 << 20)),
    )


@workload("wide")
def cross_entropy(d):
    def loss(logits, labels):
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels, 1).mean()

    rows, classes = d.size(256), d.size(8192)
    return jax.grad(loss), (d.normal(F32, rows, classes), d.integers(np.int32, 0, classes, rows, 1))


@workload("wide")
def scalar_carries(d):
    def step(carry, x):
        return tuple(
            0.9 * a + 0.1 * b * x for a, b in zip(carry, (1.0, *carry), strict=False)
        ), carry[-1]

    return (lambda xs: lax.scan(step, (jnp.float32(1),) * 12, xs)[1]), (
        d.normal(F32, d.size(50000)),
    )


@workload("wide")
def gru(d):
    def f(w, xs):
        def step(h, x):
            update, candidate = jnp.split(jnp.concatenate([h, x], -1) @ w, 2, -1)
            return h + jax.nn.sigmoid(update) * (jnp.tanh(candidate) - h), None

        return lax.scan(step, jnp.zeros_like(xs[0]), xs)[0]

    width = d.size(64)
    return f, (
        d.normal(F32, 2 * width, 2 * width, scale=0.05),
        d.normal(F32, d.size(500), 8, width),
    )


@workload("wide")
def fft(d):
    return (lambda x: jnp.abs(jnp.fft.rfft(x))), (d.normal(F32, d.size(256), 1024),)


@workload("f64")
def matmul(d):
    m, n, k = d.size(512), d.size(512), d.size(512)
    return jnp.matmul, (d.normal(np.float64, m, k), d.normal(np.float64, k, n))


@workload("f64")
def functions(d):
    def f(x):
        return jnp.exp(-x * x) * jnp.sin(x) + jnp.log1p(x * x) * jnp.tanh(x)

    return f, (d.normal(np.float64, d.size(1 << 20)),)


@workload("f64")
def gravity(d):
    def f(x):
        apart = x[None] - x[:, None]
        return (apart * ((apart**2).sum(-1, keepdims=True) + 0.01) ** -1.5).sum(1)

    return f, (d.normal(np.float64, d.size(1000), 3),)
