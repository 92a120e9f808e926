"""Targets and the element type converter, through Python."""

import ml_dtypes
import numpy as np
import pytest

import ulpine

EVERY_BF16 = np.arange(65536, dtype=np.uint16).view(ml_dtypes.bfloat16)


def unary(op):
    return f"x = bf16[65536] parameter(0)\nROOT y = bf16[65536] {op}(x)"


def assert_rounds_like_numpy(text, op):
    got = np.asarray(ulpine.compile(text)(EVERY_BF16)).astype(np.float32)
    with np.errstate(invalid="ignore"):
        want = getattr(np, op)(EVERY_BF16.astype(np.float32))
    np.testing.assert_array_equal(got, want)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


@pytest.mark.parametrize("op", ["floor", "ceil"])
@pytest.mark.parametrize("target", ulpine.targets.names())
def test_floor_and_ceil_are_right_under_every_profile(op, target):
    text = ulpine.targets.legalize(unary(op), target)
    assert ("f32" not in text) == (target in ("tpu-v6e", "tpu-v7"))
    assert_rounds_like_numpy(text, op)


def test_converter_keeps_values():
    text = ulpine.convert_element_type(unary("floor"), ml_dtypes.bfloat16, "f64")
    assert "f64[65536]" in text
    assert_rounds_like_numpy(text, "floor")


def test_report_marks_assumed_entries():
    report = ulpine.targets.report(unary("floor"), "tpu-v5e")
    bf16, f32 = ulpine.ElementType("bf16"), ulpine.ElementType("f32")
    assert report.widened == [ulpine.targets.Finding("floor", bf16, f32, True, 1, 2)]
    assert report.refused == []
    assert "widened to f32 (assumed)" in str(report)


def test_table_from_a_file(tmp_path):
    table = tmp_path / "chip.txt"
    table.write_text("name chip\nrefused floor : bf16\n")
    assert [finding.op for finding in ulpine.targets.report(unary("floor"), table).refused] == [
        "floor"
    ]
    with pytest.raises(ulpine.Unsupported, match="chip cannot run floor on bf16"):
        ulpine.targets.legalize(unary("floor"), table)
