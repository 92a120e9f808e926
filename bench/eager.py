"""Times the first run of an eager JAX script of 200 distinct ops, each time in a new process.

It runs on XLA:CPU, on ulpine with an empty disk cache, and on ulpine with the cache that this left.
"""

import json
import os
import subprocess
import sys
import tempfile
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

ONE_ARRAY = [
    *(jnp.abs, jnp.exp, jnp.log, jnp.tanh, jnp.sqrt, jnp.sin, jnp.floor, jnp.sign, jnp.square),
    *(jnp.isnan, lax.rsqrt, lax.erf, nn.relu, nn.sigmoid, nn.silu, nn.softplus, nn.log_softmax),
    *(jnp.sum, jnp.max, jnp.mean, jnp.var, jnp.argmax, jnp.cumsum, jnp.sort, jnp.linalg.norm),
    *(jnp.transpose, jnp.ravel, jnp.flip, jnp.tril, jnp.diagonal, jnp.diff, jnp.ones_like),
    lambda x: x.astype(jnp.float16),
    lambda x: x.sum(0),
    lambda x: x.min(1),
    lambda x: x[1:-1, ::2],
    lambda x: jnp.pad(x, 2),
    lambda x: jnp.roll(x, 3, 1),
    lambda x: jnp.clip(x, 0.2, 0.8),
    lambda x: jnp.take(x, np.arange(5), 0),
]
TWO_ARRAYS = [
    *(jnp.add, jnp.subtract, jnp.multiply, jnp.divide, jnp.power, jnp.maximum, jnp.less),
    *(jnp.matmul, jnp.logaddexp, jnp.append),
]
INPUTS = [(side, dtype) for side in (24, 100) for dtype in (jnp.float32, jnp.bfloat16)]


def run_script() -> dict[str, float]:
    compiles = []

    def note(event: str, seconds: float, **_: object) -> None:
        if event.endswith("backend_compile_duration"):
            compiles.append(seconds)

    jax.monitoring.register_event_duration_secs_listener(note)
    rng = np.random.default_rng(0)
    arrays = [jax.device_put(rng.random((side, side)).astype(dtype)) for side, dtype in INPUTS]
    start = time.perf_counter()
    for x in arrays:
        jax.block_until_ready([f(x) for f in ONE_ARRAY] + [f(x, x) for f in TWO_ARRAYS])
    return {"total": time.perf_counter() - start, "compiling": sum(compiles)}


def run_in_child(platform: str, cache: str) -> dict[str, float]:
    variables = os.environ | {"JAX_PLATFORMS": platform, "ULPINE_CACHE_DIR": cache}
    return json.loads(subprocess.check_output([sys.executable, __file__, "child"], env=variables))


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        platforms = {"XLA:CPU": "cpu", "ulpine, cold": "ulpine", "ulpine, warm": "ulpine"}
        runs = {name: run_in_child(platform, cache) for name, platform in platforms.items()}
    for name, run in runs.items():
        xla = runs["XLA:CPU"]
        print(f"{name:14}", *(f"{key} {s:6.3f} s {xla[key] / s:5.1f}x " for key, s in run.items()))


if __name__ == "__main__":
    print(json.dumps(run_script())) if sys.argv[1:] == ["child"] else main()
