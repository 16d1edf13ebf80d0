"""The output folder or /dev/shm fails under a running job, on real file systems."""

import contextlib
import json
import os
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from private_node import busy_cores, holders_of, stalled, wait_until
from running_jobs import advance, assert_numbered, counts, files_in, finish, paused_job, resume
from support import RINGSIDE
from tapes import JOB, job, job_warnings, recording_into, rows_of

KERNEL_EVENTS = 0x40
ON_NODE = {"RINGSIDE_RING_DIR": "/dev/shm"}
EITHER_PLACE = pytest.mark.parametrize("where", [{}, ON_NODE], ids=["ring-in-folder", "on-node"])


def running_on(node, folder, script, **variables):
    return paused_job(folder, script, [*node.prefix, JOB], **variables)


def total_on(node, folder):
    """The operations that a report accounts for."""
    (rank,) = json.loads(node.ringside("report", folder, "--json").stdout)["ranks"]
    return rank["ops"] + rank["lost"]


@EITHER_PLACE
@pytest.mark.parametrize(("ending", "status"), [("exit=7", 7), ("signal=9", -9)])
def test_a_disk_that_fills(tmp_path, node, where, ending, status):
    disk = node.mount_tmpfs(tmp_path / "disk", "4m")
    script = f"comms=1 growth=977 ops=1000 pause rate=200000 ops=60000 {ending}"
    with running_on(node, disk / "out", script, RINGSIDE_MEMORY="1M", **where) as process:
        node.fill(disk)
        assert len(finish(process, status)) == 1
    assert total_on(node, disk / "out") == 61_000
    assert node.rings() == []
    node.run("rm", disk / "ballast")
    assert total_on(node, disk / "out") == 61_000
    assert node.litter() == []


@pytest.mark.parametrize("size", ["4k", "1400k"])
def test_a_disk_that_is_too_small(tmp_path, node, size):
    disk = node.mount_tmpfs(tmp_path / "disk", size)
    script = "comms=1 pause growth=977 rate=200000 ops=100000 finalize"
    with running_on(node, disk / "out", script, RINGSIDE_MEMORY="1M") as process:
        assert len(finish(process)) == 1
    assert total_on(node, disk / "out") == 100_000
    assert node.rings() == []
    node.resize(disk, "8m")
    assert total_on(node, disk / "out") == 100_000
    assert node.litter() == []


def test_recording_goes_on_once_there_is_room(tmp_path, node):
    disk = node.mount_tmpfs(tmp_path / "disk", "16m")
    script = "comms=1 pause ops=5000 sleep=300 pause sleep=300 rate=99000 ops=30000"
    with running_on(node, disk / "out", script) as process:
        node.fill(disk)
        advance(process)
        node.run("rm", disk / "ballast")
        assert len(finish(process)) <= 1
    node.run("cp", "-r", disk / "out", tmp_path / "copy")
    assert counts(tmp_path / "copy") == [(35_000, 0)]


@EITHER_PLACE
@pytest.mark.parametrize("successor", ["nothing", "file", "folder"])
def test_a_folder_that_is_removed(tmp_path, node, where, successor):
    out = tmp_path / "out"
    with running_on(node, out, "comms=1 ops=100 pause ops=5000 exit=7", **where) as process:
        wait_until(lambda: any(out.glob("*/state-*")))
        out.rename(tmp_path / "doomed")
        shutil.rmtree(tmp_path / "doomed")
        {"nothing": out.exists, "file": out.touch, "folder": out.mkdir}[successor]()
        assert len(finish(process, 7)) == 1
    node.ringside("report", out, status=None)
    assert node.litter() == []


@pytest.mark.parametrize("verb", ["run", "env", "report", "diagnose"])
def test_any_later_verb_collects_a_ring(tmp_path, node, verb):
    with running_on(node, tmp_path / "out", "comms=1 ops=9 pause", **ON_NODE):
        pass
    (ring,) = node.rings()
    ring.with_name(ring.name.replace(".ring", "-unmade.ring")).touch()
    other = tmp_path / "other"
    job(other, "comms=1 ops=1")
    words = {"run": ["-o", other, "--", "true"], "env": ["-o", other]}
    node.ringside(verb, *words.get(verb, [other]), status=None)
    assert node.litter() == []
    assert counts(tmp_path / "out") == [(9, 0)]


def test_doctor_changes_nothing(tmp_path, node):
    with running_on(node, tmp_path / "out", "comms=1 ops=9 pause", **ON_NODE):
        pass

    def facts():
        return {path: path.stat().st_mtime_ns for path in [*tmp_path.rglob("*"), *node.litter()]}

    before = facts()
    node.ringside("doctor", "-o", tmp_path / "out")
    assert facts() == before and node.rings()


def killed_on_a_full_disk(tmp_path, node, processes=1):
    disk = node.mount_tmpfs(tmp_path / "disk", "4m")
    with contextlib.ExitStack() as stack:
        script = "comms=1 ops=100 pause ops=5000 pause"
        jobs = [
            stack.enter_context(running_on(node, disk / f"out{i}", script, **ON_NODE))
            for i in range(processes)
        ]
        node.fill(disk)
        for process in jobs:
            advance(process)
    assert len(node.rings()) == processes
    return disk


