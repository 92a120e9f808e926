"""Choices of format, from the forms that users write to the text that the compiler reads."""

from collections.abc import Iterator, Mapping
from typing import Any

from ulpine import _core
from ulpine.errors import InvalidInput

# A name, a dtype, an ElementType or a BlockFormat. None keeps the program's own types.
Format = Any
Formats = Format | Mapping[Any, Format]

_Rule = tuple[str, str, str, str]  # Scope, op, type and format. An empty condition always holds.


def policy_text(
    types: Formats, ops: Mapping[str, Format] | None, scopes: Mapping[str, Formats] | None
) -> str:
    """Raises InvalidInput if a type, op or format does not exist."""
    rules = [*_type_rules(types), *_op_rules("", _by_name(ops, "ops"))]
    for scope, choice in _by_name(scopes, "scopes").items():
        if isinstance(choice, Mapping):
            rules += _op_rules(scope, _by_name(choice, f"scopes[{scope!r}]"))
        else:
            rules.append((scope, "", "", _format_name(choice)))
    return _core._policy_text(rules)


def _type_rules(types: Formats) -> Iterator[_Rule]:
    if isinstance(types, Mapping):
        for own, format in types.items():
            yield "", "", str(_core.ElementType(own)), _format_name(format)
    elif types is not None:
        yield "", "", "", _format_name(types)


def _op_rules(scope: str, ops: Mapping[str, Format]) -> Iterator[_Rule]:
    for op, format in ops.items():
        yield scope, op, "", _format_name(format)


def _by_name(choices: object, what: str) -> Mapping[str, Any]:
    if choices is None:
        return {}
    if not isinstance(choices, Mapping) or not all(key and isinstance(key, str) for key in choices):
        raise InvalidInput(f"{what} must map names to formats, but is {choices!r}")
    return choices


def _format_name(format: Format) -> str:
    if format is None:
        return ""
    try:
        return str(_core.ElementType(format))
    except (InvalidInput, TypeError):
        return str(_core.BlockFormat(format))
