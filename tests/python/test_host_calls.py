"""FFTs agree with NumPy, and linear algebra with NumPy and XLA:CPU, on both back ends."""

import functools

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax.lax import linalg

import ulpine
from xla_oracle import BACKENDS, Case, assert_agrees, normal

pytestmark = pytest.mark.parametrize("backend", BACKENDS)


def adjoint(a):
    return a.swapaxes(-1, -2).conj()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "lengths", [(1,), (2,), (64,), (90,), (77,), (1009,), (2053,), (6000,), (37, 6), (3, 1, 74)]
)
def test_fft(lengths, dtype, backend):
    def transforms(fft, real, pairs):
        axes = range(-len(lengths), 0)
        half = pairs[..., : lengths[-1] // 2 + 1]
        functions = [(fft.fftn, pairs), (fft.ifftn, pairs), (fft.rfftn, real), (fft.irfftn, half)]
        return [function(x, lengths, axes) for function, x in functions]

    arguments = [normal(3, *lengths, dtype=t) for t in (dtype, np.result_type(dtype, 1j))]
    results = Case(functools.partial(transforms, jnp.fft), arguments).run(backend)
    for got, want in zip(results, transforms(np.fft, *arguments), strict=True):
        assert_agrees(got, want, 8 * np.finfo(dtype).eps)


def solvers(square, tall):
    positive = square @ adjoint(square) + 4 * jnp.eye(5, dtype=square.dtype)
    diagonals = [square[:, 0].at[:, 0].set(0), square[:, 1], square[:, 2].at[:, -1].set(0)]
    return [
        linalg.cholesky(positive),
        linalg.cholesky(-positive),
        linalg.lu(tall),
        linalg.triangular_solve(positive, tall, left_side=True, lower=True),
        linalg.triangular_solve(positive, adjoint(tall), transpose_a=True, conjugate_a=True),
        linalg.tridiagonal_solve(*diagonals, tall),
        linalg.tridiagonal_solve(*diagonals, tall, perturb_singular=True),
    ]


def reflections(square, tall):
    reflectors, scales = jnp.linalg.qr(tall, mode="raw")
    return [
        linalg.qr(tall),
        linalg.qr(adjoint(tall), pivoting=True),
        linalg.ormqr(reflectors.mT, scales, square, left=False, transpose=True),
        linalg.hessenberg(square),
        linalg.tridiagonal(square + adjoint(square), lower=False),
    ]


def spectra(square, tall):
    """Only what all correct factorizations share, since LAPACK builds differ in signs and order."""
    vectors, values = linalg.eigh(square, lower=False, symmetrize_input=False)
    results = [values, vectors * values[:, None] @ adjoint(vectors)]
    values, left, right = linalg.eig(square)
    results += [right * values[:, None] @ jnp.linalg.inv(right)]
    results += [left * values[:, None].conj() @ jnp.linalg.inv(left)]
    form, vectors = linalg.schur(square)
    results += [vectors @ form @ adjoint(vectors)]
    for algorithm in (linalg.SvdAlgorithm.DEFAULT, linalg.SvdAlgorithm.QR):
        u, values, vt = linalg.svd(tall, algorithm=algorithm)
        results += [u[..., :3] * values[:, None] @ vt]
    return [*results, linalg.svd(adjoint(tall), compute_uv=False)]


@functools.cache
def lapack_case(function, dtype):
    arguments = [normal(2, 5, 5, dtype=dtype), normal(2, 5, 3, dtype=dtype)]
    return Case(function, arguments, 200 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (solvers, np.float32),
        (solvers, np.complex128),
        (reflections, np.float64),
        (reflections, np.complex64),
        (spectra, np.float32),
        (spectra, np.complex128),
    ],
)
def test_lapack_targets(function, dtype, backend):
    lapack_case(function, dtype).check(backend)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_spoils_only_its_own_spectrum(bad, backend):
    def values(a):
        return [jnp.linalg.eigvalsh(a), jnp.linalg.eigvals(a), jnp.linalg.svdvals(a)]

    a = normal(2, 40, 40)
    a[0, 30, 2] = bad
    for result in Case(values, [a]).run(backend):
        assert np.isnan(result[0]).all()
        assert np.isfinite(result[1]).all()


def test_a_perturbed_solve_finds_the_null_vector(backend):
    solve = functools.partial(linalg.tridiagonal_solve, perturb_singular=True)
    diagonals = np.array([[0, -1, -1], [1, 2, 1], [-1, -1, 0]], np.float64)
    (x,) = Case(solve, [*diagonals, np.ones((3, 1))]).run(backend)
    np.testing.assert_allclose(x / x[0], 1, rtol=1e-12)


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize(
    ("type_name", "dtype", "tolerance"),
    [("c128", np.complex128, 1e-14), ("bf16", ml_dtypes.bfloat16, 2**-8)],
)
def test_cholesky_reads_and_writes_one_triangle(type_name, dtype, tolerance, lower, backend):
    root = normal(4, 4, dtype=dtype).astype(np.result_type(dtype, np.float64))
    a = (root @ adjoint(root) + 4 * np.eye(4)).astype(dtype)
    run = ulpine.compile(
        f"""a = {type_name}[2,4,4] parameter(0)
            ROOT c = {type_name}[2,4,4] cholesky(a), lower={str(lower).lower()}""",
        backend=backend,
    )
    triangle = np.tril(a) if lower else np.triu(a)
    good, failed = np.asarray(run(np.stack([triangle, -triangle])))
    want = np.linalg.cholesky(a.astype(root.dtype), upper=not lower)
    assert_agrees(good, want.astype(dtype), tolerance)
    assert np.isnan(failed).all()
