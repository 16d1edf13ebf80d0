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
