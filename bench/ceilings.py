"""The least time in which this machine could run a program, from its shapes alone.

A program must read its arguments, write its results and do the multiply-adds of its dots and
convolutions. Nothing else is counted, so one that sorts or calls functions stays far from its
ceiling, and one that uses bf16 or int8 dot instructions can pass the f32 peak.
"""

import math
import os
import subprocess
from pathlib import Path
from typing import Any

import jax
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

from workloads import Program


def count_bytes(arrays: list[Any]) -> int:
    """Sub-byte types count as packed."""
    return sum(array.size * jax.dtypes.itemsize_bits(array.dtype) for array in arrays) // 8


def terms_per_result(op: JaxprEqn) -> int:
    if op.primitive.name == "dot_general":
        (contracted, _), _ = op.params["dimension_numbers"]
        return math.prod(op.invars[0].aval.shape[dim] for dim in contracted)
    # A dilated input is mostly zeros that need no work.
    kernel = op.invars[1].aval
    features = kernel.shape[op.params["dimension_numbers"].rhs_spec[0]]
    return kernel.size // features // math.prod(op.params["lhs_dilation"])


def count_flops(jaxpr: Jaxpr) -> int:
    """In f32 operations, of which one in f64 takes the time of two."""
    total = 0
    for op in jaxpr.eqns:
        if op.primitive.name in ("dot_general", "conv_general_dilated"):
            result = op.outvars[0].aval
            total += 2 * result.size * terms_per_result(op) * max(1, result.dtype.itemsize // 4)
        turns = op.params["length"] if op.primitive.name == "scan" else 1
        total += turns * sum(map(count_flops, jaxprs_in_params(op.params)))
    return total


def measure_ceilings(program: Program, tool: Path) -> dict[str, float]:
    """`tool` is the program built from ceilings.cc."""
    threads = os.environ.get("ULPINE_THREADS") or len(os.sched_getaffinity(0))

    def milliseconds(*job: object) -> float:
        return 1e3 * float(subprocess.check_output([tool.resolve(), *map(str, (threads, *job))]))

    function, arguments = program
    traced = jax.make_jaxpr(function)(*arguments)
    read, written = count_bytes(traced.in_avals), count_bytes(traced.out_avals)
    flops = count_flops(traced.jaxpr)
    return {
        "bytes": read + written,
        "flops": flops,
        "memory_ms": milliseconds("memory", read, written),
        "fma_ms": milliseconds("flops", flops) if flops else 0.0,
    }
