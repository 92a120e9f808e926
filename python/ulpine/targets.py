"""Legalizing HLO text for a target: a built-in one by name, or a table in a file."""

import os
from dataclasses import dataclass, field

from ulpine import _core
from ulpine._core import ElementType
from ulpine.files import Path


@dataclass(frozen=True)
class Finding:
    """The ops of one opcode and type that a target does not run natively."""

    op: str
    type: ElementType
    widened_to: ElementType | None  # None if the target refuses them.
    assumed: bool  # Whether the sources of the target's table are silent on this entry.
    count: int
    first_line: int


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


def legalize(text: str, target: Path) -> str:
    """HLO text with what the target lacks widened. Raises Unsupported if it refuses an op."""
    return _core.legalize(text, os.fspath(target))


def report(text: str, target: Path) -> Report:
    """List the ops in HLO text that the target would widen or refuse."""
    rows, table = _core.report_legalization(text, os.fspath(target))
    findings = [Finding(*row) for row in rows]
    return Report(
        widened=[finding for finding in findings if finding.widened_to is not None],
        refused=[finding for finding in findings if finding.widened_to is None],
        table=table,
    )
