"""NCCL's reports where they mislead and no witness checks them: a time is right or unknown."""

import csv

import pytest

from hangs import verdict_of, watched
from support import BUILD, DATA, run
from tapes import recording_into, rows_of

QUIRKS = BUILD / "bin" / "ringside-quirks"
TIMED = ["none", "symmetric-replay", "many-channels", "slow-timer"]
UNTIMED = ["silent-broadcast", "nvls", "collnet"]
BOTH_RANKS = 'export WORLD_SIZE=2; RANK=0 "$@" & RANK=1 "$@" && wait $!'


def durations(rows):
    return [None if row["end_ns"] is None else row["end_ns"] - row["start_ns"] for row in rows]


@pytest.mark.parametrize("quirk", TIMED + UNTIMED)
def test_no_duration_is_wrong(tmp_path, quirk):
    for rank in range(2):
        output = run(QUIRKS, quirk, 0, env=recording_into(tmp_path, RANK=rank, WORLD_SIZE=2)).stdout
    truths = [int(line) for line in output.split()]
    rows = [r for r in rows_of(tmp_path, 1) if (r["op"], r["replayed"]) == ("all_reduce", "0")]
    expected = pytest.approx(truths, rel=0.01) if quirk in TIMED else [None] * len(truths)
    assert durations(rows) == expected
    assert not {row["state"] for row in rows_of(tmp_path)} & {"called", "queued", "running"}
    assert verdict_of(tmp_path) == ("healthy", [])


@pytest.mark.parametrize("quirk", TIMED + UNTIMED)
def test_an_idle_job_is_not_ended(tmp_path, quirk):
    command = ["sh", "-c", BOTH_RANKS, "sh", QUIRKS, quirk, 2500]
    with watched(tmp_path, "--hang-timeout", 1, "--kill-on-hang", "--", *command) as job:
        job.finish(0)


def test_a_transfer_that_is_reported_after_its_kernel_keeps_the_operation_open(tmp_path):
    command = ["sh", "-c", BOTH_RANKS, "sh", QUIRKS, "late-transfer", 60_000]
    with watched(tmp_path, "--hang-timeout", 1, "--kill-on-hang", "--", *command) as job:
        job.finish(124)
    assert verdict_of(tmp_path / "recording")[0] == "stalled"


def test_a_real_recording_whose_counters_drifted_has_no_wrong_duration():
    """Its first broadcast put NCCL's stamps out of step. The profiler began after the job."""
    folder = DATA / "drifted"
    with open(folder / "kernels.tsv") as lines:
        kernels = list(csv.DictReader(lines, delimiter="\t"))
    for rank in range(4):
        truths = [
            1000 * float(kernel["duration_us"])
            for kernel in kernels
            if int(kernel["rank"]) == rank and "AllReduce" in kernel["kernel"]
        ]
        rows = [row for row in rows_of(folder / "input", rank) if row["op"] == "all_reduce"]
        for found, truth in zip(durations(rows)[-len(truths) :], truths, strict=True):
            assert found is None or found == pytest.approx(truth, rel=0.02, abs=10_000)
        assert not {row["state"] for row in rows} & {"queued", "running"}
    assert verdict_of(folder / "input") == ("healthy", [])