def test_only_the_records_wait_on_the_node_for_a_full_disk(tmp_path, node):
    disk = killed_on_a_full_disk(tmp_path, node)
    node.ringside("env", "-o", tmp_path / "other")
    (pending,) = node.litter()
    assert pending.suffix == ".state"
    assert pending.stat().st_size < 32 * 5100
    assert pending.stat().st_mode & 0o777 == 0o600
    found = node.ringside("report", disk / "out0", "--json")
    assert [rank["ops"] for rank in json.loads(found.stdout)["ranks"]] == [5100]
    assert "tail-missing" not in found.stdout

    node.run("rm", disk / "ballast")
    node.ringside("env", "-o", tmp_path / "other")
    assert node.litter() == []
    node.run("cp", "-r", disk / "out0", tmp_path / "copy")
    assert counts(tmp_path / "copy") == [(5100, 0)]


def test_verbs_that_race_to_park_lose_nothing(tmp_path, node):
    disk = killed_on_a_full_disk(tmp_path, node, 4)
    folders = [disk / f"out{i % 4}" for i in range(12)]
    with ThreadPoolExecutor(len(folders)) as pool:
        assert set(pool.map(lambda folder: total_on(node, folder), folders)) == {5100}
        assert node.rings() == []
        node.run("rm", disk / "ballast")
        assert set(pool.map(lambda folder: total_on(node, folder), folders)) == {5100}
    assert node.litter() == []


def test_a_ring_stays_if_the_node_has_no_room_to_park_it(tmp_path, node):
    disk = killed_on_a_full_disk(tmp_path, node)
    node.resize("/dev/shm", "16m")
    node.fill("/dev/shm")
    assert total_on(node, disk / "out0") == 5100
    assert len(node.litter()) == len(node.rings()) == 1
    node.run("rm", disk / "ballast")
    assert total_on(node, disk / "out0") == 5100
    assert node.litter() == []


@pytest.mark.parametrize("harm", ["emptied", "cut", "folder removed"])
def test_a_pending_state_of_no_use_is_removed(tmp_path, node, harm):
    disk = killed_on_a_full_disk(tmp_path, node)
    node.ringside("env", "-o", tmp_path / "other")
    (pending,) = node.litter()
    if harm == "folder removed":
        node.run("rm", "-r", disk / "out0")
    else:
        os.truncate(pending, 100 * (harm == "cut"))
    node.ringside("env", "-o", tmp_path / "other")
    assert node.litter() == []


@pytest.mark.parametrize("verb", ["env", "run"])
def test_rings_leave_the_node_while_their_file_server_is_stalled(tmp_path, node, verb):
    server = node.mount_remote(tmp_path / "remote", tmp_path / "served")
    out = tmp_path / "remote" / "out"
    script = "comms=1 ops=300 pause"
    with running_on(node, out / "a", script), running_on(node, out / "b", script):
        assert len(node.rings()) == 2
    words = {"run": ["-o", out / "c", "--", "true"], "env": ["-o", tmp_path / "other"]}
    with stalled(server):
        node.ringside(verb, *words[verb])
        assert node.rings() == []
    assert [total_on(node, out / name) for name in "ab"] == [300, 300]
    assert node.litter() == []


def test_a_file_server_that_stalls(tmp_path, node, full, figure):
    """The job goes on, and so does a child that it forks."""
    server = node.mount_remote(tmp_path / "remote", tmp_path / "served")
    stall_ms = 8000 if full else 700
    during = f"ops=20000 sleep={stall_ms} fork=1 exit=0"
    script = f"comms=1 growth=1 ops=10 pause {during} pause ops=10 exit=7"
    with running_on(node, tmp_path / "remote" / "out", script) as process:
        assert len(node.rings()) == 1
        wait_until(lambda: any((tmp_path / "served").glob("out/*/state-*")))
        with stalled(server):
            advance(process)
        # An exit does not wait for a writer that has long been silent, so let it catch up.
        wait_until(lambda: counts(tmp_path / "served") == [(20_010, 0)])
        assert len(finish(process, 7)) == full  # a warning takes five seconds of silence
    assert node.litter() == []
    assert counts(tmp_path / "served") == [(20_020, 0)]
    assert_numbered(rows_of(tmp_path / "served"))
    figure(f"20,000 operations made during a stall of {stall_ms} ms, none lost")


