"""The PTX emitter, as far as it can be checked with no GPU."""

import functools
import re
import shutil
import subprocess

import jax
import numpy as np
import pytest

import ulpine
from ulpine._core import kernels_as_ptx
from workloads import WORKLOADS, Draw

# An approximation, a flush of subnormals, or arithmetic that the assembler is free to contract.
INEXACT = re.compile(r"\.(approx|full|ftz)\b|\b(add|sub|mul|mad)\.f(16|32|64)")


class DrawShapes(Draw):
    """Gives arrays that take no memory or time, since only their shapes are compiled."""

    def normal(self, dtype, *shape, scale=1.0):
        return np.broadcast_to(np.zeros((), dtype), shape)

    def integers(self, dtype, low, high, *shape):
        return self.normal(dtype, *shape)


@functools.cache
def assemble(ptx):
    command = [
        "ptxas",
        "--gpu-name=sm_90",
        "--opt-level=0",
        "--output-file=/dev/null",
        "/dev/stdin",
    ]
    return subprocess.run(command, input=ptx, capture_output=True, text=True)


def unary(op, shape, result=None):
    [ptx] = kernels_as_ptx(f"x = {shape} parameter(0)\nROOT y = {result or shape} {op}(x)")
    return ptx


@pytest.mark.skipif(not shutil.which("ptxas"), reason="CUDA's ptxas is not installed")
@pytest.mark.parametrize("name", WORKLOADS)
def test_the_benchmark_assembles(name):
    function, arguments = WORKLOADS[name](DrawShapes(seed=0))
    kernels = kernels_as_ptx(jax.jit(function).lower(*arguments).as_text("hlo"))
    assert kernels
    for ptx in kernels:
        assert not INEXACT.search(ptx)
        assembled = assemble(ptx)
        assert (assembled.returncode, assembled.stderr) == (0, "")


@pytest.mark.parametrize("type", ["s8", "bf16", "s32", "f64"])
def test_whole_vectors_move_16_bytes_at_a_time(type):
    ptx = unary("convert", f"{type}[1024,1024]", "f16[1024,1024]")
    accesses = set(re.findall(r"\b(?:ld|st)\.(?!param)\S+", ptx))
    assert {access[:2] for access in accesses} == {"ld", "st"}
    assert all(re.fullmatch(r"..\.global\.(v4\..32|v2\..64)", access) for access in accesses)


def test_unaligned_vectors_do_not():
    [ptx] = kernels_as_ptx(
        "x = f32[4097] parameter(0)\nROOT y = f32[4096] slice(x), slice={[1:4097]}"
    )
    assert set(re.findall(r"\bld\.global\S+", ptx)) <= {"ld.global.f32", "ld.global.u32"}
    assert "st.global.v4" in ptx


def test_calls_to_the_c_library_are_refused():
    with pytest.raises(ulpine.Unsupported, match="the C function tan"):
        unary("tan", "f64[8]")


def test_there_is_no_cuda_back_end_to_choose():
    with pytest.raises(ulpine.Unsupported, match="no CUDA back end"):
        ulpine.compile("ROOT x = f32[] constant(1)", backend="cuda")
    with pytest.raises(RuntimeError, match="no CUDA back end"):
        jax.devices("ulpine_cuda")
