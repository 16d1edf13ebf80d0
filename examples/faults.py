"""A DDP job on CPUs in which rank 1 goes wrong in step 5: it hangs, or it crashes.

torchrun --nproc-per-node 3 examples/faults.py hang|crash
"""

import sys
import time

import torch
import torch.distributed as dist

STEPS, FAULTY_RANK, FAULTY_STEP = 10, 1, 5


def upload_metrics() -> None:
    time.sleep(600)  # as if a server never answered


def read_batch(is_corrupt: bool) -> torch.Tensor:
    if is_corrupt:
        raise ValueError("shard 17 is corrupt")
    return torch.randn(32, 64)


def main(fault: str) -> None:
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(STEPS):
        goes_wrong = dist.get_rank() == FAULTY_RANK and step == FAULTY_STEP
        if goes_wrong and fault == "hang":
            upload_metrics()
        model(read_batch(goes_wrong and fault == "crash")).square().mean().backward()
        optimizer.step()


if __name__ == "__main__":
    main(sys.argv[1])
