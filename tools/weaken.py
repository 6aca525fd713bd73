#!/usr/bin/env python3
"""Weakens each memory ordering of the lock-free protocols in turn, and lists those that no model test notices.

The model test program takes the weakened site from its environment, so nothing is recompiled. An ordering that no test
notices must have its reason in tests/model/unnoticed.txt. The exit status is 1 if one has none, if a reason is left
over, or if no test reaches an ordering at all.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parent.parent
PROTOCOLS = sorted([*ROOT.glob("src/sync/*.[ch]"), *ROOT.glob("src/core/*.[ch]")])
REASONS = ROOT / "tests/model/unnoticed.txt"

# Most faults show within a few runs of the right test, so every test gets a short turn before any gets a long one.
TURNS: list[dict[str, str]] = [{"MODEL_RUNS": "100"}, {"MODEL_RUNS": "2000"}, {}]

ONE_STEP_WEAKER: dict[str, list[str]] = {
    "seq_cst": ["acq_rel"],
    "acq_rel": ["acquire", "release"],
    "acquire": ["relaxed"],
    "release": ["relaxed"],
    "relaxed": [],
}


@dataclass(frozen=True, order=True)
class Site:
    """One atomic operation in the source, as tests/model/checker.cpp prints it."""

    file: str
    line: int
    text: str
    function: str
    order: str
    failure: str

    @property
    def place(self) -> tuple[Path, int]:
        return Path(self.file).resolve(), self.line


@dataclass(frozen=True)
class Weakening:
    site: Site
    order: str
    failure: str

    @property
    def name(self) -> str:
        """Has no line number, so that it outlasts edits."""
        site = self.site
        if self.order == site.order:
            return f"{site.function}: {site.text} on failure {site.failure} -> {self.failure}"
        return f"{site.function}: {site.text} {site.order} -> {self.order}"


def weaker_loads(order: str) -> list[str]:
    return ["acquire"] if order == "seq_cst" else ONE_STEP_WEAKER[order]


def weakenings_of(site: Site) -> Iterator[Weakening]:
    orders = ONE_STEP_WEAKER[site.order]
    if site.text.startswith("LOAD"):
        orders = weaker_loads(site.order)
    elif site.text.startswith("STORE") and site.order == "seq_cst":
        orders = ["release"]
    for order in orders:
        yield Weakening(site, order, site.failure)
    for failure in weaker_loads(site.failure):
        yield Weakening(site, site.order, failure)


def run_case(program: Path, case: str, settings: dict[str, str]) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([program, case], env=os.environ | settings, capture_output=True, text=True, check=False)


def sites_reached(program: Path, case: str) -> set[Site]:
    result = run_case(program, case, {"MODEL_SITES": "1"})
    if result.returncode:
        sys.exit(f"{case} fails with nothing weakened:\n{result.stderr}")
    rows = (row.split("\t") for row in result.stdout.splitlines())
    sites = (Site(file, int(line), *rest) for file, line, *rest in rows)
    return {site for site in sites if site.place[0] in PROTOCOLS}


def noticer(program: Path, weakening: Weakening, cases: list[str]) -> str | None:
    """The first test found to fail."""
    site = weakening.site
    wish = {"MODEL_WEAKEN": f"{weakening.order} {weakening.failure} {site.file}:{site.line}:{site.text}"}
    failing = (case for turn in TURNS for case in cases if run_case(program, case, wish | turn).returncode)
    return next(failing, None)


def ordered_lines() -> Iterator[tuple[Path, int]]:
    for path in PROTOCOLS:
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if re.search(r", (acquire|release|acq_rel|seq_cst)(, \w+)?\)", line):
                yield path, number


def excused_names() -> set[str]:
    """The file has paragraphs: names of weakenings, then their reason, indented."""
    return {line for line in REASONS.read_text().splitlines() if line and line[0] not in "# "}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the model test program, such as build/tests/model/model_test")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="tests to run at once")
    parser.add_argument("--verbose", action="store_true", help="also say which test noticed each weakening")
    args = parser.parse_args()
    program: Path = args.program.resolve()
    if not os.access(program, os.X_OK):
        parser.error(f"{args.program} is not a program")

    sources = sorted(ROOT.glob("tests/model/*_test.c"))
    cases = [case for source in sources for case in re.findall(r"^TEST\((\w+)", source.read_text(), re.MULTILINE)]
    with ThreadPoolExecutor(args.jobs) as pool:
        reached = dict(zip(cases, pool.map(lambda case: sites_reached(program, case), cases)))
        sites = sorted({site for each in reached.values() for site in each})
        weakenings = [weakening for site in sites for weakening in weakenings_of(site)]
        cases.sort(key=lambda case: len(reached[case]))
        noticers = list(
            pool.map(lambda each: noticer(program, each, [c for c in cases if each.site in reached[c]]), weakenings)
        )

    excused = excused_names()
    unnoticed = [weakening for weakening, case in zip(weakenings, noticers) if case is None]
    for weakening, case in zip(weakenings, noticers):
        if case is None or args.verbose:
            path, line = weakening.site.place
            print(f"{path.relative_to(ROOT)}:{line}: {weakening.name}: {case or 'unnoticed'}")
    print(f"{len(weakenings) - len(unnoticed)} of {len(weakenings)} weakenings were noticed")

    names = {weakening.name for weakening in unnoticed}
    places = {site.place for site in sites}
    faults = [f"no test notices it, and {REASONS.name} gives no reason: {name}" for name in sorted(names - excused)]
    faults += [f"{REASONS.name} gives a reason that is not needed: {name}" for name in sorted(excused - names)]
    faults += [f"no test reaches {path}:{line}" for path, line in ordered_lines() if (path, line) not in places]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
