"""What the PyTorch probe adds to a collective and to other operators, beside the Flight Recorder.

Each contender is a job of one rank, so that no time goes on waiting for another.
"""

from __future__ import annotations

import argparse
import importlib.util
import os
import shlex
import subprocess
import sys
from pathlib import Path

from harness import RINGSIDE, ROOT, Variant
from turns import compare_variants

WORKER = Path(__file__).with_name("torch_worker.py")
NO_FLIGHT_RECORDER = {"TORCH_FR_BUFFER_SIZE": "0"}
FLIGHT_RECORDER = {"TORCH_FR_BUFFER_SIZE": "2000"}
COLUMNS = ["All-reduce µs", "Its CPU µs", "Addition µs"]


def python_with_torch() -> str:
    if importlib.util.find_spec("torch"):
        return sys.executable
    return subprocess.check_output([ROOT / "scripts/venv", "torch-latest"], text=True).strip()


class Worker:
    def __init__(self, backend: str, environment: dict[str, str], scratch: Path) -> None:
        command = shlex.join([python_with_torch(), str(WORKER), backend, str(scratch)])
        setup = shlex.join([str(RINGSIDE), "env", "-o", str(scratch / "out")])
        prefix = ""
        if "RINGSIDE_TORCH" in environment:
            prefix = f'unset NCCL_PROFILER_PLUGIN; eval "$({setup})"; '
        self.process = subprocess.Popen(
            ["sh", "-c", f"{prefix}exec {command}"],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def ask(self) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), b"\n")

    def answer(self) -> list[float]:
        assert self.process.stdout
        timings = [float(word) for word in self.process.stdout.readline().split()]
        if len(timings) != len(COLUMNS):
            raise SystemExit(f"{WORKER} failed")
        return timings

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def measure(backend: str, options: argparse.Namespace) -> None:
    variants = [
        Variant("no probe", None, NO_FLIGHT_RECORDER),
        Variant("Flight Recorder", None, FLIGHT_RECORDER),
        Variant("ringside", None, {**NO_FLIGHT_RECORDER, "RINGSIDE_TORCH": "on"}),
    ]
    compare_variants(
        f"A 4-element all-reduce on {backend}, and an addition of tensors",
        COLUMNS,
        lambda environment, scratch: Worker(backend, environment, scratch),
        variants,
        turns=40,
        rounds=options.rounds,
    )


def run(options: argparse.Namespace) -> None:
    measure("gloo", options)
