#!/usr/bin/env python3
"""Runs the benchmark's programs in interleaved rounds, prints a table of medians and writes JSON.

Exits with 1 if a program fails its checks or hangs; a missed target is only reported.
More arguments are read from BENCH_FLAGS in the environment.
"""

import argparse
import contextlib
import json
import math
import os
import platform
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import median

from results import HEADINGS, Figure, Result, Results, by_section, cells, cost
from rows import PEERS, SECTIONS, Row, Run

# A program sits out later rounds once it has had this many seconds for each round asked for. A peer that is
# FAR_BEHIND times worse than the best one, or in no row with a target, gets the smaller allowance.
SECONDS_A_ROUND, SECONDS_A_ROUND_FAR_BEHIND, FAR_BEHIND = 0.45, 0.04, 2


@contextlib.contextmanager
def conditions_of(run: Run) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        if run.one_core:
            cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, {min(cores)})
            undo.callback(os.sched_setaffinity, 0, cores)
        if run.beside_busy_process:
            # It ends by itself if this process is killed.
            neighbour = undo.enter_context(subprocess.Popen(["sh", "-c", "while kill -0 $PPID; do :; done"]))
            undo.callback(neighbour.kill)
        yield


@dataclass
class Job:
    """One peer on one run. Rows that read different metrics of the same run share it."""

    program: Path
    run: Run
    rounds: list[dict[str, float]] = field(default_factory=list)
    seconds: float = 0
    failure: str = ""

    def run_once(self, timeout: float) -> None:
        options = {"size": self.run.size, "workers": self.run.workers}
        command = [str(self.program), self.run.workload, *(f"{key}={n}" for key, n in options.items() if n)]
        environment = dict(os.environ)
        if self.run.workload.startswith("steady_"):
            environment |= {"LD_PRELOAD": "./libbench_allocations.so"}
        start = time.monotonic()
        try:
            with conditions_of(self.run):
                output = subprocess.check_output(
                    command, text=True, timeout=timeout, env=environment, cwd=self.program.parent
                )
            self.rounds.append({metric: float(value) for metric, value in map(str.split, output.splitlines())})
        except subprocess.SubprocessError as error:
            self.failure = str(error)
        self.seconds += time.monotonic() - start


class Benchmark:
    def __init__(self, rows: list[tuple[str, Row]], programs: dict[str, Path]) -> None:
        self.rows = rows
        self.jobs = {
            (peer, run): Job(programs[peer], run)
            for _, row in rows
            for peer in (row.subject, *row.peers)
            for run in row.runs_of(peer)
        }

    def figure(self, row: Row, peer: str) -> Figure | None:
        jobs = [self.jobs[peer, run] for run in row.runs_of(peer)]
        if any(job.failure or not job.rounds for job in jobs):
            return None
        samples = [[metrics[row.metric] for metrics in job.rounds] for job in jobs]
        value = row.combine([median(each) for each in samples])
        return {"value": value if math.isfinite(value) else None, "samples": samples}

    def result(self, section: str, row: Row) -> Result:
        ours, higher = self.figure(row, row.subject), row.higher_is_better
        found = [(peer, figure) for peer in row.peers if (figure := self.figure(row, peer))]
        peers = dict(sorted(found, key=lambda entry: cost(entry[1], higher)))
        rival = next((peer for peer in peers if row.rival in ("", peer)), None)
        ratio = cost(peers[rival], higher) / cost(ours, higher) if ours and rival and cost(ours, higher) > 0 else None
        met = None
        if row.target and ours:
            judged = ratio if row.target.on_ratio else ours["value"]
            met = None if judged is None else row.target.low <= judged <= row.target.high
        return {
            "section": section,
            "name": row.name,
            "unit": row.unit,
            "higher_is_better": row.higher_is_better,
            "bobbin": ours,
            "peers": peers,
            "rival": rival,
            "ratio": ratio if ratio is not None and math.isfinite(ratio) else None,
            "target": row.target.text if row.target else None,
            "met": met,
        }

    def contenders(self) -> set[tuple[str, Run]]:
        """bobbin's jobs, and those that a target's ratio rests on or may come to."""
        keys = set()
        for _, row in self.rows:
            costs = {peer: cost(f, row.higher_is_better) for peer in row.peers if (f := self.figure(row, peer))}
            close = [peer for peer in costs if costs[peer] <= FAR_BEHIND * min(costs.values())]
            rivals = [] if not row.target else [row.rival] if row.rival else close
            for peer in [row.subject, *rivals]:
                keys |= {(peer, run) for run in row.runs_of(peer)}
        return keys

    def run(self, rounds: int, timeout: float) -> None:
        for index in range(rounds):
            contenders = self.contenders()
            # Every other round goes backwards, so that no peer always follows the same one.
            for key, job in list(self.jobs.items())[:: -1 if index % 2 else 1]:
                allowance = rounds * (SECONDS_A_ROUND if key in contenders else SECONDS_A_ROUND_FAR_BEHIND)
                if not job.failure and job.seconds < allowance:
                    show_progress(f"round {index + 1} of {rounds}: {job.run.workload} on {key[0]}")
                    job.run_once(timeout)
        show_progress("")


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def version_of(program: Path) -> str:
    return subprocess.check_output([program, "--version"], text=True).strip()


