"""The StableHLO reader alone: Shardy's shardings, and damaged input."""

import contextlib
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxlib import _jax

import ulpine
from ulpine._core import _stablehlo_to_hlo

MESH = AbstractMesh((2, 3), ("a", "b"), (AxisType.Auto,) * 2)
MATRIX = jax.ShapeDtypeStruct((6, 6), np.float32)


def artifact(function, version="1.13.0"):
    module = jax.jit(function).trace(MATRIX).lower(lowering_platforms=("cpu",)).compiler_ir()
    return _jax.mlir.serialize_portable_artifact(module, version, True)


def markers(function):
    """The shape, target and sharding of each custom-call."""
    text = _stablehlo_to_hlo(artifact(function))
    return re.findall(r'= (\w+\[.*?\]).*custom_call_target="(\w+)".*sharding=(\{.*\})', text)


@pytest.mark.parametrize(
    ("spec", "sharding"),
    [
        (P(), "{replicated}"),
        (P("a", "b"), "{devices=[2,3]0,1,2,3,4,5}"),
        (P("b", "a"), "{devices=[3,2]0,3,1,4,2,5}"),
        (P(None, ("b", "a")), "{devices=[1,6]0,3,1,4,2,5}"),
        (P("b"), "{devices=[3,1,2]0,3,1,4,2,5 last_tile_dim_replicate}"),
    ],
)
def test_constraints(spec, sharding):
    found = markers(lambda x: lax.with_sharding_constraint(x, NamedSharding(MESH, spec)))
    assert found == [("f32[6,6]", "Sharding", sharding)]


def test_shard_map():
    add_up = jax.shard_map(
        lambda x: lax.psum(x, "b"), mesh=MESH, in_specs=P("a", "b"), out_specs=P("a")
    )
    assert markers(add_up) == [
        ("f32[6,6]", "Sharding", "{devices=[2,3]0,1,2,3,4,5}"),
        ("f32[3,2]", "SPMDFullToShardShape", "{manual}"),
        ("f32[3,2]", "Sharding", "{manual}"),
        (
            "f32[6,2]",
            "SPMDShardToFullShape",
            "{devices=[2,1,3]0,1,2,3,4,5 last_tile_dim_replicate}",
        ),
    ]
    assert "replica_groups={{0,1,2},{3,4,5}}" in _stablehlo_to_hlo(artifact(add_up))


def test_shard_map_over_one_axis_of_two():
    negate = jax.shard_map(
        jnp.negative, mesh=MESH, in_specs=P("b"), out_specs=P("b"), axis_names={"b"}
    )
    partly_manual = "{devices=[1,1,3,2]0,3,1,4,2,5 last_tile_dims={manual, replicated}}"
    assert ("f32[2,6]", "SPMDFullToShardShape", partly_manual) in markers(negate)


def test_another_version_is_refused():
    with pytest.raises(ulpine.Unsupported, match=r"StableHLO_v1\.0\.0, not StableHLO_v1\.13\.0"):
        _stablehlo_to_hlo(artifact(jnp.sin, "1.0.0"))


def test_damage_is_an_error_and_never_a_crash():
    def program(x):
        x = lax.fori_loop(0, 3, lambda i, y: jnp.sort(y @ x).at[i].add(np.arange(6.0)), x)
        specs = {"mesh": MESH, "in_specs": P("a"), "out_specs": P("a")}
        return jax.shard_map(lambda x: lax.all_to_all(x, "a", 1, 0, tiled=True), **specs)(
            x.cumsum(0)
        )

    intact = artifact(program)
    for size in range(0, len(intact), 7):
        with pytest.raises(ulpine.Error):
            _stablehlo_to_hlo(intact[:size])
    rng = np.random.default_rng(0)
    for position, byte in rng.integers(0, [len(intact), 256], (3000, 2)):
        # A damaged name may not be UTF-8.
        with contextlib.suppress(ulpine.Error, UnicodeDecodeError):
            _stablehlo_to_hlo(intact[:position] + bytes([byte]) + intact[position + 1 :])
