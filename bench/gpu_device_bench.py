"""What a span adds to a kernel, beside the same records kept in device memory, as NPKit's are."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import tempfile

from harness import BUILD, ROOT, print_table

PROGRAM = BUILD / "bin/device_spans"
HEADING = ["Blocks", "Fence", "Work, ns", "Not recording", "Recording", "To device memory"]


def measure() -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        text = subprocess.check_output(
            [PROGRAM], env={**os.environ, "RINGSIDE_DIR": folder}, text=True
        )
    return [line.split() for line in text.splitlines()]


def run(options: argparse.Namespace) -> None:
    subprocess.run(["make", "-s", "-C", ROOT, "-o", "all", f"BUILD={BUILD}", PROGRAM], check=True)
    rows = [HEADING]
    for repeats in zip(*(measure() for _ in range(options.rounds))):
        columns = list(zip(*repeats))[2:]
        medians = [statistics.median(map(float, column)) for column in columns]
        rows.append([*repeats[0][:2], *(f"{median:.0f}" for median in medians)])
    print_table("ns that a span adds to each block", rows)
