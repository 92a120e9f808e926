"""Quantized arrays in safetensors files, and `ulpine quantize`."""

import json
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors

import ulpine
from test_block_formats import values

FP4_VALUES = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
E4M3 = ml_dtypes.float8_e4m3fn


def stored_tensors(path):
    """As the safetensors package reads them: each name's dtype, shape and bytes."""
    entries = safetensors.deserialize(Path(path).read_bytes())
    return {name: (x["dtype"], x["shape"], bytes(x["data"])) for name, x in entries}


def fp4_values(packed):
    return FP4_VALUES[np.stack([packed & 15, packed >> 4], -1)].reshape(2, 4, -1)


PACKED = np.random.default_rng(0).integers(256, size=(2, 4, 16), dtype=np.uint8)
EXPONENTS = np.arange(120, 128, dtype=np.uint8).reshape(2, 4)
MX_VALUES = (fp4_values(PACKED) * np.exp2(EXPONENTS - 127.0)[..., None]).reshape(2, 128)
NV_PACKED, NV_SCALES = PACKED[..., :8].reshape(2, 32), (EXPONENTS / 8).astype(E4M3)
NV_VALUES = (fp4_values(PACKED[..., :8]) * NV_SCALES.astype("f4")[..., None] / 4).reshape(2, 64)

LAYOUTS = {
    "gpt-oss": ({"w_blocks": PACKED, "w_scales": EXPONENTS}, MX_VALUES),
    "gpt-oss-original": ({"w.blocks": PACKED, "w.scales": EXPONENTS}, MX_VALUES),
    "modelopt": ({"w": NV_PACKED, "w_scale": NV_SCALES, "w_scale_2": np.float32(0.25)}, NV_VALUES),
    "compressed-tensors": (
        {"w_packed": NV_PACKED, "w_scale": NV_SCALES, "w_global_scale": np.float32([4])},
        NV_VALUES,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_tools_layouts_are_read_and_written(layout, tmp_path):
    tensors, expected = LAYOUTS[layout]
    theirs, ours = tmp_path / "theirs.safetensors", tmp_path / "ours.safetensors"
    ulpine.save_safetensors(theirs, {**tensors, "lone_scales": EXPONENTS})
    loaded = ulpine.load_safetensors(theirs)
    assert list(loaded) == ["lone_scales", "w"]
    assert set(ulpine.load_safetensors(theirs, raw=True)) == {*tensors, "lone_scales"}
    np.testing.assert_array_equal(loaded["w"].dequantize(), expected)
    ulpine.save_safetensors(ours, loaded, layout=layout)
    assert stored_tensors(ours) == stored_tensors(theirs)


def version_1_tensors():
    x = np.arange(-60, 68, dtype=np.float32).reshape(2, 64) / 8
    return {
        "mx": ulpine.quantize(x, "mxfp4"),
        "nv": ulpine.quantize(x, "nvfp4"),
        "ragged": ulpine.quantize(x[:, :37].T, "nvfp4", axis=0),
        "grouped": ulpine.quantize(x, "u3:bf16:16:zero_point"),
        "declared": ulpine.asliteral(x[0, 55:62]).astype("f5e2m2"),
    }


def test_a_file_of_format_version_1_opens():
    loaded = ulpine.load_safetensors(Path(__file__).with_name("format_version_1.safetensors"))
    assert_same_tensors(loaded, version_1_tensors())
    assert loaded.metadata == {"purpose": "every later release must read this file"}


def test_any_format_survives_a_file(tmp_path):
    path = tmp_path / "any.safetensors"
    ulpine.save_safetensors(path, version_1_tensors())
    assert_same_tensors(ulpine.load_safetensors(path), version_1_tensors())
    assert stored_tensors(path)["ragged_blocks"][:2] == ("F4", [2, 3, 16])


def assert_same_tensors(actual, expected):
    def contents(x):
        if isinstance(x, ulpine.Quantized):
            return x.format, x.shape, x.axis, [contents(part) for part in x.parts]
        return x.type, x.shape, x.packed().tobytes()

    assert set(actual) == set(expected)
    for name in expected:
        assert contents(actual[name]) == contents(expected[name]), name


def test_names_and_descriptions_that_do_not_fit_are_refused(tmp_path):
    path, q = tmp_path / "bad.safetensors", ulpine.quantize(values((2, 32)), "mxfp4")
    with pytest.raises(ulpine.InvalidInput, match="another tensor's name"):
        ulpine.save_safetensors(path, {"w": q, "w_scales": EXPONENTS})
    description = json.dumps({"format": "mxfp8", "shape": [2, 32], "axis": 1, "batch_rank": 0})
    ulpine.save_safetensors(path, {"w": q}, {"ulpine.quantized.w": description})
    with pytest.raises(ulpine.InvalidInput, match="parts do not match"):
        ulpine.load_safetensors(path)


def run_quantize(*arguments):
    command = [sys.executable, "-m", "ulpine", "quantize", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("format", ["mxfp4", "nvfp4", "u3:f16:5:zero_point", "f4e2m1fn"])
def test_the_command_gives_what_quantizing_whole_tensors_does(format, tmp_path):
    path = tmp_path / "model.safetensors"
    weights = {
        "many_pieces": values((700, 800)).astype(ml_dtypes.bfloat16),
        "long_ragged_rows": values((2, 300_001), seed=1) * np.float32([[1], [2]]),
        "experts": values((2, 3, 64), seed=2),
    }
    kept = {"bias": values(7), "embed": values((4, 32)), "ids": EXPONENTS}
    kept = {name: ulpine.asliteral(x) for name, x in kept.items()}
    kept["done"] = ulpine.quantize(values((4, 32)), "s4:bf16:8")
    ulpine.save_safetensors(path, weights | kept, {"note": "kept"})

    result = run_quantize(path, path, "--to", format, "--keep", "emb*")
    assert result.returncode == 0, result.stderr
    quantized = {name: ulpine.quantize(x, format) for name, x in weights.items()}
    error = np.linalg.norm(quantized["experts"].dequantize() - weights["experts"])
    line = next(line for line in result.stdout.splitlines() if "experts" in line)
    assert f"relative error {error / np.linalg.norm(weights['experts']):.3g}" in line
    if format == "f4e2m1fn":
        quantized = {name: ulpine.asliteral(x).astype(format) for name, x in weights.items()}
    loaded = ulpine.load_safetensors(path)
    assert_same_tensors(loaded, quantized | kept)
    assert loaded.metadata == {"note": "kept"}


def test_the_command_refuses_to_turn_a_block_into_nans(tmp_path):
    path = tmp_path / "model.safetensors"
    ulpine.save_safetensors(path, {"mask": np.triu(np.full((4, 32), -np.inf, np.float32))})
    result = run_quantize(path, tmp_path / "out.safetensors", "--to", "mxfp4")
    assert result.returncode == 1 and "'mask' holds an infinity" in result.stderr
    assert list(tmp_path.iterdir()) == [path]
