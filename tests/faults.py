"""Ranks that plant faults: in forks of torch_server.py, or as a script under torchrun."""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import torch
import torch.distributed as dist

from torch_rank import joined

SIZE = 4


def tensor(elements=1024):
    return torch.ones(elements, device=os.environ.get("FAULT_DEVICE", "cpu"))


def warm_up(*groups):
    for group in (*groups, None, None):
        dist.all_reduce(tensor(), group=group)
    tensor().sum().item()


def note(name):
    Path(f"{name}-{os.environ['RANK']}").write_text(f"{os.getpid()} {time.time()}")


def read_a_slow_file():
    time.sleep(600)


def absent(rank):
    warm_up()
    note("ready")
    if rank == 2:
        read_a_slow_file()
    dist.all_reduce(tensor())
    tensor().sum().item()


def absent_in_subgroup(rank):
    pair = [dist.new_group([0, 1]), dist.new_group([2, 3])][rank // 2]
    warm_up(pair)
    note("ready")
    if rank == 3:
        read_a_slow_file()
    dist.all_reduce(tensor(), group=pair)
    dist.all_reduce(tensor())


def absent_sender(rank):
    warm_up()
    note("ready")
    if rank:
        dist.recv(tensor(), rank - 1)
    if rank == 1:
        read_a_slow_file()
    if rank < SIZE - 1:
        dist.send(tensor(), rank + 1)
    dist.barrier()


def op_mismatch(rank):
    warm_up()
    note("ready")
    if rank == 1:
        dist.broadcast(tensor(), 0)
    dist.all_reduce(tensor())


def size_mismatch(rank):
    warm_up()
    note("ready")
    dist.all_reduce(tensor(64 if rank == 3 else 1024))


def deadlock(rank):
    other = dist.new_group()
    warm_up(other)
    note("ready")
    for group in (other, None) if rank == 0 else (None, other):
        dist.all_reduce(tensor(), group=group)


def died(rank):
    warm_up()
    note("ready")
    if rank == 1:
        time.sleep(0.3)
        os.kill(os.getpid(), signal.SIGKILL)
    dist.all_reduce(tensor())


def stalled(rank):
    """All make the call, and rank 2 is stopped inside it."""
    warm_up()
    if rank == 2:
        dist.all_reduce(tensor(), async_op=True)
        note("ready")
        os.kill(os.getpid(), signal.SIGSTOP)
    while not Path("ready-2").exists():
        time.sleep(0.05)
    time.sleep(0.5)
    note("ready")
    dist.all_reduce(tensor())


def timed_out(rank):
    """The victims give up and exit; the culprit stays."""
    warm_up()
    note("ready")
    if rank == 2:
        read_a_slow_file()
    options = dist.AllreduceOptions()
    options.timeout = options.timeout.__class__(seconds=2)
    with suppress(RuntimeError):
        dist.group.WORLD.allreduce([tensor()], options).wait()
    sys.exit(1)


def died_and_ended(rank):
    """The others end as soon as they notice, as if by a launcher, and leave no exit status."""
    with suppress(RuntimeError):
        died(rank)
    time.sleep(0.02)
    os.kill(os.getpid(), signal.SIGKILL)


def healthy(_rank):
    warm_up()
    note("ready")
    while True:
        dist.all_reduce(tensor())
        time.sleep(0.05)


def never_joins(rank):
    note("ready")
    if rank == 3:
        read_a_slow_file()
    with joined():
        pass


def plant_side_by_side(*names):
    """Splits the forked ranks into a job for each fault, each in the folder of its name."""
    number, rank = divmod(int(os.environ["RANK"]), SIZE)
    folder = Path(names[number]).resolve()
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(SIZE), RINGSIDE_DIR=f"{folder}/recording")
    if names[number] == "never_joins":
        never_joins(rank)
    with joined():
        globals()[names[number]](rank)


if __name__ == "__main__":
    backend = "nccl" if "FAULT_DEVICE" in os.environ else "gloo"
    os.environ["NCCL_HOSTID"] = f"node{os.environ['RANK']}"  # so that ranks may share a GPU
    dist.init_process_group(backend)
    globals()[sys.argv[1]](dist.get_rank())
