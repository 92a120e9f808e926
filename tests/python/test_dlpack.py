"""DLPack with NumPy and JAX. test_dlpack_torch.py has PyTorch."""

import weakref

import jax
import numpy as np
import pytest

import ulpine

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4) % 5


def is_in_numpy(type):
    return type.dtype.type.__module__ == "numpy"


def assert_same(got, literal):
    got, want = np.asarray(got), np.asarray(literal)
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())


class LegacyProducer:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("type", [*ulpine.named_types(), ulpine.int_format(3)], ids=str)
def test_every_type_crosses_to_ulpine_itself(type):
    for array in [GRID, GRID.T, GRID[..., :3], GRID[0, 0, 1], GRID[:0], GRID[..., :0]]:
        literal = ulpine.asliteral(array).astype(type)
        for producer in (literal, LegacyProducer(literal)):
            received = ulpine.from_dlpack(producer)
            assert received.type == type
            assert_same(received, literal)


@pytest.mark.parametrize("type", list(filter(is_in_numpy, ulpine.named_types())), ids=str)
def test_numpy_shares_memory_both_ways(type):
    array = GRID.astype(type.dtype).T
    back = np.from_dlpack(ulpine.from_dlpack(array, copy=False))
    assert_same(back, array)
    assert np.shares_memory(back, array)
    assert_same(ulpine.from_dlpack(array[::-1, ::2]), array[::-1, ::2])


# JAX has no arrays of one or six bits.
@pytest.mark.parametrize(
    "type", [type for type in ulpine.named_types() if type.storage_bits not in (1, 6)], ids=str
)
def test_every_type_crosses_with_jax(type):
    literal = ulpine.asliteral(GRID).astype(type)
    with jax.enable_x64():
        array = jax.device_put(np.asarray(literal), jax.devices("cpu")[0])
        assert_same(ulpine.asliteral(array), literal)
        if type.storage_bits >= 8 or type.kind == "float":
            assert_same(ulpine.from_dlpack(array), literal)
        if type.storage_bits >= 8:
            assert_same(jax.dlpack.from_dlpack(literal), literal)


def test_read_only_memory_stays_so_or_is_copied():
    array = GRID.copy()
    array.flags.writeable = False
    literal = ulpine.from_dlpack(array)
    assert not np.from_dlpack(literal).flags.writeable
    assert np.from_dlpack(literal, copy=True).flags.writeable
    assert not np.shares_memory(ulpine.from_dlpack(LegacyProducer(literal)), array)
    assert not np.shares_memory(ulpine.from_dlpack(array, copy=True), array)


@pytest.mark.parametrize("max_version", [None, (0, 8), (1, 0), (2, 0)])
@pytest.mark.parametrize("consume", [False, True])
def test_a_capsule_holds_the_memory_until_it_is_done_with(max_version, consume):
    array = GRID.copy()
    alive = weakref.ref(array)
    holder = ulpine.asliteral(array).__dlpack__(max_version=max_version, dl_device=(1, 0))
    assert ("versioned" in repr(holder)) == (max_version is not None and max_version[0] > 0)
    del array
    if consume:
        holder = ulpine.from_dlpack(holder)
    assert alive() is not None
    del holder
    assert alive() is None


def consume_twice(capsule):
    ulpine.from_dlpack(capsule)
    ulpine.from_dlpack(capsule)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.__dlpack__(stream=1), "stream must be None"),
        (lambda x: x.__dlpack__(dl_device=(2, 0)), r"device \(2, 0\)"),
        (lambda x: x.astype("f5e2m2").__dlpack__(), "no name for the type f5e2m2"),
        (lambda x: ulpine.from_dlpack(x.__dlpack__()).__dlpack__(copy=False), "read-only"),
        (lambda x: ulpine.from_dlpack(GRID[:, ::2], copy=False), "needs a copy"),
        (lambda x: ulpine.from_dlpack(x, device="cuda"), "lives on the CPU"),
        (lambda x: consume_twice(x.__dlpack__()), "not an unused"),
    ],
)
def test_refusals_are_buffer_errors(call, message):
    with pytest.raises(BufferError, match=message) as raised:
        call(ulpine.asliteral(GRID))
    assert isinstance(raised.value, ulpine.Error)
