"""PyTorch jobs of two ranks on one GPU, forked from a process that has imported PyTorch."""

from __future__ import annotations

import argparse
import importlib
import multiprocessing
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import torch
from torch.distributed import distributed_c10d as c10d

from harness import RECORDER, ROOT, Variant
from turns import compare_variants

RANKS = 2
# Makes a rank's work, which gives a turn's timings each time that it is called.
Preparer = Callable[[], Callable[[], list[float]]]


def serve(
    prepare: Preparer, rank: int, environment: dict[str, str], scratch: Path, driver: Connection
) -> None:
    os.environ.update(environment, RANK=str(rank))
    if "NCCL_MULTI_RANK_GPU_ENABLE" not in environment:
        os.environ["NCCL_HOSTID"] = f"node{rank}"
    if environment["NCCL_PROFILER_PLUGIN"] == str(RECORDER):
        # What `ringside run` does as PyTorch is imported, which here was before the fork.
        sys.path.append(str(RECORDER.parent / "ringside/site"))
        importlib.import_module("ringside_probe").install(c10d)
    torch.cuda.set_device(0)
    c10d.init_process_group("nccl", f"file://{scratch}/store", rank=rank, world_size=RANKS)
    turn = prepare()
    while driver.recv():
        driver.send(turn())


class Ranks:
    def __init__(self, prepare: Preparer, environment: dict[str, str], scratch: Path) -> None:
        self.pipes = []
        self.ranks = []
        for rank in range(RANKS):
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("fork").Process(
                target=serve, args=(prepare, rank, environment, scratch, theirs)
            )
            process.start()
            theirs.close()
            self.pipes.append(ours)
            self.ranks.append(process)

    def ask(self) -> None:
        for pipe in self.pipes:
            pipe.send(True)

    def answer(self) -> list[float]:
        return [max(column) for column in zip(*(pipe.recv() for pipe in self.pipes))]

    def close(self) -> None:
        for process in self.ranks:
            process.kill()
            process.join()


def compare_on_gpu(
    title: str, columns: Sequence[str], prepare: Preparer, options: argparse.Namespace, turns: int
) -> None:
    """To use another NCCL, or to count the interposer in, start this with it in LD_PRELOAD."""
    # DDP loads this slow module; do it once, before the forks, and without starting CUDA.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    importlib.import_module("torch._dynamo")
    sys.path.append(str(ROOT / "tests/gpu"))
    sharing = importlib.import_module("sharing")
    with sharing.running_at_once() as at_once:
        settings = at_once | sharing.transport_for(None)
        off = settings | {"RINGSIDE_DIR": ""}
        variants = [
            Variant("no probe", None, off),
            Variant("ringside", RECORDER, settings),
            *(Variant(path.name, path.resolve(), off) for path in options.plugins),
        ]
        launch = partial(Ranks, prepare)
        compare_variants(title, columns, launch, variants, turns=turns, rounds=options.rounds)
