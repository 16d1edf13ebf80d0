"""The cost to a DDP step, with two ranks that share one GPU."""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import os
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path

import torch
from torch.distributed import distributed_c10d as c10d

from harness import RECORDER
from turns import compare

RANKS, LAYERS, WIDTH, BATCH = 2, 8, 1024, 4096


def load_torch_probe() -> None:
    """What `ringside run` does as PyTorch is imported, which here was before the fork."""
    sys.path.append(str(RECORDER.parent / "ringside/site"))
    importlib.import_module("ringside_probe").install(c10d)


def serve(rank: int, environment: dict[str, str], scratch: Path, driver: Connection) -> None:
    os.environ.update(environment, NCCL_HOSTID=f"node{rank}", RANK=str(rank))
    if environment["NCCL_PROFILER_PLUGIN"] == str(RECORDER):
        load_torch_probe()
    c10d.init_process_group("nccl", f"file://{scratch}/store", rank=rank, world_size=RANKS)
    layers = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(LAYERS)))
    model = torch.nn.parallel.DistributedDataParallel(layers.cuda(), bucket_cap_mb=8)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    batch = torch.randn(BATCH, WIDTH, device="cuda")
    while driver.recv():
        began, cpu_began = time.perf_counter(), time.process_time()
        model(batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
        driver.send((time.perf_counter() - began, time.process_time() - cpu_began))


class Training:
    def __init__(self, environment: dict[str, str], scratch: Path) -> None:
        self.pipes = []
        self.ranks = []
        for rank in range(RANKS):
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("fork").Process(
                target=serve, args=(rank, environment, scratch, theirs)
            )
            process.start()
            theirs.close()
            self.pipes.append(ours)
            self.ranks.append(process)

    def ask(self) -> None:
        for pipe in self.pipes:
            pipe.send(True)

    def answer(self) -> list[float]:
        elapsed, cpu = zip(*(pipe.recv() for pipe in self.pipes))
        return [1e3 * max(elapsed), 1e3 * sum(cpu) / RANKS]

    def close(self) -> None:
        for process in self.ranks:
            process.kill()
            process.join()


def run(options: argparse.Namespace) -> None:
    # DDP loads this slow module; do it once, before the forks, and without starting CUDA.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    importlib.import_module("torch._dynamo")
    compare("DDP step", ["Step ms", "CPU ms"], Training, 15, options)
