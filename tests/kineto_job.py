"""A Gloo job that makes every call once a step, under PyTorch's profiler."""

import time

import torch
import torch.distributed as dist
from torch.profiler import ProfilerActivity, profile, record_function

from torch_rank import joined

SIZE = 2


def communicate(rank):
    def one(elements):
        return torch.ones(elements)

    def each(elements):
        return [one(elements) for _ in range(SIZE)]

    dist.all_reduce(one(10))
    dist.broadcast(one(20), 1)
    dist.reduce(one(30), 1)
    dist.all_gather(each(40), one(40))
    dist.all_gather_into_tensor(one(SIZE * 50), one(50))
    dist.reduce_scatter_tensor(one(60), one(SIZE * 60))
    dist.all_to_all_single(one(70), one(70))
    dist.gather(one(80), each(80) if rank == 1 else None, 1)
    dist.scatter(one(90), each(90) if rank == 1 else None, 1)
    (dist.recv if rank else dist.send)(one(100), 1 - rank)
    dist.barrier()


def train():
    optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], lr=0.1)
    with joined() as rank:
        with profile(activities=[ProfilerActivity.CPU], record_shapes=True, with_stack=True) as run:
            for _ in torch.utils.data.DataLoader([1, 2]):
                with record_function('say "hi"'):
                    communicate(rank)
                optimizer.step()
            # On Python 3.11 the profiler can crash if it stops just as a worker of Gloo's takes the
            # GIL to free a finished call's tensors.
            time.sleep(0.3)
        run.export_chrome_trace(f"trace-{rank}.json")
