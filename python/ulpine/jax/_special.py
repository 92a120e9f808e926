"""erfc and erf_inv in f32. JAX's own are off by up to tens of ULP, and these by under 2.

gelu and normal() spend their time here, so the exponential and the logarithm stay in f32, and only
a slowly varying factor is computed in f64.
"""

import functools
import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import jax
import numpy as np
from jax import lax
from numpy.polynomial import Chebyshev, Polynomial


class _Fit(NamedTuple):
    """A function on [0, limit], as a polynomial in 1 / (x + shift)."""

    function: Callable[[float], float]
    limit: float
    shift: float
    degree: int
    wide_terms: int  # The higher terms are small enough to sum in f32.


def _erfc_over_gaussian(x: float) -> float:
    return math.erfc(x) * math.exp(x * x)


def _erf_inv_over_x(w: float) -> float:
    """Of w = -log(1 - x^2)."""
    x = math.sqrt(-math.expm1(-w))
    return -NormalDist().inv_cdf(math.exp(-w) / (1 + x) / 2) / math.sqrt(2) / x


# Past the limits erfc is 0 in f32, and x is 1. The errors are 0.06 and 0.32 times 2^-24.
_ERFC = _Fit(_erfc_over_gaussian, limit=10.1, shift=3, degree=10, wide_terms=10)
_ERF_INV = _Fit(_erf_inv_over_x, limit=16, shift=10, degree=13, wide_terms=3)


@functools.cache
def _series(fit: _Fit) -> Polynomial:
    function = np.vectorize(lambda t: fit.function(1 / t - fit.shift))
    domain = [1 / (fit.limit + fit.shift), 1 / fit.shift]
    return Chebyshev.interpolate(function, fit.degree, domain).convert(domain, Polynomial)


def _evaluate(fit: _Fit, x: jax.Array) -> jax.Array:
    offset, scale = map(float, _series(fit).mapparms())
    wide = offset + scale / (x + fit.shift)
    narrow = wide.astype(np.float32)
    coefficients = _series(fit).coef.tolist()
    total = lax.full_like(narrow, coefficients[-1])
    for power in reversed(range(fit.degree)):
        u = wide if power < fit.wide_terms else narrow
        total = total.astype(u.dtype) * u + coefficients[power]
    return total


def erfc(x: jax.Array) -> jax.Array:
    size = lax.min(abs(x), np.float32(_ERFC.limit)).astype(np.float64)
    square = size * size
    rounded = square.astype(np.float32)
    gaussian = lax.exp(-rounded).astype(np.float64) * (1 + (rounded.astype(np.float64) - square))
    tail = gaussian * _evaluate(_ERFC, size)
    return lax.select(x < 0, 2 - tail, tail).astype(np.float32)


def erf_inv(x: jax.Array) -> jax.Array:
    w = -lax.log((1 - x) * (1 + x))
    result = (x.astype(np.float64) * _evaluate(_ERF_INV, w.astype(np.float64))).astype(np.float32)
    return lax.select(abs(x) == 1, x * np.inf, result)
