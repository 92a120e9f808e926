"""Writes the valid files from which each reader's fuzzing starts: seed_corpus.py FOLDER."""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import safetensors.numpy
from jax import lax

from ulpine.jax import _export

ARRAYS = [
    np.arange(6, dtype=">f4").reshape(2, 3).T,
    np.zeros((0, 2), np.int16),
    np.array(True),
    np.ones(3, np.complex64),
    np.ones((2, 2), ml_dtypes.bfloat16),
    np.ones(5, ml_dtypes.float8_e4m3fn),
]

FUNCTIONS = [
    lambda x: jax.nn.softmax(x @ x.T) + np.eye(4, dtype=np.float32),
    lambda x: (jnp.sort(x), jnp.argmax(x), lax.top_k(x, 2), jnp.cumsum(x, 1)),
    lambda x: x.at[jnp.array([1, 3])].add(x[jnp.array([0, 2]), ::-1]),
    lambda x: lax.scan(lambda c, row: (lax.cond(c > 0, jnp.sin, abs, c), row), 1.0, x),
    lambda x: lax.conv(x[None, None], jnp.pad(x, 1)[None, None], (1, 2), "SAME"),
    lambda x: jax.grad(lambda y: lax.reduce_window(y, -np.inf, lax.max, (2, 2)).sum())(x),
    lambda x: (jnp.fft.rfft(x), x.astype(jnp.float4_e2m1fn), lax.reduce_precision(x, 5, 2)),
    lambda x: jnp.linalg.cholesky(x),
]


def programs() -> Iterator[tuple[str, bytes]]:
    x = jax.ShapeDtypeStruct((4, 4), np.float32)
    for function in map(jax.jit, FUNCTIONS):
        yield "hlo", function.lower(x).as_text("hlo").encode()
        yield "hlo", function.lower(x).compile().as_text().encode()
        yield "stablehlo", _export.to_stablehlo(function, x)
    for test in Path(__file__).parents[1].glob("*/*_test.cc"):
        for text in re.findall(r'R"\((.*?)\)"', test.read_text(), re.DOTALL):
            yield "hlo", re.sub(r"\$T?", "f32", text).encode()


def array_files() -> Iterator[tuple[str, bytes]]:
    for array in ARRAYS:
        file = io.BytesIO()
        np.save(file, array)
        yield "npy", file.getvalue()
        yield "safetensors", safetensors.numpy.save({"a": array.copy()}, {"note": "text"})


def main() -> None:
    for number, (reader, content) in enumerate([*programs(), *array_files()]):
        folder = Path(sys.argv[1], reader)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"seed{number}").write_bytes(content)


if __name__ == "__main__":
    main()
