"""Block formats on literals and in HLO text, against gfloat and the formulas in the manual."""

import pickle

import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest

import ulpine
from test_formats import GFLOAT_MODES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

MX_FORMATS = ["mxfp8_e4m3", "mxfp8_e5m2", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp4_e2m1", "mxint8"]
OTHER_FORMATS = ["nvfp4", "s4:bf16:16", "u4:f16:8:zero_point", "f5e2m2:f8e8m0fnu:8", "s3:f32:5"]


def values(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def round_trip(x, format, **options):
    return np.asarray(ulpine.quantize(x, format, **options).dequantize(x.dtype))


def hard_blocks():
    """Blocks at every magnitude, with ties, subnormals, and values that underflow when scaled."""
    rng = np.random.default_rng(1)
    exponents = np.array([-149, -140, -127, -126, -125, -124, -112, -20, 0, 3, 60, 120, 124])
    smooth = values((13, 32)).clip(-3, 3) * np.exp2(exponents)[:, None]
    ties = rng.integers(-255, 256, (6, 32)) / 16
    edges = np.zeros((4, 32))
    edges[1, :3] = 1e38, 1e-44, -1e-44
    edges[2, :2] = np.finfo(np.float32).max, 1e37
    edges[3, :2] = np.nextafter(np.float32(2.0**-124), 0), 2.0**-127
    return np.concatenate([smooth, ties, edges]).astype(np.float32)


@pytest.mark.parametrize("name", MX_FORMATS)
def test_mx_formats_agree_with_gfloat(name):
    info = getattr(gfloat.formats, f"format_info_{name}")
    x = hard_blocks()
    for rounding, mode in GFLOAT_MODES.items():
        expected = [
            gfloat.quantize_block(info, block, gfloat.compute_scale_amax, mode)
            for block in x.astype(np.float64)
        ]
        actual = ulpine.quantize(x, name, rounding=rounding).dequantize("f64")
        np.testing.assert_array_equal(actual, expected, err_msg=rounding)


def test_the_round_up_rule_takes_the_least_scale_that_does_not_saturate():
    x = np.zeros((1, 32), np.float32)
    x[0, 0] = 500
    assert round_trip(x, "mxfp8")[0, 0] == 448
    assert round_trip(x, "mxfp8", scale_rule="round_up")[0, 0] == 512

    x = hard_blocks()
    scales = np.asarray(ulpine.quantize(x, "mxfp4", scale_rule="round_up").scales.astype("f64"))
    needed = np.ceil(np.log2(np.abs(x.astype(np.float64)).max(1, keepdims=True) / 6))
    np.testing.assert_array_equal(scales, np.exp2(needed.clip(-127, 127)))


def test_nvfp4_follows_its_formula():
    x = values((8, 64)) * np.float32(37)
    blocks = x.reshape(8, 4, 16)
    tensor_scale = np.abs(x).max() / np.float32(6 * 448)
    scales = (np.abs(blocks).max(-1) / (6 * tensor_scale)).astype(ml_dtypes.float8_e4m3fn)
    wide_scales = scales.astype(np.float32)[..., None]
    elements = (blocks / (wide_scales * tensor_scale)).astype(ml_dtypes.float4_e2m1fn)
    q = ulpine.quantize(x, "nvfp4")
    for part, expected in zip(q.parts, [elements, scales, tensor_scale], strict=True):
        assert np.asarray(part).tobytes() == expected.tobytes()
    decoded = elements.astype(np.float32) * wide_scales * tensor_scale
    np.testing.assert_array_equal(q.dequantize(), decoded.reshape(x.shape))
    assert q.nbytes == x.size * 4.5 / 8 + 4


def test_grouped_integers_follow_their_formulas():
    x = values((6, 16)) + np.float32([[0], [0], [1], [-1], [5], [-5]])
    scales = np.abs(x).max(1, keepdims=True) / np.float32(7)
    np.testing.assert_array_equal(round_trip(x, "s4:f32:16"), np.rint(x / scales) * scales)

    low, high = x.min(1, keepdims=True).clip(max=0), x.max(1, keepdims=True).clip(min=0)
    scales = (high - low) / np.float32(15)
    zero_points = np.rint(-low / scales)
    codes = (np.rint(x / scales) + zero_points).clip(0, 15)
    format = ulpine.block_format("u4", "f32", 16, zero_point=True)
    np.testing.assert_array_equal(round_trip(x, format), (codes - zero_points) * scales)


@pytest.mark.parametrize("name", ["mxfp4", "mxfp8_e5m2", "mxint8", *OTHER_FORMATS])
def test_special_blocks_spoil_nothing_else(name):
    x = values((5, ulpine.BlockFormat(name).block_size))
    x[:4] *= np.float32([[0], [0.01], [0.01], [0.01]])
    clean = round_trip(x, name)
    x[1:4, 2] = np.nan, np.inf, -np.inf
    result = round_trip(x, name)
    assert (result[0] == 0).all() and np.isnan(result[1:4]).all()
    np.testing.assert_array_equal(result[4], clean[4])
    assert (round_trip(np.zeros_like(x), name) == 0).all()


@pytest.mark.parametrize("name", ["mxfp6", *OTHER_FORMATS])
def test_a_ragged_block_on_any_axis_acts_as_if_padded_with_zeros(name):
    x = values((3, 37, 2))
    size = ulpine.BlockFormat(name).block_size
    padded = np.pad(x.transpose(0, 2, 1), [(0, 0), (0, 0), (0, -37 % size)])
    expected = round_trip(padded, name)[..., :37].transpose(0, 2, 1)
    np.testing.assert_array_equal(round_trip(x, name, axis=1), expected)
    assert np.abs(expected - x).max() < 0.6


def test_empty_arrays_and_pickles():
    for shape in (0, 32), (3, 0):
        assert round_trip(np.zeros(shape, np.float32), "nvfp4").shape == shape
    q = ulpine.quantize(values((9, 4)), "u4:f16:8:zero_point", axis=0)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(q)).dequantize(), q.dequantize())


