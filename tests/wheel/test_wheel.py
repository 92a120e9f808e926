"""The wheel that `make wheel` leaves in dist, installed in a new environment elsewhere."""

import re
import subprocess
import venv
from pathlib import Path

import pytest

[WHEEL] = (Path(__file__).parents[2] / "dist").glob("*.whl")
# What the manylinux standard lets a wheel take from the system.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread|rt|z|gcc_s|stdc\+\+))\.so.*")

USE_JAX = """
import jax, jax.numpy as jnp
x = jax.jit(lambda x: jnp.floor(x * 3))(jnp.array([0.5, -0.5], jnp.bfloat16))
assert (x.device.platform, x.tolist()) == ("ulpine", [1, -2])
"""

USE_LAPACK = """
import pathlib, jax.numpy as jnp
assert jnp.linalg.eigvalsh(jnp.array([[2.0, 1], [1, 2]])).round(4).tolist() == [1, 3]
assert "scipy_openblas32/lib" in pathlib.Path("/proc/self/maps").read_text()
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, with_pip=True)
    subprocess.run(
        [home / "bin/pip", "install", "--quiet", "--no-compile", f"{WHEEL}[jax]"], check=True
    )
    return home


def run(home, *command, input=None):
    environment = {"PATH": f"{home}/bin:/usr/bin", "HOME": str(home), "JAX_PLATFORMS": "ulpine"}
    done = subprocess.run(
        command, cwd=home, env=environment, input=input, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def native_files(home):
    [package] = home.glob("lib/*/site-packages/ulpine")
    return [package / "bin/ulpine", package / "libulpine.so", *package.glob("_core*.so")]


def test_it_is_small():
    assert WHEEL.stat().st_size < 30_000_000


@pytest.mark.parametrize("script", [USE_JAX, USE_LAPACK], ids=["jax", "lapack"])
def test_jax_finds_the_back_end(home, script):
    run(home, "python", "-c", script)


def test_the_command_runs_a_program(home):
    program = """a = f32[2,2] constant({{4, 2}, {2, 10}})
                 l = f32[2,2] cholesky(a), lower=true
                 ROOT b = bf16[2,2] convert(l)"""
    assert re.search(r"2, 0.*\s*.*1, 3", run(home, "ulpine", "run", "-", "--check", input=program))


def test_it_carries_its_libraries(home):
    for file in native_files(home):
        paths = [Path(path) for path in re.findall(r"=> (\S+)", run(home, "ldd", file))]
        outside = [path.name for path in paths if not path.is_relative_to(home)]
        assert "libc.so.6" in outside
        assert [name for name in outside if not SYSTEM_LIBRARY.fullmatch(name)] == []


def test_it_leaves_mpi_to_the_system(home):
    bundled = [path.name for path in home.glob("lib/*/site-packages/ulpine.libs/*")]
    assert bundled
    assert not [name for name in bundled if re.match("lib(mpi|open-)", name)]


def test_it_exports_nothing_of_llvm(home):
    symbols = run(home, "nm", "--dynamic", "--defined-only", *native_files(home))
    assert "GetPjrtApi" in symbols
    assert not re.findall(r" (?:LLVM|_Z[A-Z]*4llvm)\S*", symbols)
