"""The benchmark's JSON, and how its figures are written."""

import math
from typing import TypedDict


class Figure(TypedDict):
    value: float | None  # None if a sweep never got there.
    samples: list[list[float]]  # For each of the row's runs, one figure a round.


class Result(TypedDict):
    section: str
    name: str
    unit: str
    higher_is_better: bool
    bobbin: Figure | None  # None if it failed.
    peers: dict[str, Figure]  # Best first.
    rival: str | None
    ratio: float | None  # Above 1, bobbin is ahead of the rival.
    target: str | None
    met: bool | None  # None with no target, or nothing to compare with.


class Results(TypedDict):
    setup: dict[str, str]
    versions: dict[str, str]
    missing: dict[str, str]
    failures: list[str]
    rows: list[Result]


def cost(figure: Figure, higher_is_better: bool) -> float:
    """The figure on a scale where lower is better."""
    if figure["value"] is None:
        return math.inf
    return 1 / figure["value"] if higher_is_better else figure["value"]


def number(value: float) -> str:
    """Three significant digits or more, and never an exponent."""
    if value == int(value):
        return f"{value:,.0f}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value) * 1.0005)))}f}"


def quantity(figure: Figure | None, unit: str) -> str:
    if figure is None:
        return "failed"
    return "never" if figure["value"] is None else f"{number(figure['value'])} {unit}".strip()


def cells(row: Result) -> list[str]:
    """A row of a table under HEADINGS."""
    rival, ratio = row["rival"], row["ratio"]
    others = [f"{peer} {quantity(figure, '')}" for peer, figure in row["peers"].items() if peer != rival]
    return [
        row["name"],
        quantity(row["bobbin"], row["unit"]),
        f"{rival} {quantity(row['peers'][rival], row['unit'])}" if rival else "",
        "" if ratio is None else f"{number(ratio)}x",
        row["target"] or "",
        {True: "met", False: "MISSED", None: ""}[row["met"]],
        ", ".join(others),
    ]


HEADINGS = ["bobbin", "against", "ratio", "target", "result", "other peers"]


def by_section(results: Results) -> dict[str, list[Result]]:
    sections: dict[str, list[Result]] = {}
    for row in results["rows"]:
        sections.setdefault(row["section"], []).append(row)
    return sections
