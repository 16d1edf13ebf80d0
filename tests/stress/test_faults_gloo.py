"""A real PyTorch job trains the same weights, to the bit, whatever happens to its recording."""

import contextlib
import json
import shlex
import shutil
import time

import pytest

from hangs import is_running
from private_node import stalled, wait_until
from support import ringside
from torch_jobs import VERSIONS, Launcher, python_with

TRAIN, STEPS = "stress.torch_disturbed:train", 600


@pytest.fixture(scope="module")
def weights(full_only, tmp_path_factory):
    """From a job that is not recorded."""
    folder = tmp_path_factory.mktemp("unrecorded")
    (folder / "go").touch()
    with Launcher(python_with("torch-latest"), folder, recorded=False) as launcher:
        return launcher.run(TRAIN, folder, STEPS).values()


@contextlib.contextmanager
def disturbed(node, folder, out, weights, warnings):
    """Yields while the ranks wait. Afterwards they must end as if nothing had happened."""
    python = folder / "python"
    python.write_text(
        f'#!/bin/sh\nexec {shlex.join([*node.prefix, python_with("torch-latest")])} "$@"\n'
    )
    python.chmod(0o700)
    with Launcher(python, folder) as launcher:
        job = launcher.start(TRAIN, folder, STEPS, env={"RINGSIDE_DIR": out}, limit_s=600)
        try:
            wait_until(lambda: len(list(folder.glob("waiting-*"))) == 2, 300)
            yield
        finally:
            (folder / "go").touch()
        assert launcher.wait(job).statuses == [0, 0]
    assert job.values() == weights
    assert all(len(job.warnings(rank)) in warnings for rank in range(2))


def assert_all_recorded(node, out):
    ranks = json.loads(node.ringside("report", out, "--json").stdout)["ranks"]
    assert [rank["ops"] >= 2 * STEPS and not rank["lost"] for rank in ranks] == [True, True]
    assert node.litter() == []


def test_a_disk_that_fills(tmp_path, weights, node):
    disk = node.mount_tmpfs(tmp_path / "disk", "32m")
    with disturbed(node, tmp_path, disk / "out", weights, {1}):
        node.fill(disk)
    assert_all_recorded(node, disk / "out")


def test_a_folder_that_is_removed(tmp_path, weights, node):
    node.mount_remote(tmp_path / "remote", tmp_path / "served")
    with disturbed(node, tmp_path, tmp_path / "remote" / "out", weights, {1}):
        assert len(node.rings()) == 2
        (tmp_path / "served" / "out").rename(tmp_path / "doomed")
        shutil.rmtree(tmp_path / "doomed")
    node.ringside("report", tmp_path / "remote" / "out", status=2)
    assert node.litter() == []


def test_a_file_server_that_stalls(tmp_path, weights, node):
    server = node.mount_remote(tmp_path / "remote", tmp_path / "served")
    with disturbed(node, tmp_path, tmp_path / "remote" / "out", weights, {0, 1}), stalled(server):
        (tmp_path / "go").touch()
        wait_until(lambda: len(list(tmp_path.glob("trained-*"))) == 2, 300)
    assert_all_recorded(node, tmp_path / "remote" / "out")


def test_a_small_dev_shm(tmp_path, weights, node):
    node.resize("/dev/shm", "64m")
    node.mount_remote(tmp_path / "remote", tmp_path / "served")
    with disturbed(node, tmp_path, tmp_path / "remote" / "out", weights, {1}):
        assert node.litter() == []
        node.fill("/dev/shm")
    assert_all_recorded(node, tmp_path / "remote" / "out")


def test_a_rank_that_reads_from_a_stalled_file_server(tmp_path, node):
    server = node.mount_remote(tmp_path / "remote", tmp_path / "served")
    shard = tmp_path / "remote" / "shard-17"
    python = python_with(VERSIONS[0])
    with Launcher(python, tmp_path, prefix=node.prefix) as launcher, stalled(server):
        job = launcher.start("failing_jobs:train", tmp_path / "job", "reads", str(shard))
        said = ""
        while "shard-17" not in said or "waited for storage" not in said:
            assert all(map(is_running, job.pids)), said
            said = ringside("diagnose", job.recording, status=None).stdout
            time.sleep(0.2)
    assert said.startswith("Rank 1 ")
    assert f"in the system call openat, on {shard}" in said
    assert "Cause: host-blocked" in said
