"""Durations against torch.profiler's from the same run, with default settings."""

from collections import Counter
from itertools import groupby

import pytest

from gpu.sharing import running_at_once

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)

STEPS = {"ddp": 60, "tree": 60, "fsdp": 25, "tp": 20, "pp": 20, "moe": 20}


@pytest.fixture(scope="module")
def at_once():
    with running_at_once() as variables:
        yield variables


def launches(rows):
    """One row for each kernel: the messages of a batch share theirs, and its times."""
    batches = groupby(rows, lambda row: row["end_ns"] if row["peer"] is not None else id(row))
    return [next(batch) for _, batch in batches]


def judge(row, kernel_us):
    if row["start_ns"] is None or row["end_ns"] is None:
        return "none"
    error_us = (row["end_ns"] - row["start_ns"]) / 1e3 - kernel_us
    if abs(error_us) <= max(10, 0.02 * kernel_us):
        return "right"
    print(f"{row['op']} #{row['seq']} by {row['source']}: {kernel_us:.0f} us, {error_us:+.0f}")
    return "wrong"


@pytest.mark.parametrize("layout", STEPS)
def test_durations_are_the_profilers(on_nccl, at_once, tmp_path, layout):
    env = at_once | ({"NCCL_ALGO": "allreduce:tree"} if layout == "tree" else {})
    job = on_nccl.run(
        "gpu.training:profiled", tmp_path, layout, STEPS[layout], ranks=4, env=env, limit_s=90
    )
    assert {row["state"] for row in job.rows()} == {"done"}
    found = Counter(
        judge(row, kernel_us)
        for rank, kernels_us in enumerate(job.values())
        for row, kernel_us in zip(launches(job.rows(rank)), kernels_us, strict=True)
    )
    print(layout, dict(found), dict(Counter(row["source"] for row in job.rows())))
    assert found["right"] >= 0.99 * found.total()
    assert not found["wrong"]
