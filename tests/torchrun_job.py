"""A job of three ranks on Gloo, for torchrun, with one fault in rank 1. It is not recorded."""

import datetime
import os
import signal
import sys
import time
import traceback

import torch
import torch.distributed as dist

CULPRIT, FAULT_STEP = 1, 3


def load_batch():
    raise ValueError("bad \x1b[31msample")


def misbehave(fault):
    if fault == "raises" or (
        fault == "restarts" and os.environ["TORCHELASTIC_RESTART_COUNT"] == "1"
    ):
        load_batch()
    if fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "sleeps":
        time.sleep(60)
    if fault == "mismatch":
        dist.broadcast(torch.ones(4), 0)
    if fault == "healthy":
        try:
            load_batch()
        except ValueError:
            traceback.print_exc()


def main(fault, store):
    restart = os.environ["TORCHELASTIC_RESTART_COUNT"]
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    # The timeout is short only where it is the point, since start-up counts against it.
    dist.init_process_group("gloo", f"file://{store}{restart}", rank=rank, world_size=size)
    dist.barrier()
    group = dist.new_group(timeout=datetime.timedelta(seconds=4)) if fault == "sleeps" else None
    for step in range(6):
        print(f"step {step} loss 0.5", flush=True)
        if step == FAULT_STEP and rank == CULPRIT:
            misbehave(fault)
        if step == FAULT_STEP and (fault, restart, rank) == ("restarts", "0", 2):
            raise KeyError("an earlier failure")
        dist.all_reduce(torch.ones(4), group=group)
    dist.barrier()
    # PyTorch 2.5 now and then hangs as it takes down a file store's groups.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
