"""For torchrun: rank 1 fails twice, the job resumes from a checkpoint, rank 0 logs the truth."""

import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

STEPS, CHECKPOINT_EVERY = 40, 8
FAILURES = {0: 13, 1: 30}


def save_checkpoint(state, path):
    time.sleep(1)
    torch.save(state, path)


def main(folder):
    attempt, rank = int(os.environ["TORCHELASTIC_RESTART_COUNT"]), int(os.environ["RANK"])
    began = time.time()
    dist.init_process_group("gloo", f"file://{folder}/store{attempt}", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(32, 32))
    optimizer = torch.optim.Adam(model.parameters())
    first, saved = 0, folder / "checkpoint"
    if saved.exists():
        first, state = torch.load(saved, weights_only=True)
        optimizer.load_state_dict(state)
    with (folder / f"truth{rank}").open("a", buffering=1) as truth:
        print("began", began, file=truth)
        for step in range(first, STEPS):
            began = time.time()
            time.sleep(0.2)
            if rank == 1 and step == FAILURES.get(attempt):
                os.kill(os.getpid(), signal.SIGKILL)
            model(torch.ones(32)).sum().backward()
            optimizer.step()
            print(step, time.time() - began, file=truth)
            if (step + 1) % CHECKPOINT_EVERY == 0 and step + 1 < STEPS and rank == 0:
                save_checkpoint((step + 1, optimizer.state_dict()), saved)
        dist.barrier()
        print("ended", time.time(), file=truth)
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
