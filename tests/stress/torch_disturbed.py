"""A Gloo job that waits halfway, so that a test can break something under it."""

import time
from pathlib import Path

import torch
import torch.distributed as dist

from torch_rank import batch, joined, layers


def train(steps):
    with joined() as rank:
        model = torch.nn.parallel.DistributedDataParallel(layers())
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        for step in range(steps):
            if step == steps // 4:
                Path(f"waiting-{rank}").touch()
                while not Path("go").exists():
                    time.sleep(0.01)
            optimizer.zero_grad()
            loss = model(batch(step)).square().mean()
            loss.backward()
            optimizer.step()
            dist.all_reduce(loss.detach())
        Path(f"trained-{rank}").touch()
        return [weight.tolist() for weight in model.parameters()]
