"""A DDP loop on Gloo, with one fault planted in rank 1 at step 6."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

from torch_rank import joined, layers

CULPRIT, FAULT_STEP, STEPS = 1, 6, 12


class Shard(torch.utils.data.Dataset):
    def __init__(self, fault, is_culprit):
        self.fault, self.is_culprit = fault, is_culprit

    def __len__(self):
        lengths = {"short-data": FAULT_STEP, "extra-batch": STEPS + 1}
        return lengths.get(self.fault, STEPS) if self.is_culprit else STEPS

    def __getitem__(self, index):
        is_hit = self.fault == "all-workers" or (self.fault == "worker" and self.is_culprit)
        if is_hit and index == FAULT_STEP:
            time.sleep(60)  # at: worker all-workers
        return torch.ones(8)


class Stalls(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.clone()

    @staticmethod
    def backward(_, gradient):
        time.sleep(60)  # at: backward
        return gradient


def fill_memory(cgroup):
    Path(cgroup, "cgroup.procs").write_text(str(os.getpid()))
    time.sleep(2)
    held = []
    while True:
        held.append(b"x" * (1 << 20))


def misbehave(fault, path):
    if fault in ("raises", "finally", "all-raise"):
        raise ValueError("bad \x1b[31msample")  # at: raises finally all-raise
    if fault == "exits":
        sys.exit("the disk is full")  # at: exits
    if fault == "memory-error":
        torch.empty(1 << 46)  # at: memory-error
    if fault == "crashes":
        time.sleep(0.7)
        ctypes.string_at(0)
    if fault == "logs":
        dist.all_reduce(torch.ones(1))  # at: logs
    if fault == "reads":
        Path(path).read_bytes()  # at: reads
    if fault == "fills-memory":
        fill_memory(path)
    if fault == "all-told-to-stop":
        os.kill(os.getpid(), signal.SIGTERM)


def train(fault, path=None):
    with joined() as rank:
        model = torch.nn.parallel.DistributedDataParallel(layers())
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        shard = Shard(fault, rank == CULPRIT)
        loader = torch.utils.data.DataLoader(shard, num_workers=int("worker" in fault))
        try:
            for step, x in enumerate(loader):
                is_hit = step == FAULT_STEP and (rank == CULPRIT or fault.startswith("all-"))
                if is_hit:
                    misbehave(fault, path)
                if is_hit and fault == "skips":
                    continue
                y = Stalls.apply(model(x)) if is_hit and fault == "backward" else model(x)
                y.sum().backward()  # at: extra-batch
                optimizer.step()
        finally:
            if fault == "finally":
                dist.barrier()
        if fault != "extra-batch":
            dist.barrier()  # at: short-data skips


def wrong_shape():
    with joined() as rank:
        for step in range(STEPS):
            dist.broadcast(torch.ones(4 + (rank == CULPRIT and step == FAULT_STEP)), 0)


def groups_by_members():
    with joined() as rank:
        dist.all_reduce(torch.ones(1))
        for members in [0, 1], [2, 3], [0, 2], [1, 3]:
            if rank in members:
                dist.all_reduce(torch.ones(1), group=dist.new_group(members))


def write_checkpoint():
    time.sleep(0.25)  # at: checkpoint


def compute(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


def slow(fault):
    """For "hog", the culprit shares its core. Its peer sleeps, so other load cannot starve it."""
    with joined() as rank:
        model = torch.nn.parallel.DistributedDataParallel(layers())
        optimizer = torch.optim.SGD(model.parameters(), 0.01)
        hogs = []
        if fault == "hog":
            os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[rank]])
            spin = [sys.executable, "-S", "-c", "while True: pass"]
            hogs = [subprocess.Popen(spin) for _ in range(8 * (rank == CULPRIT))]
        try:
            for _ in range(20):
                compute(0.03) if hogs else time.sleep(0.05)
                if fault == "checkpoint" and rank == CULPRIT:
                    write_checkpoint()
                model(torch.ones(8)).sum().backward()
                optimizer.step()
        finally:
            for hog in hogs:
                hog.kill()


def start_again(store):
    """Rank 0 leaves, and the others go on as ranks 0 to 2, of which the first is slow."""
    with joined() as rank:
        for _ in range(10):
            dist.all_reduce(torch.ones(8))
    if rank == 0:
        return
    dist.init_process_group("gloo", f"file://{store}", rank=rank - 1, world_size=3)
    for _ in range(20):
        time.sleep(0.1 if rank == 1 else 0.01)
        dist.all_reduce(torch.ones(8))
    time.sleep(0.2)
