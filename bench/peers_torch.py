"""Times ulpine beside PyTorch, eager and compiled, on the work of workloads.py in one process.

    peers_torch.py [-k REGEX] [--seed N] [--eager-only]

Each function here is the usual way to write a workload in PyTorch, and takes the same arguments.
The ratio is the better of PyTorch's two times over ulpine's. PyTorch cannot convert to or from
f4e2m1fn, so those workloads are left out, as are those that have no counterpart.
"""

import argparse
import re
import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import torch
from torch.nn import functional as F

from compare import ROUNDS, check_agreement, compile_with_jax, seconds_per_call
from workloads import WORKLOADS, Draw, Program

BF16, E4M3 = torch.bfloat16, torch.float8_e4m3fn


def to_torch(array: Any) -> torch.Tensor:
    """PyTorch has no int4 arithmetic, so those codes take a byte each."""
    array = np.asarray(array)
    if array.dtype.name == "int4":
        array = array.astype(np.int8)
    return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))


def to_numpy(tensor: torch.Tensor, like: jax.Array) -> np.ndarray:
    return tensor.detach().double().numpy().astype(like.dtype).reshape(like.shape)


def fp8_per_row(x):
    wide = x.float()
    scale = wide.abs().amax(-1, keepdim=True) / 448
    return (wide / scale).clamp(-448, 448).to(E4M3), scale


def adam(p, g, m, v):
    m, v = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
    return p - 1e-3 * m / (v.sqrt() + 1e-8), m, v


def rms_norm(x, gain):
    return F.rms_norm(x, gain.shape, gain, 1e-6)


def pack_int4(weight):
    """For PyTorch's own int4 kernel, whose codes are offset by 8."""
    codes, scales = weight
    packed = torch.ops.aten._convert_weight_to_int4pack_for_cpu(codes.int() + 8, 1)
    return packed, torch.stack([scales.T, torch.zeros_like(scales.T)], -1).contiguous()


def linear(x, weight):
    if isinstance(weight, torch.Tensor):
        return F.linear(x, weight)
    return torch.ops.aten._weight_int4pack_mm_for_cpu(x, weight[0], 128, weight[1])


def transformer_block(x, keys, values, gain, weights):
    """It updates the caches in place, as PyTorch's users do."""
    qkv, out, up, down = weights
    heads, _, depth = keys.shape
    q, k, v = linear(rms_norm(x, gain), qkv).reshape(-1, 3, heads, depth).permute(1, 2, 0, 3)
    keys[:, -len(x) :], values[:, -len(x) :] = k, v
    mixed = F.scaled_dot_product_attention(q[None], keys[None], values[None], is_causal=len(x) > 1)
    x = x + linear(mixed[0].transpose(0, 1).reshape(x.shape), out)
    gate, hidden = linear(rms_norm(x, gain), up).chunk(2, -1)
    return x + linear(F.silu(gate) * hidden, down)


def train_step_fp8(weights, x, labels):
    def through_fp8(x):
        scale = x.detach().abs().max() / 256
        return x + ((x.detach() / scale).to(E4M3).float() * scale - x.detach())

    def loss(weights, x):
        for w in weights[:-1]:
            x = F.gelu(through_fp8(x) @ through_fp8(w), approximate="tanh")
        return F.cross_entropy(x @ weights[-1], labels[:, 0].long())

    return [w - 0.1 * g for w, g in zip(weights, torch.func.grad(loss)(weights, x), strict=True)]


def convolution(x, w):
    return F.conv2d(x.permute(0, 3, 1, 2), w.permute(3, 2, 0, 1), padding=1).permute(0, 2, 3, 1)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "cast/float32_to_bfloat16": lambda x: x.to(BF16),
    "cast/float32_to_float16": lambda x: x.half(),
    "cast/float32_to_float8_e4m3fn": lambda x: x.to(E4M3),
    "cast/bfloat16_to_float8_e5m2": lambda x: x.to(torch.float8_e5m2),
    "cast/float8_e4m3fn_to_bfloat16": lambda x: x.to(BF16),
    "quantize/fp8_per_row": fp8_per_row,
    "pointwise/floor_ceil_bf16": lambda x: (x.floor(), x.ceil()),
    "pointwise/gelu_bf16": lambda x: F.gelu(x, approximate="tanh"),
    "pointwise/swiglu_f16": lambda a, b: F.silu(a) * b,
    "pointwise/adam_bf16": adam,
    "reduce/rms_norm_bf16": rms_norm,
    "reduce/softmax_bf16": lambda x: x.softmax(-1),
    "reduce/column_sum_bf16": lambda x: x.sum(0),
    "reduce/argmax_f16": lambda x: x.argmax(-1),
    "matvec/bf16": linear,
    "matvec/int8_by_column": lambda x, w, s: (x @ w.to(BF16)) * s,
    "matvec/fp8": lambda x, w, s: linear(x, w.to(BF16)) * s,
    "matvec/int4_grouped": linear,
    "matmul/bf16_square": torch.matmul,
    "matmul/fp8_square": lambda a, b: a.float() @ b.float(),
    "matmul/int8_square": torch._int_mm,
    "model/decode_int4": transformer_block,
    "model/decode_bf16": transformer_block,
    "model/prefill_bf16": transformer_block,
    "model/train_step_fp8": train_step_fp8,
    "f32/matmul": torch.matmul,
    "f32/layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "f32/convolution": convolution,
    "f32/transpose": lambda x: (x.T + 1).contiguous(),
    "f32/cumsum": lambda x: x.cumsum(-1),
    "f32/sort": lambda x: x.sort().values,
    "f32/segment_sum": lambda x, i, j: torch.zeros_like(x).index_add_(0, j, x[i]),
}


def torch_arguments(arguments: tuple[Any, ...]) -> list[Any]:
    def convert(argument: Any) -> Any:
        if isinstance(argument, list):
            return [convert(part) for part in argument]
        if isinstance(argument, tuple):
            return pack_int4([to_torch(part) for part in argument])
        return to_torch(argument).clone()

    return [convert(argument) for argument in arguments]


def milliseconds(run: Callable[[], Any]) -> float:
    time.sleep(0.25)  # OpenMP's threads spin for up to 0.2 s after the last side's call.
    return 1e3 * statistics.median(seconds_per_call(run) for _ in range(ROUNDS))


def measure(program: Program, functions: dict[str, Callable[..., Any]]) -> dict[str, float]:
    """Milliseconds for ulpine and for each of PyTorch's `functions`."""
    arguments = torch_arguments(program[1])
    sides = {name: lambda f=function: f(*arguments) for name, function in functions.items()}
    ours = compile_with_jax(program, jax.devices("ulpine")[0]).run
    results = jax.tree.leaves(ours())
    for side in sides.values():
        check_agreement(results, jax.tree.map(to_numpy, jax.tree.leaves(side()), results))
    sides["ulpine"] = ours
    return {name: milliseconds(run) for name, run in sides.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("-k", default="")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--eager-only", action="store_true")
    options = parser.parse_args()
    for name, function in FUNCTIONS.items():
        if not re.search(options.k, name):
            continue
        torch.compiler.reset()
        functions = {"eager": function}
        if not options.eager_only:
            functions["compiled"] = torch.compile(function, dynamic=False)
        times = measure(WORKLOADS[name](Draw(options.seed)), functions)
        ratio = min(times[side] for side in functions) / times["ulpine"]
        figures = (f"{side}_ms {ms:8.3f}" for side, ms in times.items())
        print(f"{name:32}", *figures, f"ratio {ratio:5.2f}", flush=True)


if __name__ == "__main__":
    main()
