"""ulpine.testing, against the steps between neighbouring values of each format."""

import ml_dtypes
import numpy as np
import pytest

import ulpine
from ulpine.testing import assert_allclose, assert_ulp, default_tolerances, ulp_error

NARROW_FLOATS = [type for type in ulpine.named_types() if type.kind == "float" and type.bits <= 16]
BF16 = ml_dtypes.bfloat16


@pytest.mark.parametrize("type", [*NARROW_FLOATS, ulpine.float_format(2, 2)], ids=str)
def test_neighbours_are_one_ulp_apart(type):
    every = ulpine.from_codes(np.arange(2**type.bits), type)
    values = np.unique(np.asarray(every.astype("f64")))
    values = values[np.isfinite(values)]
    lower, upper = (ulpine.asliteral(x.copy()).astype(type) for x in (values[:-1], values[1:]))
    assert (ulp_error(lower, upper) == 1).all()
    assert (ulp_error(upper, (values[:-1] + values[1:]) / 2) == 0.5).all()
    assert_ulp(every, every, 0)
    assert_allclose(lower, upper)
    with pytest.raises(AssertionError, match=f"{values.size - 1} of {values.size - 1} "):
        assert_ulp(lower, upper, 0.99)


@pytest.mark.parametrize(
    ("actual", "expected", "ulps"),
    [
        (np.float64(1 + 2**-51), 1.0, 2),
        (np.finfo(np.float64).max, np.finfo(np.float64).min, 2**54 - 2),
        (np.float32(-0.0), 0.0, 0),
        (np.float32(np.nan), np.nan, 0),
        (np.float32(np.nan), 1.0, np.inf),
        (np.float16(np.inf), 65504.0, np.inf),
        (np.float16(np.inf), -np.inf, np.inf),
        (np.complex64(1 + 1j), 1 + (1 + 3 * 2**-23) * 1j, 3),
        (np.uint64(2**64 - 1), np.uint64(2**64 - 2), 1),
        (np.array(-8, ml_dtypes.int4), 7, 15),
        (True, False, 1),
    ],
)
def test_error_at_the_edges(actual, expected, ulps):
    assert ulp_error(actual, expected) == ulps
    if ulps in (0, np.inf):
        with pytest.raises(AssertionError) if ulps else np.errstate(all="raise"):
            assert_allclose(actual, expected, rtol=1e9, atol=1e9)


def test_message_shows_the_worst_element():
    actual = np.array([[1, 1.015625], [256, 262]], BF16)
    with pytest.raises(AssertionError) as failure:
        assert_allclose(actual, [[1, 1], [256, 256]], err_msg="in layer 3")
    assert str(failure.value) == (
        "2 of 4 bf16 values differ by more than rtol=0.0078125, atol=1.52588e-05\n"
        "worst at [1, 1]: 262.0, but 256.0 was expected (3 ULP)\n"
        "in layer 3"
    )


def test_tolerances_follow_the_format():
    assert default_tolerances("f32") == default_tolerances("c64") == (2**-16, 2**-16)
    assert default_tolerances("f8e4m3fn") == (2**-3, 2**-9)
    assert default_tolerances("s4") == (0, 0)
    with pytest.raises(AssertionError, match="1001, but 1000 was"):
        assert_allclose(np.int32([1001]), 1000)


def test_shapes_and_limits_are_checked():
    assert_ulp(np.zeros((0, 3), BF16), np.zeros((0, 3)))
    with pytest.raises(AssertionError, match=r"\(3, 1\), but \(3,\)"):
        assert_allclose(np.ones((3, 1)), np.ones(3))
    with pytest.raises(ulpine.InvalidInput, match="rtol must be"):
        assert_allclose(1.0, 1.0, rtol=np.nan)
