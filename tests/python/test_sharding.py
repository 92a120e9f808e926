import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ulpine

HERE = Path(__file__).parent
MESH = ulpine.Mesh({"x": 2, "y": 2})
PRODUCT = f"""HloModule product, num_partitions=4
ENTRY main {{
  a = f32[4,5] parameter(0), sharding={MESH.sharding("x", "y")}
  b = f32[5,3] parameter(1), sharding={MESH.sharding("y", None)}
  ROOT c = f32[4,3] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
}}"""


def run(command, **variables):
    environment = {**os.environ, **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)


def test_a_sharded_program_takes_whole_arrays_or_shards():
    a, b = np.arange(20, dtype="f").reshape(4, 5), np.arange(15, dtype="f").reshape(5, 3)
    product = ulpine.compile(PRODUCT)
    np.testing.assert_array_equal(product(a, b), a @ b)
    assert product.device_count == 4
    assert product.result_shardings == [MESH.sharding("x", None)]

    # What lies past the end of an uneven shard takes no part.
    a_padded = np.pad(a, [(0, 0), (0, 1)], constant_values=np.nan)
    b_padded = np.pad(b, [(0, 1), (0, 0)], constant_values=np.inf)
    shards = [(a_padded[i : i + 2, j : j + 3], b_padded[j : j + 3]) for i in (0, 2) for j in (0, 3)]
    np.testing.assert_array_equal(np.concatenate(product.run_shards(shards)[::2]), a @ b)
    with pytest.raises(ulpine.InvalidInput, match="runs on 4 devices, but got arguments for 3"):
        product.run_shards(shards[:3])


def test_a_mesh_refuses_axes_that_it_lacks_or_repeats():
    with pytest.raises(ulpine.InvalidInput, match="no axis 'z'"):
        MESH.sharding("z")
    with pytest.raises(ulpine.InvalidInput, match="'x' is used twice"):
        MESH.sharding("x", ("y", "x"))


def test_jax_on_four_devices():
    command = [sys.executable, "-m", "pytest", "-q", HERE / "sharded_programs.py"]
    result = run(command, JAX_PLATFORMS="ulpine,cpu", ULPINE_DEVICES="4", JAX_NUM_CPU_DEVICES="4")
    assert result.returncode == 0, result.stdout + result.stderr


def run_job(scenario, devices=1):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    mpirun = ["mpirun", "-n", "2", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    on_loopback = ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
    on_loopback += ["--mca", "oob_tcp_if_include", "lo"]
    script = [sys.executable, HERE / "mpi_job.py", str(port), scenario]
    return run(mpirun + on_loopback + script, JAX_PLATFORMS="ulpine", ULPINE_DEVICES=str(devices))


def test_mlp_steps_on_two_ranks_match_one_process():
    result = run_job("train", devices=2)
    assert (result.returncode, result.stdout.count("trained")) == (0, 2), result.stderr


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("die", "signal 9"),
        ("raise", "process 1 has left, but process 0 still needs it"),
        ("fail_in_a_run", "process 1 failed: a callback failed"),
    ],
)
def test_a_failing_rank_ends_the_job(scenario, message):
    result = run_job(scenario)
    assert result.returncode != 0
    assert message in result.stderr
    assert "summed" not in result.stdout
