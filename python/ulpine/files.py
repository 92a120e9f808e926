"""Literals in safetensors and .npy files."""

import os
from collections.abc import Iterator, Mapping

from ulpine import _core
from ulpine._core import ElementType, Literal, asliteral

Path = str | os.PathLike[str]


class Safetensors(Mapping[str, Literal]):
    """The tensors of a file by name, each a read-only view of its memory map."""

    def __init__(self, path: Path) -> None:
        self._reader = _core.SafetensorsReader(os.fspath(path))
        self._names = dict.fromkeys(self._reader.names())
        self.metadata = self._reader.metadata()

    def __getitem__(self, name: str) -> Literal:
        if name not in self._names:
            raise KeyError(name)
        return self._reader.read(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def load_safetensors(path: Path) -> Safetensors:
    """Map a safetensors file. No tensor's data is read until it is used."""
    return Safetensors(path)


def save_safetensors(
    path: Path, tensors: Mapping[str, object], metadata: Mapping[str, str] | None = None
) -> None:
    """Write arrays or literals of any type, replacing `path` atomically."""
    literals = {name: asliteral(tensor) for name, tensor in tensors.items()}
    _core.write_safetensors(os.fspath(path), literals, dict(metadata or {}))


def load_npy(path: Path, untyped: object = None) -> Literal:
    """Read a .npy file. NumPy saves ml_dtypes arrays as bytes, whose type `untyped` gives."""
    return _core.read_npy(os.fspath(path), None if untyped is None else ElementType(untyped))


def save_npy(path: Path, array: object) -> None:
    """Write an array or literal as numpy.save would, replacing `path` atomically."""
    _core.write_npy(os.fspath(path), asliteral(array))
