"""JAX arrays and calls on ulpine: transfers, donation, callbacks, DLPack and threads."""

import gc
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify, io_callback, serialize_executable

import ulpine

pytestmark = pytest.mark.usefixtures("on_ulpine")

NARROW = [jnp.int2, jnp.uint4, jnp.int4, jnp.float4_e2m1fn, jnp.float8_e4m3fn, jnp.bfloat16]


def run_python(program, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    command = [sys.executable, "-c", f"import jax, jax.numpy as jnp, numpy as np\n{program}"]
    variables = inherited | environment
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)


def test_one_variable_selects_ulpine():
    run = run_python(
        "source = np.arange(4, dtype='f')\n"
        "first, x = jnp.from_dlpack(source), jnp.from_dlpack(source)\n"
        "print(first.device.platform, x.unsafe_buffer_pointer() == source.ctypes.data)\n"
        "print(jnp.from_dlpack(source.reshape(2, 2).T)[0], jnp.from_dlpack(x, copy=True)[::3])\n"
        "jax.jit(lambda x: x + 1, donate_argnums=0)(x)\n"
        "y = jax.device_put(source, jax.devices()[2]) * 2\n"
        "print(source, y, y.device.id, flush=True)\n"
        "jax.debug.print('{}', y.sum())",
        JAX_PLATFORMS="ulpine",
        ULPINE_DEVICES="3",
    )
    assert run.stderr == ""
    assert run.stdout == "ulpine True\n[0. 2.] [0. 3.]\n[0. 1. 2. 3.] [0. 2. 4. 6.] 2\n12.0\n"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ("import os; os.environ['ULPINE_DEVICES'] = 'x'", "ULPINE_DEVICES must be"),
        ("import sys; sys.modules['ulpine._core'] = None", "ulpine._core"),
        (
            "jax.__version__ = '9.9'; del jax._src.interpreters.mlir._platforms_with_donation",
            "ulpine is tested with JAX 0.10.2",
        ),
    ],
)
def test_a_broken_plugin_leaves_jax_working(damage, message):
    run = run_python(
        f"{damage}\nprint(jax.default_backend())\n"
        "try: jax.devices('ulpine')\nexcept RuntimeError as error: print(error)"
    )
    assert run.stdout.startswith("cpu\n")
    assert message in run.stdout
    assert run.stderr == ""


def test_installing_keeps_the_default_back_end():
    assert jax.default_backend() == "cpu"


def test_device_put_copies():
    source = np.arange(1 << 20, dtype=np.float32)
    array = jax.device_put(source)
    source[:] = -1
    np.testing.assert_array_equal(array, np.arange(1 << 20))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64, np.bool_, *NARROW])
def test_any_strides_cross_and_come_back(dtype):
    source = (np.arange(60).reshape(3, 4, 5) % 7 % 2).astype(dtype)
    record = np.zeros(5, [("flag", "u1"), ("value", dtype)])
    record["value"] = source[0, 0]
    views = [source, source.T, source[::-1, :, ::2], source[1, 1, 1], source[:0], record["value"]]
    for view in [*views, np.broadcast_to(source[0, 0], (2, 5))]:
        assert np.asarray(jax.device_put(view)).tobytes() == np.asarray(view).tobytes()


def test_sub_byte_arrays_are_packed():
    array = jax.device_put(np.arange(-8, 8).astype(jnp.int4))
    assert array.on_device_size_in_bytes() == 8
    assert array.astype(jnp.int32).tolist() == list(range(-8, 8))


def test_numpy_shares_memory_and_keeps_it_alive():
    array = jnp.arange(1 << 18, dtype=jnp.float32) * 2
    view = np.asarray(array)
    assert view.ctypes.data == array.unsafe_buffer_pointer()
    array.delete()
    del array
    jnp.zeros(1 << 18).block_until_ready()
    np.testing.assert_array_equal(view, np.arange(1 << 18) * 2)


def test_donation_reuses_memory():
    array = jnp.arange(1024.0)
    address = array.unsafe_buffer_pointer()
    result = jax.jit(lambda x: x.at[3].set(-1), donate_argnums=0)(array)
    assert array.is_deleted()
    assert result.unsafe_buffer_pointer() == address
    assert result[2:5].tolist() == [2, -1, 4]


def test_donation_spares_memory_that_is_still_read():
    array = jnp.arange(4.0)
    view = np.asarray(array)
    assert jax.jit(lambda x: x + 1, donate_argnums=0)(array).tolist() == [1, 2, 3, 4]
    assert view.tolist() == [0, 1, 2, 3]


def test_a_donated_array_cannot_be_passed_twice():
    array = jnp.arange(4.0)
    with pytest.raises(jax.errors.JaxRuntimeError, match="argument 1 is donated"):
        jax.jit(lambda x, y: x + y, donate_argnums=1)(array, array)
    assert array.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16, jnp.float8_e4m3fn])
