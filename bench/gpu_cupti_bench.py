"""The cost of --gpu beside torch.profiler's, on a training step that is all small kernels."""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import os
import time
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from harness import RECORDER, Variant
from turns import compare_variants

LAYERS, WIDTH, STEPS_A_TURN, TURNS = 32, 64, 10, 7
GPU = {
    "RINGSIDE_GPU": "1",
    "CUDA_INJECTION64_PATH": str(RECORDER),
    "NVTX_INJECTION64_PATH": str(RECORDER),
}
VARIANTS = [
    Variant("no profiler", None),
    Variant("ringside --gpu", RECORDER, GPU),
    Variant("torch.profiler", None, {"ACTIVITIES": "CPU CUDA"}),
    Variant("torch.profiler, CUDA only", None, {"ACTIVITIES": "CUDA"}),
]


def serve(environment: dict[str, str], driver: Connection) -> None:
    """torch.profiler is never stopped, so the work that it leaves for then is not charged."""
    os.environ.update(environment)
    layers = (
        part for _ in range(LAYERS) for part in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU())
    )
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(WIDTH, WIDTH, device="cuda")
    names = environment.get("ACTIVITIES", "").split()
    activities = [getattr(torch.profiler.ProfilerActivity, name) for name in names]
    if activities:
        profiler = torch.profiler.profile(activities=activities)
        profiler.start()
    cpu_began = time.process_time()
    while driver.recv():
        began = time.perf_counter()
        for _ in range(STEPS_A_TURN):
            model(batch).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
        # CPU time runs on between turns, when background threads catch up.
        elapsed, cpu_ended = time.perf_counter() - began, time.process_time()
        driver.send((elapsed, cpu_ended - cpu_began))
        cpu_began = cpu_ended


class Training:
    def __init__(self, environment: dict[str, str], _scratch: Path) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(
            target=serve, args=(environment, theirs)
        )
        self.process.start()
        theirs.close()

    def ask(self) -> None:
        self.pipe.send(True)

    def answer(self) -> list[float]:
        return [1e3 * seconds / STEPS_A_TURN for seconds in self.pipe.recv()]

    def close(self) -> None:
        self.process.kill()
        self.process.join()


def run(options: argparse.Namespace) -> None:
    # Optimizers load this slow module; do it once, before the forks, and without starting CUDA.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    importlib.import_module("torch._dynamo")
    columns = ["Step ms", "CPU ms"]
    compare_variants(
        "Small kernels", columns, Training, VARIANTS, turns=TURNS, rounds=options.rounds
    )
