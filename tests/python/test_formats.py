"""Declared formats, against gfloat and MPFR."""

import functools
import pickle

import gfloat
import gmpy2
import ml_dtypes
import numpy as np
import pytest
from gfloat import RoundMode

import ulpine

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

GFLOAT_MODES = {
    "nearest_even": RoundMode.TiesToEven,
    "nearest_away": RoundMode.TiesToAway,
    "toward_zero": RoundMode.TowardZero,
    "up": RoundMode.TowardPositive,
    "down": RoundMode.TowardNegative,
}
MPFR_MODES = {
    "nearest_even": gmpy2.RoundToNearest,
    "toward_zero": gmpy2.RoundToZero,
    "up": gmpy2.RoundUp,
    "down": gmpy2.RoundDown,
}


def random_formats(count, seed, schemes=("ieee", "fn", "fnuz", "none", "p3109")):
    rng = np.random.default_rng(seed)
    formats = {}
    while len(formats) < count:
        exponent_bits = int(rng.integers(1, 11))
        options = {
            "bias": int(2 ** (exponent_bits - 1) + rng.integers(-20, 20) * rng.integers(2)),
            "specials": str(rng.choice(schemes)),
            "signed": bool(rng.random() < 0.8),
            "has_zero": bool(rng.random() < 0.9),
        }
        mantissa_bits = int(rng.integers(rng.choice([5, 31])))
        try:
            formats[ulpine.float_format(exponent_bits, mantissa_bits, **options)] = None
        except ulpine.InvalidInput:
            continue
    return list(formats)


class FormatInfo(gfloat.FormatInfo):
    """Mends two traits that gfloat derives wrongly for unusual formats."""

    @property
    def has_zero(self):
        return self.has_subnormals

    @functools.cached_property
    def max(self):
        top = 2 ** (self.k - self.is_signed) - 1
        codes = np.array([top, top - 1, top - 2, top - 2 ** (self.precision - 1)]).clip(0)
        values = gfloat.decode_ndarray(self, codes)
        return values[np.isfinite(values)].max()


@functools.cache
def gfloat_info(format):
    high_nans = {"ieee": 2**format.mantissa_bits - 1, "fn": 1, "p3109": int(not format.signed)}
    finite = format.specials not in ("ieee", "p3109")
    return FormatInfo(
        format.name,
        format.bits,
        format.mantissa_bits + 1,
        bias=format.bias,
        is_signed=format.signed,
        domain=gfloat.Domain.Finite if finite else gfloat.Domain.Extended,
        has_nz=format.signed and format.specials not in ("fnuz", "p3109"),
        num_high_nans=high_nans.get(format.specials, 0),
        has_subnormals=format.has_zero,
        is_twos_complement=False,
    )


def sample_codes(format):
    """The lowest and highest magnitudes, and some between."""
    top = 2 ** (format.bits - format.signed)
    between = np.random.default_rng(format.bits).integers(top, size=16)
    return np.unique(np.concatenate([np.arange(4), top - 1 - np.arange(4), between]) % top)


def hard_inputs(format):
    """Values of the format, the midpoints above them and their neighbours, and far ones."""
    codes = sample_codes(format)
    values = np.append(gfloat.decode_ndarray(gfloat_info(format), codes), format.max)
    values = values[np.isfinite(values)]
    binades = np.maximum(np.frexp(values)[1] - 1, 1 - format.bias if format.has_zero else -2000)
    binades[values == 0] = 1 - format.bias
    midpoints = values + np.ldexp(0.5, binades - format.mantissa_bits)
    near = [np.nextafter(x, toward) for x in (values, midpoints) for toward in (0, np.inf)]
    inputs = np.concatenate([values, midpoints, *near, [1e-300, 1e300, np.inf]])
    inputs = inputs[inputs != 5e-324]  # It underflows inside gfloat.
    if not format.has_zero:  # Neither oracle has a least magnitude.
        inputs = inputs[inputs >= format.min_positive]
    return np.concatenate([inputs, -inputs]) if format.signed else inputs


def gfloat_round(format, values, mode, saturate):
    info = gfloat_info(format)
    if mode == "to_odd":
        below, above = (gfloat_round(format, values, way, True) for way in ("down", "up"))
        below_is_odd = gfloat.encode_ndarray(info, abs(below)) % 2 == 1
        finite = np.where(below_is_odd, below, above)
        return np.where(np.isinf(values), gfloat_round(format, values, "up", saturate), finite)
    if mode == "nearest_even" and not format.has_zero and format.mantissa_bits == 0:
        mode = "nearest_away"  # As e8m0 breaks ties.
    return gfloat.round_ndarray(info, values, GFLOAT_MODES[mode], saturate or not format.has_nan)


