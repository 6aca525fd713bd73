#!/usr/bin/env python3
"""Reports how many branches of src/ the tests took, from the counts in a folder built with `gcc --coverage -O0`.

A function is compiled many times: in each build of the library, and in each file that includes it. Each of its
branches counts once, and is taken if any copy took it. gcovr 5 cannot do this: it numbers a line's calls along with its
branches, so a build that adds a call to each atomic step seems to have branches of its own.
"""
import argparse
import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Function = tuple[Path, str]
Branch = tuple[int, bool]  # its line, and whether it was taken


def copies_in(notes: Path) -> Iterator[tuple[Function, list[Branch]]]:
    """The functions of src/ in one object file. One that never ran has notes but no counts."""
    gcov = subprocess.run(["gcov", "--json-format", "--stdout", "--branch-probabilities", notes],
                          check=True, capture_output=True)
    copies = defaultdict(list)
    for file in json.loads(gcov.stdout)["files"]:
        path = Path(file["file"]).resolve()
        if not path.is_relative_to(ROOT / "src"):
            continue
        for line in file["lines"]:
            for branch in line["branches"]:
                copies[path.relative_to(ROOT), line["function_name"]].append((line["line_number"], branch["count"] > 0))
    yield from copies.items()


def merge(folder: Path) -> dict[Function, list[Branch]]:
    merged: dict[Function, list[Branch]] = {}
    for notes in folder.rglob("*.gcno"):
        for function, copy in copies_in(notes):
            known = merged.setdefault(function, copy)
            if [line for line, _ in known] != [line for line, _ in copy]:
                sys.exit(f"{notes}: {function[1]} has other branches than elsewhere. Is the build stale, or optimised?")
            merged[function] = [(line, taken or also) for (line, taken), (_, also) in zip(known, copy)]
    return merged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("floor", type=float, help="fail below this percentage")
    args = parser.parse_args()
    total = taken = 0
    for (path, name), branches in sorted(merge(args.folder).items()):
        missed = [line for line, was_taken in branches if not was_taken]
        if missed:
            print(f"{path}: {name} missed a branch at", *missed)
        total += len(branches)
        taken += len(branches) - len(missed)
    percent = 100 * taken / max(total, 1)
    print(f"branches: {percent:.1f}% ({taken} of {total})")
    if percent < args.floor:
        sys.exit(f"That is below the floor of {args.floor:g}%.")


if __name__ == "__main__":
    main()
