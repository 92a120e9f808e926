"""MXFP4 quantization in Pallas: 4-bit floats, with a power of two to scale each 32 of them.

JAX_PLATFORMS=ulpine python examples/pallas_mxfp4.py
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl

GROUP = 32


def kernel(x_ref, codes_ref, scales_ref):
    x = x_ref[...].astype(jnp.float32).reshape(*scales_ref.shape, GROUP)
    # The scale brings the largest value's exponent to 2, which is the format's greatest.
    exponent = lax.bitcast_convert_type(jnp.abs(x).max(axis=-1), jnp.int32) >> 23
    scale_code = jnp.maximum(exponent - 2, 0)
    inverse = lax.bitcast_convert_type((254 - scale_code) << 23, jnp.float32)
    scaled = jnp.clip(x * inverse[..., None], -6, 6)
    codes_ref[...] = scaled.astype(codes_ref.dtype).reshape(codes_ref.shape)
    scales_ref[...] = lax.bitcast_convert_type(scale_code.astype(jnp.uint8), scales_ref.dtype)


@functools.partial(jax.jit, static_argnames=("rows", "interpret"))
def quantize(x, *, rows=8, interpret=False):
    """The codes and scales of a finite matrix, whose width is a multiple of 32."""
    height, width = x.shape
    codes = jax.ShapeDtypeStruct((height, width), jnp.float4_e2m1fn)
    scales = jax.ShapeDtypeStruct((height, width // GROUP), jnp.float8_e8m0fnu)

    def band(array):
        return pl.BlockSpec((rows, array.shape[1]), lambda i: (i, 0))

    return pl.pallas_call(
        kernel,
        (codes, scales),
        grid=(pl.cdiv(height, rows),),
        in_specs=[band(x)],
        out_specs=(band(codes), band(scales)),
        interpret=interpret,
    )(x)


if __name__ == "__main__":
    x = np.random.default_rng(0).standard_normal((100, 1024), np.float32)
    codes, scales = (np.asarray(array).astype(np.float32) for array in quantize(x))
    restored = codes * scales.repeat(GROUP, axis=1)
    print("relative error:", np.linalg.norm(restored - x) / np.linalg.norm(x))
