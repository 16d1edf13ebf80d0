"""A report on a plain PyTorch profiler trace, beside Holistic Trace Analysis and json.load."""

from __future__ import annotations

import argparse
import gzip
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import RINGSIDE, ROOT, Cost, print_table

SAMPLE = ROOT / "tests/data/kineto/healthy/rank0.json.gz"
COPIES = 50

# Each peer is timed from within, so Python's start and its imports count for nothing.
TIMED = """
import os, resource, sys, time
{imports}
path = sys.argv[1]
began, used = time.perf_counter(), sum(os.times()[:4])
{work}
peak = max(resource.getrusage(who).ru_maxrss for who in (0, -1))
print(time.perf_counter() - began, sum(os.times()[:4]) - used, peak * 1024)
"""
JSON_LOAD = TIMED.format(imports="import json", work="trace = json.load(open(path, 'rb'))")
HTA = TIMED.format(
    imports="from hta.trace_analysis import TraceAnalysis",
    work="trace = TraceAnalysis(trace_dir=os.path.dirname(path))\n"
    "trace.get_temporal_breakdown(visualize=False)\n"
    "trace.get_comm_comp_overlap(visualize=False)",
)
# A child's peak memory starts at its parent's, so Ringside needs a small parent.
OURS = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], {}, file_actions=quiet), 0)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)
sys.exit(status != 0)
"""


def later(events: str, copy: int) -> str:
    """The events again, as the job would have made them so many windows on."""
    moves = {'"ts": ': 10**6, '"correlation": ': 10**5, '"External id": ': 10**5, "Step#": 5}
    return re.sub(
        f"({'|'.join(moves)})(\\d+)",
        lambda found: f"{found[1]}{int(found[2]) + copy * moves[found[1]]}",
        events,
    )


def write_long_trace(path: Path) -> None:
    head, opening, rest = gzip.decompress(SAMPLE.read_bytes()).decode().partition('Events": [')
    events, closing, tail = rest.rpartition("]")
    copies = ",".join(later(events.rstrip(), copy) for copy in range(COPIES))
    path.write_text(head + opening + copies + closing + tail)


def cost_of(*command: str | Path) -> Cost:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(result.stderr)
    return Cost(*map(float, result.stdout.split()[-3:]))


def measure(path: Path, options: argparse.Namespace) -> dict[str, Cost]:
    commands: dict[str, list[str | Path]] = {
        "ringside report --json": [sys.executable, "-Sc", OURS, RINGSIDE, "report", "--json"],
        "json.load": [options.hta or sys.executable, "-c", JSON_LOAD],
    }
    if options.hta:
        commands["Holistic Trace Analysis"] = [options.hta, "-c", HTA]
    rounds = [
        [cost_of(*command, path) for command in commands.values()] for _ in range(options.rounds)
    ]
    return {name: Cost(*map(min, zip(*costs))) for name, costs in zip(commands, zip(*rounds))}


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        if options.trace:
            shutil.copyfile(options.trace, path)
        else:
            write_long_trace(path)
        report = json.loads(subprocess.check_output([RINGSIDE, "report", "--json", path]))
        ops, size = sum(rank["ops"] for rank in report["ranks"]), path.stat().st_size
        costs = measure(path, options)
    ours = next(iter(costs.values()))
    print_table(
        f"A plain trace of {size / 1e6:.0f} MB and {ops} calls: least of {options.rounds} rounds",
        [
            ["reader", "ms", "CPU ms", "MB", "time, CPU and memory over ours"],
            *(
                [
                    name,
                    f"{cost.seconds * 1e3:.0f}",
                    f"{cost.cpu_seconds * 1e3:.0f}",
                    f"{cost.peak_bytes / 1e6:.0f}",
                    ", ".join(f"{theirs / own:.1f}" for theirs, own in zip(cost, ours)),
                ]
                for name, cost in costs.items()
            ),
        ],
    )
