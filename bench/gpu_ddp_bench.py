"""The cost to a DDP step, with two ranks that share one GPU."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

import torch

from gpu_ranks import compare_on_gpu

LAYERS, WIDTH, BATCH = 8, 1024, 4096


def prepare() -> Callable[[], list[float]]:
    layers = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))
    model = torch.nn.parallel.DistributedDataParallel(layers.cuda(), bucket_cap_mb=8)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(BATCH, WIDTH, device="cuda")

    def step() -> list[float]:
        began, cpu_began = time.perf_counter(), time.process_time()
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
        return [1e3 * (time.perf_counter() - began), 1e3 * (time.process_time() - cpu_began)]

    return step


def run(options: argparse.Namespace) -> None:
    compare_on_gpu("DDP step", ["Step ms", "CPU ms"], prepare, options, turns=40)
