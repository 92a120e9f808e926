"""Times Literal.astype from f32 beside ml_dtypes. Above 1, ulpine is faster."""

import timeit
from collections.abc import Callable
from functools import partial

import ml_dtypes
import numpy as np

import ulpine

# A declared format is timed against the nearest type that ml_dtypes has.
TARGETS = {
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3b9fn": ml_dtypes.float8_e4m3fn,
    "f4e2m1fn": ml_dtypes.float4_e2m1fn,
}


def microseconds(call: Callable[[], object], calls: int) -> float:
    return min(timeit.repeat(call, number=calls, repeat=7)) / calls * 1e6


def main() -> None:
    print(f"{'elements':>8} {'type':<10} {'ulpine us':>10} {'ml_dtypes us':>12} {'ratio':>6}")
    for size, calls in [(16, 5000), (2**22, 4)]:
        array = np.random.default_rng(0).normal(size=size).astype(np.float32)
        literal = ulpine.asliteral(array)
        for name, dtype in TARGETS.items():
            ours = microseconds(partial(literal.astype, ulpine.ElementType(name)), calls)
            theirs = microseconds(partial(array.astype, dtype), calls)
            print(f"{size:>8} {name:<10} {ours:>10.2f} {theirs:>12.2f} {theirs / ours:>6.2f}")


if __name__ == "__main__":
    main()
