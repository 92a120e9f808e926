"""Fits the polynomials of ulpine's maths routines and writes src/ulpine/kernel/math/coefficients.h.

Each fit minimizes the worst weighted error. Coefficients are rounded one at a time, lowest first,
and the rest are fitted again to make up for it.
"""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np

HEADER = Path(__file__).parents[1] / "src/ulpine/kernel/math/coefficients.h"
POINTS = 400
Function = Callable[[Any], Any]

mp.mp.dps = 60


@dataclass(frozen=True)
class Fit:
    """P(t) approximates `target`, and an error e in it is one of `weight * e` in the result."""

    name: str
    meaning: str
    target: Function
    weight: Function
    intervals: tuple[tuple[float, float], ...]  # One for both precisions, or f32's and f64's.
    terms: tuple[int, int]


def odd(name: str, function: str, f: Function, reach: float, terms: tuple[int, int]) -> Fit:
    return Fit(
        name,
        f"{function}(x) = x + x^3 P(x^2) for |x| <= {reach:.4g}.",
        lambda t: (f(mp.sqrt(t)) / mp.sqrt(t) - 1) / t,
        lambda t: t * mp.sqrt(t) / f(mp.sqrt(t)),
        ((0, reach**2),),
        terms,
    )


FITS = [
    Fit(
        "Exp",
        "exp(x) = 1 + x + x^2 P(x) for |x| <= ln(2) / 2.",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / abs(mp.expm1(x)),
        ((-0.3467, 0.3467),),
        (5, 11),
    ),
    Fit(
        "Exp2",
        "2^x = 1 + x P(x) for |x| <= 1/2.",
        lambda x: (2**x - 1) / x,
        lambda x: abs(x) / 2**x,
        ((-0.5, 0.5),),
        (6, 11),
    ),
    Fit(
        "ShortExp2",
        "The same with a term fewer in f32, for results that damp its error.",
        lambda x: (2**x - 1) / x,
        lambda x: abs(x) / 2**x,
        ((-0.5, 0.5),),
        (5, 11),
    ),
    Fit(
        "Log",
        "log(1 + x) = x + x^2 P(x) for sqrt(1/2) <= 1 + x <= sqrt(2).",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / abs(mp.log1p(x)),
        ((-0.2930, 0.4143),),
        (9, 21),
    ),
    Fit(
        "PowerLog",
        "log2((1 + x) / (1 - x)) = x P(x^2) for |x| <= 0.1716. In f64, for f32's power.",
        lambda t: 2 * mp.atanh(mp.sqrt(t)) / mp.sqrt(t) / mp.ln2,
        lambda t: mp.ln2 / 2,
        ((0, 0.1716**2),),
        (0, 5),
    ),
    odd("Tanh", "tanh", mp.tanh, 0.75, (6, 13)),
    odd("Sinh", "sinh", mp.sinh, 1, (4, 8)),
    odd("Sin", "sin", mp.sin, 0.83, (3, 7)),
    Fit(
        "Cos",
        "cos(x) = 1 + x^2 P(x^2) for |x| <= 0.83.",
        lambda t: (mp.cos(mp.sqrt(t)) - 1) / t,
        lambda t: t / mp.cos(mp.sqrt(t)),
        ((0, 0.83**2),),
        (4, 7),
    ),
    odd("Atan", "atan", mp.atan, 1, (9, 20)),
    Fit(
        "Erf",
        "erf(x) = x + x P(x^2) for |x| <= 1.",
        lambda t: mp.erf(mp.sqrt(t)) / mp.sqrt(t) - 1,
        lambda t: mp.sqrt(t) / mp.erf(mp.sqrt(t)),
        ((0, 1),),
        (7, 12),
    ),
    Fit(
        "Erfc",
        "erf(1 + x) = 1 - 2^P(x) for x <= 3 in f32 and x <= 5 in f64.",
        lambda x: mp.log(mp.erfc(1 + x), 2),
        lambda x: mp.erfc(1 + x) * mp.ln2,
        ((0, 3), (0, 5)),
        (7, 18),
    ),
]


def minimax(basis: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Lawson's iteration: least squares that weigh each point by the error it was left with."""
    norms = np.linalg.norm(basis, axis=0)
    emphasis = np.ones(len(wanted))
    for _ in range(30):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis / norms * root[:, None], wanted * root, rcond=1e-14)[0]
        emphasis *= np.abs(basis / norms @ solution - wanted)
        emphasis = emphasis / emphasis.max() + 1e-9
    return np.asarray(solution / norms)


def centred_powers(centre: float, count: int) -> np.ndarray:
    """Column k has the coefficients of (t - centre)^k. Plain powers are too alike for doubles."""
    return np.array(
        [
            [mp.binomial(k, j) * mp.mpf(-centre) ** max(k - j, 0) for k in range(count)]
            for j in range(count)
        ]
    )


def solve(
    fit: Fit, interval: tuple[float, float], terms: int, dtype: Any
) -> tuple[list[float], float]:
    """The coefficients, and the worst error that they leave."""
    low, high = interval
    points = [low + (high - low) * mp.sinpi((i + 0.5) / POINTS / 2) ** 2 for i in range(POINTS)]
    weights = np.array([fit.weight(t) for t in points])
    basis = np.array([[t**k for k in range(terms)] for t in points]) * weights[:, None]
    error = np.array([fit.target(t) for t in points]) * weights
    coefficients = np.array([mp.mpf(0)] * terms)
    # Each step solves for a correction in doubles, against an error that is kept in full.
    for fixed in [0, *range(terms)]:
        change = centred_powers((low + high) / 2, terms - fixed)
        step = change @ minimax((basis[:, fixed:] @ change).astype(float), error.astype(float))
        step[0] = mp.mpf(float(dtype(coefficients[fixed] + step[0]))) - coefficients[fixed]
        coefficients[fixed:] += step
        error -= basis[:, fixed:] @ step
    return [float(c) for c in coefficients], float(max(abs(error)))


def declaration(fit: Fit) -> str:
    lists, errors = [], []
    for dtype, interval, terms in zip(
        (np.float32, np.float64), fit.intervals * 2, fit.terms, strict=False
    ):
        coefficients, error = solve(fit, interval, terms, dtype) if terms else ([], 0)
        lists.append("{" + ", ".join(repr(c) for c in coefficients) + "}")
        if terms:
            errors.append(f"2^{np.log2(error):.1f} in f{8 * np.dtype(dtype).itemsize}")
    return (
        f"// {fit.meaning}\n// Error: {', '.join(errors)}.\n"
        f"inline constexpr Polynomial k{fit.name} = {{{', '.join(lists)}}};\n"
    )


def main() -> None:
    parts = [
        "// Written by tools/fit_polynomials.py. Errors are relative to the function's value.",
        "#pragma once\n",
        '#include "ulpine/kernel/math/support.h"\n',
        "namespace ulpine::kernel::math {\n",
        *map(declaration, FITS),
        "}  // namespace ulpine::kernel::math\n",
    ]
    HEADER.write_text("\n".join(parts))
    subprocess.run(["clang-format-19", "-i", HEADER], check=True)


if __name__ == "__main__":
    main()
