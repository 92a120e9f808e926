"""Prints the figures from `compare.py --ceilings TOOL --json FILE` as Markdown, and draws them."""

import argparse
import json
import math
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from statistics import geometric_mean

Row = dict[str, float]

NARROW_GROUPS = ("cast", "quantize", "pointwise", "reduce", "matvec", "matmul", "model")


def by_group(rows: dict[str, Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for name, row in rows.items():
        groups.setdefault(name.split("/")[0], []).append(row)
    narrow = [row for group in NARROW_GROUPS for row in groups.get(group, [])]
    return groups | ({"all narrow": narrow} if narrow else {})


def mean(rows: Iterable[Row], key: str) -> float:
    return geometric_mean(row[key] for row in rows)


def table(heading: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(heading) - 1)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [heading, rule, *lines])


def group_table(rows: dict[str, Row]) -> str:
    def cells(group: str, members: list[Row]) -> list[str]:
        worst = min(row["run_ratio"] for row in members)
        ratios = mean(members, "run_ratio"), worst, mean(members, "compile_ratio")
        return [group, *(f"{ratio:.2f}x" for ratio in ratios)]

    lines = (cells(*group) for group in by_group(rows).items())
    return table(["Group", "Run", "Worst run", "Compile"], lines)


def ceiling_share(row: Row) -> str:
    least, bound = max((row["memory_ms"], "memory"), (row["fma_ms"], "FMA"))
    return f"{least / row['ulpine_ms']:.0%} of {bound}"


def workload_table(rows: dict[str, Row]) -> str:
    def cells(name: str, row: Row) -> list[str]:
        times = (f"{row[key]:.3g}" for key in ("xla_ms", "ulpine_ms"))
        ratios = (f"{row[key]:.2f}x" for key in ("run_ratio", "compile_ratio"))
        memory = " / ".join(f"{row[f'{side}_temporary_mb']:.2f}" for side in ("xla", "ulpine"))
        return [f"`{name}`", *times, *ratios, ceiling_share(row), memory]

    lines = (cells(*workload) for workload in rows.items())
    heading = ["Workload", "XLA ms", "ulpine ms", "Run", "Compile", "Ceiling"]
    return table([*heading, "Temporary MB, XLA / ulpine"], lines)


def chart(rows: dict[str, Row]) -> str:
    """A line for each group on a logarithmic axis: a bar to its mean, and a dot per workload."""
    groups = by_group(rows)
    octaves = [math.log2(row["run_ratio"]) for row in rows.values()]
    low, high = math.floor(min(0, *octaves)), math.ceil(max(1, *octaves))
    left, right, top, pitch = 150, 700, 44, 28
    bottom = top + pitch * len(groups)

    def x(ratio: float) -> float:
        return round(left + (right - left) * (math.log2(ratio) - low) / (high - low), 1)

    def text(x: float, y: float, anchor: str, words: str) -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    title = "Speed-up over XLA:CPU. Bars are geometric means, and dots are workloads."
    parts = ['<rect width="100%" height="100%" fill="white"/>', text(left, 24, "start", title)]
    for ratio in (2.0**octave for octave in range(low, high + 1)):
        colour = "black" if ratio == 1 else "#ddd"
        parts.append(f'<path d="M{x(ratio)} {top}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x(ratio), bottom + 18, "middle", f"{ratio:g}x"))
    for line, (group, members) in enumerate(groups.items()):
        y, ratio = top + pitch * (line + 0.5), mean(members, "run_ratio")
        parts.append(text(left - 60, y + 4, "end", group))
        parts.append(text(left - 12, y + 4, "end", f"{ratio:.1f}x"))
        parts.append(f'<path d="M{x(1)} {y}H{x(ratio)}" stroke="#9cc3e6" stroke-width="18"/>')
        parts += (f'<circle cx="{x(row["run_ratio"])}" cy="{y}" r="3"/>' for row in members)
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right + 30}" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="13" fill="#1b3a57">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figures", type=Path)
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    rows = json.loads(options.figures.read_text())
    if options.chart:
        options.chart.write_text(chart(rows))
    print(group_table(rows), workload_table(rows), sep="\n", end="")


if __name__ == "__main__":
    main()
