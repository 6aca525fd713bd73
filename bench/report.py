#!/usr/bin/env python3
"""Turns the benchmark's JSON into Markdown tables and an SVG chart of the ratios.

In PAGE, whatever is between <!-- bench:NAME --> and <!-- /bench --> is replaced. NAME is a section of the benchmark,
`setup` (the machine and the versions), `behind` (every row in which a peer is ahead) or `builds` (the targets' ratios,
beside those of other builds). Without PAGE, all are printed.
"""

import argparse
import html
import json
import math
import re
import sys
from pathlib import Path

from results import HEADINGS, Result, Results, by_section, cells, cost, number, quantity

BLOCK = re.compile(r"(<!-- bench:(\w+) -->\n).*?(<!-- /bench -->)", re.DOTALL)


def markdown_table(headings: list[str], lines: list[list[str]]) -> str:
    def line(texts: list[str]) -> str:
        return "| " + " | ".join(html.escape(text, quote=False).replace("|", r"\|") for text in texts) + " |\n"

    return line(headings) + "|---" * len(headings) + "|\n" + "".join(map(line, lines))


def loss(row: Result) -> list[str]:
    """The row's line in `behind`, if any peer leads: the one that its target names, or another."""
    ours, unit, higher = row["bobbin"], row["unit"], row["higher_is_better"]
    for peer, figure in row["peers"].items():
        if ours and cost(figure, higher) < cost(ours, higher):
            return [row["section"], row["name"], quantity(ours, unit), f"{peer} {quantity(figure, unit)}"]
    return []


def builds_table(builds: list[Results]) -> str:
    headings = [f"{build['setup']['compiler'].split()[0]}, {build['setup']['library']}" for build in builds]
    ratios = [{row["name"]: row["ratio"] for row in by_section(build).get("targets", [])} for build in builds]
    lines = [
        [name, *(f"{number(ratio)}x" if (ratio := each.get(name)) else "" for each in ratios)]
        for name in ratios[0]
        if ratios[0][name]
    ]
    return markdown_table(["workload", *headings], lines)


def tables(results: Results, other_builds: list[Results]) -> dict[str, str]:
    headings = ["workload", *HEADINGS]
    setup = {**results["setup"], **results["versions"], **dict.fromkeys(results["missing"], "not run")}
    behind = [line for row in results["rows"] if (line := loss(row))]
    return {
        "setup": markdown_table(["part", "measured with"], [list(entry) for entry in setup.items()]),
        **{name: markdown_table(headings, list(map(cells, rows))) for name, rows in by_section(results).items()},
        "behind": markdown_table(["section", "workload", "bobbin", "best peer"], behind),
        "builds": builds_table([results, *other_builds]),
    }


def chart(rows: list[Result]) -> str:
    """A bar for each row's ratio, on a logarithmic axis."""
    bars = [(row, ratio) for row in rows if (ratio := row["ratio"])]
    low = math.floor(min([-1, *(math.log10(ratio) for _, ratio in bars)]))
    high = math.ceil(max([1, *(math.log10(ratio) for _, ratio in bars)]))
    left, right, width, top, step = 330, 760, 920, 56, 22
    bottom = top + step * len(bars)

    def x_of(ratio: float) -> float:
        return left + (right - left) * (math.log10(ratio) - low) / (high - low)

    def text(x: float, y: float, anchor: str, words: str) -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{html.escape(words)}</text>'

    title = "bobbin's speed as a multiple of a peer's: right of 1x, bobbin leads"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 16}" role="img"'
        ' font-family="sans-serif" font-size="13" fill="#222">',
        f"<title>{html.escape(title)}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(width / 2, 22, "middle", title),
    ]
    for power in range(low, high + 1):
        x, colour = x_of(10.0**power), "#ddd" if power else "#222"
        parts.append(f'<path d="M{x:.0f} {top}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, top - 6, "middle", f"{10.0**power:g}x"))
    for index, (row, ratio) in enumerate(bars):
        y, colour = top + step * index, "#2166ac" if ratio >= 1 else "#d6604d"
        parts.append(f'<path d="M{x_of(1):.0f} {y + 11}H{x_of(ratio):.1f}" stroke="{colour}" stroke-width="14"/>')
        parts.append(text(left - 10, y + 15, "end", row["name"]))
        parts.append(text(x_of(max(ratio, 1)) + 6, y + 15, "start", f"{number(ratio)}x {row['rival']}"))
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("page", type=Path, nargs="?", help="a Markdown file to update in place")
    parser.add_argument("--chart", type=Path, help="where to write the chart of the `targets` section")
    parser.add_argument("--builds", type=Path, nargs="+", default=[], help="the JSON of other builds, for `builds`")
    options = parser.parse_args()
    results: Results = json.loads(options.json.read_text())
    blocks = tables(results, [json.loads(path.read_text()) for path in options.builds])
    page = options.page.read_text() if options.page else ""
    needed = {match[2] for match in BLOCK.finditer(page)} | ({"targets"} if options.chart else set())
    if absent := needed - set(blocks):
        sys.exit(f"{options.json} has no section {', '.join(sorted(absent))}; nothing was written.")
    if options.page and not BLOCK.search(page):
        sys.exit(f"{options.page} has no <!-- bench:NAME --> block; nothing was written.")

    if options.chart:
        options.chart.write_text(chart(by_section(results)["targets"]))
    if options.page:
        options.page.write_text(BLOCK.sub(lambda match: f"{match[1]}\n{blocks[match[2]]}\n{match[3]}", page))
    else:
        for name, table in blocks.items():
            print(f"<!-- bench:{name} -->\n\n{table}\n<!-- /bench -->\n")


if __name__ == "__main__":
    main()
