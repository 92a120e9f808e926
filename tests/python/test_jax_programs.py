"""Programs through JAX: each kind of StableHLO op against XLA:CPU, and the roundings exactly."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import optax
import pytest
import scipy.special
from flax import linen as nn
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import ulpine

pytestmark = pytest.mark.usefixtures("on_ulpine")


def loops(x):
    weights = x[0] * 2

    def row_step(carry, row):
        inner = lax.while_loop(lambda v: v.sum() < 9, lambda v: v + weights**2 + 1, row)
        return lax.cond(row[0] > 0, lambda: carry + inner, lambda: weights), inner

    chosen = lax.switch(x.argmax() % 3, [lambda: x, lambda: -x, lambda: x * weights])
    return lax.scan(row_step, x[1], x), chosen, lax.while_loop(lambda v: v < 5, jnp.exp, x[0, 0])


def movement(x):
    start = x.argmin(axis=0)[0]
    return (
        lax.broadcast_in_dim(x[:1, :3], (2, 5, 3), (1, 2)),
        lax.pad(x[::2, 1:5], x[0, 0], [(1, -1, 2), (0, 2, 1)]).T[::-1],
        lax.dynamic_update_slice(x, lax.dynamic_slice(x, (start, start), (2, 2)), (1, start)),
        jnp.concatenate([x, jnp.eye(6)]).reshape(-1, 4),
        lax.optimization_barrier((x.view(jnp.uint8), lax.reduce_precision(x, 5, 3))),
        lax.select(x[0, 0] > 0, lax.clamp(-1.0, x, 1.0), -x),
    )


def indexing(x):
    order = x.argsort(axis=1)
    add_to_row = jax.vmap(lambda row, at: row.at[at[:2]].add(1))
    return (
        jnp.take_along_axis(x, order, axis=1),
        add_to_row(x, order),
        x.at[order[0, :2] % 4, 1:3].max(0.5),
        lax.top_k(x, 2),
        lax.approx_min_k(x, 2),
    )


def windows(x):
    def pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, (2, 3), (2, 1), ((0, 1), (1, 0)))

    def convolve(x):
        images, kernels = x.reshape(1, 2, 3, 4), x.reshape(6, 1, 2, 2)
        return lax.conv_general_dilated(
            images, kernels, (1, 2), ((1, 2), (0, 1)), (2, 1), (1, 2), feature_group_count=2
        )

    return (
        jax.value_and_grad(lambda x: (pool(x) ** 2).sum() + jnp.sin(convolve(x)).sum())(x),
        lax.reduce_window(x, 0.0, lax.add, (2, 2), (1, 1), "VALID", (2, 1), (1, 2)),
        x.cumsum(axis=1),
    )


def algebra(x):
    square = x @ x.T + jnp.eye(4)
    return (
        jnp.einsum("abc,cbd->bad", x.reshape(4, 2, 3), x.reshape(3, 2, 4)),
        jnp.linalg.cholesky(square),
        jnp.linalg.solve(square, x),
        jnp.linalg.eigvalsh(square),
        jnp.linalg.svdvals(x),
        abs(jnp.linalg.qr(x)[1]),
        jnp.fft.irfft2(jnp.fft.rfft2(x) * 1j),
    )


def constants(x):
    bits = np.arange(19) % 3 == 0
    return (
        [jnp.where(mask, x[0, 0], 2) for mask in (bits, bits[:3], np.ones(9, bool))],
        [np.arange(-2, 2).astype(t) + x[0, :4].astype(t) for t in (jnp.int8, jnp.complex64)],
        np.array([-8, 7, 3], jnp.int4).astype(jnp.int32) + jnp.asarray(np.zeros(3, jnp.int4), int),
        jnp.zeros((0, 3)),
    )


def randomness(x):
    keys = [jax.random.key(x.argmax(), impl=impl) for impl in ("threefry2x32", "rbg")]
    return [jax.random.bits(key, (5,)) for key in keys], jax.random.normal(keys[0], (3,))


@pytest.mark.parametrize(
    "program", [loops, movement, indexing, windows, algebra, constants, randomness]
)
def test_agrees_with_xla(program, on_ulpine):
    x = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
    got, want = (
        jax.tree.leaves(jax.jit(program)(jax.device_put(x, device)))
        for device in (on_ulpine, jax.devices("cpu")[0])
    )
    for ours, theirs in zip(got, want, strict=True):
        assert (ours.device, ours.dtype) == (on_ulpine, theirs.dtype)
        if jnp.issubdtype(ours.dtype, jnp.inexact):
            np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=2e-5)
        else:
            np.testing.assert_array_equal(ours, theirs)


def test_a_mesh_of_one_device(on_ulpine):
    mesh, rows = Mesh([on_ulpine], ("a",)), PartitionSpec("a")

    @jax.shard_map(mesh=mesh, in_specs=rows, out_specs=(rows, rows))
    def exchange(x):
        gathered = lax.all_gather(lax.psum(x, "a"), "a", tiled=True)
        return gathered + lax.axis_index("a"), lax.all_to_all(x, "a", 0, 1, tiled=True)

    @jax.jit
    def program(x):
        return exchange(lax.with_sharding_constraint(x, NamedSharding(mesh, rows)))

    x = np.arange(6.0).reshape(2, 3)
    np.testing.assert_array_equal(program(x), [x, x])


FUNCTIONS = {
    "exp2": (lax.exp2, np.exp2),
    "logistic": (lax.logistic, scipy.special.expit),
    "asin": (lax.asin, np.arcsin),
    "atan": (lax.atan, np.arctan),
    "sinh": (lax.sinh, np.sinh),
    "acosh": (lax.acosh, np.arccosh),
    "cbrt": (lax.cbrt, np.cbrt),
    "rsqrt": (lax.rsqrt, lambda x: 1 / np.sqrt(x)),
    "erfc": (lax.erfc, scipy.special.erfc),
    "erf_inv": (lax.erf_inv, scipy.special.erfinv),
    "lgamma": (lambda x: lax.lgamma(abs(x)), lambda x: scipy.special.gammaln(abs(x))),
    "bessel_i0e": (lax.bessel_i0e, scipy.special.i0e),
    "cube": (lambda x: x**3, lambda x: x**3),
    "inverse_square": (lambda x: x**-2, lambda x: 1 / x**2),
}
if hasattr(lax, "log2"):  # From JAX 0.11.
    FUNCTIONS["log2"] = (lax.log2, np.log2)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_narrow_functions_are_correctly_rounded(name, dtype):
    function, exact = FUNCTIONS[name]
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        want = np.asarray(ulpine.asliteral(exact(x.astype(np.float64))).astype(dtype))
        got = np.asarray(jax.jit(function)(x))
        np.testing.assert_array_equal(got.astype(np.float32), want.astype(np.float32))


@pytest.mark.parametrize(("name", "limit"), [("erfc", 11), ("erf_inv", 1)])
def test_f32_error_functions_are_within_two_ulp(name, limit):
    function, exact = FUNCTIONS[name]
    top = np.float32(limit).view(np.int32)
    codes = np.r_[0:top:50021, top - (6 << 23) : top : 499, top - 4096 : top + 2]
    x = np.r_[codes.astype(np.int32).view(np.float32), np.float32([np.inf, np.nan])]
    x = np.r_[x, -x]
    got, want = np.asarray(function(x)), exact(x.astype(np.float64))
    is_special = ~np.isfinite(want) | (want == 0)
    np.testing.assert_array_equal(got[is_special], want[is_special])
    got, want = got[~is_special], want[~is_special]
    assert (abs(got - want) / np.spacing(abs(want).astype(np.float32))).max() < 2


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float8_e4m3fn])
def test_narrow_factorizations_round_once(dtype):
    @jax.jit
    def factor(a):
        names = ["cholesky", "eig", "eigh", "hessenberg", "lu", "schur", "svd", "tridiagonal"]
        return jax.tree.leaves([getattr(lax.linalg, name)(a) for name in names])

    a = np.float32([[4, 1, 2], [1, 5, 3], [2, 3, 7]])
    if jax.__version_info__ >= (0, 11):  # These versions refuse narrow types while tracing.
        with pytest.raises(TypeError, match="does not accept dtype"):
            factor(a.astype(dtype))
        return
    for narrow, wide in zip(factor(a.astype(dtype)), factor(a), strict=True):
        want = np.asarray(wide).astype(dtype if wide.dtype == np.float32 else wide.dtype)
        np.testing.assert_array_equal(narrow, want, strict=True)


@pytest.mark.parametrize("name", ["cosh", "sinh", "asin", "acos", "asinh", "acosh", "atanh"])
def test_complex_edge_cases_follow_c(name):
    parts = [-np.inf, -0.0, 0.0, 1e-10, 2.0, 89.0, np.inf, np.nan]
    z = np.complex64([complex(re, im) for re in parts for im in parts])
    with np.errstate(all="ignore"):
        want = getattr(np, name)(z).view(np.float32)
    got = np.asarray(getattr(lax, name)(z)).view(np.float32)
    # Where one part is NaN, C leaves open the sign of an infinity in the other.
    is_open = np.isnan(want).reshape(-1, 2).any(axis=1).repeat(2)
    got, want = (np.where(is_open, abs(values), values) for values in (got, want))
    np.testing.assert_allclose(got, want, rtol=1e-6)


def test_a_widening_complex_convolution_has_the_wide_precision():
    x, kernel = np.random.default_rng(0).normal(size=(2, 1, 1, 16)).astype("f").view(np.complex64)
    with jax.enable_x64(True):
        got = lax.conv(x, kernel, (1,), "VALID", preferred_element_type=np.complex128)
    np.testing.assert_allclose(got.item(), (x.astype(complex) * kernel).sum(), rtol=1e-14)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fma_rounds_once(dtype):
    x = np.array([1 + np.finfo(dtype).eps], dtype)
    with jax.enable_x64(True):
        # JAX 0.12 sends lax.fma to this custom-call.
        fma = getattr(lax, "fma", None) or jax.ffi.ffi_call("ulpine.fma", x)
        assert fma(x, x, -(x * x)).tolist() == [np.finfo(dtype).eps ** 2]


def test_constants_keep_their_bits():
    tiny = np.float32([1e-45, -0.0, 1e-40])
    assert np.asarray(jax.jit(lambda x: x * tiny)(1.0)).tobytes() == tiny.tobytes()
    # Through f32, this would round down twice.
    number = np.int32(2**24 + 2**16 + 1)
    assert float(jax.jit(lambda: jnp.asarray(number).astype(jnp.bfloat16))()) == 2**24 + 2**17


@pytest.mark.parametrize("dtype", [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn])
def test_float6_with_constants(dtype):
    x = np.linspace(-9, 9, 37, dtype=np.float32)
    function = jax.jit(lambda x: (x.astype(dtype) * 1.5 + x[:1].astype(dtype)).astype(np.float32))
    np.testing.assert_array_equal(function(x), x.astype(dtype) * dtype(1.5) + x[:1].astype(dtype))
    assert function.lower(x).compile().as_text() is None  # jaxlib would abort if it printed it.


def test_export_with_a_symbolic_size():
    spec = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32)
    exported = jax.export.export(jax.jit(lambda x: jnp.exp2(x)[::-1]), platforms=["ulpine"])(spec)
    assert exported.call(jnp.arange(3.0)).tolist() == [4, 2, 1]


def test_scaled_matmul():
    rng = np.random.default_rng(0)
    codes = rng.integers(-7, 8, (2, 2, 3, 64)).astype(jnp.float8_e4m3fn)
    scales = np.exp2(rng.integers(-2, 3, (2, 2, 3, 2))).astype(jnp.float8_e8m0fnu)
    lhs, rhs = codes.astype(np.float64) * scales.astype(np.float64).repeat(32, axis=-1)
    np.testing.assert_array_equal(jax.nn.scaled_matmul(*codes, *scales), lhs @ rhs.mT)


def test_training_follows_xla(on_ulpine):
    model = nn.Sequential([nn.Dense(16), nn.LayerNorm(), nn.gelu, nn.Dense(1)])
    optimizer = optax.adam(0.02)
    x = np.random.default_rng(0).normal(size=(32, 4)).astype(np.float32)

    def loss_of(weights):
        return ((model.apply(weights, x)[:, 0] - x[:, 0] * x[:, 1]) ** 2).mean()

    def step(state, _):
        loss, gradients = jax.value_and_grad(loss_of)(state[0])
        updates, moments = optimizer.update(gradients, state[1])
        return (optax.apply_updates(state[0], updates), moments), loss

    @jax.jit
    def train(seed):
        weights = model.init(jax.random.key(seed), x)
        return lax.scan(step, (weights, optimizer.init(weights)), length=30)[1]

    ours, theirs = (train(jax.device_put(0, d)) for d in (on_ulpine, jax.devices("cpu")[0]))
    assert ours[-1] < ours[0] / 4
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)
