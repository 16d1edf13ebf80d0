"""Each planted failure of a real Gloo job gets its rank, cause and step, and the user's line."""

import json
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from hangs import diagnose, is_running, wait_until, watched
from support import ROOT, ringside
from torch_jobs import LOOPBACK, VERSIONS, python_with

SOURCE = (ROOT / "tests" / "failing_jobs.py").read_text().splitlines()
MISMATCH = ("op-mismatch", "size-mismatch")


def place_of(fault):
    lines = (n for n, line in enumerate(SOURCE, 1) if fault in line.partition("# at:")[2].split())
    return f"failing_jobs.py:{next(lines)}"


def settle(launcher, job, is_ripe):
    """The diagnosis after the job has ended, or has been killed once `is_ripe` held of it."""

    def is_over():
        if not any(map(is_running, job.pids)):
            return True
        said = ringside("diagnose", job.recording, "--json", status=None).stdout
        return said and is_ripe(json.loads(said))

    try:
        wait_until(is_over)
    finally:
        for pid in job.pids:
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
        launcher.wait(job)
    return diagnose(job.recording)


@pytest.mark.parametrize(
    ("fault", "verdicts", "culprits", "cause", "step"),
    [
        ("raises", ["died"], [1], "exception", 6),
        ("finally", MISMATCH, [1], "exception", 6),
        ("all-raise", ["failed"], [0, 1, 2], "exception", 6),
        ("memory-error", ["died"], [1], "host-memory", 6),
        ("logs", MISMATCH, [1], "branch", 6),
        ("skips", MISMATCH, [1], "branch", 6),
        ("short-data", MISMATCH, [1], "uneven-data", 6),
        ("extra-batch", MISMATCH, [1], "uneven-data", 12),
        ("worker", ["absent"], [1], "data-loader", 6),
        ("all-workers", ["stuck"], [], "data-loader", 6),
        ("backward", ["absent"], [1], "host-blocked", 6),
    ],
)
def test_a_failure(launcher, tmp_path, fault, verdicts, culprits, cause, step):
    def is_ripe(found):
        is_held = found["verdict"] in verdicts and (found["blocked"] or not culprits)
        return is_held and found["cause"]["kind"] == cause and place_of(fault) in found["answer"]

    job = launcher.start("failing_jobs:train", tmp_path, fault, ranks=3, limit_s=30)
    found = settle(launcher, job, lambda found: fault != "all-raise" and is_ripe(found))
    assert found["verdict"] in verdicts, found["answer"]
    assert (found["culprits"], found["cause"]["kind"], found["step"]) == (culprits, cause, step)
    assert place_of(fault) in found["answer"]
    assert ("shape" in " ".join(found["advice"])) is False
    text = ringside("report", job.recording).stdout
    assert text.startswith("The job ")
    assert "\x1b" not in text + ringside("diagnose", job.recording, status=1).stdout


def test_the_odd_stack_comes_first(launcher, tmp_path):
    job = launcher.start("failing_jobs:train", tmp_path, "backward", ranks=3)
    found = settle(launcher, job, lambda found: found["culprits"] and len(found["stacks"]) == 2)
    assert [stack["ranks"] for stack in found["stacks"]] == [[1], [0, 2]]
    assert found["stacks"][0]["frames"][0]["function"] == "backward"


def test_a_message_to_sys_exit_is_kept_with_its_line(launcher, tmp_path):
    job = launcher.run("failing_jobs:train", tmp_path, "exits", ranks=3, may_fail=True)
    found = diagnose(job.recording)
    own = found["stacks"][0]
    assert (found["culprits"], own["exception"]) == ([1], "SystemExit: the disk is full")
    assert f"{Path(own['frames'][0]['file']).name}:{own['frames'][0]['line']}" == place_of("exits")


def test_a_wrong_shape(launcher, tmp_path):
    job = launcher.start("failing_jobs:wrong_shape", tmp_path, ranks=3, limit_s=20)
    found = settle(launcher, job, lambda found: found["culprits"] == [1])
    assert (found["culprits"], found["cause"]["kind"]) == ([1], "shape")


