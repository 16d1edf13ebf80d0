"""Diagnoses 1 GB logs of 4,096 ranks, beside `grep -c` for the watchdog's line."""

from __future__ import annotations

import argparse
import json
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

from harness import Cost, print_table, time_command, time_verb

RANKS = 4096
CULPRIT = 2077
BYTES = 10**9
TIMEOUT = "Watchdog caught collective operation timeout"


def training_line(rank: int, step: int, chance: random.Random) -> str:
    if chance.random() < 0.02:
        return f"\x1b[33m[rank{rank}]: model.py:88: UserWarning: this will be removed\x1b[0m\n"
    return (
        f"{rank:4}: [2026-03-01 10:{step % 60:02}:00] iteration {step:7}/ 500000 | consumed"
        f" samples: {step * 1024} | elapsed time per iteration (ms):"
        f" {chance.uniform(900, 990):.1f} |"
        f" lm loss: {chance.random():.6E} | grad norm: {chance.random():.3f} |\n"
    )


def nccl_line(rank: int, step: int, _: random.Random) -> str:
    who = f"node{rank // 8}:{1000 + rank % 8}:{1000 + rank % 8} [{rank % 8}] NCCL INFO"
    if not step:
        return (
            f"{who} comm 0x5a0 rank {rank} nranks {RANKS} cudaDev {rank % 8} busId 60"
            " commId 0xabc - Init COMPLETE\n"
        )
    return (
        f"{who} AllReduce: opCount {step - 1:x} sendbuff 0x7f3a5c000000 recvbuff 0x7f3a5c000000"
        f" count 1024 datatype 7 op 0 root 0 comm 0x5a0 [nranks={RANKS}] stream 0x55d0c8a3b2c0\n"
    )


def write_log(path: Path, line_of: Callable[[int, int, random.Random], str]) -> None:
    chance, step = random.Random(1), 0
    with path.open("w") as log:
        while log.tell() < BYTES:
            log.write("".join(line_of(rank, step, chance) for rank in range(RANKS)))
            step += 1
        for rank in chance.sample(range(RANKS), RANKS):
            if rank != CULPRIT:
                log.write(
                    f"[rank{rank}]:[E301 10:00:00.1 ProcessGroupNCCL.cpp:632] [Rank {rank}] "
                    f"{TIMEOUT}: WorkNCCL(SeqNum={step}, OpType=ALLREDUCE, NumelIn=1024, "
                    "NumelOut=1024, Timeout(ms)=600000) ran for 600031 milliseconds\n"
                )
        log.write(
            "slurmstepd: error: *** STEP 12.0 ON node0 CANCELLED AT 2026-03-01T10:01:00 ***\n"
        )


def time_ringside(path: Path) -> Cost:
    output, cost = time_verb("diagnose", path)
    if json.loads(output)["culprits"] != [CULPRIT]:
        raise SystemExit(f"wrong diagnosis: {output[:300]!r}")
    return cost


def run(options: argparse.Namespace) -> None:
    rows = [["log", "program", "MB/s", "peak MiB"]]
    for kind, line_of in ("training", training_line), ("NCCL's calls", nccl_line):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "slurm-12.out")
            write_log(path, line_of)
            turns = [
                (time_ringside(path), time_command(["grep", "-c", TIMEOUT, str(path)])[1])
                for _ in range(options.rounds)
            ]
            for program, costs in zip(("ringside", "grep -c"), zip(*turns)):
                speed = path.stat().st_size / min(costs).seconds / 1e6
                peak = max(cost.peak_bytes for cost in costs) / 2**20
                rows.append([kind, program, f"{speed:.0f}", f"{peak:.0f}"])
    print_table(f"From the page cache, the best of {options.rounds} rounds", rows)
