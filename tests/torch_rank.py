"""What the functions that torch_jobs runs as ranks have in common."""

import os
import sys
import time
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist

EXPECTED = []
_KEPT_GROUPS = []


@contextmanager
def joined(backend="gloo", timeout_s=120):
    """Joins the job, and gives this rank's number."""
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store = f"file://{os.getcwd()}/store"
    dist.init_process_group(backend, store, timedelta(seconds=timeout_s), size, rank)
    # PyTorch deadlocks if DDP frees a Gloo group whose worker awaits the GIL to drop a tensor.
    _KEPT_GROUPS.append(dist.group.WORLD)
    yield rank
    time.sleep(0.05)
    dist.destroy_process_group()


def expect(op, size, group=None, peer=None, times=1):
    """Says that the caller's next line makes this operation."""
    caller = sys._getframe(1)
    site = f"{caller.f_code.co_filename}:{caller.f_lineno + 1}"
    name = (group or dist.group.WORLD).group_name
    EXPECTED.extend([[op, size, name, peer, site]] * times)


def layers(device="cpu"):
    """Two layers of 8 by 8 with biases: 288 bytes each."""
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)).to(device)


def batch(step, device="cpu"):
    return (torch.arange(32.0, device=device).reshape(4, 8) + step + dist.get_rank()).sin()
