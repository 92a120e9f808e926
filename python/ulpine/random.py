"""PRNG keys as literals, bit for bit with `jax.random`. An array of keys acts as under vmap."""

from collections.abc import Sequence

import numpy as np

from ulpine import _intrinsics
from ulpine._core import Literal, asliteral
from ulpine.errors import InvalidInput

_KEY_TYPES = {"threefry2x32": "key<fry>", "rbg": "key<rbg>"}


def key(seed: object, impl: str = "threefry2x32") -> Literal:
    """A key for each integer of `seed`. A Python integer has 64 bits."""
    if impl not in _KEY_TYPES:
        raise InvalidInput(f"{impl!r} is not a kind of key: choose {' or '.join(_KEY_TYPES)}")
    seeds = asliteral(seed)
    return _intrinsics.run("ulpine.key_seed", [(_KEY_TYPES[impl], seeds.shape)], seeds)[0]


def split(key: Literal, num: int | Sequence[int] = 2) -> Literal:
    """`num` new keys for each key."""
    shape = key.shape + _as_sizes(num)
    return _intrinsics.run("ulpine.key_split", [(key.type, shape)], key)[0]


def fold_in(key: Literal, data: object) -> Literal:
    """A new key from each key and an integer."""
    integers = np.broadcast_to(np.asarray(data), key.shape)
    return _intrinsics.run("ulpine.key_fold_in", [(key.type, key.shape)], key, integers)[0]


def bits(key: Literal, shape: int | Sequence[int] = (), type: object = "u32") -> Literal:
    """Uniform unsigned integers, of `shape` for each key."""
    return _intrinsics.run("ulpine.key_bits", [(type, key.shape + _as_sizes(shape))], key)[0]


def _as_sizes(shape: int | Sequence[int]) -> tuple[int, ...]:
    return tuple(shape) if isinstance(shape, Sequence) else (shape,)
