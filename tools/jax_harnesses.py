#!/usr/bin/env python3
"""Runs the test harnesses that ship with JAX on ulpine and on XLA:CPU, and compares the results.

    jax_harnesses.py [-k REGEX] [--every N] [--offset I]

Prints each harness that runs on XLA:CPU and fails or differs on ulpine. Exits 1 if under 99% agree.
"""

import argparse
import re
import sys
import warnings
from collections import Counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

jax.config.update("jax_platforms", "cpu,ulpine")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_disable_most_optimizations", True)  # XLA's compiling is most of the time.

from jax._src.internal_test_util import test_harnesses  # noqa: E402  (It reads the settings.)

REQUIRED_SHARE = 0.99


def run(harness: Any, arguments: list[Any], platform: str) -> list[np.ndarray]:
    with jax.default_device(jax.devices(platform)[0]):
        results = jax.tree.leaves(jax.jit(harness.dyn_fun)(*jax.device_put(arguments)))
    is_key = [jnp.issubdtype(result.dtype, jax.dtypes.prng_key) for result in results]
    return [
        np.asarray(jax.random.key_data(result) if key else result)
        for result, key in zip(results, is_key, strict=True)
    ]


def tolerance(dtype: np.dtype) -> float:
    """Relative to the largest element. XLA's functions and narrow sums are off by several ULP."""
    epsilon = float(jnp.finfo(dtype).eps)
    return epsilon * (4 if epsilon > 1e-4 else 256)


def check_agreement(got: np.ndarray, want: np.ndarray) -> None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        raise AssertionError(f"got {got.dtype}{got.shape}, expected {want.dtype}{want.shape}")
    if not jnp.issubdtype(want.dtype, jnp.inexact):
        np.testing.assert_array_equal(got, want)
        return
    limit = tolerance(want.dtype)
    wide = np.complex128 if jnp.iscomplexobj(want) else np.float64
    got, want = got.astype(wide), want.astype(wide)
    scale = np.abs(want[np.isfinite(want)]).max(initial=0)
    np.testing.assert_allclose(got, want, rtol=0, atol=limit * scale)


def compare(harness: Any) -> str:
    try:
        arguments = harness.dyn_args_maker(np.random.RandomState(0))
        expected = run(harness, arguments, "cpu")
    except Exception:
        return "fail on XLA:CPU"
    try:
        for got, want in zip(run(harness, arguments, "ulpine"), expected, strict=True):
            check_agreement(got, want)
    except Exception as error:
        print(f"{harness.fullname}: {' '.join(str(error).split())[:300]}", flush=True)
        return "differ" if isinstance(error, AssertionError) else "fail"
    return "agree"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-k", default="", help="run the harnesses whose names match")
    parser.add_argument("--every", type=int, default=1, help="run one in this many")
    parser.add_argument("--offset", type=int, default=0, help="which one of them")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    chosen = [
        harness
        for harness in test_harnesses.all_harnesses
        if harness.filter("cpu") and re.search(options.k, harness.fullname)
    ]
    counts = Counter(map(compare, chosen[options.offset :: options.every]))
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    compared = counts["agree"] + counts["differ"] + counts["fail"]
    return int(compared == 0 or counts["agree"] < REQUIRED_SHARE * compared)


if __name__ == "__main__":
    sys.exit(main())
