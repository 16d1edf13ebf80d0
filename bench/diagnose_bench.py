"""Diagnoses a simulated job of 16,384 ranks, of which one is absent, on two cores."""

from __future__ import annotations

import argparse
import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

from harness import generate, print_table, time_verb

JOB = "--tensor 8 --pipeline 8 --data 256 --microbatches 8 --layers 3 --steps 28 --overlap on"


def diagnose(folder: Path, truth: dict[str, Any]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and GiB of one run that gave the right answer."""
    output, cost = time_verb("diagnose", folder)
    found = json.loads(output)
    if (found["verdict"], found["culprits"]) != (truth["verdict"], truth["culprits"]):
        raise SystemExit(f"wrong diagnosis: {found['verdict']} {found['culprits']}")
    return cost.seconds, cost.cpu_seconds, cost.peak_bytes / 2**30


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name:
        truth = generate(Path(name), f"{JOB} --fault absent")
        rounds = [diagnose(Path(name), truth) for _ in range(options.rounds)]
    cells = [
        f"{statistics.median(figures):.2f} ({min(figures):.2f} to {max(figures):.2f})"
        for figures in zip(*rounds)
    ]
    print_table(
        f"Diagnosis from the page cache: median (range) of {options.rounds} rounds",
        [
            ["ranks", "operations", "seconds", "CPU seconds", "peak GiB"],
            [f"{truth['ranks']:,}", f"{truth['ops']:,}", *cells],
        ],
    )
