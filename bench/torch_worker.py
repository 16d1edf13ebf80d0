"""torch_worker.py BACKEND FOLDER: prints one turn's timings for each line of input."""

import os
import sys
import time
from collections.abc import Callable

import torch
import torch.distributed as dist

CALLS = 300


def time_us(call: Callable[[], object], count: int) -> tuple[float, float]:
    """Elapsed time, and the CPU time of all threads, for each call."""
    began, cpu_began = time.perf_counter(), time.process_time()
    for _ in range(count):
        call()
    cpu = time.process_time() - cpu_began
    return 1e6 * (time.perf_counter() - began) / count, 1e6 * cpu / count


def main() -> None:
    backend, folder = sys.argv[1:]
    if backend == "gloo":
        # Waking a thread on another core costs more than what is measured, and varies more.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    dist.init_process_group(backend, f"file://{folder}/store", rank=0, world_size=1)
    tensor = torch.zeros(4, device="cuda" if backend == "nccl" else "cpu")
    operand = torch.zeros(4)
    while sys.stdin.readline():
        collective = time_us(lambda: dist.all_reduce(tensor), CALLS)
        addition, _ = time_us(lambda: operand.add_(operand), 10 * CALLS)
        print(*collective, addition, flush=True)


if __name__ == "__main__":
    main()
