"""Large programs, and a system that runs out of memory or disk."""

import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import ulpine


def run_script(script, *arguments):
    start = "import resource, signal, sys, numpy as np, ulpine\n"
    command = [sys.executable, "-c", start + textwrap.dedent(script), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_chain_of_20000_instructions(backend):
    lines = ["x0 = s32[4,4] parameter(0)", "step = s32[4,4] parameter(1)"]
    for i in range(10_000):
        lines += [f"t{i} = transpose(x{i}), dimensions={{1,0}}", f"x{i + 1} = add(t{i}, step)"]
    step = np.arange(16, dtype=np.int32).reshape(4, 4)
    got = ulpine.compile("\n".join(lines), backend=backend)(step, step)
    np.testing.assert_array_equal(got, step + 5000 * (step + step.T))


def test_a_constant_of_100_mb():
    count = 12_500_000
    values = "1,2,3,4," * (count // 4)
    run = ulpine.compile(f"""
        table = s64[{count}] constant({{{values[:-1]}}})
        i = s32[] parameter(0)
        ROOT last = s64[3] dynamic-slice(table, i), dynamic_slice_sizes={{3}}""")
    np.testing.assert_array_equal(run(np.int32(count)), [2, 3, 4])


def test_failed_allocations_are_errors():
    result = run_script("""
        huge = np.broadcast_to(np.float32(1), 2**36)
        text = "ROOT x = f32[68719476736] iota(), iota_dimension=0"
        resource.setrlimit(resource.RLIMIT_AS, (2**36, 2**36))
        for fail in [
            ulpine.compile(text),
            ulpine.compile(text, backend="reference"),
            lambda: ulpine.asliteral(huge),
        ]:
            try:
                fail()
            except ulpine.ResourceError as error:
                print(error)
        print(np.asarray(ulpine.compile("ROOT x = s32[] constant(7)")()))""")
    *errors, last = result.stdout.splitlines()
    assert (len(errors), last) == (3, "7"), result.stderr
    assert all("cannot allocate" in error for error in errors), errors


# Past the limit on a file's size, a write fails as on a full disk, or else ends the process.
@pytest.mark.parametrize("save", ["save_npy(path, x)", "save_safetensors(path, {'x': x})"])
@pytest.mark.parametrize("action", ["SIG_IGN", "SIG_DFL"])
def test_a_failed_or_killed_save_leaves_the_old_file(save, action, tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(b"old")
    script = f"""
        path, x = sys.argv[1], np.ones(9999)
        signal.signal(signal.SIGXFSZ, signal.{action})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        ulpine.{save}"""
    result = run_script(script, path)
    assert path.read_bytes() == b"old"
    if action == "SIG_DFL":
        assert result.returncode == -signal.SIGXFSZ
    else:
        assert f"ResourceError: cannot write {path}: File too large" in result.stderr
        assert list(tmp_path.iterdir()) == [path]


def test_memory_is_flat_over_5000_compilations_from_four_threads():
    result = run_script("""
        from concurrent.futures import ThreadPoolExecutor
        def compile_and_drop(i):
            table = ",".join(map(str, range(i, i + 50)))
            run = ulpine.compile(f"x = s32[50] parameter(0)  c = s32[50] constant({{{table}}})"
                                 "  ROOT y = add(x, c)")
            assert np.asarray(run(np.ones(50, np.int32)))[0] == i + 1
        with ThreadPoolExecutor(4) as pool:
            for first in range(0, 6000, 500):
                list(pool.map(compile_and_drop, range(first, first + 500)))
                print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)""")
    assert result.returncode == 0, result.stderr
    kilobytes = [int(line) for line in result.stdout.split()]
    # A leak of 400 bytes each would exceed this.
    assert kilobytes[-1] - kilobytes[1] < 2000
