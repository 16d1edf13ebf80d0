"""Gloo jobs whose steps mostly sleep, so that their pace does not depend on the cores."""

import gc
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

from torch_rank import batch, joined, layers

SLOW_RANK = 2


def train(layout, cause, steps, work_s, delay_s):
    """`layout` is ddp, grid (two by two) or pipeline (two replicas of two stages)."""
    with joined() as rank:

        def delay(where):
            if where == cause and rank == SLOW_RANK:
                time.sleep(delay_s)

        def collate(_):
            delay("data_loader")
            return batch(0)

        rows = [dist.new_group(ranks) for ranks in ([0, 1], [2, 3])][rank // 2]
        columns = [dist.new_group(ranks) for ranks in ([0, 2], [1, 3])][rank % 2]
        model = layers()
        if layout == "ddp":
            model = torch.nn.parallel.DistributedDataParallel(model)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        gc.disable()
        gc.callbacks.append(lambda phase, _: phase == "start" and delay("gc"))
        for inputs in torch.utils.data.DataLoader(range(steps), collate_fn=collate):
            gc.collect(1)
            if layout == "pipeline" and rank % 2:
                dist.recv(inputs, rank - 1)
            delay("other")
            time.sleep(work_s / 2)
            if layout == "pipeline" and not rank % 2:
                dist.send(inputs, rank + 1)
            if layout == "grid":
                dist.all_reduce(inputs, group=rows)
            time.sleep(work_s / 2)
            model(inputs).sum().backward()
            if layout == "pipeline":
                (dist.send if rank % 2 else dist.recv)(inputs, rank ^ 1)
            if layout != "ddp":
                dist.all_reduce(inputs, group=columns)
            optimizer.step()


def train_side_by_side(*names):
    """Endless jobs of four ranks, each in the folder of its name: healthy, slow or hung."""
    number, rank = divmod(int(os.environ["RANK"]), 4)
    folder = Path(names[number]).resolve()
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    os.environ.update(RANK=str(rank), WORLD_SIZE="4", RINGSIDE_DIR=str(folder))
    delay_s = {"healthy": 0, "slow": 0.2, "hung": 3600}[folder.name]
    train("ddp", "data_loader", 10**6, 0.2, delay_s)


def lose(kind, steps=16, work_s=0.04):
    """Three ranks that lose about as much time as they work, in one way."""
    with joined() as rank:
        weights = torch.nn.Parameter(torch.ones(8))
        optimizer = torch.optim.SGD([weights], lr=0.01)

        def collate(_):
            time.sleep(work_s * (kind == "input"))
            return torch.ones(8)

        for step, inputs in enumerate(
            torch.utils.data.DataLoader(range(steps), collate_fn=collate)
        ):
            extra = {
                "imbalance": step % 3 == rank,
                "pause": 5 * (step % 5 == 4),
                "slowdown": 2 * (step >= steps // 2),
                "straggler": 3 * (rank == 1 and step % 3 == 1),
            }
            time.sleep(work_s * (1 + extra.get(kind, 0)))
            (weights * inputs).sum().backward()
            dist.all_reduce(weights.grad)
            optimizer.step()


def pass_around(late_s, steps=10, work_s=0.06):
    """A ring whose ranks compute while their messages are under way. Rank 1 may be late."""
    with joined() as rank:
        optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], lr=0.01)
        for _ in range(steps):
            time.sleep(late_s * (rank == 1))
            sending = dist.isend(torch.ones(8), (rank + 1) % 3)
            receiving = dist.irecv(torch.ones(8), (rank - 1) % 3)
            time.sleep(work_s)
            sending.wait()
            receiving.wait()
            optimizer.step()


def step_in_parts(steps):
    """As DeepSpeed does: one optimizer, stepped once for each group of parameters."""
    with joined():
        model = layers()
        optimizer = torch.optim.SGD([{"params": [p]} for p in model.parameters()], lr=0.01)
        groups = optimizer.param_groups
        for _ in range(steps):
            model(batch(0)).sum().backward()
            dist.barrier()
            for group in groups:
                optimizer.param_groups = [group]
                optimizer.step()
