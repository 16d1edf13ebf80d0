"""SIGKILL at random moments: every committed operation is read back, and none is torn."""

import contextlib
import os
import random
import shutil
import signal
import struct
import subprocess
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from private_node import wait_until
from running_jobs import assert_numbered, counts, files_in, resume
from support import RINGSIDE, environment, ringside, run
from tapes import JOB, recording_into, rows_of

MOMENTS = ["start", "burst", "paced", "exit"]


class Victim:
    """A job in a process group of its own. The number decides its kind, and chance the rest."""

    def __init__(self, folder, number, chance):
        self.chance, self.moment = chance, MOMENTS[number % 4]
        self.threads = chance.choice([1, 2, 4])
        self.out, self.node, self.counter = folder / "out", folder / "node", folder / "counter"
        self.node.mkdir(parents=True)
        self.counter.write_bytes(bytes(8))
        self.where = {"RINGSIDE_RING_DIR": self.node} if number // 4 % 2 else {}
        self.launcher = [RINGSIDE, "run", "-o", self.out, "--"] if number // 8 % 2 else []

    def finished(self):
        return struct.unpack("Q", self.counter.read_bytes())[0]

    def script(self):
        """The ring has 32,768 slots, so only a paced job may go round it without a loss."""
        each = {"start": 8000, "burst": 8000, "paced": 100_000, "exit": 3000}[self.moment]
        rate = 50_000 // self.threads if self.moment == "paced" else 0
        return (
            f"interface={self.chance.randint(4, 7)} comms={self.threads} threads={self.threads} "
            f"growth=1 rate={rate} ops={each // self.threads} pause finalize"
        )

    def await_moment(self, process, longest):
        if self.moment == "start":
            wait_until(lambda: any(self.out.glob("*")))
            time.sleep(self.chance.uniform(0, 0.008))
        elif self.moment == "exit":
            assert process.stdout.readline() == "paused\n"
            resume(process)
            time.sleep(self.chance.uniform(0, 0.004))
        else:
            target = self.chance.randint(1, 6000 if self.moment == "burst" else longest)
            wait_until(lambda: self.finished() >= target)

    def kill(self, longest):
        """Returns whether the signal came in time."""
        variables = recording_into(self.out, JOB_COUNTER=self.counter, RANK=0, **self.where)
        with subprocess.Popen(
            [*self.launcher, JOB, *self.script().split()],
            env=environment(**variables),
            text=True,
            start_new_session=True,
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        ) as process:
            try:
                self.await_moment(process, longest)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.stdout.read()
            wait_until(lambda: not has_living_member(process.pid))
        assert process.returncode in (0, -signal.SIGKILL)
        return bool(process.returncode)


def has_living_member(group):
    """A process holds its ring until its last thread has gone, which its pipes do not show."""
    listing = run("ps", "-Lo", "stat=", "-s", group, status=None)
    return any(not state.startswith("Z") for state in listing.stdout.split())


def assert_whole(rows):
    """One communicator's operations. Only its last may be unfinished, or have no number yet."""
    *earlier, last = sorted(rows, key=lambda row: row["seq"] or len(rows))
    assert [row["seq"] for row in earlier] == list(range(1, len(rows)))
    assert_numbered([*earlier, last | {"seq": len(rows)}])
    assert last["seq"] == len(rows) or (last["seq"], last["state"]) == (None, "called")
    assert all(row["state"] == "done" and row["start_ns"] <= row["end_ns"] for row in earlier)


def read_back(victim):
    finished = victim.finished()
    status = ringside("report", victim.out, status=None, env=victim.where).returncode
    assert files_in(victim.node) == []
    if status == 2 and not finished:
        return 0
    rows, groups = rows_of(victim.out), defaultdict(list)
    assert finished <= sum(row["state"] == "done" for row in rows)
    assert len(rows) <= finished + victim.threads
    assert counts(victim.out) == [(len(rows), 0)]
    for row in rows:
        groups[row["group"]].append(row)
    for group in groups.values():
        assert_whole(group)
    return len(rows)


def test_kills(tmp_path, full, seed, figure):
    def kill_and_read(number):
        chance, folder = random.Random(f"{seed} {number}"), tmp_path / str(number)
        was_killed = False
        while not was_killed:
            victim = Victim(folder, number, chance)
            was_killed = victim.kill(40_000 if full and number % 5 == 0 else 8000)
            found = read_back(victim)
            shutil.rmtree(folder)
        return Counter(kills=1, ops=found, early=not found)

    with ThreadPoolExecutor(3) as pool:
        total = sum(pool.map(kill_and_read, range(1000 if full else 16)), Counter())
    figure(
        f"{total['kills']:,} kills, {total['early']} of them before the first operation; "
        f"{total['ops']:,} operations read back, none lost or torn"
    )
