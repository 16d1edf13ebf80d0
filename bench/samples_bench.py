"""What sampling costs a training loop: CPU time, disk space and step time, on and off by turns."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness import RINGSIDE, print_table
from torch_bench import python_with_torch
from turns import LOOPBACK, change

SECONDS = 20
LOOP = """
import os, sys, time, glob, torch, torch.distributed as dist

def sampler_ns():
    tasks = [t for t in glob.glob("/proc/self/task/*") if "-sample" in open(t + "/comm").read()]
    return sum(int(open(task + "/schedstat").read().split()[0]) for task in tasks)

def stored():
    files = glob.glob(os.environ["RINGSIDE_DIR"] + "/*/*")
    return sum(os.path.getsize(f) for f in files if "log-" in f or f.endswith("catalog"))

def train(seconds):
    began, steps = time.perf_counter(), 0
    while time.perf_counter() < began + seconds:
        model(torch.randn(8, 16, 64)).sum().backward()
        steps += 1
    return (time.perf_counter() - began) / steps

dist.init_process_group("gloo", f"file://{sys.argv[1]}/store", rank=0, world_size=1)
layer = torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6)
train(5)
before = sampler_ns(), stored()
step = train(float(sys.argv[2]))
print(step, sampler_ns() - before[0], stored() - before[1])
"""


def measure(mode: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(RINGSIDE), "run", "-o", str(Path(folder, "out")), "--samples", mode, "--"]
        command += [python_with_torch(), "-c", LOOP, folder, str(SECONDS)]
        said = subprocess.check_output(
            command, env=os.environ | LOOPBACK, stderr=subprocess.DEVNULL
        )
        return [float(word) for word in said.split()]


def run(options: argparse.Namespace) -> None:
    rounds = [(measure("off"), measure("on")) for _ in range(options.rounds)]
    off, on = (list(zip(*side)) for side in zip(*rounds))
    grown = statistics.median(on[2]) - statistics.median(off[2])
    print_table(
        f"Sampling a transformer's loop on the CPU: {options.rounds} rounds of {SECONDS} s.",
        [
            ["Share of a core", "MiB an hour", "Step ms, off", "Change, on"],
            [
                f"{statistics.median(on[1]) / SECONDS / 1e7:.3f}%",
                f"{grown * 3600 / SECONDS / 2**20:.2f}",
                f"{statistics.median(off[0]) * 1e3:.2f}",
                change(on[0], off[0]),
            ],
        ],
    )