def test_dlpack_export_shares_memory(dtype):
    array = jnp.arange(6).reshape(2, 3).astype(dtype)
    exported = np.asarray(ulpine.from_dlpack(array))
    assert exported.ctypes.data == array.unsafe_buffer_pointer()
    del array
    assert exported.astype(int).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_memory_kinds():
    pinned = jnp.ones(2).sharding.with_memory_kind("pinned_host")
    assert jax.device_put(jnp.ones(2), pinned).sharding.memory_kind == "pinned_host"
    result = jax.jit(lambda x: x * 2, out_shardings=pinned)(jnp.ones(2))
    assert (result.sharding.memory_kind, result.tolist()) == ("pinned_host", [2, 2])


def test_ordered_prints(capsys):
    @jax.jit
    def count(n):
        jax.lax.fori_loop(0, n, lambda i, _: jax.debug.print("{}", i, ordered=True), None)
        jax.debug.print("done", ordered=True)

    count(2), count(1)
    jax.effects_barrier()
    assert capsys.readouterr().out.split() == ["0", "1", "done", "0", "done"]


def test_callbacks_may_keep_their_arguments():
    seen = []

    def record(x):
        seen.append(x)
        return np.asarray(x) + 1

    def step(x, _):
        return io_callback(record, x, x, ordered=True), None

    assert jax.lax.scan(step, jnp.zeros(32), length=3)[0].tolist() == [3] * 32
    assert [float(x[0]) for x in seen] == [0, 1, 2]


def test_a_callback_lives_as_long_as_its_program():
    spec = jax.ShapeDtypeStruct((3,), jnp.int4)
    function = jax.jit(lambda x: jax.pure_callback(lambda x: np.asarray(x)[::-1], spec, x))
    compiled = function.lower(spec).compile()
    del function
    jax.clear_caches()
    gc.collect()
    assert compiled(np.array([-8, 0, 7], jnp.int4)).astype(int).tolist() == [7, 0, -8]


def test_a_failing_callback_raises():
    def fail(_):
        raise ValueError("no luck")

    with pytest.raises(jax.errors.JaxRuntimeError, match="no luck"):
        jax.jit(lambda x: jax.pure_callback(fail, x, x))(1.0)


def test_checkify():
    checked = jax.jit(checkify.checkify(lambda x, i: x[i], errors=checkify.index_checks))
    assert checked(jnp.ones(3), 1)[0].get() is None
    assert "out-of-bounds" in checked(jnp.ones(3), 5)[0].get()


def test_threads_run_at_once(on_ulpine):
    """Each call waits inside the program for all the others, so none may hold a lock."""
    barrier = threading.Barrier(4, timeout=20)

    def meet(x):
        @jax.jit  # One for each thread, since JAX makes threads wait for a function's first call.
        def program(x):
            jax.debug.callback(barrier.wait)
            return (x * 2).sum()

        return program(x)

    arguments = [jax.device_put(np.full(1000, i, np.float32), on_ulpine) for i in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert [float(total) for total in pool.map(meet, arguments)] == [0, 2000, 4000, 6000]


def test_ctrl_c_stops_an_endless_loop():
    run = run_python(
        "import os, signal, threading\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "loop = jax.jit(lambda x: jax.lax.while_loop(lambda x: x > 0, jnp.sqrt, x))\n"
        "loop(0.0)\n"
        "threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()\n"
        "loop(2.0)",
        JAX_PLATFORMS="ulpine",
    )
    assert "KeyboardInterrupt" in run.stderr


def test_ahead_of_time_api(on_ulpine):
    a, b = jnp.ones((2, 3)), jnp.ones((3, 4))
    compiled = jax.jit(jnp.dot).lower(a, b).compile()
    assert " dot(" in compiled.as_text()
    assert compiled.cost_analysis()["flops"] == 48
    memory = compiled.memory_analysis()
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (72, 32)
    saved = pickle.dumps(serialize_executable.serialize(compiled))
    loaded = serialize_executable.deserialize_and_load(
        *pickle.loads(saved), backend="ulpine", execution_devices=[on_ulpine]
    )
    assert loaded(a, b).tolist() == [[3] * 4] * 2


def test_only_xla_options_are_ignored():
    lowered = jax.jit(lambda x: x + 1).lower(1.0)
    assert lowered.compile({"xla_cpu_enable_fast_math": True})(1.0) == 2
    with pytest.raises(jax.errors.JaxRuntimeError, match="No such compile option: 'fast'"):
        lowered.compile({"fast": True})


def test_a_sink_for_dead_code():
    def program(x):
        jax.lax.dce_sink(x + 1, prevent_mlir_dce=True)
        return x * 3

    assert jax.jit(program)(1.0) == 3


def test_an_unknown_custom_call_is_named_with_its_line():
    call = jax.ffi.ffi_call("no_such_target", jax.ShapeDtypeStruct((), np.float32))
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"runtime\.py:\d+.*no_such_target"):
        jax.jit(lambda x: call(x))(1.0)
