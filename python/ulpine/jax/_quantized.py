"""Declared formats, rounding modes and block formats inside jit, grad and vmap."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from ulpine import _core
from ulpine._core import BlockFormat, ElementType
from ulpine.errors import InvalidInput, Unsupported
from ulpine.jax import _intrinsics


def round_to(
    x: ArrayLike,
    format: object,
    *,
    axis: int = -1,
    rounding: str | None = None,
    saturate: bool = False,
    scale_rule: str = "ocp",
    key: jax.Array | None = None,
) -> jax.Array:
    """The values that `format` would hold for `x`, in the dtype of `x`.

    `format` is an element type or a block format. Gradients pass straight through.
    """
    x, format = jnp.asarray(x), BlockFormat(format)
    config = _config(format, x.ndim, axis if format.scale is None else _from_end(axis, x.ndim))
    config += _rounding_config(rounding, saturate, scale_rule, key)
    result = jax.ShapeDtypeStruct(x.shape, x.dtype)
    operands = lax.stop_gradient(x), *_random_bits(key, x)
    (rounded,) = _intrinsics.call("ulpine.round_to", config, (result,), *operands)
    return _with_gradient_of(x, rounded)


def quantize(
    x: ArrayLike,
    format: object,
    *,
    axis: int = -1,
    rounding: str | None = None,
    saturate: bool = False,
    scale_rule: str = "ocp",
    key: jax.Array | None = None,
) -> "Quantized":
    """Pack `x` in a block format or an element type, with blocks along `axis`."""
    x, format = jnp.asarray(x), BlockFormat(format)
    axis = _from_end(axis, x.ndim)
    config = _config(format, x.ndim, axis) + _rounding_config(rounding, saturate, scale_rule, key)
    stored = tuple(_stored_as(*part) for part in format.parts(x.shape, axis))
    # A float part is made to depend on `x`, so that a gradient which would be lost is refused.
    marked = next((i for i, part in enumerate(stored) if _is_float(part.dtype)), None)
    operands = x if marked is None else lax.stop_gradient(x), *_random_bits(key, x)
    parts = list(_call_on_codes("ulpine.quantize", config, stored, *operands))
    if marked is None or not isinstance(x, jax.core.Tracer):
        return Quantized(tuple(parts), format, axis, x.shape[axis])
    parts[marked] = _with_gradient_of(jnp.broadcast_to(x.sum(), parts[marked].shape), parts[marked])
    return Quantized(tuple(parts), format, axis, x.shape[axis], _source=x)


@jax.tree_util.register_pytree_with_keys_class
@dataclasses.dataclass(frozen=True, eq=False)
class Quantized:
    """An array in a block format: a pytree of packed parts, as in `ulpine.Quantized`.

    Leading dimensions may come and go, as under vmap and scan. A type that JAX lacks is bytes.
    """

    parts: tuple[jax.Array, ...]
    format: BlockFormat
    axis: int  # Counted from the end.
    length: int  # Along that axis.
    # What this was quantized from, for as long as it is being traced.
    _source: jax.Array | None = dataclasses.field(default=None, repr=False)

    __array_ufunc__ = None  # So that NumPy leaves `x @ q` to us.

    @classmethod
    def from_host(cls, array: _core.Quantized) -> "Quantized":
        """The same array as JAX's, such as a weight from `ulpine.load_safetensors`."""
        parts = tuple(jnp.asarray(_to_numpy(part)) for part in array.parts)
        return cls(parts, array.format, array.axis - array.ndim, array.shape[array.axis])

    def to_host(self) -> _core.Quantized:
        """The inverse of `from_host`."""
        parts = [
            _core.from_packed(np.asarray(part), type, shape) if _is_held_as_bytes(type) else part
            for part, (type, shape) in zip(
                self.parts, self.format.parts(self.shape, self.axis), strict=True
            )
        ]
        return _core.Quantized(parts, self.format, self.shape, self.axis)

    @property
    def shape(self) -> tuple[int, ...]:
        sizes = list(self.parts[0].shape[:-2])
        sizes.insert(len(sizes) + 1 + self.axis, self.length)
        return tuple(sizes)

    @property
    def ndim(self) -> int:
        return self.parts[0].ndim - 1

    @property
    def nbytes(self) -> int:
        return sum(-(-part.size * ElementType(part.dtype).storage_bits // 8) for part in self.parts)

    @property
    def T(self) -> "Quantized":
        """The transpose of a matrix, which has the same parts."""
        if self.ndim != 2:
            raise InvalidInput(f"cannot transpose shape {self.shape}: it is not a matrix")
        source = None if self._source is None else self._source.T
        return dataclasses.replace(self, axis=-3 - self.axis, _source=source)

    def dequantize(self, type: object = "f32") -> jax.Array:
        """The values. Under jit on ulpine, whatever reads them decodes them in registers."""
        batch_rank = self.parts[-1].ndim if self.format.has_tensor_scale else 0
        config = _config(self.format, self.ndim - batch_rank, self.axis)
        dtype = jax.dtypes.canonicalize_dtype(ElementType(type).dtype)
        parts = self.parts if self._source is None else lax.stop_gradient(self.parts)
        result = jax.ShapeDtypeStruct(self.shape, dtype)
        (values,) = _call_on_codes("ulpine.dequantize", config, (result,), *parts)
        return values if self._source is None else _with_gradient_of(self._source, values)

    def __matmul__(self, other: Any) -> jax.Array:
        return matmul(self, other)

    def __rmatmul__(self, other: Any) -> jax.Array:
        return matmul(other, self)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, jax.Array]], Any]:
        keyed = [(jax.tree_util.SequenceKey(i), part) for i, part in enumerate(self.parts)]
        return keyed, (self.format, self.axis, self.length)

    @classmethod
    def tree_unflatten(cls, description: Any, parts: Sequence[jax.Array]) -> "Quantized":
        return cls(tuple(parts), *description)


