"""One rank of the jobs that test_sharding.py starts: mpi_job.py PORT SCENARIO."""

import os
import signal
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

BATCH, WIDTH, HIDDEN = 4, 256, 512


def step(weights, x):
    def loss(weights):
        return jnp.mean((jnp.tanh(x @ weights[0]) @ weights[1] - x) ** 2)

    value, gradients = jax.value_and_grad(loss)(weights)
    return value, [w - 8 * g for w, g in zip(weights, gradients, strict=True)]


def sharded(shape, *spec):
    """Each process makes only its own part."""

    def part(index):
        rows, columns = (np.arange(size)[span] for size, span in zip(shape, index, strict=True))
        return np.sin(rows[:, None] * 0.37 + columns * columns * 0.11).astype(np.float32) / 8

    mesh = Mesh(jax.devices(), "x")
    return jax.make_array_from_callback(shape, NamedSharding(mesh, P(*spec)), part)


def arguments(batch=None, hidden=None):
    weights = [sharded((WIDTH, HIDDEN), None, hidden), sharded((HIDDEN, WIDTH), hidden, None)]
    return weights, sharded((BATCH, WIDTH), batch, None)


def train():
    alone = jax.jit(step)(*jax.tree.map(np.asarray, arguments()))
    for layout in ({"batch": "x"}, {"hidden": "x"}):
        inputs = arguments(**layout)
        compiled = jax.jit(step).lower(*inputs).compile()
        for got, expected in zip(*map(jax.tree.leaves, (compiled(*inputs), alone)), strict=True):
            for shard in got.addressable_shards:
                np.testing.assert_allclose(shard.data, np.asarray(expected)[shard.index], atol=1e-6)

    # In the tensor-parallel step, the weights come and go as shards, and no whole one would fit
    # among the temporaries.
    whole = WIDTH * HIDDEN * 4
    memory = compiled.memory_analysis()
    share = 2 * whole // jax.device_count()
    assert memory.argument_size_in_bytes == share + inputs[1].nbytes
    assert memory.output_size_in_bytes == share + 4
    assert memory.temp_size_in_bytes < whole
    print("trained")


def fail_in_a_run(x):
    def refuse(x):
        if jax.process_index() == 1:
            raise ValueError("not on this rank")
        return x

    def body(x):
        return jax.lax.psum(jax.pure_callback(refuse, x, x), "x")

    jax.jit(jax.shard_map(body, mesh=x.sharding.mesh, in_specs=P("x"), out_specs=P()))(x)


def main(port, scenario):
    jax.config.update("jax_cpu_collectives_implementation", None)  # It would open more sockets.
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address,
        2,
        int(os.environ["OMPI_COMM_WORLD_RANK"]),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
    if scenario == "train":
        train()
        return
    x = sharded((BATCH, WIDTH), "x", None)
    if scenario == "fail_in_a_run":
        fail_in_a_run(x)
    if jax.process_index() == 1 and scenario == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if jax.process_index() == 1 and scenario == "raise":
        raise ValueError("not on this rank")
    print("summed", x.sum())


if __name__ == "__main__":
    main(*sys.argv[1:])
