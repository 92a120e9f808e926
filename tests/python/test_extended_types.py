"""Extended types against NumPy on their physical arrays, and PRNG keys against JAX."""

import pickle

import jax
import numpy as np
import pytest

import ulpine

TILE = ulpine.extended_type("tile<small>", "s16", [2, 3])
SEALED = ulpine.extended_type("sealed", "u8", [], movement=False, conversion=False)

X = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 2, 3)
Y = X.copy()
Y[1:, ::2, 1, 2] = -1
FILL = "{{1, 2, 3}, {4, 5, 6}}"
FILL_VALUE = np.arange(1, 7).reshape(2, 3)
SAME = (X == Y).all((2, 3))

HELPERS = """
    overwrite {
      old = T[] parameter(0)
      ROOT new = T[] parameter(1)
    }
    again {
      s = (s32[], T[4,5]) parameter(0)
      i = get-tuple-element(s), index=0
      three = s32[] constant(3)
      ROOT more = compare(i, three), direction=LT
    }
    flip {
      s = (s32[], T[4,5]) parameter(0)
      i = get-tuple-element(s), index=0
      x = get-tuple-element(s), index=1
      one = s32[] constant(1)
      next = add(i, one)
      flipped = reverse(x), dimensions={0}
      ROOT r = (s32[], T[4,5]) tuple(next, flipped)
    }
"""


def program(lines):
    entry = f"ENTRY main {{\n x = T[4,5] parameter(0)\n y = T[4,5]{{0,1}} parameter(1)\n{lines}\n}}"
    return (HELPERS + entry).replace("T[", "tile<small>[")


def replaced(array, index, values):
    array = array.copy()
    array[index] = values
    return array


CASES = {
    "r = T[2,10] reshape(x)": X.reshape(2, 10, 2, 3),
    "r = transpose(x), dimensions={1,0}": X.swapaxes(0, 1),
    "r = T[4,2,5] broadcast(x), dimensions={0,2}": np.stack([X, X], 1),
    "r = slice(x), slice={[1:3], [0:5:2]}": X[1:3, ::2],
    "r = concatenate(x, y), dimensions={1}": np.concatenate([X, Y], 1),
    "r = compare(x, y), direction=EQ": SAME,
    "r = compare(x, y), direction=NE": ~SAME,
    "r = s16[4,5,2,3] bitcast-convert(y)": Y,
    "p = s16[4,5,2,3] bitcast-convert(x)\n n = negate(p)\n r = T[4,5] bitcast-convert(n)": -X,
    """c = compare(x, y), direction=EQ
       z = reverse(x), dimensions={1}
       r = select(c, z, y)""": np.where(SAME[..., None, None], X[:, ::-1], Y),
    f"f = T[] constant({FILL})\n r = pad(x, f), padding=1_0_1x0_-1": replaced(
        np.broadcast_to(FILL_VALUE, (8, 4, 2, 3)), np.s_[1::2], X[:, :4]
    ),
    """i = u8[] constant(3)
       s = T[2,2] dynamic-slice(y, i, i), dynamic_slice_sizes={2,2}
       j = s32[] constant(0)
       r = dynamic-update-slice(x, s, j, j)""": replaced(X, np.s_[:2, :2], Y[2:, 3:]),
    """i = s32[2] constant({3, 1})
       g = gather(y, i), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0},
           index_vector_dim=1, slice_sizes={1,5}
       j = s32[2] constant({0, 2})
       r = scatter(x, j, g), update_window_dims={1}, inserted_window_dims={0},
           scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=overwrite""": replaced(
        X, [0, 2], Y[[3, 1]]
    ),
    """i = s32[] constant(0)
       s = (s32[], T[4,5]) tuple(i, x)
       w = (s32[], T[4,5]) while(s), condition=again, body=flip
       r = get-tuple-element(w), index=1""": X[::-1],
    "r = T[4,5] all-gather(x), dimensions={0}, replica_groups={}": X,
}


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("lines", CASES)
def test_ops_act_on_whole_elements(lines, backend):
    run = ulpine.compile(program(lines), backend)
    result = run(ulpine.from_physical(X, TILE), ulpine.from_physical(np.asfortranarray(Y), TILE))
    np.testing.assert_array_equal(result.physical(), CASES[lines])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("r = add(x, y)", "add: the extended type tile<small> does not allow"),
        ("r = compare(x, y), direction=LT", "does not allow"),
        ("r = f32[4,5] convert(x)", "does not allow"),
        ("r = T[3] iota(), iota_dimension=0", "does not allow"),
        ("r = u16[4,5,2,3] bitcast-convert(x)", r"is stored as s16\[4,5,2,3\]"),
        ("s = sealed[2] constant({1, 2})\n r = sealed[1,2] reshape(s)", "does not allow"),
        (
            "r = s16[4,5,2,3] bitcast-convert(x), sharding={devices=[1,1,2,1]0,1}",
            "splits dimension 2, but trailing dimensions are always replicated",
        ),
    ],
)
def test_what_the_rules_forbid_is_refused(lines, message):
    with pytest.raises(ulpine.InvalidInput, match=message):
        ulpine.compile(program(lines))