def test_groups_that_only_their_members_make_blame_no_rank_or_link(launcher, tmp_path):
    job = launcher.start("failing_jobs:groups_by_members", tmp_path, ranks=4, limit_s=20)
    found = settle(launcher, job, lambda found: found["verdict"] == "op-mismatch")
    assert (found["culprits"], found["cause"]["kind"]) == ([], "group-setup")
    assert "new_group" in found["advice"][0]


def test_a_slow_rank_gets_its_line_a_flame_chart_and_no_blame_for_its_host(launcher, tmp_path):
    job = launcher.run("failing_jobs:slow", tmp_path, "checkpoint")
    loss = job.report["losses"][0]
    assert (loss["ranks"], loss["condition"]) == ([1], None)
    assert loss["where"] == f"write_checkpoint ({place_of('checkpoint')})"
    assert loss["where"] in job.spans(1, "stack")
    assert loss["where"] not in job.spans(0, "stack")


def test_a_rank_that_a_cpu_hog_starves(launcher, tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two cores")
    (straggler,) = launcher.run("failing_jobs:slow", tmp_path, "hog").report["stragglers"]
    assert (straggler["rank"], straggler["condition"]) == (1, "cpu_wait_percent")


def under_run(folder, *options, fault, path=None):
    call = f"import failing_jobs; failing_jobs.train({fault!r}, {path and str(path)!r})"
    script = 'for rank in 0 1 2; do RANK=$rank "$0" -c "$1" & done; wait; exit 1'
    command = ["sh", "-c", script, python_with(VERSIONS[0]), call]
    variables = LOOPBACK | {"WORLD_SIZE": 3, "PYTHONPATH": ROOT / "tests"}
    return watched(folder, *options, "--", *command, **variables)


@pytest.mark.parametrize(
    ("fault", "verdict", "culprits", "cause"),
    [("crashes", "died", [1], "signal"), ("all-told-to-stop", "interrupted", [], "scheduler")],
)
def test_a_signal(tmp_path, fault, verdict, culprits, cause):
    with under_run(tmp_path, fault=fault) as job:
        job.finish(1)
    found = diagnose(tmp_path / "recording")
    assert (found["verdict"], found["culprits"]) == (verdict, culprits)
    assert found["cause"]["kind"] == cause


@pytest.fixture
def small_cgroup():
    """One of 64 MiB, below ours."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, own = line.split(":", 2)
        limit = {"memory": "memory.limit_in_bytes", "": "memory.max"}.get(controller)
        folder = Path(f"/sys/fs/cgroup/{controller}{own}/ringside-test-{os.getpid()}")
        with suppress(OSError):
            if limit and (folder.parent / limit).exists():
                folder.mkdir()
                (folder / limit).write_text(str(64 << 20))
                yield folder
                folder.rmdir()
                return
    pytest.skip("needs permission to make a memory cgroup")


def test_a_rank_that_the_kernel_kills_for_memory(tmp_path, small_cgroup):
    with under_run(tmp_path, fault="fills-memory", path=small_cgroup) as job:
        assert "The kernel killed rank 1 for want of memory" in job.finish(1)
    found = diagnose(tmp_path / "recording")
    assert (found["culprits"], found["cause"]["kind"]) == ([1], "host-memory")


def test_a_pause_with_no_waiter_is_ended_only_by_its_own_limit(tmp_path):
    options = "--hang-timeout", 10, "--kill-on-hang", "--stuck-timeout", 15
    with under_run(tmp_path, *options, fault="all-workers") as job:
        job.wait_for("but no rank waits")
        job.wait_for("Verdict: stuck")
        job.wait_for("has progressed for 15 s")
        assert place_of("all-workers") in job.finish(124)


@pytest.mark.parametrize("options", [["--stuck-timeout", 5], ["--samples", "often"]])
def test_bad_options(tmp_path, options):
    said = ringside("run", "-o", tmp_path, *options, "--", sys.executable, "-V", status=2).stderr
    assert options[0] in said
