"""Seeded Gloo programs that pause anywhere, each under a watchdog of its own.

A program is a row of points. At each, ranks first make their calls and then wait, only for calls
of that point or an earlier one. All pause at the same point, so none waits meanwhile.
"""

import os
import random
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import torch
import torch.distributed as dist

from support import RINGSIDE

POINTS = 12
PAUSE_S = 2.6
SPARE_GROUPS = 2
HANGS = ["absent", "absent-sender", "awaited-later", "wrong-group"]


class Program:
    """Every rank draws the same program, and keeps its own part."""

    def __init__(self, seed, rank, size):
        self.chance, self.rank, self.size = random.Random(seed), rank, size
        self.calls, self.waits, self.works = defaultdict(list), defaultdict(list), {}
        self.groups = [dist.new_group() for _ in range(SPARE_GROUPS)]

    def point(self, first=0):
        return self.chance.randrange(first, POINTS)

    def begin(self, rank, point, key, call):
        if rank == self.rank:
            self.calls[point].append(lambda: self.works.__setitem__(key, call()))

    def finish(self, rank, point, key):
        if rank == self.rank:
            self.waits[point].append(lambda: self.works.pop(key).wait())

    def add_collective(self):
        root, point = self.chance.randrange(self.size), self.point()
        kind = torch.float32 if self.rank else torch.int32
        choices = [
            lambda: dist.all_reduce(torch.ones(8)),
            dist.barrier,
            dist.monitored_barrier,
            lambda: dist.broadcast(torch.ones(4, dtype=kind), root),
            lambda: dist.reduce(torch.ones(4), root),
            lambda: dist.all_gather_object([None] * self.size, "x" * 50 * self.rank),
        ]
        self.waits[point].append(self.chance.choice(choices))

    def add_async_collective(self, group):
        points = [self.point() for _ in range(self.size)]
        for rank, point in enumerate(points):
            self.begin(
                rank,
                point,
                group,
                lambda: dist.all_reduce(torch.ones(8), group=group, async_op=True),
            )
            self.finish(rank, self.point(max(points)), group)

    def add_message(self, tag):
        sender, receiver = self.chance.sample(range(self.size), 2)
        sent, posted = self.point(), self.point()
        source, room = self.chance.choice([sender, sender, None]), self.chance.choice([4, 40])
        self.begin(sender, sent, tag, lambda: dist.isend(torch.ones(4), receiver, tag=tag))
        self.begin(receiver, posted, tag, lambda: dist.irecv(torch.ones(room), source, tag=tag))
        for rank in (sender, receiver):
            self.finish(rank, self.point(max(sent, posted)), tag)

    def draw(self):
        for _ in range(self.chance.randint(1, 5)):
            self.add_collective()
        for group in self.groups[: self.chance.randint(0, SPARE_GROUPS)]:
            self.add_async_collective(group)
        for tag in range(self.chance.randint(0, 5)):
            self.add_message(tag + 100)

    def hang(self, kind):
        culprit, other = self.chance.randrange(self.size), dist.new_group()
        if kind == "wrong-group":
            dist.all_reduce(torch.ones(8), group=other if self.rank == culprit else None)
        elif self.rank == culprit:
            time.sleep(600)
        elif kind == "absent-sender":
            dist.recv(torch.ones(4), culprit)
        elif kind == "awaited-later":
            work = dist.all_reduce(torch.ones(8), async_op=True)
            time.sleep(0.3)
            work.wait()
        else:
            dist.barrier()

    def run(self, hangs):
        self.draw()
        stop, kind = self.point(), self.chance.choice(HANGS)
        for point in range(POINTS):
            if point == stop:
                self.hang(kind) if hangs else time.sleep(PAUSE_S)
            for action in self.calls[point] + self.waits[point]:
                action()
        dist.barrier()


def in_child(function, *arguments):
    if pid := os.fork():
        return pid
    status = 1
    try:
        status = function(*arguments)
    finally:
        os._exit(status)


def as_rank(seed, hangs, folder, rank, size):
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size))
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=size)
    Program(seed, rank, size).run(hangs)
    return 0


def under_watchdog(seed, hangs):
    """The ranks are forked from here, where PyTorch is loaded, with the variables of that `run`."""
    folder, size = Path(f"{seed}-{hangs}").absolute(), 2 + seed % 2
    folder.mkdir()
    command = [RINGSIDE, "run", "-o", folder / "recording", "--hang-timeout=1", "--kill-on-hang"]
    command += ["sh", "-c", 'echo "$RINGSIDE_WATCHER"; read _ || true']
    for name in ("RANK", "WORLD_SIZE"):
        del os.environ[name]
    with open(folder / "said", "w") as said:
        run = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=said)
    os.environ["RINGSIDE_WATCHER"] = run.stdout.readline().decode().strip()
    os.environ["RINGSIDE_DIR"] = str(folder / "recording")
    ranks = [in_child(as_rank, seed, hangs, folder, rank, size) for rank in range(size)]
    endings = [os.waitpid(pid, 0)[1] for pid in ranks]
    run.stdin.close()
    return run.wait() or any(endings)


def statuses(seeds, hangs, at_once):
    """By seed: 0 for a program that ended well, 124 for one that its watchdog ended."""
    running, found, waiting = {}, {}, list(seeds)
    while waiting or running:
        if waiting and len(running) < at_once:
            seed = waiting.pop()
            running[in_child(under_watchdog, seed, hangs)] = seed
        else:
            pid, status = os.wait()
            found[running.pop(pid)] = os.waitstatus_to_exitcode(status)
    return found
