#!/usr/bin/env python3
"""Time Pallas kernels on ulpine, beside the same maths under jit and Pallas's interpreter on XLA.

Exits 1 if a kernel disagrees with the interpreter.
"""

import argparse
import functools
import re
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl

from compare import ROUNDS, check_agreement, compile_with_jax, seconds_per_call

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))

import pallas_attention
import pallas_matmul
import pallas_mxfp4


class Case(NamedTuple):
    kernel: Callable[..., Any]  # Takes `interpret`.
    plain: Callable[..., Any]
    shapes: list[tuple[int, ...]]
    dtype: Any = jnp.float32


def blend(x: jax.Array, y: jax.Array) -> jax.Array:
    return jnp.floor(x * 2 + y)


def elementwise(shape: tuple[int, int], block: tuple[int, int], dtype: Any = jnp.float32) -> Case:
    def kernel(x_ref: Any, y_ref: Any, out_ref: Any) -> None:
        out_ref[...] = blend(x_ref[...], y_ref[...])

    def call(x: jax.Array, y: jax.Array, *, interpret: bool) -> Any:
        spec = pl.BlockSpec(block, lambda i, j: (i, j))
        grid = tuple(map(pl.cdiv, shape, block))
        options = {"grid": grid, "in_specs": [spec, spec], "out_specs": spec}
        return pl.pallas_call(kernel, jax.typeof(x), interpret=interpret, **options)(x, y)

    return Case(call, blend, [shape, shape], dtype)


def plain_mxfp4(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    codes = jax.new_ref(jnp.zeros(x.shape, jnp.float4_e2m1fn))
    scales = jax.new_ref(jnp.ones((x.shape[0], x.shape[1] // 32), jnp.float8_e8m0fnu))
    pallas_mxfp4.kernel(x, codes, scales)
    return codes[...], scales[...]


CASES = {
    "elementwise/256x(8,128)": elementwise((2048, 128), (8, 128)),
    "elementwise/256x(16,1024)": elementwise((4096, 1024), (16, 1024)),
    "elementwise/256x(128,128)": elementwise((2048, 2048), (128, 128)),
    "elementwise/256x(32,128)/bf16": elementwise((8192, 128), (32, 128), jnp.bfloat16),
    "elementwise/ragged": elementwise((4090, 1024), (16, 1024)),
    "matmul/1024": Case(pallas_matmul.matmul, jnp.matmul, [(1024, 1024)] * 2),
    "matmul/1024/bf16": Case(pallas_matmul.matmul, jnp.matmul, [(1024, 1024)] * 2, jnp.bfloat16),
    "attention": Case(
        pallas_attention.attention, pallas_attention.plain_attention, [(8, 1024, 64)] * 3
    ),
    "mxfp4": Case(pallas_mxfp4.quantize, plain_mxfp4, [(1024, 4096)]),
}


def measure(case: Case) -> dict[str, float]:
    """Milliseconds for each way to run it."""
    random = np.random.default_rng(0)
    arguments = tuple(random.standard_normal(shape).astype(case.dtype) for shape in case.shapes)
    ulpine, xla = jax.devices("ulpine")[0], jax.devices("cpu")[0]
    ways = {
        "kernel": (functools.partial(case.kernel, interpret=False), ulpine),
        "jit": (case.plain, ulpine),
        "interpreter": (functools.partial(case.kernel, interpret=True), xla),
    }
    runs = {
        name: compile_with_jax((f, arguments), device).run for name, (f, device) in ways.items()
    }
    check_agreement(runs["kernel"](), runs["interpreter"]())
    rounds = [
        {name: seconds_per_call(runs[name]) for name in ("kernel", "jit")} for _ in range(ROUNDS)
    ]
    seconds = {name: statistics.median(r[name] for r in rounds) for name in rounds[0]}
    seconds["interpreter"] = seconds_per_call(runs["interpreter"])
    return {name: 1e3 * value for name, value in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-k", default="", help="a regular expression for the cases to run")
    pattern = parser.parse_args().k
    for name in filter(functools.partial(re.search, pattern), CASES):
        ms = measure(CASES[name])
        print(
            f"{name:30} {ms['kernel']:8.3f} ms, {ms['kernel'] / ms['jit']:5.2f} of jit's time,"
            f" {ms['interpreter'] / ms['kernel']:6.1f}x the interpreter's speed",
            flush=True,
        )


if __name__ == "__main__":
    main()
