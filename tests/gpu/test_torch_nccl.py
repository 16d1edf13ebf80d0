"""PyTorch's calls and NCCL's events become one operation, with a group, a site and GPU times."""

import sys
from collections import Counter

import pytest

from torch_jobs import Launcher

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)

STEPS = 4
GPU_SOURCES = {"events", "stamp_and_event"}


@pytest.fixture(scope="module")
def on_gpu(tmp_path_factory):
    def record(case, ranks=2):
        folder = tmp_path_factory.mktemp(case)
        return launcher.run(f"gpu.torch_gpu_cases:{case}", folder, ranks=ranks, limit_s=45)

    with Launcher(sys.executable, tmp_path_factory.mktemp("launcher")) as launcher:
        yield record


def assert_named_and_timed(job):
    """A launch on an idle stream has no times if its host was held up meanwhile."""
    timed = [row for row in job.rows() if row["source"]]
    assert len(timed) > len(job.rows()) / 2
    assert all(row["source"] in GPU_SOURCES and row["end_ns"] > row["start_ns"] for row in timed)
    for row in job.rows():
        assert (row["backend"], row["state"]) == ("nccl", "done"), row
        assert "_cases.py:" in row["site"], row


def test_ddp(on_gpu):
    job = on_gpu("ddp")
    job.assert_as_expected(ignore_other_sites=True)
    assert_named_and_timed(job)
    assert {row["description"] for row in job.report["collectives"]} == {"dp"}
    assert [(step["step"], step["ops"]) for step in job.report["steps"][2:]] == [(2, 1), (3, 1)]


def test_fsdp(on_gpu):
    job = on_gpu("fsdp")
    assert Counter((row["op"], row["bytes"]) for row in job.rows(0)) == {
        ("all_gather", 288): 4 * STEPS,
        ("reduce_scatter", 288): 2 * STEPS,
    }
    assert_named_and_timed(job)
    assert all(row["description"] for row in job.report["collectives"])
    assert job.report["step_time"]["count"] == STEPS


@pytest.mark.parametrize("case", ["collectives", "batched_messages"])
def test_each_call_is_one_operation(on_gpu, case):
    job = on_gpu(case, ranks=4)
    job.assert_as_expected()
    assert_named_and_timed(job)


def test_a_graph_counts_its_replays_and_not_its_capture(on_gpu):
    job = on_gpu("graph")
    assert job.values() == [[32.0] * 4] * 2
    for rank in range(2):
        assert sorted((row["seq"], row["replayed"], row["group"]) for row in job.rows(rank)) == [
            (seq, replayed, "0") for seq, replayed in enumerate("01110", 1)
        ]
