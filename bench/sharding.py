#!/usr/bin/env python3
"""Time data-parallel and tensor-parallel MLP training steps on ulpine and XLA:CPU.

    sharding.py [--devices N]

The two sides run in turn in one process, on as many devices each. Ratios are XLA's time over
ulpine's: above 1, ulpine is faster. Exits 1 if the results disagree.
"""

import argparse
import os
import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

ROUNDS = 7
ROUND_SECONDS = 0.04

# Batch, width, hidden width and type.
SIZES = [(32, 128, 512, "float32"), (256, 512, 2048, "float32"), (256, 512, 2048, "bfloat16")]

# The mesh axis that splits the batch, and the one that splits the hidden layer.
LAYOUTS = {"data-parallel": ("x", None), "tensor-parallel": (None, "x")}


def step(weights: list[jax.Array], x: jax.Array, y: jax.Array) -> Any:
    def loss(weights: list[jax.Array]) -> jax.Array:
        prediction = jax.nn.gelu(x @ weights[0]) @ weights[1]
        return jnp.mean((prediction - y).astype(jnp.float32) ** 2)

    value, gradients = jax.value_and_grad(loss)(weights)
    return value, [w - 0.1 * g for w, g in zip(weights, gradients, strict=True)]


def prepare(platform: str, layout: str, size: tuple[int, int, int, str]) -> Callable[[], Any]:
    batch, width, hidden, dtype = size
    batch_axis, hidden_axis = LAYOUTS[layout]
    mesh = Mesh(jax.devices(platform), "x")
    random = np.random.default_rng(0)

    def place(shape: tuple[int, int], scale: float, *spec: str | None) -> Any:
        values = (random.normal(size=shape) * scale).astype(jnp.dtype(dtype))
        return jax.device_put(values, NamedSharding(mesh, PartitionSpec(*spec)))

    weights = [
        place((width, hidden), width**-0.5, None, hidden_axis),
        place((hidden, width), hidden**-0.5, hidden_axis, None),
    ]
    x, y = (place((batch, width), 1, batch_axis) for _ in range(2))
    jitted = jax.jit(step, out_shardings=(None, [w.sharding for w in weights]))
    return lambda: jax.block_until_ready(jitted(weights, x, y))


def agree(results: list[Any], dtype: str) -> bool:
    tolerance = 1e-5 if dtype == "float32" else 1e-2
    ours, theirs = ([np.asarray(a, np.float32) for a in jax.tree.leaves(r)] for r in results)
    return all(
        np.allclose(a, b, rtol=tolerance, atol=tolerance / 10)
        for a, b in zip(ours, theirs, strict=True)
    )


def median_seconds(runs: list[Callable[[], Any]]) -> list[float]:
    counts = [max(1, int(ROUND_SECONDS / timeit.timeit(run, number=1))) for run in runs]
    rounds = [
        [timeit.timeit(run, number=n) / n for run, n in zip(runs, counts, strict=True)]
        for _ in range(ROUNDS)
    ]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--devices", type=int, default=2)
    devices = parser.parse_args().devices
    os.environ["ULPINE_DEVICES"] = str(devices)
    jax.config.update("jax_num_cpu_devices", devices)

    good = True
    print(f"{'step':16} {'batch, width, hidden, type':30} {'ulpine ms':>9} {'XLA ms':>8} ratio")
    for layout in LAYOUTS:
        for size in SIZES:
            runs = [prepare(platform, layout, size) for platform in ("ulpine", "cpu")]
            is_right = agree([run() for run in runs], size[3])
            good &= is_right
            ours, theirs = median_seconds(runs)
            print(
                f"{layout:16} {', '.join(map(str, size)):30} {ours * 1e3:9.3f} {theirs * 1e3:8.3f}",
                f"{theirs / ours:5.2f}" + ("" if is_right else "  results differ"),
            )
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