def describe_setup(options: argparse.Namespace) -> dict[str, str]:
    cpu_lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in cpu_lines if line.startswith("model name"))
    return {
        "processor": next(models, platform.machine()),
        "cores": str(len(os.sched_getaffinity(0))),
        "memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB",
        "system": " ".join([platform.system(), platform.machine(), *platform.libc_ver()]),
        "compiler": (options.folder / "compiler.txt").read_text(),
        "library": "shared" if options.shared else "static",
        "rounds": str(options.rounds),
    }


def print_table(results: Results) -> None:
    print("; ".join(f"{key}: {value}" for key, value in results["setup"].items()))
    for section, rows in by_section(results).items():
        table = [[section.upper(), *HEADINGS], *map(cells, rows)]
        widths = [max(map(len, column)) for column in zip(*table)]
        print()
        for line in table:
            padded = (text.rjust(width) for text, width in zip(line[1:-1], widths[1:]))
            print("  ".join([line[0].ljust(widths[0]), *padded, line[-1]]).rstrip())
    judged = [row["met"] for row in results["rows"] if row["met"] is not None]
    print(f"\n{sum(judged)} of {len(judged)} targets met.")
    for peer, package in results["missing"].items():
        print(f"Not run: {peer}, which needs {package}.")
    for failure in results["failures"]:
        print(f"FAILED: {failure}")


def select_rows(patterns: list[str]) -> list[tuple[str, Row]]:
    selected: dict[tuple[str, str], Row] = {}
    for pattern in patterns or list(SECTIONS):
        section_pattern, _, workload_pattern = pattern.partition("/")
        if not workload_pattern:
            section_pattern, workload_pattern = (pattern, "*") if pattern in SECTIONS else ("", pattern)
        # A bare workload means its rows in the first section that has any.
        for section, rows in SECTIONS.items():
            matches = [row for row in rows if fnmatchcase(row.workload, workload_pattern)]
            if matches and section_pattern in ("", section):
                selected |= {(section, row.name): row for row in matches}
                break
        else:
            sys.exit(f"No row matches {pattern!r}; --list shows them all.")
    return [(section, row) for (section, _), row in selected.items()]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve(), help="the folder of the bench_* programs")
    parser.add_argument("rows", nargs="*", help="SECTION, WORKLOAD or SECTION/WORKLOAD, with wildcards; default: all")
    parser.add_argument("-p", "--peers", default=",".join(PEERS), help="a list with commas, or 'none'")
    parser.add_argument("-r", "--rounds", type=int, default=5, help="slow programs get fewer (default: 5)")
    parser.add_argument("--shared", action="store_true", help="use bobbin's shared library")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for one program (default: 60)")
    parser.add_argument("--json", type=Path, help="default: results.json in the folder")
    parser.add_argument("--list", action="store_true", help="name the rows, and run nothing")
    options = parser.parse_intermixed_args(sys.argv[1:] + shlex.split(os.environ.get("BENCH_FLAGS", "")))
    options.peers = set(options.peers.split(",")) - {"none"}
    if unknown := options.peers - set(PEERS):
        parser.error(f"no peer {', '.join(sorted(unknown))}; there are {', '.join(PEERS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not options.list and not (options.folder / "compiler.txt").exists():
        parser.error(f"{options.folder} is not the bench folder of a build")
    return options


def main() -> int:
    options = parse_arguments()
    rows = select_rows(options.rows)
    if options.list:
        for section, row in rows:
            print(f"{section}/{row.workload}".ljust(32), row.name)
        return 0

    wanted = {peer: options.folder / f"bench_{peer}" for _, row in rows for peer in row.peers if peer in options.peers}
    suffix = "_shared" if options.shared else ""
    wanted |= {row.subject: options.folder / f"bench_{row.subject}{suffix}" for _, row in rows}
    programs = {peer: path for peer, path in sorted(wanted.items()) if path.exists()}
    rows = [(section, replace(row, peers=tuple(p for p in row.peers if p in programs))) for section, row in rows]
    benchmark = Benchmark([(section, row) for section, row in rows if row.subject in programs], programs)
    benchmark.run(options.rounds, options.timeout)

    results: Results = {
        "setup": describe_setup(options),
        "versions": {peer: version_of(path) for peer, path in programs.items()},
        "missing": {p: PEERS.get(p) or f"{path.name} to be built" for p, path in wanted.items() if p not in programs},
        "failures": [job.failure for job in benchmark.jobs.values() if job.failure],
        "rows": [benchmark.result(section, row) for section, row in benchmark.rows],
    }
    print_table(results)
    (options.json or options.folder / "results.json").write_text(json.dumps(results, indent=1) + "\n")
    return 1 if results["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())
