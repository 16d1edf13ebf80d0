"""Diagnoses a simulated job of 16,384 ranks, of which one is absent, on two cores."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import BUILD, RINGSIDE, print_table

JOB = "--tensor 8 --pipeline 8 --data 256 --microbatches 8 --layers 3 --steps 28 --overlap on"


def diagnose(folder: Path, truth: dict[str, Any]) -> tuple[float, float, float]:
    """Seconds, CPU seconds and GiB of one run that gave the right answer."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    command = ["taskset", "-c", cores, str(RINGSIDE), "diagnose", str(folder), "--json"]
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=output) as process:
            usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - began
        output.seek(0)
        found = json.load(output)
    if (found["verdict"], found["culprits"]) != (truth["verdict"], truth["culprits"]):
        raise SystemExit(f"wrong diagnosis: {found['verdict']} {found['culprits']}")
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name:
        command = [str(BUILD / "bin/ringside-generate"), name, *JOB.split(), "--fault", "absent"]
        truth = json.loads(subprocess.check_output(command))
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
