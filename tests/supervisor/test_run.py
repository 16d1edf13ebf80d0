"""`ringside run` around real processes that record with the real library."""

import contextlib
import os
import pty
import shutil
import signal
import subprocess
import sys

import pytest

from support import BUILD, RINGSIDE, environment, report, ringside, run

JOB = BUILD / "bin" / "ringside-job"

# Prints the signals that it gets, one a line, until SIGTERM. It takes them one by one, promptly.
LISTENER = """
import signal
wanted = {signal.SIGINT, signal.SIGUSR1, signal.SIGHUP, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (got := signal.sigwait(wanted)) != signal.SIGTERM:
    print(got.name, flush=True)
raise SystemExit(9)
"""

# A file system that stops answering: mkdir never returns for a path with "stalled" in it.
STALL = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>
int mkdir(const char *path, unsigned mode)
{
    while (strstr(path, "/stalled"))
        pause();
    return ((int (*)(const char *, unsigned))dlsym(RTLD_NEXT, "mkdir"))(path, mode);
}
"""


@contextlib.contextmanager
def started(folder, *command):
    words = [RINGSIDE, "run", "-o", folder, "--", *command]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        words, env=environment(), text=True, start_new_session=True, **pipes
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def rank_command(rank, size, *steps):
    steps = " ".join(steps or ["ops=10"])
    return f"RANK={rank} WORLD_SIZE={size} {JOB} size={size} rank={rank} comms=1 {steps}"


def record(folder, *commands, **options):
    return ringside("run", "-o", folder, "--", "sh", "-c", "\n".join(commands), **options)


def test_the_summary_counts_this_run_only(tmp_path):
    folder = tmp_path / "new" / "it's here"
    record(folder, rank_command(0, 1, "id=1", "ops=3"))
    result = record(folder, rank_command(0, 2), rank_command(1, 2))
    assert "recorded ranks 0 and 1: 20 operations, 0 lost" in result.stderr
    assert result.stdout == ""
    assert folder.stat().st_mode & 0o777 == 0o700
    advice = result.stderr.split("next: ringside")[1]
    assert run("sh", "-c", f"{RINGSIDE} {advice}").stdout


def test_the_default_folder_is_left_only_if_something_was_recorded(tmp_path):
    assert "no process loaded the plugin" in ringside("run", "true", cwd=tmp_path).stderr
    assert not any(tmp_path.iterdir())
    ringside("run", JOB, "size=1", "comms=1", "ops=4", cwd=tmp_path)
    (folder,) = tmp_path.glob("ringside-*")
    assert [rank["ops"] for rank in report(folder)["ranks"]] == [4]


def test_a_missing_rank_is_named(tmp_path):
    said = record(tmp_path, rank_command(0, 3), rank_command(2, 3)).stderr
    assert any("warning" in line and "rank 1" in line for line in said.splitlines())


def test_a_launcher_that_drops_variables_is_named_with_the_remedy(tmp_path):
    launcher = tmp_path / "mpirun"
    launcher.symlink_to(shutil.which("true"))
    said = ringside("run", "-o", tmp_path / "out", "--net", "--", launcher).stderr
    assert "-x RINGSIDE_DIR -x NCCL_PROFILER_PLUGIN -x PYTHONPATH -x RINGSIDE_NET" in said


def test_processes_that_cannot_reach_the_watcher_are_counted(tmp_path):
    assert "10 operations" in record(tmp_path, "unset RINGSIDE_WATCHER", rank_command(0, 1)).stderr


@pytest.mark.parametrize(
    ("script", "status"),
    [("exit 0", 0), ("exit 42", 42), ("kill -KILL $$", 137), ("kill -INT $$", -signal.SIGINT)],
)
def test_the_exit_status_is_passed_on(tmp_path, script, status):
    record(tmp_path, script, status=status)


def test_a_command_that_cannot_start(tmp_path):
    (tmp_path / "plain").touch()
    for name, status in (("absent", 127), ("plain", 126)):
        said = ringside("run", tmp_path / name, cwd=tmp_path, status=status).stderr
        assert said.startswith(f"ringside: cannot run {tmp_path / name}")
        assert said.count("\n") == 1


def test_the_job_inherits_what_it_would_have_without_run(tmp_path):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    for command in (
        ["grep", "^Sig[BI]", "/proc/self/status"],
        ["ls", "/proc/self/fd"],
        ["cat"],
        ["echo", "--help", "-o", "--", ""],
    ):
        options = {"input": "typed\n", "preexec_fn": unusual, "cwd": tmp_path}
        assert ringside("run", *command, **options).stdout == run(*command, **options).stdout


def test_signals_are_passed_on(tmp_path):
    with started(tmp_path, sys.executable, "-c", LISTENER) as process:
        assert process.stdout.readline() == "ready\n"
        for each in (signal.SIGINT, signal.SIGUSR1, signal.SIGHUP):
            process.send_signal(each)
            assert process.stdout.readline() == f"{each.name}\n"
        process.terminate()
        assert process.wait(60) == 9


def test_ctrl_c_arrives_once(tmp_path):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(RINGSIDE, ["ringside", "run", "-o", tmp_path, sys.executable, "-c", LISTENER])
    with open(terminal, "r+b", buffering=0) as screen:
        assert b"ready" in screen.readline()
        # While run is stopped, a second copy cannot merge with the terminal's own.
        os.kill(pid, signal.SIGSTOP)
        os.waitpid(pid, os.WUNTRACED)
        screen.write(b"\x03")
        assert b"SIGINT" in screen.readline()
        os.kill(pid, signal.SIGCONT)
        os.kill(pid, signal.SIGUSR1)
        assert b"SIGUSR1" in screen.readline()
        os.kill(pid, signal.SIGTERM)
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9


def test_run_ends_though_a_recording_daemon_lingers(tmp_path):
    daemon = rank_command(0, 1, "ops=5", "pause", "sleep=600000")
    with started(tmp_path, "sh", "-c", f"{daemon} 2>&- & read go") as process:
        assert process.stdout.readline() == "paused\n"
        process.stdin.write("\n")
        process.stdin.close()
        assert process.wait(60) == 0
        assert "5 operations" in process.stderr.read()


def test_the_job_outlives_run(tmp_path):
    with started(tmp_path, JOB, "size=1", "comms=1", "pause", "ops=6") as process:
        assert process.stdout.readline() == "paused\n"
        process.kill()
        process.communicate("\n", timeout=60)
    assert [rank["ops"] for rank in report(tmp_path)["ranks"]] == [6]


def kernel_keeps_exit_statuses():
    return tuple(map(int, os.uname().release.split("-")[0].split(".")[:2])) >= (6, 15)


@pytest.mark.parametrize("is_own_child", [True, False])
def test_a_killed_process_is_witnessed_and_finalized(tmp_path, is_own_child):
    if not (is_own_child or kernel_keeps_exit_statuses()):
        pytest.skip("needs Linux 6.15")
    job = f"{JOB} size=1 comms=1 ops=7 sleep=300 signal=9"
    record(tmp_path, f"exec {job}" if is_own_child else f"{job}; exit $?", status=137)
    assert not [path for path in tmp_path.rglob("*") if "ring" in path.name]
    (rank,) = report(tmp_path)["ranks"]
    assert (rank["ops"], rank["ending"], rank["signal"]) == (7, "signaled", 9)


def test_a_folder_that_cannot_be_made_gives_one_warning(tmp_path):
    (tmp_path / "file").touch()
    folder = tmp_path / "file" / "out"
    job = ['echo "plugin=$NCCL_PROFILER_PLUGIN"', "exit 5"]
    result = record(folder, *job, status=5)
    assert result.stdout == "plugin=\n"
    (warning,) = result.stderr.splitlines()
    assert f"cannot write to {folder}: Not a directory" in warning


def test_a_stalled_folder_gives_one_warning(tmp_path):
    library = tmp_path / "stall.so"
    run("gcc", "-shared", "-fPIC", "-o", library, "-xc", "-", "-ldl", input=STALL)
    result = record(tmp_path / "stalled", "echo ran; exit 5", env={"LD_PRELOAD": library}, status=5)
    assert result.stdout == "ran\n"
    (warning,) = result.stderr.splitlines()
    assert "does not answer" in warning


def test_a_node_of_a_torchrun_job_does_not_miss_the_others(tmp_path):
    said = ringside("run", "-o", tmp_path, "sh", "-c", rank_command(1, 2), "--nnodes=2").stderr
    assert "recorded rank 1 (this task's part)" in said
    assert "rank 0" not in said


def test_a_task_that_records_nothing_beside_others_says_so(tmp_path):
    def task(number, command):
        env = {"SLURM_JOB_ID": 1, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 3}
        return record(tmp_path, command, env=env | {"SLURM_PROCID": number}).stderr

    assert task(2, "true") == ""
    assert task(1, rank_command(1, 3)) == ""
    assert "no process of task 2" in task(2, "true")


MPIRUNS = {
    "mpirun.openmpi": "--allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo "
    "--mca plm isolated --host localhost:3",
    "mpirun.mpich": "-launcher fork -iface lo",
}
MPI_RANK = f"exec {JOB} size=3 rank=${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}} comms=1 ops=10"


@pytest.fixture(params=MPIRUNS)
def mpirun(request):
    if not shutil.which(request.param):
        pytest.skip(f"needs {request.param}")
    return [request.param, *MPIRUNS[request.param].split(), "-n", "3"]


def test_under_mpirun_each_launch_has_one_folder_and_one_summary(tmp_path, mpirun):
    for launches in (1, 2):
        said = run(*mpirun, RINGSIDE, "run", "sh", "-c", MPI_RANK, cwd=tmp_path).stderr
        assert said.count("ringside: recorded") == 1
        assert "recorded rank 0 (this task's part): 10 operations" in said
        assert "ranks 1" not in said
        assert len(list(tmp_path.iterdir())) == launches
    for folder in tmp_path.iterdir():
        assert [(r["rank"], r["ops"]) for r in report(folder)["ranks"]] == [
            (0, 10),
            (1, 10),
            (2, 10),
        ]


def test_around_mpirun(tmp_path, mpirun):
    said = ringside("run", "-o", tmp_path, *mpirun, "sh", "-c", MPI_RANK).stderr
    assert "recorded ranks 0-2: 30 operations" in said
