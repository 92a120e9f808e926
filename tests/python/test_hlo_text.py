"""ulpine reads what XLA prints, and XLA reads what ulpine prints."""

import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jaxlib import _hlo

import ulpine

COMMAND = Path(ulpine.__file__).parent / "bin" / "ulpine"


def many_ops(x, rows):
    def step(carry, row):
        return lax.cond(row[0] > 0, jnp.sin, jnp.cos, carry + row), carry.max()

    image = x.reshape(1, 1, 4, 4)
    return (
        lax.scan(step, x[0], x),
        x.at[rows].add(x[rows] * np.float32([0.1, -np.inf, np.nan, 1e-30])),
        lax.conv_general_dilated(image, image[..., :2], (1, 2), [(1, 0), (0, 1)], (2, 1), (1, 2)),
        jnp.pad(jnp.sort(x)[::2], 1).cumsum(0),
        jnp.einsum("ij,kj->ik", x.astype(jnp.float8_e4m3fn), x.astype(jnp.float8_e4m3fn)),
        jnp.fft.rfft(x),
        lax.top_k(x, 2),
    )


def as_xla_sees_it(text):
    options = _hlo.HloPrintOptions.canonical()
    options.print_large_constants = True
    return _hlo.hlo_module_from_text(text).to_string(options)


@pytest.mark.parametrize("form", ["short", "long", "with source lines"])
def test_xla_reads_back_the_same_program(form):
    with jax.default_device("cpu"):
        lowered = jax.jit(many_ops).lower(np.ones((4, 4), np.float32), np.int32([1, 3]))
    text = lowered.as_text("hlo", debug_info=form == "with source lines")
    if form == "long":
        text = lowered.compiler_ir("hlo").get_hlo_module().to_string()
    ours = subprocess.check_output([COMMAND, "opt", "-"], input=text, text=True)
    assert as_xla_sees_it(ours) == as_xla_sees_it(text)