def test_stochastic_rounding_is_unbiased_and_repeats():
    x = np.tile(np.float32([4, 0.1, -1.2, 2.3]), (2000, 8))
    first, again, other = (round_trip(x, "mxfp4", rounding="stochastic", key=k) for k in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    np.testing.assert_allclose(first.reshape(-1, 4).mean(0), x[0, :4], atol=0.015)


@pytest.mark.parametrize("name", ["mxfp4", "nvfp4", "u4:f16:8:zero_point"])
def test_matmul_is_the_product_of_the_decoded_values(name):
    x, q = values((3, 70)), ulpine.quantize(values((5, 70), seed=1), name)
    w = np.asarray(q.dequantize("f64"))
    for actual, expected in (x @ q.T, x @ w.T), (q @ x[0], w @ x[0]), (q @ q.T, w @ w.T):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert (x.astype(ml_dtypes.bfloat16) @ q.T).type == "bf16"


@pytest.mark.parametrize("name", ["mxfp4", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp8"])
def test_many_rows_of_bf16_see_the_exact_weights_under_any_scale(name):
    w = values((24, 64)) * np.exp2(np.linspace(-134, 124, 24, dtype=np.float32))[:, None]
    q = ulpine.quantize(w, name)
    product = ulpine.matmul(np.eye(64, dtype=ml_dtypes.bfloat16), q.T, "f32")
    np.testing.assert_array_equal(product, np.asarray(q.dequantize("f32")).T)


def intrinsic(name, shape, operands, config):
    return (
        f'y = {shape} custom-call({operands}), custom_call_target="ulpine.{name}",'
        f" backend_config={{{config}}}\n"
    )


@pytest.mark.parametrize("name", ["mxfp4", "mxint8", *OTHER_FORMATS])
def test_round_to_in_hlo_text_on_both_back_ends(name):
    x = hard_blocks().T.copy()
    x[3, 5] = np.nan
    text = "x = f32[32,23] parameter(0)\n" + intrinsic(
        "round_to", "f32[32,23]", "x", f'format = "{name}", axis = 0, rounding = "up"'
    )
    expected = round_trip(x, name, axis=0, rounding="up")
    for backend in "cpu", "reference":
        np.testing.assert_array_equal(ulpine.compile(text, backend)(x), expected)


@pytest.mark.parametrize("rows", [1, 64])
def test_a_dot_does_not_materialize_its_weights(rows):
    text = f"""
        x = bf16[{rows},2048] parameter(0)
        e = f4e2m1fn[2048,64,32] parameter(1)
        s = f8e8m0fnu[2048,64] parameter(2)
        {intrinsic("dequantize", "f32[2048,2048]", "e, s", 'format = "mxfp4", axis = 0')}
        z = bf16[{rows},2048] dot(x, y), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
    """
    assert ulpine.compile(text).temporary_bytes < 2048 * 2048


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("mxfp5", {}, "not a format such as mxfp4"),
        ("s4:bf16:0", {}, "a block has 1 to"),
        ("s4:s8:32", {}, "a scale must be a float"),
        ("f4e2m1fn:bf16:32:zero_point", {}, "needs integer elements"),
        ("mxfp4", {"axis": 2}, "no axis 2"),
        ("mxfp4", {"rounding": "stochastic"}, "needs a key"),
        ("mxfp4", {"scale_rule": "ceil"}, "choose ocp or round_up"),
    ],
)
def test_errors_give_the_reason(format, options, message):
    with pytest.raises(ulpine.InvalidInput, match=message):
        ulpine.quantize(values((2, 32)), format, **options)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (("round_to", "f32[32]", "x", 'formt = "mxfp4"'), "no field 'formt'"),
        (("round_to", "f32[32]", "", 'format = "mxfp4"'), "cannot take 0 operands"),
        (("quantize", "f32[32]", "x", 'format = "mxfp4"'), r"is \(f4e2m1fn\[1,32\], f8e8m0"),
        (("dequantize", "f32[32]", "x", 'format = "mxfp4"'), "takes the operands"),
    ],
)
def test_errors_in_hlo_text_name_the_line(line, message):
    with pytest.raises(ulpine.InvalidInput, match=f"<hlo>:2:.*{message}"):
        ulpine.compile("x = f32[32] parameter(0)\n" + intrinsic(*line))
