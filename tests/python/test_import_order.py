"""Libraries that bring their own LLVM work in one process with ulpine, whichever loads first."""

import importlib.util
import os
import subprocess
import sys

import pytest

# Each compiles and runs something, since two copies of LLVM clash only when they are used.
USES = {
    "ulpine": """
import numpy, ulpine
double = ulpine.compile("x = f32[99] parameter(0)\\nROOT y = f32[99] add(x, x)")
assert double(numpy.ones(99, "f4")).tolist() == [2] * 99
""",
    "jax": """
import jax
assert jax.jit(lambda x: x + x)(1.0) == 2
""",
    "numba": """
import numba
assert numba.njit(lambda x: x + x)(1.0) == 2
""",
    "torch": """
import torch
assert (torch.ones(9, 9) @ torch.ones(9)).tolist() == [9] * 9
""",
}


@pytest.mark.parametrize("ulpine_first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize("other", ["jax", "numba", "torch"])
def test_ulpine_works_beside(other, ulpine_first):
    if importlib.util.find_spec(other) is None:
        pytest.skip(f"{other} is not installed")
    order = ["ulpine", other] if ulpine_first else [other, "ulpine"]
    script = "".join(USES[name] for name in order * 2)
    environment = os.environ | {"ULPINE_CACHE_DIR": "", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
