"""Compares plugins in real jobs that are all alive at once and take turns on the GPU."""

from __future__ import annotations

import argparse
import math
import random
import statistics
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

from harness import IDLE_PLUGIN, ROOT, Variant, contenders, print_table

# Student's t for a two-sided 95% interval, by degrees of freedom; past the end it errs wide.
T_95 = [math.inf, 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18]
LOOPBACK = dict(
    line.split("=") for line in (ROOT / "tests/gpu/loopback.env").read_text().splitlines()
)


class Job(Protocol):
    def ask(self) -> None:
        """Starts a turn."""

    def answer(self) -> list[float]:
        """Waits for the turn's timings."""

    def close(self) -> None:
        """Ends the job."""


Launcher = Callable[[dict[str, str], Path], Job]


def run_round(
    launch: Launcher, variants: Sequence[Variant], turns: int, shuffler: random.Random
) -> list[list[float]]:
    """Starts every variant afresh, and returns the median timings of each."""
    order = shuffler.sample(range(len(variants)), len(variants))
    timings: list[list[list[float]]] = [[] for _ in variants]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        jobs = {}
        for i in order:
            scratch = Path(folder, str(i))
            scratch.mkdir()
            jobs[i] = launch({**variants[i].environment(scratch / "out"), **LOOPBACK}, scratch)
            stack.callback(jobs[i].close)
            jobs[i].ask()  # the first turn makes the connections
        for job in jobs.values():
            job.answer()
        for _ in range(turns):
            shuffler.shuffle(order)
            for i in order:
                jobs[i].ask()
                timings[i].append(jobs[i].answer())
    return [[statistics.median(column) for column in zip(*rows)] for rows in timings]


def change(values: Sequence[float], baseline: Sequence[float]) -> str:
    percents = [100 * (value / base - 1) for value, base in zip(values, baseline)]
    t = T_95[min(len(percents), len(T_95)) - 1]
    margin = t * statistics.stdev(percents) / math.sqrt(len(percents))
    return f"{statistics.mean(percents):+.2f}% ± {margin:.2f}"


def compare(
    title: str, columns: Sequence[str], launch: Launcher, turns: int, options: argparse.Namespace
) -> None:
    variants = [
        Variant("no plugin", None),
        Variant("does nothing, kernel events", IDLE_PLUGIN, {"IDLE_MASK": "0x46"}),
        Variant("does nothing, ringside's events", IDLE_PLUGIN, {"IDLE_MASK": "0x75f"}),
        *contenders(options.plugins),
    ]
    compare_variants(title, columns, launch, variants, turns=turns, rounds=options.rounds)


def compare_variants(
    title: str,
    columns: Sequence[str],
    launch: Launcher,
    variants: Sequence[Variant],
    *,
    turns: int,
    rounds: int,
) -> None:
    """Rounds are the samples, because a process keeps its luck from turn to turn."""
    shuffler = random.Random(1)
    medians = [run_round(launch, variants, turns, shuffler) for _ in range(rounds)]
    rows = [["Contender", *(name for column in columns for name in (column, "Change"))]]
    for i, variant in enumerate(variants):
        rows.append([variant.name])
        for column in range(len(columns)):
            values, baseline = ([found[j][column] for found in medians] for j in (i, 0))
            rows[-1] += [f"{statistics.median(values):.2f}", change(values, baseline) if i else ""]
    print_table(
        f"{title}: {rounds} rounds of {turns} turns; medians, and mean changes with 95% intervals.",
        rows,
    )
