"""--gpu on plain CUDA programs: copies, graphs, windows, rivals, exits and kills."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import RINGSIDE, ROOT, environment, report, ringside, run, warning_codes
from timelines import is_open, kernels, spans_of
from torch_jobs import recording_variables

if not shutil.which("nvcc") or not os.path.exists("/dev/nvidiactl"):
    pytest.skip("needs an NVIDIA GPU and nvcc", allow_module_level=True)

SPIN, WAIT = "spin(unsigned long long)", "wait_for(int volatile*)"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]
MPIRUN += ["--mca", "plm", "isolated"]  # needs no ssh


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    program = tmp_path_factory.mktemp("cuda") / "job"
    run("nvcc", "-arch=native", ROOT / "tests/gpu/cupti_job.cu", "-o", program, "-ldl")
    return program


def record(folder, *command, options=("--gpu",), env=None):
    return ringside("run", "-o", folder, *options, "--", *command, env=env, timeout=30)


def kill_after(folder, command, wait_s, *options):
    """Returns what the job printed. The wait starts with its first line."""
    env = environment(**recording_variables(folder, "--gpu", *options))
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        lines = [process.stdout.readline()]
        time.sleep(wait_s)
        process.kill()
        return lines + process.stdout.readlines()


@pytest.mark.parametrize("when", ["before", "in", "after"])
def test_copies_graphs_and_ranges_share_a_timeline(job, tmp_path, when):
    record(tmp_path, job, f"pause-{when}-capture")
    assert kernels(tmp_path) == {(SPIN, False): 12}
    assert [(span["name"], span["args"]["bytes"]) for span in spans_of(tmp_path, "copy")] == [
        ("memset", 8192),
        ("copy host to device", 4096),
        ("copy within device", 2048),
        ("copy device to host", 1024),
    ]
    (outer,) = spans_of(tmp_path, "nvtx")
    for span in spans_of(tmp_path, "kernel", "copy"):
        assert outer["ts"] < span["ts"] < span["ts"] + span["dur"] < outer["ts"] + outer["dur"]
    assert warning_codes(report(tmp_path)) <= {"peer-copies-unseen"}


@pytest.mark.parametrize("seed", range(3))
def test_no_order_of_copies_flushes_and_graphs_harms_the_job(job, tmp_path, seed):
    launched = record(tmp_path, job, "shuffled", env={"SEED": 7919 * (seed + 1)}).stdout.split()[0]
    assert kernels(tmp_path) == {(SPIN, False): int(launched)}


@pytest.mark.parametrize("case", ["second-context", "graph-after-reset"])
def test_a_later_context_may_start_with_a_graph(job, tmp_path, case):
    record(tmp_path, job, case)
    assert kernels(tmp_path) == {(SPIN, False): 13}


@pytest.mark.parametrize(("case", "count"), [("burst", 500000), ("reset", 15), ("unstuck", 104)])
def test_each_kernel_is_kept_once(job, tmp_path, case, count):
    record(tmp_path, job, case)
    found = report(tmp_path)
    assert found["gpu"][0]["kernels"] == count and not warning_codes(found)
    assert case == "burst" or set(kernels(tmp_path)) <= {(SPIN, False), (WAIT, False)}


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs mpirun")
@pytest.mark.parametrize("case", ["busy-exit", "stuck-exit"])
def test_exit_does_not_hang(job, tmp_path, case):
    command = [*MPIRUN, "-n", 2, RINGSIDE, "run", "--gpu", "-o", tmp_path, "--", job, case]
    output = run(*command, timeout=30).stdout
    assert time.monotonic() - float(output.rsplit("leaving", 1)[1]) < 6
    assert "tail-missing" not in warning_codes(report(tmp_path))
    for rank in range(2):
        if case == "busy-exit":
            assert kernels(tmp_path, rank) == {(SPIN, False): 100}
            assert len(spans_of(tmp_path, "copy", rank=rank)) > 10
        else:
            assert kernels(tmp_path, rank) == {(SPIN, False): 99, (WAIT, False): 1, (WAIT, True): 1}


def test_a_kill_shows_the_stuck_kernel(job, tmp_path):
    kill_after(tmp_path, [job, "stuck"], 2)
    assert kernels(tmp_path) == {(SPIN, False): 99, (WAIT, False): 1, (WAIT, True): 1}


def test_a_kill_loses_at_most_a_second(job, tmp_path):
    progress = [line.split() for line in kill_after(tmp_path, [job, "steady"], 4)]
    kept = kernels(tmp_path)[SPIN, False]
    lost_s = float(progress[-1][0]) - float(progress[min(kept, len(progress)) - 1][0])
    print(f"kept {kept} of {len(progress)} kernels; lost {lost_s:.2f} s")
    assert kept and lost_s < 1


def test_a_window_of_steps_holds_what_they_launch(job, tmp_path):
    print(record(tmp_path, job, "steps", options=["--gpu-steps", "3-4"]).stdout)
    assert kernels(tmp_path) == {(SPIN, False): 13 + 14}
    assert all(span["dur"] >= 9990 for span in spans_of(tmp_path, "kernel"))


def test_a_window_of_seconds(job, tmp_path):
    kill_after(tmp_path, [job, "steady"], 3.5, "--gpu-delay", "1", "--gpu-duration", "1")
    spans = spans_of(tmp_path, "kernel")
    assert spans[-1]["ts"] - spans[0]["ts"] == pytest.approx(1e6, rel=0.2)
    assert not any(map(is_open, spans))


def test_another_profiler_keeps_cupti(job, tmp_path):
    library = next(Path(shutil.which("nvcc")).resolve().parents[1].rglob("libcupti.so"))
    result = record(tmp_path, job, "rival", env={"RINGSIDE_CUPTI": library})
    assert result.stdout.split()[0] == "0" and "steps aside" in result.stderr
