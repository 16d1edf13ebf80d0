"""Reports on simulated jobs of several shapes, each at two sizes, on two cores."""

from __future__ import annotations

import argparse
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

from harness import RINGSIDE, Cost, generate, print_table, time_verb

GRID = "--tensor 4 --pipeline 4 --microbatches 8 --layers 3 --overlap on"
CLOCKS = "--offset-ms 50 --drift-ppm 20"
# The settings, then the one that grows tenfold and its smaller value.
JOBS = {
    "64 ranks, a late host": (f"{GRID} --data 4 --straggler loader", "--steps", 100),
    "64 ranks, steps inferred": (f"{GRID} --data 4 --style plugin", "--steps", 100),
    "2 ranks on one host": ("--tensor 2 --data 1 --layers 8", "--steps", 3800),
    "512 to 5,120 ranks": (f"{GRID} --steps 13 --straggler gpu", "--data", 32),
}
HEADING = ["job", "operations", "seconds", "CPU seconds", "million a second", "bytes each"]


def report(folder: Path, ops: int) -> Cost:
    output, cost = time_verb("report", folder)
    if sum(rank["ops"] for rank in json.loads(output)["ranks"]) != ops:
        raise SystemExit(f"the report does not count all {ops} operations")
    return cost


def least_disturbed(costs: Iterable[Cost]) -> Cost:
    seconds, cpu_seconds, peak_bytes = zip(*costs)
    return Cost(min(seconds), min(cpu_seconds), max(peak_bytes))


def measure(settings: str, growing: str, least: int, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        jobs = {}
        for size in least, 10 * least:
            folder = Path(name, str(size))
            jobs[folder] = generate(folder, f"{settings} {CLOCKS} {growing} {size}")["ops"]
        costs = [[report(*job) for job in jobs.items()] for _ in range(rounds)]
    small, large = map(least_disturbed, zip(*costs))
    ops = max(jobs.values())
    return [
        f"{ops:,}",
        f"{large.seconds:.2f}",
        f"{large.cpu_seconds:.2f}",
        f"{ops / large.seconds / 1e6:.1f}",
        f"{large.peak_bytes / ops:.0f}",
        f"{large.seconds / small.seconds:.1f} ({large.cpu_seconds / small.cpu_seconds:.1f})",
    ]


def compare(settings: str, growing: str, least: int, baseline: Path, rounds: int) -> list[str]:
    """Both read what the older one's generator writes."""
    programs = baseline / "bin/ringside", RINGSIDE
    with tempfile.TemporaryDirectory() as name:
        generate(Path(name), f"{settings} {CLOCKS} {growing} {10 * least}", baseline)
        costs = [
            [time_verb("report", Path(name), program=p)[1] for p in programs] for _ in range(rounds)
        ]
    old, new = map(least_disturbed, zip(*costs))
    return [f"{old.seconds:.2f}", f"{new.seconds:.2f}", f"{new.seconds / old.seconds:.2f}"]


def run(options: argparse.Namespace) -> None:
    if options.baseline:
        rows = [
            [name, *compare(*job, options.baseline, options.rounds)] for name, job in JOBS.items()
        ]
        print_table("Seconds, in turns", [["job", "baseline", "this build", "ratio"], *rows])
    print_table(
        f"Reports from the page cache: least time and most memory of {options.rounds} rounds",
        [
            [*HEADING, "time (CPU) over a tenth's"],
            *([name, *measure(*job, options.rounds)] for name, job in JOBS.items()),
        ],
    )
