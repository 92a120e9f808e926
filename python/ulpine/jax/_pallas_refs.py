"""Reads and writes the Refs of a kernel, at a cost that follows the window and not the array."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import pallas as pl

from ulpine._core import ElementType
from ulpine.jax import _private

# For each dimension, the most by which a window may pass the start and the end of its array.
Overhang = Sequence[tuple[int, int]]


@dataclasses.dataclass(frozen=True, eq=False)
class InputBlock:
    """A Ref that is only read. Each use slices the array anew, so no loop or branch gets a copy."""

    read: Callable[[], jax.Array]

    @staticmethod
    def whole(array: jax.Array) -> "InputBlock":
        return InputBlock(lambda: array)


def uninitialized(shape: Sequence[int], dtype: Any) -> jax.Array:
    """What Pallas's interpreter shows: NaN, false or the least integer. Semaphores are s16."""
    dtype = _private.stored_dtype(dtype)
    if jnp.issubdtype(dtype, jnp.inexact):
        return jnp.full(shape, jnp.nan, dtype)
    return jnp.full(shape, 0 if dtype == jnp.int16 else int(ElementType(dtype).min), dtype)


def pad_with_uninitialized(array: jax.Array, overhang: Overhang) -> jax.Array:
    return lax.pad(array, uninitialized((), array.dtype), [(*ends, 0) for ends in overhang])


def read(ref: Any, transforms: Sequence[Any]) -> jax.Array:
    return _private.transform_array(
        ref.read() if isinstance(ref, InputBlock) else ref[...], transforms
    )


def read_window(
    array: jax.Array, starts: Sequence[Any], sizes: Sequence[int], overhang: Overhang
) -> jax.Array:
    """A dynamic slice, in which what lies outside the array is uninitialized."""
    if not any(map(any, overhang)):
        return _slice_at(array, starts, sizes)
    corner, inner_sizes = _nearest_window(array, starts, sizes)
    inner = _slice_at(array, corner, inner_sizes)
    shifts = [s - c + low for s, c, (low, _) in zip(starts, corner, overhang, strict=True)]
    return _slice_at(pad_with_uninitialized(inner, overhang), shifts, sizes)


def masked_load(ref: Any, transforms: Sequence[Any], mask: Any, other: Any) -> jax.Array:
    outer, window = _split_window(transforms)
    value = read(ref, outer)
    if window is not None:
        value = read_window(value, window.starts, window.sizes, window.overhang(value.shape))
        value = value.reshape(window.shape)
    return value if mask is None or other is None else jnp.where(mask, value, other)


def masked_swap(ref: Any, transforms: Sequence[Any], value: jax.Array, mask: Any) -> jax.Array:
    old = masked_load(ref, transforms, mask, value)
    mask = jnp.broadcast_to(True if mask is None else mask, value.shape)
    outer, window = _split_window(transforms)
    array = read(ref, outer)
    if window is None:
        _private.write_ref(ref, _without_masked_indices(outer, mask), jnp.where(mask, value, array))
    else:
        _private.write_ref(ref, outer, _write_window(array, window, value, mask))
    return old


@dataclasses.dataclass(frozen=True)
class _Window:
    starts: list[Any]
    sizes: list[int]
    shape: list[int]  # Without the dimensions that a scalar indexes.

    def overhang(self, extents: Sequence[int]) -> Overhang:
        return [
            (max(-start, 0), max(start + size - extent, 0))
            if isinstance(start, int)
            else (size, size)
            for start, size, extent in zip(self.starts, self.sizes, extents, strict=True)
        ]


def _split_window(transforms: Sequence[Any]) -> tuple[Sequence[Any], _Window | None]:
    """Takes off the last transform if it indexes by scalars and by slices of stride 1."""
    indices = getattr(transforms[-1], "indices", None) if transforms else None
    if indices is None:
        return transforms, None
    window = _Window([], [], [])
    for index in indices:
        is_slice = isinstance(index, pl.Slice)
        if index.stride != 1 if is_slice else jnp.ndim(index) != 0:
            return transforms, None
        start = index.start if is_slice else index
        window.starts.append(start if isinstance(start, int) else jnp.astype(start, jnp.int32))
        window.sizes.append(index.size if is_slice else 1)
        window.shape.extend([index.size] if is_slice else [])
    return transforms[:-1], window


def _without_masked_indices(transforms: Sequence[Any], mask: jax.Array) -> Sequence[Any]:
    """Moves the masked elements of a scatter out of range, so that they overwrite no others."""
    indices = getattr(transforms[-1], "indices", ()) if transforms else ()
    if not indices or any(isinstance(index, pl.Slice) for index in indices):
        return transforms
    *outer, last = transforms
    first = jnp.where(mask, jnp.astype(indices[0], jnp.int32), last.shape[0])
    return [*outer, dataclasses.replace(last, indices=(first, *indices[1:]))]


def _write_window(
    array: jax.Array, window: _Window, value: jax.Array, mask: jax.Array
) -> jax.Array:
    corner, sizes = _nearest_window(array, window.starts, window.sizes)
    shifts = [c - s for c, s in zip(corner, window.starts, strict=True)]
    overhang = [(high, low) for low, high in window.overhang(array.shape)]
    # An uninitialized mask is false.
    value, mask = (
        read_window(x.reshape(window.sizes), shifts, sizes, overhang) for x in (value, mask)
    )
    merged = lax.select(mask, value, _slice_at(array, corner, sizes))
    return lax.dynamic_update_slice(array, merged, corner, allow_negative_indices=False)


def _nearest_window(
    array: jax.Array, starts: Sequence[Any], sizes: Sequence[int]
) -> tuple[list[jax.Array], list[int]]:
    """The corner and sizes of the nearest window that fits in the array."""
    fitting = [min(size, extent) for size, extent in zip(sizes, array.shape, strict=True)]
    corner = [
        lax.clamp(jnp.int32(0), jnp.int32(start), jnp.int32(extent - size))
        for start, size, extent in zip(starts, fitting, array.shape, strict=True)
    ]
    return corner, fitting


def _slice_at(array: jax.Array, starts: Sequence[Any], sizes: Sequence[int]) -> jax.Array:
    starts = [jnp.int32(start) for start in starts]
    return lax.dynamic_slice(array, starts, sizes, allow_negative_indices=False)