def test_literals_of_an_extended_type(tmp_path):
    x = ulpine.from_physical(X, TILE)
    assert (x.shape, x.nbytes, x.type.kind) == ((4, 5), X.nbytes, "extended")
    assert np.shares_memory(x.physical(), X) and "tile<small>[4,5]" in repr(x)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(x)).physical(), X)
    for misuse in (
        lambda: np.asarray(x),
        x.codes,
        x.__dlpack__,
        lambda: x.astype("f32"),
        lambda: ulpine.asliteral(X).astype(TILE),
        lambda: ulpine.save_npy(tmp_path / "x.npy", x),
        lambda: ulpine.save_safetensors(tmp_path / "x.safetensors", {"x": x}),
    ):
        with pytest.raises(ulpine.Error, match=r"cannot .* extended type|DLPack has no name"):
            misuse()
    with pytest.raises(ulpine.InvalidInput, match=r"each tile<small> is s16\[2,3\]"):
        ulpine.from_physical(X[0, 0, 0], TILE)


@pytest.mark.parametrize(
    ("name", "physical", "shape", "message"),
    [
        ("f32", "u8", [4], "already names a type"),
        ("two words", "u8", [4], "cannot name a type"),
        ("sealed", "u8", [2], "other rules"),
        ("odd", "u4", [3], "whole bytes"),
        ("huge", "u8", [1 << 40, 1 << 40], "whole bytes"),
        ("nested", "key<fry>", [2], "ordinary type"),
    ],
)
def test_impossible_registrations_are_refused(name, physical, shape, message):
    assert ulpine.extended_type("tile<small>", "s16", [2, 3]) == TILE
    with pytest.raises(ulpine.InvalidInput, match=message):
        ulpine.extended_type(name, physical, shape)


@pytest.mark.parametrize("impl", ["threefry2x32", "rbg"])
def test_keys_are_those_of_jax(impl):
    def same(ours, theirs):
        np.testing.assert_array_equal(ours.physical(), jax.random.key_data(theirs))
        return ours, theirs

    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        for seed in np.int32(-7), -3, 2**40 + 42:
            ours, theirs = same(ulpine.random.key(seed, impl), jax.random.key(seed, impl=impl))
        same(ulpine.random.split(ours, (2, 3)), jax.random.split(theirs, (2, 3)))
        ours, theirs = same(ulpine.random.fold_in(ours, 2**31), jax.random.fold_in(theirs, 2**31))
        for type, shape in ("uint8", (7,)), ("uint16", (3, 3)), ("uint32", ()), ("uint64", (2, 5)):
            expected = jax.random.bits(theirs, shape, type)
            np.testing.assert_array_equal(ulpine.random.bits(ours, shape, type), expected)

        ours, theirs = same(ulpine.random.split(ours, 3), jax.random.split(theirs, 3))
        same(ulpine.random.split(ours), jax.vmap(jax.random.split)(theirs))
        data = np.uint32([5, 6, 7])
        same(ulpine.random.fold_in(ours, data), jax.vmap(jax.random.fold_in)(theirs, data))
        expected = jax.vmap(lambda key: jax.random.bits(key, (5,), "uint32"))(theirs)
        np.testing.assert_array_equal(ulpine.random.bits(ours, 5), expected)
