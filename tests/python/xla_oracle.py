"""Runs a JAX function on XLA:CPU and, as HLO text, on ulpine."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import jax
import ml_dtypes
import numpy as np
from jaxlib import _hlo

import ulpine

BACKENDS = ["reference", "cpu"]


def normal(*shape, dtype=np.float32):
    rng = np.random.default_rng(shape)
    values = rng.standard_normal(shape)
    if np.issubdtype(dtype, np.complexfloating):
        values = values + 1j * rng.standard_normal(shape)
    return np.asarray(values, dtype)


def integers(*shape, dtype=np.float32, low=-4, high=4):
    """Small whole numbers, whose sums are exact in any order."""
    return np.asarray(np.random.default_rng(shape).integers(low, high, shape)).astype(dtype)


def assert_agrees(got, want, tolerance=0.0):
    """The tolerance is relative to the largest finite magnitude expected."""
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.type.__module__ == ml_dtypes.__name__:
        got, want = got.astype(np.float64), want.astype(np.float64)
    if tolerance == 0:
        np.testing.assert_array_equal(got, want)
    else:
        scale = np.abs(want[np.isfinite(want)]).max(initial=0)
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale)


@dataclass
class Case:
    function: Callable
    arguments: list
    tolerance: float = 0.0

    @functools.cached_property
    def lowered(self):
        with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
            flat = jax.jit(lambda *xs: jax.tree.leaves(self.function(*xs)), keep_unused=True)
            return flat.lower(*self.arguments)

    @functools.cached_property
    def expected(self):
        with jax.enable_x64():
            return self.lowered.compile({"xla_backend_optimization_level": 0})(*self.arguments)

    def run(self, backend):
        options = _hlo.HloPrintOptions.short_parsable()
        options.print_large_constants = options.print_backend_config = True
        text = self.lowered.compiler_ir("hlo").get_hlo_module().to_string(options)
        results = ulpine.compile(text, backend=backend)(*self.arguments)
        return [np.asarray(x) for x in jax.tree.leaves(results)]

    def check(self, backend):
        for got, want in zip(self.run(backend), self.expected, strict=True):
            assert_agrees(got, want, self.tolerance)
