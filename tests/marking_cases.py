"""PyTorch jobs that use the Python package. Each runs on every rank."""

import ctypes
import os
import sys

import torch
import torch.distributed as dist

from support import BUILD
from torch_rank import batch, joined, layers

sys.path.insert(0, str(BUILD / "python"))
import ringside

STEPS = 3


def own_steps(marker, place, updates):
    """Each step has `updates` all-reduces and as many steps of the optimizer."""
    step = ringside.step
    if marker == "c":
        step = ctypes.CDLL(os.environ["NCCL_PROFILER_PLUGIN"]).ringside_step
    with joined():
        optimizer = torch.optim.SGD(layers().parameters(), lr=0.1)
        for _ in range(STEPS):
            for _ in range(updates):
                dist.all_reduce(torch.ones(4))
                if place == "before":
                    step()
                optimizer.step()
            if place == "after":
                step()


@ringside.range("decorated")
def doubled(x):
    return x * 2


def marked(x):
    with ringside.range("inside"):
        x = doubled(x).sin()
    ringside.step()

    @ringside.range("late")
    def finish(x):
        return x.cos()

    return finish(x)


def broken(x):
    with ringside.range("inside"):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()


def compiled():
    """Returns how many graphs were compiled."""
    graphs = []

    def backend(graph, _inputs):
        graphs.append(graph)
        return graph.forward

    with joined():
        whole = torch.compile(marked, backend=backend, fullgraph=True)
        in_two = torch.compile(broken, backend=backend)
        for step in range(STEPS):
            x = batch(step)
            sys.modules[f"imported_in_step_{step}"] = sys
            with ringside.range("outside"):
                assert torch.equal(whole(x), (x * 2).sin().cos())
                assert torch.equal(in_two(x), x.sin().cos())
            dist.all_reduce(x)
            ringside.step()
    return len(graphs)


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return STEPS

    @ringside.range("decode")
    def __getitem__(self, index):
        return torch.ones(4)


def ranges_in_workers():
    with joined():
        if not os.fork():
            Samples()[0]
            os._exit(0)
        os.wait()
        for x in torch.utils.data.DataLoader(Samples(), num_workers=1):
            dist.all_reduce(x)
            ringside.step()
