"""--gpu sees what torch.profiler sees in the same job."""

import json
import socket
import statistics
import sys
from collections import Counter

import pytest

from support import ROOT, report, ringside, warning_codes
from timelines import covered, overlap_of, spans_of
from torch_jobs import LOOPBACK, Launcher, recording_variables

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)

RUNS = 3
WINDOW = ("--gpu-steps", "3-10")


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    def start(case, is_profiled, *options):
        folder = tmp_path_factory.mktemp(case)
        env = recording_variables(folder / "recording", *options)
        return launcher.run(f"gpu.cupti_training:{case}", folder, is_profiled, env=env, limit_s=45)

    with Launcher(
        sys.executable, tmp_path_factory.mktemp("launcher"), env={"RINGSIDE_GPU": 0}
    ) as launcher:
        yield start


def traced(job, rank, *categories):
    events = json.loads((job.folder / f"trace-{rank}.json").read_text())["traceEvents"]
    return [event for event in events if event.get("cat") in categories]


def their_overlap(job, rank):
    parts = {True: [], False: []}
    for kernel in traced(job, rank, "kernel"):
        parts["nccl" in kernel["name"]].append((kernel["ts"], kernel["ts"] + kernel["dur"]))
    return 100 * overlap_of(parts[False], parts[True]) / covered(parts[True])


def our_overlap(job, rank):
    row = job.report["ranks"][rank]
    return 100 * row["overlap_us"] / row["comm_us"]


def names(events):
    return Counter(event["name"] for event in events)


@pytest.mark.parametrize("case", ["ddp", "experts"])
def test_counts_and_overlap_agree(train, case):
    runs = [(train(case, False, *WINDOW), train(case, True)) for _ in range(RUNS)]
    ours = [statistics.mean(our_overlap(job, rank) for rank in (0, 1)) for job, _ in runs]
    theirs = [statistics.mean(their_overlap(job, rank) for rank in (0, 1)) for _, job in runs]
    print(f"{case}: overlap {ours} against {theirs}; {runs[0][0].report['gpu']}")
    for our_job, their_job in runs:
        assert not {"lost-spans", "lost-gpu-events"} & warning_codes(our_job.report)
        for rank in (0, 1):
            kernels = spans_of(our_job.recording, "kernel", "comm_kernel", rank=rank)
            assert names(kernels) == names(traced(their_job, rank, "kernel"))
            copies = traced(their_job, rank, "gpu_memcpy", "gpu_memset")
            assert our_job.report["gpu"][rank]["copies"] == len(copies)
    spread = max(max(ours) - min(ours), max(theirs) - min(theirs))
    # Three runs may by chance fall closer together than the job's true spread.
    assert abs(statistics.mean(ours) - statistics.mean(theirs)) <= max(spread, 3)


def test_torch_profiler_after_us_is_warned(train):
    job = train("experts", True, "--gpu")
    assert "torch.profiler will get no GPU events" in job.output(0)
    assert not traced(job, 0, "kernel")
    assert job.report["gpu"][0]["comm_kernels"] == 4 * 12
    assert "lost-gpu-events" not in warning_codes(job.report)


def test_under_torchrun(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2]
    command = [*torchrun, "--master-port", port, ROOT / "tests/gpu/cupti_training.py", "experts"]
    ringside("run", "--gpu", "-o", "out", "--", *command, env=LOOPBACK, cwd=tmp_path)
    found = report(tmp_path / "out")
    assert [(row["rank"], row["comm_kernels"]) for row in found["gpu"]] == [(0, 48), (1, 48)]
    assert [(row["op"], row["ops"]) for row in found["exposed"]] == [("all_to_all", 96)]
    assert names(spans_of(tmp_path / "out", "nvtx"))["forward"] == 12
