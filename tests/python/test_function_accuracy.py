"""Compiled functions against oracles from outside: NumPy, SciPy, gfloat and MPFR."""

import subprocess
import sys
from pathlib import Path

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest
import scipy.special

import ulpine

ORACLES = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atanh": np.arctanh,
    "cbrt": np.cbrt,
    "cosh": np.cosh,
    "cosine": np.cos,
    "erf": scipy.special.erf,
    "exp2": np.exp2,
    "exponential": np.exp,
    "exponential-minus-one": np.expm1,
    "log": np.log,
    "log-plus-one": np.log1p,
    "logistic": scipy.special.expit,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sine": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
}
FORMATS = {
    "bf16": (ml_dtypes.bfloat16, gfloat.formats.format_info_bfloat16),
    "f16": (np.float16, gfloat.formats.format_info_binary16),
    "f8e4m3fn": (ml_dtypes.float8_e4m3fn, gfloat.formats.format_info_ocp_e4m3),
    "f8e5m2": (ml_dtypes.float8_e5m2, gfloat.formats.format_info_ocp_e5m2),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("op", ORACLES)
def test_every_narrow_input_is_correctly_rounded(op, name):
    dtype, info = FORMATS[name]
    x = np.arange(1 << info.k, dtype=f"uint{info.k}").view(dtype)
    shape = f"{name}[{x.size}]"
    result = ulpine.compile(f"x = {shape} parameter(0)\nROOT y = {shape} {op}(x)")(x)
    with np.errstate(all="ignore"):
        got = np.asarray(result).astype(np.float64)
        exact = ORACLES[op](x.astype(np.float64))
        want = gfloat.round_ndarray(info, exact)
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(exact[got == 0]))


def test_f32_and_f64_are_within_two_ulp_of_mpfr():
    tool = Path(__file__).parents[2] / "tools/measure_ulp.py"
    run = subprocess.run([sys.executable, tool, "--samples=4000"], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
