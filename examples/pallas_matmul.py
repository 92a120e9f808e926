"""A tiled matmul in Pallas, as it is written for a TPU.

JAX_PLATFORMS=ulpine python examples/pallas_matmul.py
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu


def kernel(x_ref, y_ref, out_ref, total_ref):
    step = pl.program_id(2)

    @pl.when(step == 0)
    def _():
        total_ref[...] = jnp.zeros_like(total_ref)

    total_ref[...] += jnp.dot(x_ref[...], y_ref[...], preferred_element_type=jnp.float32)

    @pl.when(step == pl.num_programs(2) - 1)
    def _():
        out_ref[...] = total_ref[...].astype(out_ref.dtype)


@functools.partial(jax.jit, static_argnames=("tile", "interpret"))
def matmul(x, y, *, tile=128, interpret=False):
    """Each size must be a multiple of `tile`."""
    (m, k), n = x.shape, y.shape[1]
    return pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct((m, n), x.dtype),
        grid=(m // tile, n // tile, k // tile),
        in_specs=[
            pl.BlockSpec((tile, tile), lambda i, j, step: (i, step)),
            pl.BlockSpec((tile, tile), lambda i, j, step: (step, j)),
        ],
        out_specs=pl.BlockSpec((tile, tile), lambda i, j, step: (i, j)),
        scratch_shapes=[pltpu.VMEM((tile, tile), jnp.float32)],
        interpret=interpret,
    )(x, y)


if __name__ == "__main__":
    x, y = np.random.default_rng(0).standard_normal((2, 512, 512), np.float32)
    print("largest error:", np.abs(matmul(x, y) - x.astype(np.float64) @ y).max())
