"""A small XLA-compatible compiler in which every number format is first class."""

from ulpine import jax, targets
from ulpine._core import (
    ElementType,
    Executable,
    Literal,
    __version__,
    asliteral,
    cast_preserves_values,
    compile,
    convert_element_type,
    float_format,
    from_codes,
    from_dlpack,
    from_packed,
    int_format,
    named_types,
)
from ulpine.errors import (
    Error,
    ExchangeError,
    InternalError,
    InvalidInput,
    ResourceError,
    Unsupported,
)
from ulpine.files import Safetensors, load_npy, load_safetensors, save_npy, save_safetensors

__all__ = [
    "ElementType",
    "Error",
    "ExchangeError",
    "Executable",
    "InternalError",
    "InvalidInput",
    "Literal",
    "ResourceError",
    "Safetensors",
    "Unsupported",
    "__version__",
    "asliteral",
    "cast_preserves_values",
    "compile",
    "convert_element_type",
    "float_format",
    "from_codes",
    "from_dlpack",
    "from_packed",
    "int_format",
    "jax",
    "load_npy",
    "load_safetensors",
    "named_types",
    "save_npy",
    "save_safetensors",
    "targets",
]
