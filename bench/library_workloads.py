"""Programs whose time goes to FFTs and LAPACK, and not to generated kernels."""

import jax.numpy as jnp
import numpy as np

from workloads import F32, Draw, workload


def complex_normal(d: Draw, *shape: int) -> np.ndarray:
    return d.normal(F32, *shape, 2).view(np.complex64)[..., 0]


def positive_definite(d: Draw, *shape: int) -> np.ndarray:
    roots = d.normal(F32, *shape, shape[-1])
    return roots @ roots.mT + shape[-1] * np.eye(shape[-1], dtype=F32)


@workload("fft")
def long_line(d):
    return jnp.fft.fft, (complex_normal(d, d.size(1 << 20, 1 << 17)),)


@workload("fft")
def short_lines(d):
    return jnp.fft.fft, (complex_normal(d, d.size(8192), d.size(32, 4)),)


@workload("fft")
def prime_length(d):
    return jnp.fft.fft, (complex_normal(d, d.size(64), 4099),)


@workload("fft")
def image(d):
    return jnp.fft.fft2, (complex_normal(d, d.size(512, 8), d.size(512, 8)),)


@workload("fft")
def real_volume(d):
    return jnp.fft.rfftn, (d.normal(F32, *(d.size(64) for _ in range(3))),)


@workload("fft")
def real_convolution(d):
    def f(x, y):
        return jnp.fft.irfft(jnp.fft.rfft(x) * jnp.fft.rfft(y))

    n = d.size(48000, 100)
    return f, (d.normal(F32, 2, n), d.normal(F32, n))


@workload("linalg")
def small_choleskys(d):
    return jnp.linalg.cholesky, (positive_definite(d, d.size(4096), 8),)


@workload("linalg")
def small_solves(d):
    count = d.size(4096)
    return jnp.linalg.solve, (positive_definite(d, count, 6), d.normal(F32, count, 6, 1))


@workload("linalg")
def small_svds(d):
    def nearest_rotation(a):
        u, _, vt = jnp.linalg.svd(a)
        return u @ vt

    return nearest_rotation, (d.normal(F32, d.size(1024), 4, 4),)


@workload("linalg")
def cholesky(d):
    return jnp.linalg.cholesky, (positive_definite(d, d.size(1024)),)


@workload("linalg")
def solve(d):
    n = d.size(1024)
    return jnp.linalg.solve, (positive_definite(d, n), d.normal(F32, n, d.size(256)))


@workload("linalg")
def eigenvalues(d):
    return jnp.linalg.eigvalsh, (positive_definite(d, d.size(256)),)
