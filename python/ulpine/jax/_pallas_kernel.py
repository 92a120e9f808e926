"""Traces the jaxpr of a kernel again, with its program ids known and its input blocks as views.

What comes out is ordinary JAX on `jax.Ref`s, which JAX itself then makes into pure functions.
"""

import dataclasses
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
from jax import lax
from jax.extend import core, source_info_util

from ulpine.errors import Unsupported
from ulpine.jax import _pallas_refs, _private
from ulpine.jax._pallas_refs import InputBlock

# Primitives that drive the hardware of a TPU or a GPU.
_HARDWARE_ONLY = {
    "elementwise_inline_asm_p": "inline assembly",
    "get_barrier_semaphore": "a barrier between devices",
    "get_global": "a global semaphore",
    "matmul_acc_lhs": "direct use of a TPU's matrix unit",
    "matmul_pop": "direct use of a TPU's matrix unit",
    "matmul_push_rhs": "direct use of a TPU's matrix unit",
    "prng_random_bits": "a TPU's random number generator",
    "prng_seed": "a TPU's random number generator",
}
_CALLS = ("checkpoint", "closed_call", "custom_jvp_call", "custom_vjp_call", "jit", "remat2")
_NO_OPS = ("add_dependency", "debug_barrier_p", "delay", "dma_wait", "trace_value")


@dataclasses.dataclass(frozen=True)
class Grid:
    ids: Sequence[jax.Array]
    sizes: Sequence[jax.Array]
    names: Sequence[Hashable] | None
    vmapped_axes: Sequence[int]

    def own_axis(self, axis: int) -> int:
        """The kernel does not count the axes that `vmap` has added."""
        return [i for i in range(len(self.ids)) if i not in self.vmapped_axes][axis]


def run_jaxpr(jaxpr: Any, arguments: Sequence[Any], grid: Grid, consts: Sequence[Any] = ()) -> Any:
    """`jaxpr` may be closed. An argument that stands for a Ref may be an InputBlock."""
    if isinstance(jaxpr, core.ClosedJaxpr):
        jaxpr, consts = jaxpr.jaxpr, consts or jaxpr.consts
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*consts, *arguments], strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, core.Literal) else values[atom]

    for eqn in jaxpr.eqns:
        with source_info_util.user_context(eqn.source_info.traceback), eqn.ctx.manager:
            _refuse_hardware(eqn)
            rule = _RULES.get(eqn.primitive.name, _bind)
            results = rule(eqn, [read(atom) for atom in eqn.invars], grid)
        results = results if eqn.primitive.multiple_results else [results]
        values.update(zip(eqn.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _refuse_hardware(eqn: core.JaxprEqn) -> None:
    name = eqn.primitive.name
    need = _HARDWARE_ONLY.get(name)
    if _private.is_remote(eqn):
        need = "remote DMA" if name.startswith("dma") else "a remote semaphore"
    if need is not None:
        place = source_info_util.summarize(eqn.source_info)
        raise Unsupported(f"{place}: {name}: ulpine cannot run a kernel that needs {need}")


def _bind(eqn: core.JaxprEqn, operands: list[Any], _: Grid) -> Any:
    operands = [jax.new_ref(x.read()) if isinstance(x, InputBlock) else x for x in operands]
    return eqn.primitive.bind(*operands, **eqn.primitive.get_bind_params(eqn.params))


def _axis_index(eqn: core.JaxprEqn, operands: list[Any], grid: Grid) -> Any:
    if eqn.params["axis_name"] not in (grid.names or ()):
        return _bind(eqn, operands, grid)
    return grid.ids[(grid.names or ()).index(eqn.params["axis_name"])]


def _call(eqn: core.JaxprEqn, operands: list[Any], grid: Grid) -> Any:
    return run_jaxpr(eqn.params.get("jaxpr") or eqn.params["call_jaxpr"], operands, grid)


def _run_scoped(eqn: core.JaxprEqn, operands: list[Any], grid: Grid) -> Any:
    jaxpr = eqn.params["jaxpr"]
    avals = [var.aval for var in jaxpr.invars]
    refs = [jax.new_ref(_pallas_refs.uninitialized(aval.shape, aval.dtype)) for aval in avals]
    return run_jaxpr(jaxpr, refs, grid, consts=operands)


def _cond(eqn: core.JaxprEqn, operands: list[Any], grid: Grid) -> Any:
    if eqn.params.get("branches_platforms"):  # Only one of these may be lowered.
        return _bind(eqn, operands, grid)
    index, *arguments = operands
    branches = [lambda b=branch: run_jaxpr(b, arguments, grid) for branch in eqn.params["branches"]]
    return lax.switch(index, branches)


def _while(eqn: core.JaxprEqn, operands: list[Any], grid: Grid) -> Any:
    first_body_const = eqn.params["cond_nconsts"]
    first_carry = first_body_const + eqn.params["body_nconsts"]
    for_condition, for_body = operands[:first_body_const], operands[first_body_const:first_carry]
    return lax.while_loop(
        lambda carry: run_jaxpr(eqn.params["cond_jaxpr"], [*for_condition, *carry], grid)[0],
        lambda carry: run_jaxpr(eqn.params["body_jaxpr"], [*for_body, *carry], grid),
        operands[first_carry:],
    )


def _scan(eqn: core.JaxprEqn, operands: list[Any], grid: Grid) -> Any:
    consts, carries = _private.scan_consts_and_carries(eqn)

    def step(carry: list[Any], xs: list[Any]) -> tuple[Any, Any]:
        results = run_jaxpr(eqn.params["jaxpr"], [*operands[:consts], *carry, *xs], grid)
        return results[:carries], results[carries:]

    options = {name: eqn.params[name] for name in ("length", "reverse", "unroll")}
    first_x = consts + carries
    carry, ys = lax.scan(step, operands[consts:first_x], operands[first_x:], **options)
    return [*carry, *ys]


def _get(eqn: core.JaxprEqn, operands: list[Any], _: Grid) -> Any:
    return _pallas_refs.read(operands[0], eqn.params["tree"].unflatten(operands[1:]))


def _dma_start(eqn: core.JaxprEqn, operands: list[Any], _: Grid) -> Any:
    """The copy is done at once, so there is nothing to signal or to wait for."""
    source, target = map(_private.split_ref, eqn.params["tree"].unflatten(operands)[:2])
    value = _pallas_refs.read(*source)
    _private.write_ref(*target, value + _pallas_refs.read(*target) if eqn.params["add"] else value)
    return []


def _unflattened(rule: Callable[..., Any]) -> Callable[[core.JaxprEqn, list[Any], Grid], Any]:
    return lambda eqn, operands, _: rule(*eqn.params["args_tree"].unflatten(operands))


_RULES: dict[str, Callable[[core.JaxprEqn, list[Any], Grid], Any]] = {
    "axis_index": _axis_index,
    "cond": _cond,
    "dma_start": _dma_start,
    "get": _get,
    "masked_load": _unflattened(_pallas_refs.masked_load),
    "masked_swap": _unflattened(_pallas_refs.masked_swap),
    "num_programs": lambda eqn, _, grid: grid.sizes[grid.own_axis(eqn.params["axis"])],
    "program_id": lambda eqn, _, grid: grid.ids[grid.own_axis(eqn.params["axis"])],
    "run_scoped": _run_scoped,
    "scan": _scan,
    "while": _while,
    **dict.fromkeys(_CALLS, _call),
    **dict.fromkeys(_NO_OPS, lambda *_: []),
}
