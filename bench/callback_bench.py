"""CPU, disk and memory for each operation, with NCCL's callbacks imitated and no GPU."""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import BUILD, IDLE_PLUGIN, RECORDER, RINGSIDE, Variant, contenders, print_table

FLAT_OUT_OPS = 200_000
PACED_OPS = 100_000
PACE = 100_000  # operations a second


def call_plugin(variant: Variant, path: str, output: Path, ops: int, rate: int) -> dict[str, float]:
    command = [str(BUILD / "bin/bench-callbacks"), str(ops), str(rate), path]
    done = subprocess.run(
        command, env=variant.environment(output), stdout=subprocess.PIPE, check=False
    )
    if done.returncode:
        sys.exit(f"{variant.name} failed with status {done.returncode}")
    figures: dict[str, float] = json.loads(done.stdout.splitlines()[-1])
    return figures


def count_kept(recording: Path) -> int:
    done = subprocess.run(
        [RINGSIDE, "report", recording, "--json"], capture_output=True, check=True
    )
    return sum(rank["ops"] for rank in json.loads(done.stdout)["ranks"])


def measure(variant: Variant, path: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        flat_out = call_plugin(variant, path, Path(folder, "flat-out"), FLAT_OUT_OPS, 0)
        output = Path(folder, "paced")
        figures = call_plugin(variant, path, output, PACED_OPS, PACE)
        figures["thread_ns"] = flat_out["thread_ns"]
        files = (file for file in output.rglob("*") if file.is_file())
        figures["bytes"] = sum(file.stat().st_size for file in files) / PACED_OPS
        if variant.plugin == RECORDER:
            figures["lost"] = PACED_OPS - count_kept(output)
    return figures


def spread(values: list[float], less: float = 0) -> str:
    rest = [value - less for value in values]
    return f"{statistics.median(rest):.0f} ({min(rest):.0f} to {max(rest):.0f})"


def compare(path: str, subject: str, options: argparse.Namespace) -> None:
    variants = [Variant("does nothing", IDLE_PLUGIN), *contenders(options.plugins)]
    samples: list[dict[str, list[float]]] = [defaultdict(list) for _ in variants]
    for _ in range(options.rounds):
        for variant, found in zip(variants, samples):
            for key, value in measure(variant, path).items():
                found[key].append(value)

    medians = [{key: statistics.median(found[key]) for key in found} for found in samples]
    idle = medians[0]
    rows = [["Plugin", "Caller ns", "Ratio", "Added CPU ns", "Ratio", "Lost", "Bytes", "MiB"]]
    for variant, median, found in zip(variants, medians, samples):
        added_ns = median["process_ns"] - idle["process_ns"]
        rows.append(
            [
                variant.name,
                spread(found["thread_ns"]),
                f"{median['thread_ns'] / idle['thread_ns']:.1f}",
                spread(found["process_ns"], idle["process_ns"]),
                f"{added_ns / (medians[1]['process_ns'] - idle['process_ns']):.1f}",
                f"{sum(found['lost']):.0f}" if "lost" in found else "",
                f"{median['bytes']:.1f}",
                f"{(median['resident_kib'] - idle['resident_kib']) / 1024:.1f}",
            ]
        )
    print_table(
        f"For each {subject}, medians (and ranges) of {options.rounds} rounds.\n"
        "Caller: the calling thread's CPU, flat out, and its ratio to doing nothing.\n"
        f"At {PACE:,} operations a second: the CPU added on all threads and its ratio to\n"
        "ringside's, operations lost, bytes on disk, and the process's added memory.",
        rows,
    )


def run(options: argparse.Namespace) -> None:
    compare("nvlink", "4-channel all-reduce", options)
    compare("network", "8 KiB all-reduce over the network", options)
