"""Checks that need several JAX devices. test_sharding.py runs them in a process that has four."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import ulpine

X = np.arange(8 * 12, dtype=np.float32).reshape(8, 12) % 7


def mesh_of(platform, axis_type=AxisType.Auto):
    devices = np.reshape(jax.devices(platform), (2, 2))
    return Mesh(devices, ("x", "y"), axis_types=(axis_type, axis_type))


def place(mesh, array, *spec):
    return jax.device_put(array, NamedSharding(mesh, P(*spec)))


def mapped(function, mesh, in_specs, out_specs, **options):
    return jax.shard_map(function, mesh=mesh, in_specs=in_specs, out_specs=out_specs, **options)


def constrained(mesh):
    def function(x):
        y = lax.with_sharding_constraint(x[:7].T, NamedSharding(mesh, P(None, ("y", "x"))))
        return jnp.argmax(y, axis=1), y @ x[1:]

    return jax.jit(function)(place(mesh, X, "x", "y"))


def collectives(mesh):
    def function(x):
        x = x + lax.axis_index("y") + lax.pmax(x, "x")
        x = lax.all_to_all(lax.ppermute(x, "y", [(0, 1)]), "x", 1, 0, tiled=True)
        return lax.psum_scatter(lax.all_gather(x, "x", tiled=True), "y", tiled=True)

    return jax.jit(mapped(function, mesh, P("x", "y"), P(("x", "y"))))(place(mesh, X, "x", "y"))


def partly_manual(mesh):
    function = mapped(lambda x: lax.psum(x @ x.T, "x"), mesh, P("x"), P(), axis_names={"x"})
    return jax.jit(function)(place(mesh, X, "x", "y"))


def scanned_gradient(mesh):
    def loss(weights, x):
        return lax.scan(lambda x, w: (x @ w, None), x, weights)[0].sum()

    weights = np.stack([X.T @ X % 3] * 2)
    return jax.jit(jax.grad(loss))(place(mesh, weights, None, None, "y"), place(mesh, X, "x"))


def pmapped(mesh):
    function = jax.pmap(lambda x: x - lax.psum(x, "i"), "i", devices=list(mesh.devices.flat))
    return function(X[:4])


def unreduced(mesh):
    mesh = Mesh(mesh.devices, mesh.axis_names, axis_types=(AxisType.Explicit,) * 2)
    with jax.set_mesh(mesh):
        x = place(mesh, X, "x", "y")
        partial = jnp.einsum(
            "ik,jk->ij", x, place(mesh, X, None, "y"), out_sharding=P("x", unreduced={"y"})
        )
        return jax.reshard(partial + partial, P("x"))


@pytest.mark.parametrize(
    "program", [constrained, collectives, partly_manual, scanned_gradient, pmapped, unreduced]
)
def test_matches_xla(program):
    got, expected = program(mesh_of("ulpine")), program(mesh_of("cpu"))
    jax.tree.map(np.testing.assert_array_equal, got, expected)


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg"])
def test_sharded_keys_give_the_same_bits(generator):
    def draw(keys):
        each = jax.vmap(lambda key: jax.random.bits(jax.random.fold_in(key, 1), (6,)))(keys)
        return each, jax.random.bits(keys[0], (8, 6))

    def on(platform):
        mesh = mesh_of(platform)
        rows = NamedSharding(mesh, P(("x", "y")))
        with jax.default_device(mesh.devices[0, 0]):
            keys = jax.random.split(jax.random.key(7, impl=generator), 8)
            return jax.jit(draw)(keys), jax.jit(draw, out_shardings=rows)(
                jax.device_put(keys, rows)
            )

    whole, sharded = on("ulpine")
    assert sharded[0].addressable_shards[0].data.shape == (2, 6)
    for expected in (whole, *on("cpu")):
        jax.tree.map(np.testing.assert_array_equal, sharded, expected)


def test_packed_types_cross_devices():
    mesh = mesh_of("ulpine")
    x = X[:6, :6].astype(ml_dtypes.int4)
    moved = jax.jit(lambda x: x, out_shardings=NamedSharding(mesh, P("y", "x")))
    np.testing.assert_array_equal(moved(place(mesh, x, "x", "y")), x)


def test_results_stay_sharded_and_donated_shards_are_reused():
    x = place(mesh_of("ulpine"), X, "x", "y") + 0
    addresses = [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]
    y = jax.jit(jnp.negative, donate_argnums=0)(x)
    assert y.sharding.spec == P("x", "y")
    assert [shard.data.unsafe_buffer_pointer() for shard in y.addressable_shards] == addresses


def test_the_compiled_text_shows_shards_and_gathers():
    text = jax.jit(jnp.sort).lower(place(mesh_of("ulpine"), X, "x", "y")).compile().as_text()
    assert "gathered_for_sort = f32[4,12]" in text


def test_a_retyped_program_is_partitioned_in_its_formats():
    narrow = jax.jit(ulpine.jax.retype(lambda x: x * x, "bf16"))
    x = place(mesh_of("ulpine"), X / 3, "x", "y")
    assert "bf16[4,6]" in narrow.lower(x).compile().as_text()
    np.testing.assert_array_equal(narrow(x), narrow(X / 3))


def test_a_callback_runs_once_unless_it_is_mapped():
    mesh, seen = mesh_of("ulpine"), []

    def record(x):
        jax.debug.callback(lambda x: seen.append(x.shape), x)

    jax.jit(record)(place(mesh, X, "x"))
    jax.jit(mapped(record, mesh, P("x"), None))(place(mesh, X, "x"))
    assert seen == [(8, 12)] + [(4, 12)] * 4