def assert_same_bits(got, want, context):
    got, want = (np.where(np.isnan(x), np.nan, x) for x in (np.asarray(got, np.float64), want))
    assert got.tobytes() == want.tobytes(), f"{context}: {got[got != want]} {want[got != want]}"


def check_against_gfloat(format, values):
    literal = ulpine.asliteral(values)
    for mode in [*GFLOAT_MODES, "to_odd"]:
        for saturate in (False, True):
            got = literal.astype(format, rounding=mode, saturate=saturate)
            want = gfloat_round(format, values.astype(np.float64), mode, saturate)
            assert_same_bits(got, want, (format, mode, saturate))


def test_random_formats_round_as_in_gfloat():
    for format in random_formats(300, seed=0):
        # Arrays this short are converted code by code.
        for values in np.array_split(hard_inputs(format), 2):
            check_against_gfloat(format, values)


@pytest.mark.parametrize("format", random_formats(12, seed=1), ids=str)
def test_compiled_converts_round_as_in_gfloat(format):
    values = np.resize(hard_inputs(format), 1001)
    narrowed = values.astype(np.float32)
    in_f32 = format.bits % 2 == 0 and (
        format.has_zero or abs(narrowed).min() >= format.min_positive
    )
    check_against_gfloat(format, narrowed if in_f32 else values)


@pytest.mark.parametrize(("backend", "count"), [("reference", 300), ("cpu", 12)])
def test_random_formats_round_stochastically_as_in_gfloat(backend, count):
    rng = np.random.default_rng(5)
    for format in random_formats(count, seed=5):
        values = hard_inputs(format)
        bits = rng.integers(2**32, size=values.size, dtype=np.uint32)
        text = f"""x = f64[{values.size}] parameter(0)
                   r = u32[{values.size}] parameter(1)
                   ROOT y = {format}[{values.size}] stochastic-convert(x, r)"""
        want = gfloat.round_ndarray(
            gfloat_info(format), values, RoundMode.StochasticFastest, not format.has_nan, bits, 32
        )
        assert_same_bits(ulpine.compile(text, backend=backend)(values, bits), want, format)


def test_random_formats_decode_as_in_gfloat():
    for format in random_formats(300, seed=2):
        codes = sample_codes(format)
        codes = np.concatenate([codes, codes | 1 << (format.bits - 1)])
        literal = ulpine.from_codes(codes, format)
        assert_same_bits(literal, gfloat.decode_ndarray(gfloat_info(format), codes), format)
        assert literal.codes().tolist() == codes.tolist()
        assert ulpine.ElementType(format.name) == format


def mpfr_round(format, values, mode):
    context = gmpy2.context(
        precision=format.mantissa_bits + 1,
        emin=2 - format.bias - format.mantissa_bits,
        emax=2**format.exponent_bits - 1 - format.bias,
        subnormalize=True,
        round=MPFR_MODES[mode],
    )
    return np.array([float(context.plus(gmpy2.mpfr(value, 64))) for value in values.tolist()])


def test_ieee_formats_round_as_in_mpfr():
    rng = np.random.default_rng(3)
    for format in random_formats(150, seed=3, schemes=["ieee"]):
        if not (format.signed and format.has_zero and format.exponent_bits > 1):
            continue
        integers = rng.integers(-(2**63), 2**63, 50) >> rng.integers(63, size=50)
        for values in (*np.array_split(hard_inputs(format), 2), np.array([5e-324]), integers):
            for mode in MPFR_MODES:
                got = ulpine.asliteral(values).astype(format, rounding=mode)
                assert_same_bits(got, mpfr_round(format, values, mode), (format, mode))


