"""DLPack and safetensors with PyTorch, for every type that it has."""

import numpy as np
import pytest

import ulpine

torch = pytest.importorskip("torch")

GRID = np.arange(24, dtype=np.float32).reshape(2, 3, 4) % 5 + 1
SHARED_TYPES = [
    type
    for type in ulpine.named_types()
    if type.storage_bits >= 8 and hasattr(torch, type.dtype.name)
]


@pytest.mark.parametrize("type", SHARED_TYPES, ids=str)
def test_memory_is_shared_both_ways(type):
    literal = ulpine.asliteral(GRID.T).astype(type)
    tensor = torch.from_dlpack(literal)
    assert tensor.dtype == getattr(torch, type.dtype.name)
    assert ulpine.ElementType(tensor.dtype) == type
    assert tensor.tolist() == literal.tolist()
    assert np.shares_memory(ulpine.from_dlpack(tensor, copy=False), literal)
    assert ulpine.asliteral(tensor[1::2, 1:]).tolist() == tensor[1::2, 1:].tolist()


def test_fp4_crosses_as_pairs():
    literal = ulpine.asliteral(GRID).astype("f4e2m1fn")
    tensor = torch.from_dlpack(literal)
    assert (tensor.dtype, tensor.shape) == (torch.float4_e2m1fn_x2, (2, 3, 2))
    assert tensor.view(torch.uint8)[0, 0].tolist() == [0x42, 0x65]
    back = ulpine.from_dlpack(tensor, copy=False)
    assert back.tolist() == literal.tolist()
    assert np.shares_memory(back.packed(), literal.packed())
    assert ulpine.from_dlpack(tensor[:, 1:, 1:]).tolist() == np.asarray(literal)[:, 1:, 2:].tolist()


def test_transposed_fp4_crosses_as_rows():
    literal = ulpine.asliteral(GRID.T).astype("f4e2m1fn")
    assert ulpine.from_dlpack(torch.from_dlpack(literal)).tolist() == literal.tolist()


def test_lazily_negated_views_keep_their_sign():
    assert ulpine.asliteral(torch.tensor([1 + 2j]).conj().imag).tolist() == [-2]


def test_tensors_that_dlpack_cannot_describe_are_refused():
    with pytest.raises(BufferError, match="detach"):
        ulpine.asliteral(torch.ones(2, requires_grad=True))


def test_narrow_safetensors_cross(tmp_path):
    from safetensors.torch import load_file, save_file

    names = ["bf16", "f8e4m3fn", "f8e5m2", "f8e8m0fnu", "f4e2m1fn"]
    literals = {name: ulpine.asliteral(GRID).astype(name) for name in names}
    ulpine.save_safetensors(tmp_path / "ours", literals)
    save_file(load_file(tmp_path / "ours"), tmp_path / "theirs")
    for name, literal in ulpine.load_safetensors(tmp_path / "theirs").items():
        assert (literal.type.name, literal.tolist()) == (name, literals.pop(name).tolist())
    assert not literals
