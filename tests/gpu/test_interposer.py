"""The interposer on a real GPU. OLD_NCCL names a libnccl.so.2 from before 2.23."""

import os
import statistics
import sys
from pathlib import Path

import pytest

from hangs import under_torchrun, verdict_of, watched
from nccl_jobs import assert_every_call, calls, every_call, margins_ns, ranks_of, record
from support import ROOT, report, run
from tapes import rows_of
from torch_jobs import LOOPBACK, Launcher

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)

SAME = ("rank", "group", "seq", "op", "peer", "bytes", "site")


def build_job(library, folder):
    flags = [
        "-D_GNU_SOURCE",
        f"-I{ROOT}/include",
        f"-Wl,--disable-new-dtags,-rpath,{library.parent}",
    ]
    source = ROOT / "tests/interposer/job.c"
    run("cc", *flags, source, library, "-l:libcuda.so.1", "-ldl", "-o", folder / "job")
    return folder / "job"


@pytest.fixture
def old_job(tmp_path):
    if not os.environ.get("OLD_NCCL"):
        pytest.skip("needs OLD_NCCL")
    return build_job(Path(os.environ["OLD_NCCL"]).absolute(), tmp_path)


def lengths_us(rows):
    return [(row["end_ns"] - row["start_ns"]) / 1e3 for row in rows if row["source"]]


@pytest.mark.parametrize(
    ("case", "ranks"), [("ddp", 2), ("fsdp", 2), ("collectives", 4), ("batched_messages", 4)]
)
def test_a_pytorch_job_gets_the_plugins_counts(tmp_path, case, ranks):
    with Launcher(sys.executable, tmp_path / "launcher") as launcher:
        plugin, interposer = (
            launcher.run(
                f"gpu.torch_gpu_cases:{case}", tmp_path / name, ranks=ranks, env=env, limit_s=60
            ).rows()
            for name, env in [("plugin", {}), ("interposer", {"RINGSIDE_INTERPOSE": "on"})]
        )
    assert plugin
    assert [[row[key] for key in SAME] for row in interposer] == [
        [row[key] for key in SAME] for row in plugin
    ]
    assert {row["state"] for row in interposer} == {"done"}
    medians = [statistics.median(lengths_us(rows)) for rows in (plugin, interposer)]
    print(f"{case}: {len(plugin)} operations; median us by plugin and interposer: {medians}")


def test_a_c_job_gets_the_plugins_counts(tmp_path):
    maps = Path("/proc/self/maps").read_text().split()
    job = build_job(Path(next(word for word in maps if "/libnccl.so" in word)), tmp_path)
    plugin, interposer = (
        record(tmp_path / mode, job, "every_call", ranks=4, flags=["--interpose", mode], **LOOPBACK)
        for mode in ("auto", "on")
    )
    assert_every_call(interposer)
    for rank in range(4):
        assert sorted(calls(plugin, rank), key=str) == sorted(every_call(rank), key=str)


def test_a_pytorch_hang_is_named(tmp_path):
    command = ["--interpose", "on", "--hang-timeout", 5, "--"]
    command += under_torchrun(sys.executable, "absent", 4)
    with watched(tmp_path, *command, FAULT_DEVICE="cuda", **LOOPBACK) as job:
        job.wait_for("never called all_reduce #3")
        assert verdict_of(tmp_path / "recording") == ("absent", [2])
    assert "events" in {row["source"] for row in rows_of(tmp_path / "recording")}


@pytest.mark.parametrize("variables", [{}, {"NCCL_COMM_BLOCKING": 0}], ids=["blocking", "not"])
def test_old_nccl_is_recorded(tmp_path, old_job, variables):
    recording = record(tmp_path, old_job, "every_call", ranks=4, **LOOPBACK, **variables)
    assert_every_call(recording)
    version = report(recording)["ranks"][0]["versions"]["nccl"]
    assert int(version.split(".")[1]) < 23


def test_old_nccls_times_lie_between_the_call_and_the_wait(tmp_path, old_job):
    recording = record(tmp_path, old_job, "paced", **LOOPBACK)
    after_calls, before_waits = zip(*margins_ns(recording, 0), strict=True)
    print("ns after the calls:", after_calls, "before the waits' ends:", before_waits)
    assert min(after_calls) > -100_000 and min(before_waits) > -500_000


def test_old_nccls_capture_is_not_disturbed(tmp_path, old_job):
    rows = rows_of(record(tmp_path, old_job, "capture", **LOOPBACK), 0)
    assert [(row["seq"], row["state"]) for row in rows] == [(seq, "done") for seq in (1, 2, 3)]


def test_old_nccls_hang_is_named(tmp_path, old_job):
    command = ["--hang-timeout", 4, "--kill-on-hang", "--", *ranks_of(old_job, "absent", ranks=4)]
    with watched(tmp_path, *command, **LOOPBACK) as job:
        job.wait_for("never called all_reduce #3")
        print(job.finish(124))
    assert verdict_of(tmp_path / "recording") == ("absent", [2])
