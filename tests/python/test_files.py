""".npy and safetensors files, against NumPy and the safetensors package."""

import json

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import ulpine

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4) % 5 + 1


def contents(array):
    array = np.asarray(array)
    return array.dtype, array.shape, array.tobytes()


@pytest.mark.parametrize("type", ulpine.named_types(), ids=str)
def test_npy_files_cross_with_numpy(type, tmp_path):
    path = tmp_path / "a.npy"
    grid = GRID.astype(np.int8).astype(type.dtype)
    for array in [grid, grid.T, grid[0, 0], grid[0, 0, 0, ...], grid[:0]]:
        np.save(path, array)
        assert contents(ulpine.load_npy(path, type)) == contents(array)
        ulpine.save_npy(path, array)
        assert contents(np.load(path).view(type.dtype)) == contents(array)


@pytest.mark.parametrize("dtype", [">i2", ">f8", ">c8"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_files_of_either_endianness_and_any_version(dtype, version, tmp_path):
    with open(tmp_path / "a.npy", "wb") as file:
        np.lib.format.write_array(file, GRID.T.astype(dtype), version)
    assert ulpine.load_npy(tmp_path / "a.npy").tolist() == GRID.T.tolist()


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(2, "V1"), "untyped bytes"),
        (np.zeros(2, "f4,f4"), "records"),
        (np.array([None]), "dtype 'O'"),
    ],
)
def test_npy_files_without_numbers_are_refused(array, message, tmp_path):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ulpine.InvalidInput, match=f"a.npy: .*{message}"):
        ulpine.load_npy(tmp_path / "a.npy")


def test_safetensors_of_every_type_open_in_the_package(tmp_path):
    path = tmp_path / "a.safetensors"
    tensors = {
        f"{type} é{array.shape}": ulpine.asliteral(array).astype(type)
        for type in [*ulpine.named_types(), ulpine.float_format(2, 2)]
        for array in (GRID.T, GRID[0, :, 0], GRID[0, 0, 0], GRID[:0])
    }
    ulpine.save_safetensors(path, tensors, {"note": "kept"})
    for name, stored in safetensors.deserialize(path.read_bytes()):
        assert bytes(stored["data"]) == tensors[name].packed().tobytes()
    with safetensors.safe_open(path, "np") as file:
        assert file.metadata()["ulpine.format_version"] == "1"
    loaded = ulpine.load_safetensors(path)
    assert loaded.metadata == {"note": "kept"}
    assert loaded.keys() == tensors.keys()
    for name, literal in loaded.items():
        assert (literal.type, contents(literal)) == (tensors[name].type, contents(tensors[name]))
        assert literal.read_only or literal.size == 0


def test_saving_replaces_a_file_that_is_in_use(tmp_path):
    path, link = tmp_path / "a.safetensors", tmp_path / "link"
    safetensors.numpy.save_file({"x": GRID}, path)
    path.chmod(0o640)
    link.symlink_to(path)
    old = ulpine.load_safetensors(link)["x"]
    ulpine.save_safetensors(link, {"x": -GRID, "old": old})
    assert contents(old) == contents(safetensors.numpy.load_file(path)["old"]) == contents(GRID)
    with pytest.raises(ulpine.InvalidInput, match="reserves"):
        ulpine.save_safetensors(link, {"__metadata__": GRID})
    assert contents(ulpine.load_safetensors(path)["x"]) == contents(-GRID)
    assert (path.stat().st_mode & 0o777, set(tmp_path.iterdir())) == (0o640, {path, link})


def entry(**changes):
    return {"x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | changes}


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ([], "malformed"),
        ({"x": {}}, "malformed"),
        (json.loads("[" * 65 + "]" * 65), "nests more than 64"),
        (entry(dtype="F9"), "'F9' is unknown"),
        (entry(shape=[-2]), "negative"),
        (entry(shape=[2.0]), "list of integers"),
        (entry(shape=[2**62, 2**62]), "too large"),
        (entry(data_offsets=[0, 4]), "do not span"),
        (entry(data_offsets=[4, 12]), "cut short"),
        (entry() | {"__metadata__": {"ulpine.format_version": "2"}}, "version 2"),
    ],
)
def test_bad_safetensors_headers_are_refused(header, message, tmp_path):
    text = json.dumps(header).encode()
    (tmp_path / "bad").write_bytes(len(text).to_bytes(8, "little") + text + bytes(8))
    with pytest.raises(ulpine.InvalidInput, match=f"bad: .*{message}"):
        ulpine.load_safetensors(tmp_path / "bad")


def test_missing_and_truncated_files_are_refused(tmp_path):
    path = tmp_path / "file"
    ulpine.save_npy(tmp_path / "npy", GRID)
    ulpine.save_safetensors(tmp_path / "safetensors", {"x": GRID})
    for name, load in [("npy", ulpine.load_npy), ("safetensors", ulpine.load_safetensors)]:
        with pytest.raises(ulpine.ResourceError, match="No such file"):
            load(tmp_path / "missing")
        whole = (tmp_path / name).read_bytes()
        for length in range(len(whole)):
            path.write_bytes(whole[:length])
            with pytest.raises(ulpine.InvalidInput):
                load(path)
