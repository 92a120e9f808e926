"""Measures the worst error of each compiled f32 and f64 function, and prints a Markdown table.

Seeded samples of both types are compared with MPFR. With --f32-stride N, every Nth f32 input of
the unary functions is also compared with the compiled f64 function; 1 takes about ten minutes.
The exit status is 1 if an error is above the promised 2 ULP.
"""

import argparse
import math
import sys
from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np

import ulpine

PROMISED_ULP = 2
DTYPES: dict[str, Any] = {"f32": np.float32, "f64": np.float64}
BLOCK = 1 << 16

UNARY: dict[str, Callable[..., Any]] = {
    "acos": gmpy2.acos,
    "acosh": gmpy2.acosh,
    "asin": gmpy2.asin,
    "asinh": gmpy2.asinh,
    "atanh": gmpy2.atanh,
    "cbrt": gmpy2.cbrt,
    "cosh": gmpy2.cosh,
    "cosine": gmpy2.cos,
    "erf": gmpy2.erf,
    "exp2": gmpy2.exp2,
    "exponential": gmpy2.exp,
    "exponential-minus-one": gmpy2.expm1,
    "log": gmpy2.log,
    "log-plus-one": gmpy2.log1p,
    "logistic": lambda x: 1 / (1 + gmpy2.exp(-x)),
    "rsqrt": lambda x: 1 / gmpy2.sqrt(x),
    "sine": gmpy2.sin,
    "sinh": gmpy2.sinh,
    "sqrt": gmpy2.sqrt,
    "tan": gmpy2.tan,
    "tanh": gmpy2.tanh,
}
FUNCTIONS = {**UNARY, "atan2": gmpy2.atan2, "power": lambda x, y: x**y}


def sample(dtype: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """Any bits, values near 1, and values of the sizes at which routines change their way."""
    unit = rng.uniform(-1, 1, count)
    kinds = [
        np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype),
        1 + np.ldexp(unit, -rng.integers(0, 30, count)),
        np.ldexp(unit, rng.integers(-40, 44, count)),
        np.ldexp(unit, rng.integers(0, 11, count)),
        np.ldexp(unit, rng.integers(0, 3, count)),
        unit,
    ]
    return np.choose(rng.integers(0, len(kinds), count), [kind.astype(dtype) for kind in kinds])


def error_in_ulp(got: float, exact: Any, info: Any) -> float:
    if math.isnan(got) or gmpy2.is_nan(exact):
        return 0 if math.isnan(got) and gmpy2.is_nan(exact) else math.inf
    # Infinity counts as the power of two that follows the largest finite value.
    limit = gmpy2.exp2(info.maxexp)
    got, exact = (max(-limit, min(gmpy2.mpfr(value), limit)) for value in (got, exact))
    binade = max(gmpy2.get_exp(exact) - 1, info.minexp) if exact else info.minexp
    return float(abs(got - exact) / gmpy2.exp2(binade - info.nmant))


def worst_of_sample(op: str, type_name: str, count: int) -> float:
    rng = np.random.default_rng(0)
    names = ["x"] if op in UNARY else ["x", "y"]
    operands = [sample(DTYPES[type_name], count, rng) for _ in names]
    lines = [f"{name} = {type_name}[{count}] parameter({i})" for i, name in enumerate(names)]
    lines.append(f"ROOT z = {type_name}[{count}] {op}({', '.join(names)})")
    results = np.asarray(ulpine.compile("\n".join(lines))(*operands))
    info = np.finfo(DTYPES[type_name])
    rows = zip(results.tolist(), *(operand.tolist() for operand in operands), strict=True)
    with gmpy2.context(precision=100):
        return max(
            error_in_ulp(got, FUNCTIONS[op](*map(gmpy2.mpfr, row)), info) for got, *row in rows
        )


def block_error_program(op: str, stride: int) -> str:
    """The worst error of `op` on a block of evenly spaced f32 codes, given the first."""
    n = f"[{BLOCK}]"
    constants = {
        "top": 2.0**128,
        "bottom": -(2.0**128),
        "least": 2.0**-126,
        "steps": 2.0**23,
        "zero": 0,
    }
    splats = "\n".join(
        f"{name}0 = f64[] constant({value!r})\n{name} = f64{n} broadcast({name}0), dimensions={{}}"
        for name, value in constants.items()
    )
    return f"""
    larger {{
      a = f64[] parameter(0)
      b = f64[] parameter(1)
      ROOT c = f64[] maximum(a, b)
    }}
    ENTRY main {{
      {splats}
      start = u32[] parameter(0)
      starts = u32{n} broadcast(start), dimensions={{}}
      positions = u32{n} iota(), iota_dimension=0
      stride0 = u32[] constant({stride})
      stride = u32{n} broadcast(stride0), dimensions={{}}
      offsets = u32{n} multiply(positions, stride)
      codes = u32{n} add(starts, offsets)
      x = f32{n} bitcast-convert(codes)
      narrow = f32{n} {op}(x)
      narrow_result = f64{n} convert(narrow)
      got = f64{n} clamp(bottom, narrow_result, top)
      wide_x = f64{n} convert(x)
      wide_result = f64{n} {op}(wide_x)
      exact = f64{n} clamp(bottom, wide_result, top)
      mask0 = u64[] constant({0x7FF << 52})
      mask = u64{n} broadcast(mask0), dimensions={{}}
      bits = u64{n} bitcast-convert(exact)
      exponent = u64{n} and(bits, mask)
      power = f64{n} bitcast-convert(exponent)
      binade = f64{n} maximum(power, least)
      difference = f64{n} subtract(got, exact)
      relative = f64{n} divide(difference, binade)
      signed = f64{n} multiply(relative, steps)
      error = f64{n} abs(signed)
      got_nan = pred{n} compare(got, got), direction=NE
      exact_nan = pred{n} compare(exact, exact), direction=NE
      both_nan = pred{n} and(got_nan, exact_nan)
      counted = f64{n} select(both_nan, zero, error)
      ROOT worst = f64[] reduce(counted, zero0), dimensions={{0}}, to_apply=larger
    }}"""


def worst_of_f32_sweep(op: str, stride: int) -> float:
    starts = np.arange(0, 1 << 32, BLOCK * stride).astype(np.uint32)
    if op in ("sine", "cosine", "tan"):
        # Beyond this the f32 result is the C library's f64 one, rounded. The samples cover that.
        starts = starts[np.abs(starts.view(np.float32)) <= 2**20]
    run = ulpine.compile(block_error_program(op, stride))
    return float(np.max([np.asarray(run(np.asarray(start))) for start in starts]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "ops", nargs="*", default=sorted(FUNCTIONS), help="HLO names (default: all)"
    )
    parser.add_argument("--samples", type=int, default=50_000, help="for each function and type")
    parser.add_argument("--f32-stride", type=int, metavar="N")
    arguments = parser.parse_args()

    print("| Function | f32 | f64 |\n|---|---|---|")
    kept = True
    for op in arguments.ops:
        single, double = (worst_of_sample(op, name, arguments.samples) for name in DTYPES)
        if arguments.f32_stride and op in UNARY:
            single = np.maximum(single, worst_of_f32_sweep(op, arguments.f32_stride))
        print(f"| {op} | {single:.2f} | {double:.2f} |", flush=True)
        kept &= single <= PROMISED_ULP and double <= PROMISED_ULP
    return 0 if kept else 1


if __name__ == "__main__":
    sys.exit(main())
