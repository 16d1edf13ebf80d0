"""A plain DDP job on CPUs, in which the data loader of rank 2 is slow.

ringside run -- torchrun --nproc-per-node 4 examples/slow_loader.py
"""

import time

import torch
import torch.distributed as dist

STEPS, BATCH, WIDTH = 30, 32, 256
SLOW_RANK, DELAY_S = 2, 0.05


def collate(samples: list[torch.Tensor]) -> torch.Tensor:
    if dist.get_rank() == SLOW_RANK:
        time.sleep(DELAY_S)  # as if reading from a busy disk
    return torch.stack(samples)


def main() -> None:
    dist.init_process_group("gloo")
    torch.manual_seed(dist.get_rank())
    samples = torch.randn(STEPS * BATCH, WIDTH)
    loader = torch.utils.data.DataLoader(samples, BATCH, collate_fn=collate)
    layers = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(4)))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    metrics = dist.new_group(group_desc="metrics")
    for step, batch in enumerate(loader):
        loss = (model(batch) - batch).square().mean()
        loss.backward()
        total = loss.detach()
        dist.all_reduce(total, group=metrics)
        optimizer.step()
        optimizer.zero_grad()
        if dist.get_rank() == 0 and step % 10 == 0:
            print(f"step {step} loss {total.item() / dist.get_world_size():.4f}")
    del model  # PyTorch can deadlock when a model outlives its Gloo group
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
