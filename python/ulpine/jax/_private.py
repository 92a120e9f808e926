"""Every use of JAX's private API. A new version of JAX should need changes only here."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax._src import array, callback, checkify, debugging, dlpack, xla_bridge
from jax._src.cudnn import scaled_matmul_stablehlo
from jax._src.interpreters import mlir
from jax._src.lax import lax, linalg, special
from jax._src.pallas import hlo_interpreter, pallas_call
from jax._src.state import discharge
from jax._src.state import types as state_types
from jax._src.typing import DLDeviceType
from jaxlib import _jax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func
from jaxlib.mlir.dialects import stablehlo as hlo

# Takes a lowering context and the operands as MLIR values, and returns the results as such.
Rule = Callable[..., Sequence[Any]]
HostCallback = Callable[..., Sequence[Any]]

_PRIMITIVE_MODULES = (lax, special, linalg, debugging, checkify, pallas_call)


def register_plugin(platform: str, library: Path, priority: int, options: dict[str, int]) -> None:
    xla_bridge.register_plugin(
        platform, priority=priority, library_path=str(library), options=options
    )
    # JAX would call the platform experimental, and give up altogether if it failed to start.
    registration = xla_bridge._backend_factories[platform]
    registration.experimental = False
    registration.fail_quietly = True
    mlir._platforms_with_donation.append(platform)


def serialize_hlo(text: str) -> bytes:
    from jaxlib import _hlo  # type: ignore[attr-defined]  # It has no stub.

    proto: bytes = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    return proto


def start_cpu_with(platform: str) -> None:
    """Makes the CPU back end available, but not the default, whenever `platform` starts."""
    registration = xla_bridge._backend_factories[platform]
    start = registration.factory

    def start_both() -> Any:
        client = start()
        xla_bridge._backends["cpu"] = xla_bridge._init_backend("cpu")
        return client

    registration.factory = start_both


def _primitive(name: str) -> Any:
    """None if this version of JAX lacks it."""
    if name == "scaled_matmul":
        return scaled_matmul_stablehlo._scaled_matmul_p
    found = (getattr(module, f"{name}_p", None) for module in _PRIMITIVE_MODULES)
    return next(filter(None, found), None)


def has_primitive(name: str) -> bool:
    return _primitive(name) is not None


def set_rule(platform: str, primitive: str, rule: Rule) -> None:
    mlir.register_lowering(_primitive(primitive), rule, platform=platform)


def default_rule(primitive: str) -> Rule:
    return mlir._lowerings[_primitive(primitive)].rule


def cpu_rule(primitive: str) -> Rule:
    return mlir._platform_specific_lowerings["cpu"][_primitive(primitive)].rule


def traced_rule(function: Callable[..., Any], *, multiple_results: bool = False) -> Rule:
    """A rule that lowers what `function` does to JAX arrays."""
    return mlir.lower_fun(function, multiple_results=multiple_results)


def emit_logistic(value: Any) -> Any:
    return hlo.logistic(value)


def emit_convert(value: Any, dtype: np.dtype[Any]) -> Any:
    result_type = ir.RankedTensorType.get(value.type.shape, mlir.dtype_to_ir_type(dtype))
    return hlo.convert(result_type, value)


def route_callbacks(
    platform: str, target: str, name_callback: Callable[[HostCallback], str]
) -> None:
    """Lowers each Python callback to a custom-call of `target`, configured with its name.

    The callback takes and returns arrays, after a token if it is ordered. The compiled program
    keeps it alive.
    """
    emit = callback.emit_python_callback

    def emit_for_any_platform(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        module = ctx.module_context
        if tuple(module.platforms) != (platform,):
            return emit(ctx, *args, **kwargs)
        # JAX knows only its own platforms. Its call for the CPU needs just a new target.
        on_cpu = module.replace(platforms=("cpu",), backend=None)
        emitted = emit(dataclasses.replace(ctx, module_context=on_cpu), *args, **kwargs)
        attributes = _last_custom_call().attributes
        attributes["call_target_name"] = ir.StringAttr.get(target)
        name = name_callback(module.host_callbacks[-1])
        attributes["mhlo.backend_config"] = ir.DictAttr.get({"name": ir.StringAttr.get(name)})
        return emitted

    callback.emit_python_callback = emit_for_any_platform


def _last_custom_call() -> Any:
    operations = ir.InsertionPoint.current.block.operations
    return next(op for op in reversed(operations) if isinstance(op, hlo.CustomCallOp))


def import_host_dlpack_to(platform: str) -> None:
    dlpack._DL_DEVICE_TO_PLATFORM[DLDeviceType.kDLCPU] = platform
    place: Callable[..., Any] = dlpack._place_array

    def place_on_platform(imported: Any, device: Any, source: Any, copy: Any, *rest: Any) -> Any:
        # If from_dlpack is what made JAX load the plugin, it has already chosen the CPU.
        if source.platform == "cpu":
            imported = dlpack.from_dlpack(imported)
            source = imported.device
        return place(imported, device, source, copy, *rest)

    dlpack._place_array = place_on_platform


def override_dlpack_import(platform: str, load: Callable[..., Any]) -> None:
    """Imports to `platform` with `load(capsule, device, copy, view)`.

    `view(capsule)` is jaxlib's import, which on a plugin can share memory but not copy it.
    """
    original: Callable[..., Any] = _jax.dlpack_managed_tensor_to_buffer

    def dispatch(capsule: Any, device: Any, stream: Any, copy: Any, *rest: Any) -> Any:
        if device.platform != platform:
            return original(capsule, device, stream, copy, *rest)
        return load(capsule, device, copy, lambda it: original(it, device, stream, False, *rest))

    setattr(_jax, "dlpack_managed_tensor_to_buffer", dispatch)  # noqa: B010  (mypy forbids `=`.)


def override_array_method(platform: str, name: str, method: Callable[..., Any]) -> None:
    """Replaces a method of the arrays that live on one device of `platform`."""
    original = getattr(array.ArrayImpl, name)

    def dispatch(self: Any, **options: Any) -> Any:
        first, *others = self.sharding.device_set
        is_ours = first.platform == platform and not others
        return (method if is_ours else original)(self, **options)

    setattr(array.ArrayImpl, name, dispatch)


def emit_function(ctx: Any, function: Callable[..., Any], avals: Sequence[Any]) -> str:
    """Adds to the module what `function` does to such arrays, and returns its name."""
    module = ctx.module_context
    types = [_ir_type(ctx, aval) for aval in avals]
    new_function: Any = func.FuncOp  # Its stub describes a base class, with other arguments.
    op = new_function(function.__name__, (types, []), visibility="private", ip=module.ip)
    name: str = module.symbol_table.insert(op).value
    block = op.add_entry_block()
    with ir.InsertionPoint(block):
        own = ctx.replace(primitive=None, avals_in=avals, avals_out=None, const_lowering={})
        results = mlir.lower_fun(function)(own, *block.arguments)
        func.ReturnOp(results)
    signature = ir.FunctionType.get(types, [result.type for result in results])
    op.attributes["function_type"] = ir.TypeAttr.get(signature)
    return name


def emit_custom_call(
    ctx: Any, target: str, operands: Sequence[Any], *, config: dict[str, int], **options: Any
) -> Sequence[Any]:
    """A custom-call that gives the results of the primitive that is being lowered."""
    results: Sequence[Any] = mlir.custom_call(
        target,
        result_types=[_ir_type(ctx, aval) for aval in ctx.avals_out],
        operands=operands,
        backend_config={name: mlir.i64_attr(value) for name, value in config.items()},
        **options,
    ).results
    return results


def portable_artifact(lowered: Any, version: str) -> bytes:
    artifact: bytes = _jax.mlir.serialize_portable_artifact(lowered.compiler_ir(), version, True)
    return artifact


def _ir_type(ctx: Any, aval: Any) -> Any:
    return mlir.aval_to_ir_type(ctx.module_context, aval)


# Pallas and Refs.

transform_array: Callable[[jax.Array, Sequence[Any]], jax.Array] = discharge.transform_array


class BlockDim(NamedTuple):
    kind: str  # The name of its class in Pallas.
    size: int
    low: int  # Of padding.
    high: int


def block_dims(mapping: Any) -> list[BlockDim]:
    return [
        BlockDim(
            type(dim).__name__, getattr(dim, "block_size", 1), *getattr(dim, "padding", (0, 0))
        )
        for dim in mapping.block_shape
    ]


def stored_dtype(dtype: Any) -> Any:
    """An integer type for a semaphore, and otherwise the type itself."""
    return hlo_interpreter._logical_to_interpret_mode_dtype(dtype)


def split_ref(ref: Any) -> tuple[Any, Sequence[Any]]:
    """The Ref under a view such as `ref.at[...]`, and the transforms that make the view."""
    return (ref.ref, ref.transforms) if isinstance(ref, state_types.TransformedRef) else (ref, ())


def write_ref(ref: Any, transforms: Sequence[Any], value: jax.Array) -> None:
    ref[...] = discharge.transform_swap_array(ref[...], transforms, value)[1]


def written_parameters(jaxpr: Any) -> list[bool]:
    writes = (state_types.WriteEffect, state_types.AccumEffect)
    written = {effect.input for effect in jaxpr.effects if isinstance(effect, writes)}
    return [var in written for var in jaxpr.invars]


def has_side_effect(jaxpr: Any) -> bool:
    """Whether it prints or calls back."""
    return any(isinstance(e, (debugging.DebugEffect, callback.IOEffect)) for e in jaxpr.effects)


def is_remote(eqn: Any) -> bool:
    """Whether it is a DMA or a signal that names another device or core."""
    if eqn.primitive.name == "dma_start":
        return eqn.params["tree"].unflatten(eqn.invars)[-1] is not None
    if eqn.primitive.name == "semaphore_signal":
        return any(x is not None for x in eqn.params["args_tree"].unflatten(eqn.invars)[-2:])
    return False


def scan_consts_and_carries(eqn: Any) -> tuple[int, int]:
    if "ft_in" not in eqn.params:
        return eqn.params["num_consts"], eqn.params["num_carry"]
    consts, carries, _ = eqn.params["ft_in"].unpack()
    return len(consts), len(carries)
