"""The `ulpine` command, run as a user runs it."""

import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

import ulpine

COMMAND = Path(ulpine.__file__).parent / "bin" / "ulpine"

PROGRAM = """
x.1 = bf16[3] parameter(0)
n.1 = s32[] parameter(1)
low = bf16[3] floor(x.1)
twice = s32[] add(n.1, n.1)
ROOT both = (bf16[3], s32[]) tuple(low, twice)
"""
X = np.array([1.5, -0.25, 300], ml_dtypes.bfloat16)
PRINTED = "bf16[3] {1, -1, 300}\ns32[] 14\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.hlo").write_text(PROGRAM)
    np.save("x.npy", X)
    np.save("n.npy", np.int32(7))
    safetensors.numpy.save_file({"x": X, "1": np.array(7, np.int32)}, "all.safetensors")


def attempt(line, stdin=""):
    return subprocess.run([COMMAND, *line.split()], input=stdin, capture_output=True, text=True)


def output(line, stdin=""):
    result = attempt(line, stdin)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("inputs", ["x.npy n.npy", "all.safetensors", "all.safetensors:x n.npy"])
@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_run_prints_results(inputs, backend):
    assert output(f"run model.hlo {inputs} --backend {backend}") == PRINTED


def test_run_saves_results():
    assert output("run model.hlo -o low.npy -o twice.npy x.npy n.npy") == ""
    assert np.load("low.npy").view(X.dtype).tolist() == [1, -1, 300]
    assert np.load("twice.npy") == 14
    output("run model.hlo all.safetensors -o all.safetensors")
    saved = safetensors.numpy.load_file("all.safetensors")
    assert (saved["0"].tolist(), saved["1"]) == ([1, -1, 300], 14)


def test_random_inputs_follow_the_seed():
    assert output("run model.hlo") == output("run model.hlo random random --seed 0")
    assert output("run model.hlo") != output("run model.hlo --seed 1")


def test_large_results_are_shortened_unless_full():
    program = "x = s32[1000] iota(), iota_dimension=0"
    assert output("run -", program) == "s32[1000] {0, 1, 2, ..., 997, 998, 999}\n"
    assert output("run - --full", program).count(",") == 999


def test_run_times_itself():
    *_, compiling, running = output("run model.hlo --time").splitlines()
    assert compiling.startswith("compile: ")
    assert float(running.split()[1]) > 0


def test_check_passes_within_the_tolerance_only():
    assert "result 1 has the same bits" in output("run model.hlo --check")
    # Compiled sines are within 2 ULP, so some of many differ from the evaluator's.
    program = "x = f32[50000] parameter(0)  y = sine(x)"
    assert "result 0 differs in" in output("run - --check", program)
    strict = attempt("run - --check --tolerance 0", program)
    assert strict.returncode == 1
    assert strict.stderr == "ulpine: the results differ from the evaluator's\n"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "low = bf16[3] floor("),
        ("--convert-type bf16:f32", "f32[3] floor("),
        ("--target tpu-v5e", "f32[3] floor("),
        ("--target tpu-v6e", "bf16[3] floor("),
        ("--optimize", "floor("),
        ("--fuse", " fusion("),
    ],
)
def test_opt_prints_a_program_that_computes_the_same(options, expected):
    text = output(f"opt model.hlo {options}")
    assert expected in text
    assert output("run - x.npy n.npy --backend reference", text) == PRINTED


def test_opt_reports_and_saves():
    assert "floor" in output("opt model.hlo --target tpu-v5e --report")
    output("opt model.hlo -o out.hlo")
    assert Path("out.hlo").read_text() == output("opt model.hlo")


def test_formats():
    rows = {line.split()[0]: line.split()[1:] for line in output("formats").splitlines()}
    assert rows["f8e4m3fn"][:6] == ["8", "4", "3", "7", "-448", "448"]
    assert rows["u64"] == ["64", "0", str(2**64 - 1)]
    listed = [float(line.split()[2]) for line in output("formats f4e2m1fn").splitlines()[-16:]]
    assert listed == np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).tolist()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "formats"),
        ("run", 2, "program"),
        ("run absent.hlo", 1, "absent.hlo"),
        ("run x.npy", 1, "x.npy:1:1: expected"),
        ("run model.hlo x.npy", 1, "no input gives parameter n.1"),
        ("run model.hlo n.npy x.npy", 1, "n.npy holds s32[], but parameter x.1 is bf16[3]"),
        ("run model.hlo x.npy n.npy n.npy", 1, "no parameter is left for n.npy"),
        ("run model.hlo -o one.npy", 1, "2 .npy files"),
        ("run model.hlo -o one.npy -o one.npy", 1, "two results"),
        ("run model.hlo --backend gpu", 1, "gpu"),
        ("opt model.hlo --convert-type bf16", 1, "as in bf16:f32"),
        ("opt model.hlo --target tpu-v99", 1, "tpu-v5e"),
        ("formats f9", 1, "'f9' is not an element type"),
    ],
)
def test_errors_name_the_cause(line, status, message):
    result = attempt(line)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [COMMAND, "formats"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_the_package_starts_the_command():
    environment = {**os.environ, "PYTHONPATH": str(COMMAND.parents[2])}
    version = subprocess.check_output(
        [sys.executable, "-m", "ulpine", "--version"], env=environment
    )
    assert version.decode() == f"ulpine {ulpine.__version__}\n"
