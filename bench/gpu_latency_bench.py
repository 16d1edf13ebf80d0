"""The worst case for a probe: small all-reduces back to back, eager and in CUDA graphs.

Two ranks share one GPU over P2P. Ringside runs as `ringside run` has it, with the PyTorch probe.
"""

from __future__ import annotations

import argparse
import statistics
import time
from collections.abc import Callable

import torch
import torch.distributed as dist

from gpu_ranks import compare_on_gpu

BURST = 64


def median_us(work: Callable[[], object], operations: int, rounds: int) -> float:
    times = []
    for _ in range(rounds):
        torch.cuda.synchronize()
        began = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(1e6 * (time.perf_counter() - began) / operations)
    return statistics.median(times)


def burst(values: torch.Tensor, count: int) -> None:
    for _ in range(count):
        dist.all_reduce(values)


def prepare_eager() -> Callable[[], list[float]]:
    values = torch.zeros(2048, device="cuda")
    return lambda: [median_us(lambda: burst(values, BURST), BURST, 60)]


def prepare_graphs() -> Callable[[], list[float]]:
    values = torch.zeros(2048, device="cuda")
    graphs = {size: torch.cuda.CUDAGraph() for size in (BURST, 1)}
    burst(values, BURST)
    for size, graph in graphs.items():
        with torch.cuda.graph(graph):
            burst(values, size)
    return lambda: [median_us(graph.replay, size, 40) for size, graph in graphs.items()]


def run(options: argparse.Namespace) -> None:
    compare_on_gpu("8 KiB all-reduce", ["Eager µs"], prepare_eager, options, turns=6)
    columns = [f"In a graph of {BURST} µs", "In a graph of 1 µs"]
    compare_on_gpu("8 KiB all-reduce", columns, prepare_graphs, options, turns=6)
