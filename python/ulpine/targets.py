"""Legalizing a program for a target: a built-in one by name, or a table in a file.

A program is HLO text, or a JAX function or Pallas kernel followed by its arguments or their shapes.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ulpine import _core
from ulpine._core import ElementType
from ulpine.errors import InvalidInput
from ulpine.files import Path

Program = str | Callable[..., Any]


@dataclass(frozen=True)
class Finding:
    """The ops of one opcode and type that a target does not run natively."""

    op: str
    type: ElementType
    widened_to: ElementType | None  # None if the target refuses them.
    assumed: bool  # Whether the sources of the target's table are silent on this entry.
    count: int
    first_line: int  # In the HLO text, or in the Python source.


@dataclass(frozen=True)
class Report:
    """What a target would widen and refuse. It prints as a table."""

    widened: list[Finding]
    refused: list[Finding]
    table: str = field(repr=False)

    def __str__(self) -> str:
        return self.table


def names() -> list[str]:
    """The built-in targets."""
    return _core.builtin_target_names()


def legalize(program: Program, target: Path, *arguments: Any) -> str:
    """HLO text with what the target lacks widened. Raises Unsupported if it refuses an op."""
    return _core.legalize(_serialize(program, arguments), os.fspath(target))


def report(program: Program, target: Path, *arguments: Any) -> Report:
    """List the ops that the target would widen or refuse."""
    rows, table = _core.report_legalization(_serialize(program, arguments), os.fspath(target))
    findings = [Finding(*row) for row in rows]
    return Report(
        widened=[finding for finding in findings if finding.widened_to is not None],
        refused=[finding for finding in findings if finding.widened_to is None],
        table=table,
    )


def _serialize(program: Program, arguments: tuple[Any, ...]) -> str | bytes:
    if callable(program):
        from ulpine.jax._export import to_stablehlo  # ulpine works without JAX.

        return to_stablehlo(program, *arguments)
    if arguments:
        raise InvalidInput("only a function takes arguments: HLO text states its own shapes")
    return program
