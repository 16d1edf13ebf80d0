"""The cost of watching a job with full logs, and one with many ranks, beside reading all of it."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, RINGSIDE, generate, print_table, time_verb

OPS_FOR_FULL_LOGS = 24_000_000
UPDATES = 5


def record_full_logs(folder: Path) -> None:
    script = ["size=1", "comms=1", "channels=1", "rate=1000000", f"ops={OPS_FOR_FULL_LOGS}"]
    command = [str(RINGSIDE), "run", "-o", str(folder), "--", str(BUILD / "bin/ringside-job")]
    environment = os.environ | {"RINGSIDE_KERNEL_EVENTS": "on"}
    subprocess.run([*command, *script], env=environment, capture_output=True, check=True)


def cpu_seconds_at_update(pid: int, file: Path, updates: int) -> float:
    for _ in range(updates):
        file.unlink(missing_ok=True)
        while not file.exists():
            time.sleep(0.01)
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def refresh_seconds(folder: Path) -> float:
    """CPU for each reading after the first; `top` and the export share the code that reads."""
    file = folder.with_suffix(".prom")
    words = ["export", str(folder), "--format", "prometheus", "--every", "0.1", "-o", str(file)]
    with subprocess.Popen([RINGSIDE, *words]) as export:
        first = cpu_seconds_at_update(export.pid, file, 1)
        last = cpu_seconds_at_update(export.pid, file, UPDATES)
        export.terminate()
    return (last - first) / UPDATES


def measure(name: str, folder: Path, rounds: int) -> list[str]:
    size = sum(log.stat().st_size for log in folder.glob("*/log-*"))
    row = [name, f"{size / 2**20:.0f}"]
    for verb in ("diagnose", "top"):
        costs = [time_verb(verb, folder, ())[1] for _ in range(rounds)]
        seconds = statistics.median(cost.cpu_seconds for cost in costs)
        row.append(f"{seconds:.3f} s, {costs[0].peak_bytes / 2**20:.0f} MiB")
    return [*row, f"{refresh_seconds(folder):.3f} s"]


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name:
        long, wide = Path(name) / "long", Path(name) / "wide"
        record_full_logs(long)
        generate(wide, "--tensor 8 --pipeline 4 --data 32 --steps 60 --straggler host")
        rows = [
            measure("1 process", long, options.rounds),
            measure("1,024 ranks", wide, options.rounds),
        ]
    print_table(
        f"CPU time and peak memory: median of {options.rounds} rounds",
        [["job", "MiB of logs", "diagnose", "top, first reading", "a later reading"], *rows],
    )