def test_a_format_without_an_exponent_is_fixed_point():
    format = ulpine.float_format(0, 3, specials="none", bias=1)
    for copies in (1, 200):
        got = ulpine.asliteral(np.float32([-0.3, 0.0625, 0.19, 9] * copies)).astype(format)
        assert got.tolist() == [-0.25, 0, 0.25, 0.875] * copies


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("name", ["f5e2m2", "f8e4m3b9fn", "f7e3m3p3109", "f19e8m10", "f24e9m14"])
def test_arithmetic_in_hlo_rounds_once(name, backend):
    format = ulpine.ElementType(name)
    rng = np.random.default_rng(4)
    a, b = (ulpine.from_codes(rng.integers(2**format.bits, size=333), format) for _ in range(2))
    x, y = np.asarray(a, np.float64), np.asarray(b, np.float64)
    for op, exact in {"add": x + y, "multiply": x * y, "divide": x / y}.items():
        text = f"""a = {name}[333] parameter(0)
                   b = {name}[333] parameter(1)
                   ROOT c = {name}[333] {op}(a, b)"""
        got = ulpine.compile(text, backend=backend)(a, b)
        assert_same_bits(got, gfloat_round(format, exact, "nearest_even", False), op)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("bits", range(1, 9))
def test_integers_of_every_width(bits, signed):
    format = ulpine.int_format(bits, signed=signed)
    low = -(2 ** (bits - 1)) if signed else 0
    values = np.arange(-300, 301)
    wrapped = ulpine.asliteral(values).astype(format)
    assert wrapped.nbytes == -(-601 * bits // 8)
    assert wrapped.tolist() == ((values - low) % 2**bits + low).tolist()
    clamped = ulpine.asliteral(values / 2).astype(format, rounding="nearest_even")
    assert clamped.tolist() == np.clip(np.rint(values / 2), low, low + 2**bits - 1).tolist()


@pytest.mark.parametrize("type", [t for t in ulpine.named_types() if t.kind == "float"], ids=str)
def test_traits_match_ml_dtypes(type):
    info = ml_dtypes.finfo(type.dtype)
    assert (type.bits, type.exponent_bits, type.mantissa_bits) == (info.bits, info.nexp, info.nmant)
    assert (type.min, type.max) == (float(info.min), float(info.max))
    assert type.min_positive == float(info.smallest_subnormal)
    assert pickle.loads(pickle.dumps(type)) == ulpine.ElementType(type.dtype.name) == type


@pytest.mark.parametrize(
    ("widths", "options", "reason"),
    [
        ((0, 0), {}, "2 to 32 bits"),
        ((8, 24), {}, "2 to 32 bits"),
        ((-1, 5), {}, "negative"),
        ((12, 3), {}, "range of f64"),
        ((4, 3), {"bias": 2000}, "bias of 2000"),
        ((4, 3), {"bias": 65543}, "bias of 65543"),
        ((3, 0), {}, "tell NaN from infinity"),
        ((1, 0), {"specials": "fn"}, "no code for a positive number"),
        ((4, 3), {"specials": "fnuz", "signed": False}, "needs a sign"),
        ((4, 3), {"specials": "p3109", "has_zero": False}, "have a zero"),
        ((4, 3), {"specials": "finite"}, "not one of ieee"),
    ],
)
def test_impossible_declarations_are_refused(widths, options, reason):
    with pytest.raises(ulpine.InvalidInput, match=reason):
        ulpine.float_format(*widths, **options)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("op", "exact"),
    [
        ("add", gmpy2.add),
        ("subtract", gmpy2.sub),
        ("multiply", gmpy2.mul),
        ("divide", gmpy2.div),
        ("sqrt", lambda x, _: gmpy2.sqrt(x)),
    ],
)
def test_arithmetic_rounds_once_in_a_format_too_precise_for_f64(op, exact, backend):
    """Operands just beside powers of two give results that an f64 rounds onto a tie."""
    precise = ulpine.float_format(exponent_bits=4, mantissa_bits=27)
    steps = 2.0**-27 * np.arange(-12, 13) / 2
    values = np.concatenate([1 + steps, 1.5 + steps, 2 + 2 * steps, 4 + 4 * steps])
    pairs = [ulpine.asliteral(grid.ravel()).astype(precise) for grid in np.meshgrid(values, values)]
    shape = f"{precise}[{values.size**2}]"
    run = ulpine.compile(
        f"x = {shape} parameter(0)  y = {shape} parameter(1)\n"
        f"ROOT r = {shape} {op}({'x' if op == 'sqrt' else 'x, y'})",
        backend=backend,
    )
    x, y = ([gmpy2.mpfr(value) for value in operand.tolist()] for operand in pairs)
    with gmpy2.context(precision=28):
        want = [float(exact(a, b)) for a, b in zip(x, y, strict=True)]
    assert run(*pairs).tolist() == want
