"""Literals and executables as Python sees them."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import ulpine

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize("type", ulpine.named_types(), ids=str)
def test_every_type_crosses_with_numpy(type):
    array = (GRID % 3).astype(np.int8).astype(type.dtype)
    dense = [array, array.T, array.transpose(1, 0, 2), array[1:], array[0, 0, 0, ...]]
    gapped = [array[:, ::-1], array[..., ::2], np.broadcast_to(array[0], (5, 3, 4)), array[:0]]
    for view, is_dense in [(view, True) for view in dense] + [(view, False) for view in gapped]:
        literal = ulpine.asliteral(view)
        back = np.asarray(literal)
        assert (literal.type, literal.shape, back.dtype) == (type, view.shape, view.dtype)
        assert literal.nbytes == -(-view.size * type.storage_bits // 8)
        assert back.tobytes() == view.tobytes()
        assert np.shares_memory(back, array) == (is_dense and type.storage_bits >= 8)
        assert np.asarray(pickle.loads(pickle.dumps(literal))).tobytes() == view.tobytes()


def test_awkward_arrays_are_copied():
    records = np.zeros(3, [("tag", "u1"), ("value", "f4")])
    records["value"] = [1, 2, 3]
    misaligned = np.frombuffer(b"\0" + np.float32([1, 2, 3]).tobytes(), np.float32, offset=1)
    for array in [records["value"], misaligned, np.array([1, 2, 3], ">f4"), [1, 2, 3]]:
        assert ulpine.asliteral(array).tolist() == [1, 2, 3]


def test_memory_lives_as_long_as_any_view():
    array = GRID.copy()
    alive = weakref.ref(array)
    view = np.asarray(ulpine.asliteral(array))
    del array
    gc.collect()
    assert alive() is not None
    del view
    assert alive() is None


def test_numpy_copy_and_read_only_rules():
    array = GRID.copy()
    array.flags.writeable = False
    literal = ulpine.asliteral(array)
    assert not np.asarray(literal).flags.writeable
    assert not np.shares_memory(np.array(literal), array)
    assert np.shares_memory(np.asarray(literal, np.float32, copy=False), array)
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(literal.astype("s4"), copy=False)


def test_packed_bytes_put_the_first_element_lowest():
    literal = ulpine.from_packed(b"\x21\x0f", ml_dtypes.float4_e2m1fn, [3])
    assert repr(literal) == "Literal([0.5, 1, -6], f4e2m1fn[3])"
    assert literal.codes().tolist() == [1, 2, 15]


SWAP = """p = (f32[2], (s8[], token[])) parameter(0)
          x = bf16[] parameter(1)
          ROOT r = (bf16[], (f32[2], (s8[], token[]))) tuple(x, p)"""


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_calls_take_tuples_tokens_and_scalars(backend):
    run = ulpine.compile(SWAP, backend=backend)
    for integer, real in [(np.int8(-3), ml_dtypes.bfloat16(2)), (-3, 2.0), (-3, 2)]:
        x, (vector, (scalar, token)) = run((GRID[0, :2, 1], [integer, None]), real)
        assert (float(x), vector.tolist(), int(scalar), token) == (2, [1, 5], -3, None)
        assert x.dtype == ml_dtypes.bfloat16


def test_threads_share_an_executable():
    run = ulpine.compile("x = f32[9999] parameter(0)\nROOT y = f32[9999] add(x, x)")
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda i: run(np.full(9999, i, np.float32)), range(40))
    assert [set(result.tolist()) for result in results] == [{2 * i} for i in range(40)]


def call_swap(*arguments):
    return ulpine.compile(SWAP, backend="reference")(*arguments)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ulpine.compile("x = f32[] nonsense()", file_name="a.hlo"), "a.hlo:1:"),
        (lambda: call_swap(), "takes 2 arguments"),
        (lambda: call_swap((GRID[0, 0, :2], (1.5, None)), 2), r"argument 0 is .*f64\[\]"),
        (lambda: call_swap((GRID[0, 0, :2], (300, None)), 2), "300 does not fit in s8"),
        (lambda: ulpine.asliteral("text"), "from this str"),
        (lambda: ulpine.asliteral([[1], [2, 3]]), "from this list"),
        (lambda: ulpine.asliteral(np.ma.masked_equal([1, 2], 2)), "masked"),
        (lambda: ulpine.asliteral(GRID).astype("f8e4m4"), "add up to 9 bits"),
        (lambda: ulpine.asliteral(GRID).astype("token"), "cannot hold"),
        (lambda: ulpine.asliteral(GRID).astype("f16", rounding="even"), "not a rounding mode"),
        (lambda: ulpine.asliteral(GRID).astype("f16", rounding="stochastic"), "needs a key"),
        (lambda: ulpine.int_format(9), "widths are 1 to 8"),
        (lambda: ulpine.from_codes([16], "s4"), "from 0 to 15"),
        (lambda: ulpine.from_packed(b"abc", "s4", [3]), "takes 2 bytes"),
    ],
)
def test_errors_give_the_cause(call, message):
    with pytest.raises(ulpine.InvalidInput, match=message):
        call()
