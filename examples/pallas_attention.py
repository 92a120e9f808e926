"""Causal flash attention in Pallas, which never stores the whole matrix of scores.

JAX_PLATFORMS=ulpine python examples/pallas_attention.py
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import pallas as pl


def kernel(q_ref, k_ref, v_ref, out_ref):
    block, depth = q_ref.shape
    q = q_ref[...].astype(jnp.float32) * depth**-0.5
    rows = pl.program_id(1) * block + lax.broadcasted_iota(jnp.int32, (block, block), 0)

    def add_keys(step, state):
        """Updates a softmax that is kept relative to the largest score so far."""
        largest, weight, total = state
        keys = pl.ds(step * block, block)
        columns = step * block + lax.broadcasted_iota(jnp.int32, (block, block), 1)
        scores = jnp.where(columns <= rows, q @ k_ref[keys].astype(jnp.float32).T, -jnp.inf)
        new_largest = jnp.maximum(largest, scores.max(axis=1, keepdims=True))
        shrink, weights = jnp.exp(largest - new_largest), jnp.exp(scores - new_largest)
        weight = shrink * weight + weights.sum(axis=1, keepdims=True)
        return new_largest, weight, shrink * total + weights @ v_ref[keys].astype(jnp.float32)

    start = jnp.full((block, 1), -jnp.inf), jnp.zeros((block, 1)), jnp.zeros((block, depth))
    _, weight, total = lax.fori_loop(0, pl.program_id(1) + 1, add_keys, start)
    out_ref[...] = (total / weight).astype(out_ref.dtype)


@functools.partial(jax.jit, static_argnames=("block", "interpret"))
def attention(q, k, v, *, block=128, interpret=False):
    """The arrays are [heads, length, depth], and the length is a multiple of `block`."""
    heads, length, depth = q.shape
    queries = pl.BlockSpec((None, block, depth), lambda head, i: (head, i, 0))
    sequence = pl.BlockSpec((None, length, depth), lambda head, i: (head, 0, 0))
    return pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct(q.shape, q.dtype),
        grid=(heads, length // block),
        in_specs=[queries, sequence, sequence],
        out_specs=queries,
        interpret=interpret,
    )(q, k, v)


def plain_attention(q, k, v):
    scores = jnp.einsum("hqd,hkd->hqk", q * q.shape[-1] ** -0.5, k)
    return jax.nn.softmax(jnp.where(jnp.tri(q.shape[1], dtype=bool), scores, -jnp.inf)) @ v


if __name__ == "__main__":
    q, k, v = np.random.default_rng(0).standard_normal((3, 4, 512, 64), np.float32)
    print("largest difference:", jnp.abs(attention(q, k, v) - plain_attention(q, k, v)).max())
