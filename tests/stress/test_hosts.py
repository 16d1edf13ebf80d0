"""A real Gloo job on hosts that share no name, clock or folder, read from a copy."""

import os
import random
import shutil
import signal
import time
from contextlib import ExitStack

import pytest

from hangs import diagnose, wait_until
from stress import hosts
from support import report, warning_codes
from torch_jobs import Launcher, python_with

RANKS_A_HOST = 2


class Cluster:
    def __init__(self, network, launchers, ahead_s):
        self.network, self.launchers, self.ahead_s = network, launchers, ahead_s
        self.size = RANKS_A_HOST * len(launchers)
        self.port = 29500

    def start(self, folder, *arguments):
        self.port += 1
        meeting = {"MASTER_ADDR": "192.0.2.1", "MASTER_PORT": self.port}
        self.folder, self.jobs = folder, []
        for number, launcher in enumerate(self.launchers):
            place = folder / f"host{number}", RANKS_A_HOST * number, self.size
            options = {"ranks": RANKS_A_HOST, "env": meeting, "skips_teardown": True}
            self.jobs.append(
                launcher.start("stress.host_ranks:train", *place, *arguments, **options)
            )

    def wait_until_ready(self):
        wait_until(lambda: len(list(self.folder.glob("*/ready-*"))) == self.size)

    def finish(self, status):
        for launcher, job in zip(self.launchers, self.jobs):
            assert set(launcher.wait(job).statuses) == {status}, job.output(0)
            shutil.copytree(job.recording, self.folder / "all", dirs_exist_ok=True)
        return self.folder / "all"

    def end_hang(self):
        """All are stopped first, or those that are killed last would see the others go."""
        time.sleep(3)
        for number in signal.SIGSTOP, signal.SIGKILL:
            for job in self.jobs:
                for pid in job.pids:
                    os.kill(pid, number)
        return self.finish(-signal.SIGKILL)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, full, seed):
    if cause := hosts.why_not():
        pytest.skip(cause)
    folder, chance = tmp_path_factory.mktemp("hosts"), random.Random(seed)
    ahead_s = [round(chance.uniform(-100, 100), 6) for _ in range(4 if full else 2)]
    with hosts.network(folder) as network, ExitStack() as stack:
        launchers = [
            stack.enter_context(
                Launcher(
                    python_with("torch-latest"),
                    folder,
                    prefix=network.add_host(f"host{number}", number, ahead),
                    modules=["torch_rank"],
                )
            )
            for number, ahead in enumerate(ahead_s)
        ]
        yield Cluster(network, launchers, ahead_s)


def test_counts_hosts_clocks_and_a_straggler(cluster, tmp_path, full, figure):
    steps, late = 100 if full else 12, cluster.size - 1
    cluster.start(tmp_path, steps, late, "late")
    together = cluster.finish(0)
    found = report(together)
    assert [(rank["rank"], rank["host"], rank["ops"], rank["lost"]) for rank in found["ranks"]] == [
        (rank, f"host{rank // RANKS_A_HOST}", 2 * steps, 0) for rank in range(cluster.size)
    ]
    assert sorted((row["bytes"], row["count"]) for row in found["collectives"]) == [
        *[(1024, steps)] * (cluster.size // 2),
        (16384, steps),
    ]
    errors = []
    for rank in found["ranks"]:
        true_us = 1e6 * (cluster.ahead_s[rank["rank"] // RANKS_A_HOST] - cluster.ahead_s[0])
        errors.append((abs(rank["clock_offset_us"] - true_us), rank["clock_error_us"]))
    # libfaketime reads the real clock anew for each answer, which blurs its own by microseconds.
    assert all(error <= bound + 10 and bound < 50_000 for error, bound in errors), errors
    assert [(one["rank"], one["cause"]) for one in found["stragglers"]] == [(late, "host")]
    assert not warning_codes(found) & {"missing-ranks", "tail-missing", "damaged", "clock-stepped"}
    assert diagnose(together)["verdict"] == "healthy"
    assert "missing-ranks" in warning_codes(report(cluster.jobs[0].recording))
    figure("worst clock error {:.0f} µs, with a bound of {:.0f} µs".format(*max(errors)))


def test_an_absent_rank(cluster, tmp_path, full_only):
    absent = cluster.size - 2
    cluster.start(tmp_path, 10, absent, "absent")
    cluster.wait_until_ready()
    found = diagnose(cluster.end_hang())
    assert (found["verdict"], found["culprits"]) == ("absent", [absent])
    assert f"host{absent // RANKS_A_HOST}" in found["answer"]


def test_a_cut_link(cluster, tmp_path, figure):
    """Gloo shows no transfers, so the cut cannot be placed, and nobody may be blamed for it."""
    cluster.start(tmp_path, 10, -1, "link")
    cluster.wait_until_ready()
    cluster.network.cut("host1")
    together = cluster.end_hang()
    cluster.network.mend("host1")
    found = diagnose(together)
    assert (found["verdict"], found["culprits"]) == ("stalled", []), found["answer"]
    assert found["blocked"] == list(range(cluster.size))
    assert [rank["lost"] for rank in report(together)["ranks"]] == [0] * cluster.size
    figure(found["answer"])
