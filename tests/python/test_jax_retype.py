"""ulpine.jax.retype, against the same functions written with the casts by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import ulpine
from ulpine.jax import retype

pytestmark = pytest.mark.usefixtures("on_ulpine")

BF16, E4M3 = jnp.bfloat16, jnp.float8_e4m3fn
X, W = np.random.default_rng(0).standard_normal((2, 64, 64), np.float32)


def assert_same(got, expected):
    jax.tree.map(lambda a, b: np.testing.assert_array_equal(a, b, strict=True), got, expected)


def by_hand(function, dtype):
    def cast(*arrays):
        results = function(*(array.astype(dtype) for array in arrays))
        return jax.tree.map(lambda result: result.astype("float32"), results)

    return jax.jit(cast)


def layer(x, w):
    return jax.nn.silu(x @ w) * x.max(0)


def looped(x, w):
    def step(state, row):
        state = lax.cond(row[0] > 0, jnp.tanh, jnp.cos, state @ w + row)
        return state, state * row

    return lax.scan(step, x[0] * x[1], x)[1]


@jax.custom_vjp
def custom(x, w):
    return x * w


custom.defvjp(lambda x, w: (x * w, (x, w)), lambda saved, g: (g * jnp.exp(saved[0]), g / saved[1]))


@pytest.mark.parametrize("dtype", [BF16, jnp.float16, E4M3])
def test_results_are_those_of_casting_by_hand(dtype):
    assert_same(retype(layer, {"f32": dtype})(X, W), by_hand(layer, dtype)(X, W))


@pytest.mark.parametrize("function", [layer, looped, custom, jax.checkpoint(layer)])
def test_the_backward_pass_runs_in_the_format(function):
    def pull_back(f):
        return lambda x, w: jax.vjp(f, x, w)[1](w)

    got = jax.jit(pull_back(retype(function, {"f32": "bf16"})))(X, W)
    assert_same(got, by_hand(pull_back(function), BF16)(X, W))


def test_it_composes_with_eager_grad_vmap_and_outer_loops():
    narrow, hand = retype(lambda x: jnp.sin(x) * x, "bf16"), by_hand(lambda x: jnp.sin(x) * x, BF16)
    for transform in (
        lambda f: jax.vmap(jax.grad(f)),
        lambda f: lambda x: jax.jvp(f, (x,), (x,)),
        lambda f: lambda x: lax.fori_loop(0, 3, lambda _, y: f(y) + x, x),
    ):
        assert_same(transform(narrow)(X[0]), transform(hand)(X[0]))


def test_a_declared_format():
    e3m3 = ulpine.float_format(3, 3)

    def rounded(x):
        return np.asarray(ulpine.asliteral(x).astype(e3m3).astype("f32"))

    got = retype(lambda x, w: x * w + x, {"f32": e3m3})(X, W)
    assert_same(got, rounded(rounded(rounded(X) * rounded(W)) + rounded(X)))


def test_widening_removes_the_roundings_inside():
    x, w = X.astype(BF16), W.astype(BF16)
    got = retype(lambda x: jnp.sum(x * x), {"f32": "f64"})(X)
    assert_same(got, (X * X).sum(dtype="float64").astype("float32"))
    assert_same(retype(jnp.add, {"f16": E4M3})(x, w), x + w)


def test_dots_in_a_block_format_quantize_along_the_sum():
    def blocks(x, axis):
        return np.asarray(ulpine.quantize(x, "mxfp4", axis=axis).dequantize("f32"))

    got = retype(lambda x, w: (x @ w) * x, ops={"dot": "mxfp4"})(X, W)
    assert_same(got, (blocks(X, 1) @ blocks(W, 0)) * X)  # These sums are exact.


def test_the_innermost_scope_decides_then_the_op():
    def f(x):
        with jax.named_scope('Outer "é"'):
            with jax.named_scope("norm"):
                inner = jax.jit(jnp.square)(x)
            with jax.named_scope("normal"):
                return inner, x * x, x + x, retype(lambda x: x * x)(x)

    scopes = {'Outer "é"': {"add": "f16"}, "norm": None}
    got = retype(f, E4M3, ops={"multiply": BF16, "add": BF16}, scopes=scopes)(X)
    assert_same(
        got, (X * X, by_hand(jnp.square, BF16)(X), by_hand(jnp.add, "float16")(X, X), X * X)
    )


def test_a_kept_scope_keeps_its_gradient_and_what_a_loop_saves_for_it():
    def f(x):
        return lax.scan(lambda y, _: (jax.named_scope("exact")(jnp.sin)(y), None), x, length=3)[0]

    narrow = retype(f, E4M3, scopes={"exact": "f32"})
    assert_same(jax.vjp(narrow, X)[1](W), jax.vjp(f, X)[1](W))


def test_masks_samplers_and_special_functions_survive():
    def f(x, key):
        masked = jax.nn.softmax(jnp.where(jnp.tri(64, dtype=bool), x, -jnp.inf))
        return masked, jax.random.normal(key, x.shape), lax.erf_inv(x / 5), -lax.lgamma(x * x)

    key = jax.random.key(0)
    masked, noise, inverse, gamma = retype(f, E4M3)(X, key)
    assert not np.triu(masked, 1).any()
    np.testing.assert_allclose(masked.sum(1), 1, atol=0.2)
    assert_same(noise, jax.random.normal(key, X.shape).astype(E4M3).astype("float32"))
    for got, function, inner, outer in [
        (inverse, lax.erf_inv, lambda x: x / 5, jnp.positive),
        (gamma, lax.lgamma, jnp.square, jnp.negative),
    ]:
        assert_same(got, by_hand(outer, E4M3)(function(by_hand(inner, E4M3)(X))))


def test_arguments_that_are_not_arrays_stay_as_they_are():
    def f(x, count, *, mode, scale):
        return {"y": x[:count] * scale if mode == "scale" else x}

    got = retype(f, BF16)(X, 3, mode="scale", scale=1.1)
    assert_same(got, {"y": by_hand(jnp.multiply, BF16)(X[:3], np.float32(1.1))})


def test_another_back_end_never_ignores_the_format():
    narrow, expected = retype(jnp.square, BF16), by_hand(jnp.square, BF16)(X)
    with jax.default_device(jax.devices("cpu")[0]):
        assert_same(narrow(jnp.asarray(X)), expected)
        assert_same(jax.grad(narrow)(1.001), np.float32(2))
        assert_same(jax.jit(narrow)(jnp.asarray(X)), expected)
        with pytest.raises(ulpine.Unsupported, match="JAX_PLATFORMS=ulpine"):
            jax.jit(narrow).trace(X).lower(lowering_platforms=("cpu",))


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"types": "bf17"}, "'bf17' is not a format"),
        ({"types": {"s32": "s8"}}, "only a float type can be replaced, not s32"),
        ({"ops": {"matmul": "bf16"}}, "'matmul' is not an HLO op, such as dot"),
        ({"scopes": ["norm"]}, "scopes must map names to formats"),
    ],
)
def test_a_bad_policy_is_refused_at_once(choice, message):
    with pytest.raises(ulpine.InvalidInput, match=message):
        retype(jnp.sin, **choice)
