"""`run --hang-timeout`, `--kill-on-hang`, and the diagnosis of a job that fails."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from hangs import is_running, verdict_of, watched
from support import PLAYER, RINGSIDE, ringside, run
from tapes import JOB, KILLED, TAPES

KERNEL_EVENTS = {"RINGSIDE_KERNEL_EVENTS": "on"}
WATCH = ("--hang-timeout", 1)
KILL = (*WATCH, "--kill-on-hang")
QUIET = "no communication has progressed"


def pair(rank, script):
    return f"RANK={rank} WORLD_SIZE=2 {JOB} rank={rank} comms=1 ops=3 {script}"


def hung_pair(rank):
    return pair(rank, "sleep=60000" if rank else "hang sleep=60000")


def ranks_pids(folder):
    return [int(path.name.split("-")[-2]) for path in (folder / "recording").glob("[!.]*")]


@pytest.mark.parametrize(
    "options", ["--kill-on-hang", *(f"--hang-timeout={s}" for s in ("0", "-1", "5m", "nan"))]
)
def test_bad_options(options):
    assert "--hang-timeout" in ringside("run", options, "true", status=2).stderr.splitlines()[0]


def test_each_silence_is_told_once_and_idleness_is_not_killed(tmp_path):
    script = ["size=1", "comms=1", "pause", "ops=3", "pause", "sleep=1500"]
    with watched(tmp_path, *KILL, JOB, *script, **KERNEL_EVENTS) as job:
        for _ in range(2):
            job.wait_for("no rank waits")
            print(file=job.process.stdin, flush=True)
        assert job.finish(0).count(QUIET) == 2


@pytest.mark.parametrize("script", ["rate=20 ops=80", "rate=5000 ops=20000"])
def test_a_busy_job_is_left_alone(tmp_path, script):
    command = ["--hang-timeout", 2, "--kill-on-hang", JOB, "size=1", "comms=1", *script.split()]
    with watched(tmp_path, *command, **KERNEL_EVENTS) as job:
        assert QUIET not in job.finish(0)


def test_killing_takes_the_stubborn_and_the_orphaned_and_no_bystander(tmp_path):
    script = f"trap '' TERM; ({hung_pair(1)} &); {hung_pair(0)}"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        with watched(tmp_path, *KILL, "sh", "-c", script, **KERNEL_EVENTS) as job:
            assert job.finish(124).count("never called all_reduce #4") == 1
        assert bystander.poll() is None
    assert [is_running(pid) for pid in ranks_pids(tmp_path)] == [False, False]


def test_a_job_is_not_ended_while_ranks_without_data_may_be_at_work(tmp_path):
    script = ["size=4", "comms=1", "ops=3", "hang", "pause"]
    with watched(tmp_path, *KILL, JOB, *script, **KERNEL_EVENTS) as job:
        job.wait_for("the job is not ended")
        print(file=job.process.stdin, flush=True)
        assert "Verdict: unknown" in job.finish(0)


def test_a_first_wait_for_ranks_that_never_came_is_a_hang(tmp_path):
    with watched(tmp_path, *KILL, JOB, "size=4", "comms=1", "hang", "sleep=60000") as job:
        job.finish(124)


@pytest.mark.parametrize("variables", [{}, {"RANK": 0, "WORLD_SIZE": 2}], ids=["alone", "a-task"])
def test_another_jobs_hang_in_the_same_folder_ends_nothing(tmp_path, variables):
    idle = [pair(rank, "sleep=5000").replace("comms=", "id=9 comms=") for rank in range(2)]
    with (
        watched(tmp_path, *KILL, "sh", "-c", f"{idle[0]} & {idle[1]}", **variables) as healthy,
        watched(tmp_path, "sh", "-c", f"{hung_pair(1)} & exec env {hung_pair(0)}") as hung,
    ):
        try:
            healthy.finish(0)
        finally:
            for pid in filter(is_running, ranks_pids(tmp_path)):
                os.kill(pid, signal.SIGKILL)
        hung.finish(KILLED)


def test_an_old_mismatch_that_completed_ends_nothing(tmp_path):
    ranks = [pair(rank, f"elements={8 + rank} ops=1 sleep=3000") for rank in range(2)]
    with watched(tmp_path, *KILL, "sh", "-c", " & ".join(ranks), **KERNEL_EVENTS) as job:
        assert "no rank waits" in job.finish(0)
    assert verdict_of(tmp_path / "recording")[0] == "size-mismatch"


@pytest.mark.parametrize("inner_folder", [[], ["-o", "inner"]], ids=["same-folder", "another"])
def test_a_run_inside_another_leaves_the_outer_armed(tmp_path, inner_folder):
    inner = [RINGSIDE, "run", *inner_folder, "--", "sh", "-c", f"{hung_pair(1)} & {hung_pair(0)}"]
    with watched(tmp_path, *KILL, "--", *inner, **KERNEL_EVENTS) as job:
        said = job.finish(124)
    assert "never called all_reduce #4" in said and "nothing was recorded" not in said


@pytest.mark.parametrize(("sent", "words"), [("SIGKILL", "has died"), ("SIGSTOP", "is held up")])
def test_a_watchdog_that_stops_working_says_so(tmp_path, sent, words):
    with watched(tmp_path, *WATCH, JOB, "size=1", "comms=1", "pause") as job:
        job.wait_for("no rank waits")
        children = Path(f"/proc/{job.process.pid}/task/{job.process.pid}/children")
        os.kill(int(children.read_text().split()[1]), getattr(signal, sent))
        job.wait_for(f"the watchdog {words}")
        print(file=job.process.stdin, flush=True)
        job.finish(0)


def test_a_long_job_is_watched_and_summed_up_in_bounded_memory(tmp_path):
    busy = "rate=900000 ops=1500000"
    script = f"{pair(1, f'{busy} sleep=60000')} & {pair(0, f'{busy} hang sleep=60000')}"
    command = ["/usr/bin/time", "-f", "%M", RINGSIDE, "run", "-o", tmp_path, *KILL]
    said = run(*command, "sh", "-c", script, env=KERNEL_EVENTS, status=124).stderr
    assert "never called all_reduce #1500004" in said
    kept, lost = re.search(r"(\d+) operations, (\d+) lost", said).groups()
    assert int(kept) + int(lost) == 3_000_007
    assert int(said.split()[-1]) < 50 << 10


def test_wrappers_that_share_a_folder_speak_once_and_all_end(tmp_path):
    slurm = {"SLURM_JOB_ID": 1, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 2, "SLURM_NTASKS": 2}
    with ExitStack() as stack:
        jobs = [
            stack.enter_context(
                watched(
                    tmp_path,
                    *("--hang-timeout", 2, "--kill-on-hang", "env", *hung_pair(rank).split()),
                    **slurm | KERNEL_EVENTS | {"SLURM_PROCID": rank, "SLURM_LOCALID": rank},
                )
            )
            for rank in range(2)
        ]
        said = [job.finish(124) for job in jobs]
    assert "".join(said).count("never called all_reduce #4") == 1


def test_a_stopped_rank_is_told_from_a_dead_one(tmp_path):
    stopped, waiting = pair(1, "hang sleep=300 signal=19"), hung_pair(0)
    script = f"{stopped} & one=$!; {waiting} & sleep 5; kill -9 $one $!; wait; exit 1"
    with watched(tmp_path, "sh", "-c", script, **KERNEL_EVENTS) as job:
        assert "Rank 1" in job.finish(1)
    assert verdict_of(tmp_path / "recording") == ("stalled", [1])


def test_a_stopped_rank_is_named_within_a_short_timeout(tmp_path):
    script = (
        f"{pair(1, 'hang sleep=100 signal=19')} & one=$!; {hung_pair(0)} & read _; kill -9 $one $!"
    )
    with watched(tmp_path, *WATCH, "sh", "-c", script, **KERNEL_EVENTS) as job:
        try:
            job.wait_for("Verdict")
        finally:
            print(file=job.process.stdin, flush=True)
        assert re.search(r"Rank 1 .* stopped running altogether", job.finish(0))


def test_a_hang_is_named_after_the_disk_has_filled(tmp_path):
    if run("unshare", "-rm", "mount", "-t", "tmpfs", "none", tmp_path, status=None).returncode:
        pytest.skip("needs permission to mount a tmpfs in a private namespace")
    # Once the disk is full the job is busy, then idle, each for longer than the timeout.
    busy = "sleep=700 growth=977 rate=8000 ops=12000 sleep=2500"
    script = f"{pair(1, f'{busy} sleep=20000')} & {pair(0, f'{busy} hang sleep=20000')} & "
    script += f"until [ $(ls {tmp_path}/out/*/state-0 | wc -l) = 2 ]; do sleep 0.1; done; "
    script += f"cat /dev/zero >{tmp_path}/filler; wait"
    shell = 'mount -t tmpfs -o size=32m none "$0" && exec "$@"'
    command = [RINGSIDE, "run", "-o", tmp_path / "out", *KILL, "sh", "-c", script]
    result = run(
        "unshare", "-rm", "sh", "-c", shell, tmp_path, *command, env=KERNEL_EVENTS, status=124
    )
    assert result.stderr.count("never called all_reduce #12004") == 1


def test_a_lone_rank_that_fails_is_told_of_no_others(tmp_path):
    script = [JOB, "size=1", "comms=1", "ops=3", "exit=3"]
    said = ringside("run", "-o", tmp_path, *script, env=KERNEL_EVENTS, status=3).stderr
    assert "rank 0's own output." in said
    assert "other" not in said


def test_a_failure_is_diagnosed_unasked(tmp_path):
    command = [PLAYER, "--virtual", TAPES / "hang-missing"]
    result = ringside("run", "-o", tmp_path, *command, env=KERNEL_EVENTS, status=KILLED)
    assert "never called all_reduce #6" in result.stderr


@pytest.mark.parametrize("status", [0, 3])
def test_a_failure_outside_communication_takes_one_line(tmp_path, status):
    script = ["sh", "-c", f"{JOB} size=1 comms=1 ops=3 finalize; exit {status}"]
    result = ringside("run", "-o", tmp_path, *script, env=KERNEL_EVENTS, status=status)
    assert ("was not stuck" in result.stderr) == bool(status)
    assert "Verdict" not in result.stderr
