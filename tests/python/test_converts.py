"""Converts among the named types, on every input, against NumPy and ml_dtypes."""

import ml_dtypes
import numpy as np
import pytest

import ulpine

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SMALL_TYPES = [type for type in ulpine.named_types() if type.bits <= 16]
BACKENDS = ["reference", "cpu"]


def every_value(type):
    return np.arange(2**type.bits, dtype=f"u{type.dtype.itemsize}").view(type.dtype)


def expected_convert(values, target):
    # float32 holds every source exactly, so ml_dtypes rounds once.
    wide = values.astype(np.float32)
    if target == "f8e8m0fnu":  # XLA rounds all of the first binade up; ml_dtypes 0.7 does not.
        wide = np.where((wide > 2.0**-127) & (wide < 2.0**-126), np.float32(2.0**-126), wide)
    if target.kind != "integer":
        return wide.astype(target.dtype)
    if "float" in values.dtype.name:
        limits = ml_dtypes.iinfo(target.dtype)
        wide = np.clip(np.nan_to_num(wide), limits.min, limits.max)
    return wide.astype(np.int64).astype(target.dtype)


def assert_same_values(got, want):
    got = np.asarray(got)
    assert got.dtype == want.dtype
    got_bits, want_bits = (
        np.where(np.isnan(x), np.nan, x).view(np.uint64)
        for x in (got.astype(np.float64), want.astype(np.float64))
    )
    np.testing.assert_array_equal(got_bits, want_bits, err_msg=f"results in {want.dtype}")


def apply_each(ops, values, backend):
    """Run one program that applies each (op, result type) pair to `values`."""
    size = values.size
    lines = [f"x = {ulpine.ElementType(values.dtype)}[{size}] parameter(0)"]
    lines += [f"y{i} = {type}[{size}] {op}(x)" for i, (op, type) in enumerate(ops)]
    shapes = ", ".join(f"{type}[{size}]" for _, type in ops)
    lines += [f"ROOT all = ({shapes}) tuple({', '.join(f'y{i}' for i in range(len(ops)))})"]
    return ulpine.compile("\n".join(lines), backend=backend)(values)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("source", SMALL_TYPES, ids=str)
def test_every_value_converts_to_every_type(source, backend):
    values = every_value(source)
    results = apply_each([("convert", target) for target in SMALL_TYPES], values, backend)
    for target, got in zip(SMALL_TYPES, results, strict=True):
        assert_same_values(got, expected_convert(values, target))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("type", [type for type in SMALL_TYPES if type.kind == "float"], ids=str)
def test_floor_and_ceil_of_every_value(type, backend):
    values = every_value(type)
    results = apply_each([("floor", type), ("ceil", type)], values, backend)
    for function, got in zip([np.floor, np.ceil], results, strict=True):
        assert_same_values(got, function(values.astype(np.float32)).astype(type.dtype))


# With 1 copy of the value astype goes code by code, and with 1000 it compiles.
@pytest.mark.parametrize("copies", [1, 1000])
@pytest.mark.parametrize(
    ("value", "target", "options", "expected"),
    [
        (1 + 2**-4 + 2**-40, "f8e4m3fn", {}, 1.125),
        (1 + 2**-11 + 2**-40, "f16", {}, 1 + 2**-10),
        (2**60 + 2**52 + 1, "bf16", {}, 2**60 + 2**53),
        (np.uint64(2**63 + 2**39 + 1), "f32", {}, 2**63 + 2**40),
        (2.0**63, "s64", {}, 2**63 - 1),
        (2.0**64, "u64", {}, 2**64 - 1),
        (-0.5, "u64", {"rounding": "down"}, 0),
        (2.5, "s3", {"rounding": "nearest_away"}, 3),
        (-2.5, "s3", {"rounding": "to_odd"}, -3),
        (9, "s4", {}, -7),
        (9, "s4", {"saturate": True}, 7),
        (np.inf, "f8e5m2", {"saturate": True}, 57344),
        (2.0**-200, "f8e8m0fnu", {}, 2.0**-127),
        (0.0, "f8e8m0fnu", {"saturate": True}, 2.0**-127),
        (-1.0, "f4e2m2p3109u", {}, np.nan),
        (-1.0, "f4e2m2p3109u", {"saturate": True}, 0),
        (-0.01, "f4e2m2p3109u", {}, 0),
        (1.5 + 2j, "c64", {}, 1.5 + 2j),
    ],
)
def test_corner_cases(value, target, options, expected, copies):
    got = ulpine.asliteral(np.full(copies, value)).astype(target, **options)
    np.testing.assert_equal(got.tolist(), [expected] * copies)


@pytest.mark.parametrize("size", [0, 193, 2**15, 3 * 2**15 + 5])
def test_any_size_packs_alike(size):
    values = np.random.default_rng(0).normal(0, 3, size).astype(np.float32)
    for target in [ml_dtypes.float4_e2m1fn, ml_dtypes.float6_e3m2fn, ml_dtypes.float8_e8m0fnu]:
        got = ulpine.asliteral(abs(values)).astype(target)
        want = ulpine.asliteral(abs(values).astype(target))
        np.testing.assert_array_equal(got.packed(), want.packed())


def round_stochastically(values, target, key):
    rounded = ulpine.asliteral(values).astype(target, rounding="stochastic", key=key)
    return np.asarray(rounded).astype(np.float64)


@pytest.mark.parametrize(
    ("target", "low", "high"),
    [("bf16", 1, 1 + 2**-7), ("f8e4m3fn", 0, 2**-9), ("f5e2m2", -2, -1.75), ("s4", -3, -2)],
)
def test_stochastic_rounding_is_unbiased(target, low, high):
    count = 2**17
    for key, fraction in enumerate([2**-9, 0.25, 0.625]):
        values = np.full(count, low + fraction * (high - low), np.float32)
        rounded = round_stochastically(values, target, key)
        assert set(np.unique(rounded)) == {low, high}
        went_up = rounded == high
        assert abs(went_up.mean() - fraction) < 4 * np.sqrt(fraction * (1 - fraction) / count)
        assert abs(np.corrcoef(went_up[1:], went_up[:-1])[0, 1]) < 5 / np.sqrt(count)


def test_stochastic_rounding_depends_on_key_and_position_alone():
    values = np.random.default_rng(0).normal(size=(400, 300)).astype(np.float32)
    rounded = round_stochastically(values, "bf16", key=7)
    np.testing.assert_array_equal(round_stochastically(values[0], "bf16", 7), rounded[0])
    np.testing.assert_array_equal(round_stochastically(values.copy("F"), "bf16", 7), rounded)
    assert (round_stochastically(values, "bf16", key=8) != rounded).mean() > 0.3
