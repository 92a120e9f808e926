"""Literals in safetensors and .npy files."""

import os
from collections.abc import Iterator, Mapping

from ulpine import _core
from ulpine._core import ElementType, Literal, Quantized, asliteral

Path = str | os.PathLike[str]


class Safetensors(Mapping[str, Literal | Quantized]):
    """The tensors of a file by name, each a read-only view of its memory map."""

    def __init__(self, path: Path, *, raw: bool = False) -> None:
        file = os.fspath(path)
        self._reader = _core.SafetensorsReader(file) if raw else _core.CheckpointReader(file)
        self._names = dict.fromkeys(sorted(self._reader.names()))
        self.metadata = self._reader.metadata()

    def __getitem__(self, name: str) -> Literal | Quantized:
        if name not in self._names:
            raise KeyError(name)
        return self._reader.read(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def load_safetensors(path: Path, *, raw: bool = False) -> Safetensors:
    """Map a safetensors file. No tensor's data is read until it is used.

    The tensors that store a quantized array come as one `Quantized`, unless `raw` is set.
    """
    return Safetensors(path, raw=raw)


def save_safetensors(
    path: Path,
    tensors: Mapping[str, object],
    metadata: Mapping[str, str] | None = None,
    *,
    layout: str | None = None,
) -> None:
    """Write arrays, literals or `Quantized` arrays, replacing `path` atomically."""
    arrays = {name: x if isinstance(x, Quantized) else asliteral(x) for name, x in tensors.items()}
    _core.write_checkpoint(os.fspath(path), arrays, dict(metadata or {}), layout or "")


def load_npy(path: Path, untyped: object = None) -> Literal:
    """Read a .npy file. NumPy saves ml_dtypes arrays as bytes, whose type `untyped` gives."""
    return _core.read_npy(os.fspath(path), None if untyped is None else ElementType(untyped))


def save_npy(path: Path, array: object) -> None:
    """Write an array or literal as numpy.save would, replacing `path` atomically."""
    _core.write_npy(os.fspath(path), asliteral(array))