def end_amid_a_stall(folder, node, chance):
    """The server stops at any point of the writer's work, so it may hold a request."""
    server = node.mount_remote(folder / "remote", folder / "served")
    ending, status = chance.choice([("exit=7", 7), ("signal=9", -9), ("exec exit=7", 7)])
    script = f"comms=1 growth=1 ops=200 pause rate=20000 ops=5000 {ending}"
    with running_on(node, folder / "remote" / "out", script) as process:
        wait_until(lambda: any((folder / "served").glob("out/*/log-*")))
        resume(process)
        time.sleep(chance.uniform(0, 0.2))
        with stalled(server):
            errors = process.communicate(timeout=60)[1]
            assert (process.returncode, errors.count("ringside: ") <= 1) == (status, True)
    assert total_on(node, folder / "remote" / "out") == 5200
    assert node.litter() == []
    assert_numbered(rows_of(folder / "served"))


def test_a_job_ends_while_its_file_server_is_stalled(tmp_path, node, full, seed, figure):
    rounds = 100 if full else 2
    with busy_cores() if full else contextlib.nullcontext():
        for number in range(rounds):
            (tmp_path / str(number)).mkdir()
            end_amid_a_stall(tmp_path / str(number), node, random.Random(f"{seed} {number}"))
    figure(f"{rounds} jobs ended on a loaded machine during a stall, and none lost a record")


def test_a_link_to_a_stalled_server_holds_neither_the_job_nor_env(tmp_path, node):
    server = node.mount_remote(tmp_path / "remote", tmp_path / "served")
    (tmp_path / "link").symlink_to("served/../remote")
    script = 'eval "$("$0" env -o "$1")" && "$2" comms=1 ops=500 signal=9; "$0" env'
    with stalled(server):
        node.run("sh", "-c", script, RINGSIDE, tmp_path / "link" / "out", JOB, timeout=60)
    assert total_on(node, tmp_path / "remote" / "out") == 500


def test_the_writing_process_is_no_child_of_the_job_and_may_be_killed(tmp_path, node):
    node.mount_remote(tmp_path / "remote", tmp_path / "served")
    script = "comms=1 growth=1 ops=300 pause ops=300 sleep=900 finalize"
    with running_on(node, tmp_path / "remote" / "out", script) as process:
        wait_until(lambda: any((tmp_path / "served").glob("out/*/state-*")))
        tasks = Path(f"/proc/{process.pid}/task")
        assert not any(path.read_text() for path in tasks.glob("*/children"))
        (writer,) = holders_of(tmp_path / "remote" / "out")
        assert writer != process.pid
        os.kill(writer, signal.SIGKILL)
        finish(process)
    assert counts(tmp_path / "served") == [(600, 0)]
    wait_until(lambda: not holders_of(tmp_path / "remote" / "out"))


def test_a_file_server_that_is_stalled_from_start_to_end(tmp_path, node, full_only, figure):
    server = node.mount_remote(tmp_path / "remote", tmp_path / "served")
    job(tmp_path / "other", "comms=1 ops=1")
    with stalled(server):
        began = time.monotonic()
        script = ["comms=1", "ops=500", "exit=7"]
        node.ringside("run", "-o", tmp_path / "remote" / "out", "--", JOB, *script, status=7)
        figure(f"`run` and the job were held for {time.monotonic() - began:.1f} s in all")
        assert total_on(node, tmp_path / "other") == 1
        assert node.rings() == []
    assert total_on(node, tmp_path / "remote" / "out") == 500
    assert node.litter() == []


def test_a_file_server_that_dies(tmp_path, node):
    server = node.mount_remote(tmp_path / "remote", tmp_path / "served")
    script = "comms=1 ops=10 pause ops=5000 exit=7"
    with running_on(node, tmp_path / "remote" / "out", script) as process:
        server.kill()
        server.wait()
        assert len(finish(process, 7)) == 1
    node.run("umount", "--no-canonicalize", tmp_path / "remote")
    node.run("mount", "--bind", tmp_path / "served", tmp_path / "remote")
    assert total_on(node, tmp_path / "remote" / "out") == 5010
    assert node.litter() == []


@pytest.mark.parametrize(
    ("version", "size", "is_on"), [(5, "64m", False), (5, "4g", True), (7, "64m", True)]
)
def test_kernel_events_need_room_in_dev_shm_before_v7(tmp_path, node, version, size, is_on):
    node.resize("/dev/shm", size)
    env = recording_into(tmp_path, RINGSIDE_KERNEL_EVENTS="auto")
    result = node.run(JOB, f"interface={version}", "comms=2", "mask", "ops=10", "finalize", env=env)
    assert bool(int(result.stdout) & KERNEL_EVENTS) == is_on
    assert ["/dev/shm" in line for line in job_warnings(result)] == [True] * (not is_on)
    assert counts(tmp_path) == [(10, 0)]


def test_a_small_dev_shm_is_left_to_nccl(tmp_path, node):
    node.resize("/dev/shm", "64m")
    node.mount_remote(tmp_path / "remote", tmp_path / "served")
    with running_on(node, tmp_path / "remote" / "out", "comms=1 ops=500 pause") as process:
        assert files_in(node.view("/dev/shm")) == []
        node.fill("/dev/shm")
        assert len(finish(process)) == 1
    assert counts(tmp_path / "served") == [(500, 0)]
    assert not [name for name in os.listdir("/tmp") if f"-{process.pid}-" in name]
