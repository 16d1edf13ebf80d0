"""The most memory that `ringside run` takes to watch, end and sum up a hung job, by its length."""

from __future__ import annotations

import argparse
import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, RINGSIDE, print_table

LENGTHS = (1_200_000, 12_000_000)


def peaks_kib(pid: int, seen: dict[int, int]) -> None:
    """Of `run` and its helpers, which are its children that run the same program."""
    with contextlib.suppress(OSError):
        for one in [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]:
            if Path(f"/proc/{one}/exe").resolve() == RINGSIDE:
                status = Path(f"/proc/{one}/status").read_text()
                seen[one] = int(
                    status.partition("VmHWM:")[2].partition("kB")[0] or seen.get(one, 0)
                )


def measure(operations: int) -> list[str]:
    job = f"WORLD_SIZE=2 {BUILD}/bin/ringside-job"
    work = f"comms=1 rate=900000 ops={operations}"
    script = f"RANK=1 {job} rank=1 {work} sleep=99000 & RANK=0 {job} {work} hang sleep=99000"
    seen: dict[int, int] = {}
    with tempfile.TemporaryDirectory() as folder:
        command = [str(RINGSIDE), "run", "-o", folder, "--hang-timeout=2", "--kill-on-hang"]
        with subprocess.Popen([*command, "sh", "-c", script], stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peaks_kib(process.pid, seen)
                time.sleep(0.001)
        if process.returncode != 124:
            raise SystemExit("the hang was not ended")
        size = sum(path.stat().st_size for path in Path(folder).glob("*/*"))
    figures = (size / 2**20, max(seen.values()) / 1024, sum(seen.values()) / 1024)
    return [f"{operations:,}", *(f"{figure:.1f}" for figure in figures)]


def run(_options: argparse.Namespace) -> None:
    heading = ["Operations a rank", "Recording MiB", "Largest process MiB", "All peaks added MiB"]
    print_table("The supervisor's peak memory, for two ranks", [heading, *map(measure, LENGTHS)])
