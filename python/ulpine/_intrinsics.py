"""Runs one of ulpine's intrinsics (passes/intrinsics.h) on arrays in host memory."""

import functools
from collections.abc import Sequence

from ulpine import _core
from ulpine._core import ElementType, Literal

Config = tuple[tuple[str, str | int | bool], ...]
# Something that names an element type, and the sizes.
ArrayShape = tuple[object, Sequence[int]]

_compile = functools.lru_cache(maxsize=256)(_core.compile)


def run(
    target: str, results: Sequence[ArrayShape], *arrays: object, config: Config = ()
) -> Sequence[Literal]:
    operands = [_core.asliteral(array) for array in arrays]
    lines = [
        f"p{i} = {_shape_text(x.type, x.shape)} parameter({i})" for i, x in enumerate(operands)
    ]
    shapes = ", ".join(_shape_text(*result) for result in results)
    names = ", ".join(f"p{i}" for i in range(len(operands)))
    fields = ", ".join(f"{name} = {_value_text(value)}" for name, value in config)
    lines.append(
        f"y = {shapes if len(results) == 1 else f'({shapes})'} custom-call({names}),"
        f' custom_call_target="{target}", backend_config={{{fields}}}'
    )
    values = _compile("\n".join(lines))(*operands)
    return [values] if len(results) == 1 else list(values)


def _shape_text(type: object, sizes: Sequence[int]) -> str:
    return f"{ElementType(type)}[{','.join(map(str, sizes))}]"


def _value_text(value: str | int | bool) -> str:
    return f'"{value}"' if isinstance(value, str) else str(value).lower()