def matmul(
    lhs: ArrayLike | Quantized, rhs: ArrayLike | Quantized, type: object = None
) -> jax.Array:
    """As `ulpine.matmul`, with the broadcasting of `jnp.matmul`."""
    plain = [jnp.result_type(x) for x in (lhs, rhs) if not isinstance(x, Quantized)]
    wide = [dtype for dtype in plain if _is_float(dtype) and dtype.itemsize >= 2]
    dtype = [*wide, np.dtype(np.float32)][0] if type is None else ElementType(type).dtype
    # A jit boundary would part an operand from its source.
    has_source = any(isinstance(x, Quantized) and x._source is not None for x in (lhs, rhs))
    product: jax.Array = (_multiply if has_source else _jitted_multiply)(lhs, rhs, dtype)
    return product


def _multiply(lhs: Any, rhs: Any, dtype: np.dtype[Any]) -> jax.Array:
    wide = np.float64 if dtype == np.float64 else np.float32
    left, right = (
        x.dequantize(wide) if isinstance(x, Quantized) else jnp.asarray(x, wide) for x in (lhs, rhs)
    )
    return jnp.matmul(left, right).astype(dtype)


_jitted_multiply = jax.jit(_multiply, static_argnums=2)


def _from_end(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidInput(f"an array of {rank} dimensions has no axis {axis} for blocks")
    return axis % rank - rank


def _config(format: BlockFormat, rank: int, axis: int) -> _intrinsics.Config:
    return ("format", format.name), ("rank", rank), ("axis", axis)


def _rounding_config(
    rounding: str | None, saturate: bool, scale_rule: str, key: jax.Array | None
) -> _intrinsics.Config:
    _core.check_rounding(rounding, scale_rule, None if key is None else 0)
    mode = rounding or "nearest_even"
    return ("rounding", mode), ("saturate", bool(saturate)), ("scale_rule", scale_rule)


def _random_bits(key: jax.Array | None, x: jax.Array) -> list[jax.Array]:
    return [] if key is None else [jax.random.bits(key, x.shape, jnp.uint32)]


def _is_float(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))


def _is_held_as_bytes(type: ElementType) -> bool:
    return ElementType(type.dtype) != type or type.bits in (1, 6)  # jaxlib refuses these.


def _stored_as(type: ElementType, shape: tuple[int, ...]) -> jax.ShapeDtypeStruct:
    """How JAX holds a part: in its own dtype, or as the bytes of each row."""
    if not _is_held_as_bytes(type):
        return jax.ShapeDtypeStruct(shape, type.dtype)
    row_bytes, spare_bits = divmod(shape[-1] * type.storage_bits, 8)
    if spare_bits and math.prod(shape):
        raise Unsupported(f"JAX holds {type} as bytes, which a row of {shape[-1]} does not fill")
    return jax.ShapeDtypeStruct((*shape[:-1], row_bytes), np.uint8)


def _to_numpy(part: _core.Literal) -> np.ndarray[Any, Any]:
    if not _is_held_as_bytes(part.type):
        return np.asarray(part)
    return part.packed().reshape(_stored_as(part.type, part.shape).shape)


@jax.custom_jvp
def _with_gradient_of(source: jax.Array, values: jax.Array) -> jax.Array:
    return values


@_with_gradient_of.defjvp
def _pass_straight_through(primals: Any, tangents: Any) -> tuple[jax.Array, Any]:
    source, values = primals
    passes = _is_float(source.dtype) and _is_float(values.dtype)
    tangent = tangents[0].astype(values.dtype) if passes else tangents[1]
    return _with_gradient_of(source, values), tangent


@functools.partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _call_on_codes(
    target: str, config: _intrinsics.Config, results: _intrinsics.Results, *operands: jax.Array
) -> list[jax.Array]:
    values: list[jax.Array] = _intrinsics.call(target, config, results, *operands)
    return values


@_call_on_codes.defjvp
def _refuse_gradient(*_: Any) -> Any:
    raise Unsupported(
        "a gradient cannot pass through the packed parts of a Quantized: "
        "use ulpine.jax.round_to to pass it straight through, or lax.stop_gradient to end it"
    )
