"""FFTs agree with NumPy, and linear algebra with NumPy and XLA:CPU, on both back ends."""

import functools
import itertools
import os
import subprocess
import sys

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax.lax import linalg

import ulpine
from xla_oracle import BACKENDS, Case, assert_agrees, normal


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


def adjoint(a):
    return a.swapaxes(-1, -2).conj()


# Each is a batch and then the lengths. Few lines or long ones are split, and primes are padded.
FFT_SHAPES = [
    *[(3, n) for n in (1, 2, 64, 77, 90, 1009, 2053, 6000)],
    *[(37, n) for n in (6, 105, 254, 262, 1024, 8192)],
    (3, 37, 6),
    (2, 300, 40),
    (2, 512, 3),
    (1, 131, 18),
    (3, 3, 1, 74),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", FFT_SHAPES)
def test_fft(shape, dtype, backend):
    lengths = shape[1:]

    def transforms(fft, real, pairs):
        axes = range(-len(lengths), 0)
        half = pairs[..., : lengths[-1] // 2 + 1]
        functions = [(fft.fftn, pairs), (fft.ifftn, pairs), (fft.rfftn, real), (fft.irfftn, half)]
        return [function(x, lengths, axes) for function, x in functions]

    arguments = [normal(*shape, dtype=t) for t in (dtype, np.result_type(dtype, 1j))]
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


def factorizations(square, wide):
    order = len(square)
    positive = (square + adjoint(square)) / order + 2 * jnp.eye(order, dtype=square.dtype)
    # Shuffling the rows of a matrix with a heavy diagonal leaves no doubt about any pivot.
    shuffled = jnp.roll(wide + order * jnp.eye(*wide.shape, dtype=wide.dtype), 2, 0)
    results = [linalg.cholesky(positive), linalg.cholesky(positive.at[-1, -1].set(-1))]
    results += [linalg.lu(shuffled), linalg.lu(shuffled.T), linalg.lu(shuffled.at[:, 1].set(0))]
    for left, lower, transpose in itertools.product([False, True], repeat=3):
        options = {"left_side": left, "lower": lower, "transpose_a": transpose}
        options |= {"conjugate_a": transpose and left, "unit_diagonal": lower and not left}
        results += [linalg.triangular_solve(positive, wide if left else wide.T, **options)]
    return results


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("order", [7, 20, 260])
def test_small_middling_and_large_matrices(order, dtype):
    arguments = [normal(order, order, dtype=dtype), normal(order, order + 3, dtype=dtype)]
    Case(factorizations, arguments, 200 * np.finfo(dtype).eps).check("cpu")


THREADED_CALLS = """
import hashlib, numpy as np, ulpine
run = ulpine.compile('''
    a = f32[400,400] parameter(0)
    c = f32[400,400] cholesky(a), lower=true
    s = f32[400,400] triangular-solve(c, a), lower=true
    q = (f32[400,400], f32[400]) custom-call(a), custom_call_target="Qr"
    r = f32[400,400] get-tuple-element(q), index=0
    f = c64[400,201] fft(a), fft_type=RFFT, fft_length={400,400}
    ROOT all = (f32[400,400], f32[400,400], c64[400,201]) tuple(s, r, f)''')
a = np.random.default_rng(0).random((400, 400), np.float32) + 400 * np.eye(400, dtype="f")
print([hashlib.sha256(np.asarray(result)).hexdigest() for result in run(a)])
"""


def test_results_do_not_depend_on_the_number_of_threads():
    def digests(threads):
        variables = {"ULPINE_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
        command = [sys.executable, "-c", THREADED_CALLS]
        return subprocess.check_output(command, env=os.environ | variables)

    assert digests("1") == digests("3")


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
@pytest.mark.parametrize("n", [4, 260])
def test_cholesky_reads_and_writes_one_triangle(n, type_name, dtype, tolerance, lower, backend):
    root = normal(n, n, dtype=dtype).astype(np.result_type(dtype, np.float64))
    a = (root @ adjoint(root) + n * np.eye(n)).astype(dtype)
    run = ulpine.compile(
        f"""a = {type_name}[2,{n},{n}] parameter(0)
            ROOT c = {type_name}[2,{n},{n}] cholesky(a), lower={str(lower).lower()}""",
        backend=backend,
    )
    triangle = np.tril(a) if lower else np.triu(a)
    good, failed = np.asarray(run(np.stack([triangle, -triangle])))
    want = np.linalg.cholesky(a.astype(root.dtype), upper=not lower)
    assert_agrees(good, want.astype(dtype), tolerance)
    assert np.isnan(failed).all()
