"""Declared formats, rounding modes and block formats under jit, grad and vmap."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import ulpine
from test_block_formats import round_trip, values
from ulpine.jax import Quantized, quantize, round_to

pytestmark = pytest.mark.usefixtures("on_ulpine")

E2M2 = ulpine.float_format(2, 2)


@pytest.mark.parametrize("rounding", ["nearest_even", "toward_zero", "up", "to_odd"])
def test_round_to_a_declared_format_is_astype(rounding):
    x = values(100) * 3
    options = {"rounding": rounding, "saturate": True}
    expected = ulpine.asliteral(x).astype(E2M2, **options).astype("f32")
    np.testing.assert_array_equal(jax.jit(lambda v: round_to(v, E2M2, **options))(x), expected)
    assert round_to(x[0], E2M2, **options) == np.asarray(expected)[0]


def test_stochastic_rounding_follows_its_key():
    keys = jax.random.split(jax.random.key(0), 2)
    draw = functools.partial(round_to, jnp.full(20_000, 1.1), E2M2, rounding="stochastic")
    first, second = jax.vmap(lambda key: draw(key=key))(keys)
    assert (first == draw(key=keys[0])).all() and (first != second).any()
    assert set(first.tolist()) == {1, 1.25} and abs(first.mean() - 1.1) < 0.004


@pytest.mark.parametrize("platform", ["ulpine", "cpu"])
def test_vmap_quantizes_each_array_by_itself(platform):
    x = values((3, 20, 4)) * np.float32([1, 50, 0.02])[:, None, None]
    expected = [round_trip(each, "nvfp4", axis=0) for each in x]
    x = jax.device_put(x, jax.devices(platform)[0])
    np.testing.assert_array_equal(jax.vmap(lambda v: round_to(v, "nvfp4", axis=0))(x), expected)
    stack = jax.vmap(lambda v: quantize(v, "nvfp4", axis=0))(x)
    assert stack.shape == x.shape
    np.testing.assert_array_equal(stack.dequantize(), expected)
    np.testing.assert_array_equal(jax.lax.map(Quantized.dequantize, stack), expected)


@pytest.mark.parametrize(
    "format", ["mxfp4", "mxfp6", "u4:bf16:16:zero_point", "s3:bf16:32", E2M2, "f12e5m6", "s1"]
)
def test_a_quantized_weight_is_a_packed_pytree(format):
    x, w = values((2, 64)), values((64, 8), seed=1)
    q = jax.jit(lambda v: quantize(v, format, axis=0))(w)
    held = sum(leaf.on_device_size_in_bytes() for leaf in jax.tree.leaves(q))
    assert held == q.nbytes == w.size * ulpine.BlockFormat(format).bits_per_value / 8
    expected = round_trip(w, format, axis=0)
    np.testing.assert_array_equal(Quantized.from_host(q.to_host()).dequantize(), expected)
    np.testing.assert_array_equal(q.to_host().dequantize(), expected)
    np.testing.assert_allclose(jax.jit(lambda a, b: a @ b)(x, q), x @ expected, atol=1e-4)


@pytest.mark.parametrize(
    "through",
    [
        lambda x, w: x @ round_to(w, "mxfp4", axis=0),
        lambda x, w: x @ quantize(w, "mxfp4", axis=0),
        lambda x, w: x @ quantize(w.T, "mxfp4").T.dequantize(),
    ],
)
def test_gradients_pass_straight_through(through):
    x, w = jnp.asarray(values((2, 32))), values((32, 3), seed=1)
    dx, dw = jax.grad(jax.jit(lambda *a: through(*a).sum()), (0, 1))(x, w)
    np.testing.assert_allclose(dw, x.T @ np.ones((2, 3)), atol=1e-6)
    np.testing.assert_allclose(dx[0], round_trip(w, "mxfp4", axis=0).sum(1), atol=1e-6)


def test_a_gradient_is_never_lost_in_silence():
    w = values((32, 3))
    decode = jax.jit(lambda q: q.dequantize().sum())
    for format in "mxfp4", E2M2:
        with pytest.raises(ulpine.Unsupported, match="round_to"):
            jax.grad(lambda v, format=format: decode(quantize(v, format)))(w)
    frozen = quantize(w, "mxfp4", axis=0)
    gradient = jax.grad(lambda x: (x @ frozen).sum())(jnp.ones(32))
    np.testing.assert_allclose(gradient, frozen.dequantize().sum(1), atol=1e-6)
