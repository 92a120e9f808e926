"""Elementwise ops on narrow floats are correctly rounded, on both back ends."""

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest
import scipy.special

import ulpine
from xla_oracle import BACKENDS

pytestmark = pytest.mark.parametrize("backend", BACKENDS)

FORMATS = {
    "f4e2m1fn": (ml_dtypes.float4_e2m1fn, gfloat.formats.format_info_ocp_e2m1),
    "f6e3m2fn": (ml_dtypes.float6_e3m2fn, gfloat.formats.format_info_ocp_e3m2),
    "f8e4m3fn": (ml_dtypes.float8_e4m3fn, gfloat.formats.format_info_ocp_e4m3),
    "f8e5m2": (ml_dtypes.float8_e5m2, gfloat.formats.format_info_ocp_e5m2),
    "bf16": (ml_dtypes.bfloat16, gfloat.formats.format_info_bfloat16),
    "f16": (np.float16, gfloat.formats.format_info_binary16),
}

UNARY = {
    "abs": np.abs,
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atanh": np.arctanh,
    "cbrt": np.cbrt,
    "ceil": np.ceil,
    "cosh": np.cosh,
    "cosine": np.cos,
    "erf": scipy.special.erf,
    "exp2": np.exp2,
    "exponential": np.exp,
    "exponential-minus-one": np.expm1,
    "floor": np.floor,
    "log": np.log,
    "log-plus-one": np.log1p,
    "logistic": scipy.special.expit,
    "negate": np.negative,
    "round-nearest-afz": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "round-nearest-even": np.rint,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sign": lambda x: np.copysign(np.sign(x), x),
    "sine": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
}

BINARY = {
    "add": np.add,
    "atan2": np.arctan2,
    "divide": np.divide,
    "multiply": np.multiply,
    "power": np.power,
    "remainder": np.fmod,
    "subtract": np.subtract,
}


def every_value(name):
    dtype, info = FORMATS[name]
    return np.arange(2**info.k, dtype=f"u{np.dtype(dtype).itemsize}").view(dtype)


def program(name, ops, operands):
    shape = f"{name}[{operands[0].size}]"
    names = [f"x{i}" for i in range(len(operands))]
    lines = [f"{x} = {shape} parameter({i})" for i, x in enumerate(names)]
    lines += [f"y{i} = {shape} {op}({', '.join(names)})" for i, op in enumerate(ops)]
    results = ", ".join(f"y{i}" for i in range(len(ops)))
    return "\n".join([*lines, f"ROOT r = ({', '.join([shape] * len(ops))}) tuple({results})"])


@np.errstate(all="ignore")
def check(name, ops, operands, backend):
    """NumPy computes in f64 and gfloat rounds once, which ml_dtypes would not."""
    info = FORMATS[name][1]
    results = ulpine.compile(program(name, ops, operands), backend=backend)(*operands)
    for (op, function), result in zip(ops.items(), results, strict=True):
        exact = function(*(x.astype(np.float64) for x in operands))
        is_number = ~np.isnan(exact)
        got = np.asarray(result).astype(np.float64)
        if info.num_nans > 0:
            assert np.isnan(got[~is_number]).all(), op
        got = got[is_number]
        want = gfloat.round_ndarray(info, exact[is_number], sat=info.num_nans == 0)
        np.testing.assert_array_equal(got, want, err_msg=op)
        assert (np.signbit(got) == np.signbit(want))[want == 0].all(), op


@pytest.mark.parametrize("name", FORMATS)
def test_unary_ops_on_every_value(name, backend):
    check(name, UNARY, [every_value(name)], backend)


@pytest.mark.parametrize("name", ["f4e2m1fn", "f6e3m2fn", "f8e4m3fn", "f8e5m2"])
def test_binary_ops_on_every_pair(name, backend):
    check(name, BINARY, [x.ravel() for x in np.meshgrid(*2 * [every_value(name)])], backend)
