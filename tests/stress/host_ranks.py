"""The ranks of test_hosts.py. Each host forks its own, and the store is on host 0."""

import os
import select
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist


def sleep(seconds):
    """libfaketime 0.9.10 breaks time.sleep() when it leaves the monotonic clock alone."""
    select.select([], [], [], seconds)


def step(pair, delay_s=0):
    sleep(0.02 + delay_s)
    dist.all_reduce(torch.ones(256), group=pair)
    dist.all_reduce(torch.ones(4096))


def train(first_rank, size, steps, odd_rank, fault):
    """`fault` is late, absent or link. Only a job with a late rank ends by itself."""
    rank = first_rank + int(os.environ["RANK"])
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size))
    del os.environ["NCCL_HOSTID"]
    dist.init_process_group("gloo", "env://", timedelta(seconds=120))
    pair, _ = dist.new_subgroups(2)
    for _ in range(steps):
        step(pair, 0.15 if fault == "late" and rank == odd_rank else 0)
    Path(f"ready-{rank}").touch()
    if fault == "absent" and rank == odd_rank:
        sleep(600)
    while fault != "late":
        step(pair)
    sleep(0.2)
    dist.destroy_process_group()
