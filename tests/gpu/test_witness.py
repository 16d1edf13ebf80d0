"""The witness counts replays in their order, and never gets in the job's way."""

import time

import pytest

from hangs import verdict_of, wait_until

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)

REPLAY = [
    ("all_reduce", 8192),
    ("all_reduce", 4096),
    ("all_to_all", 8192),
    ("broadcast", 64),
    ("all_reduce", 8 << 20),
    ("all_reduce", 2048),
]


def test_replays_and_calls_are_numbered_as_they_run(on_nccl, tmp_path):
    job = on_nccl.run("gpu.witness_cases:replays_among_calls", tmp_path, limit_s=30)
    assert job.values() == [2.0] * 2
    replay = [(*op, "1") for op in REPLAY]
    expected = [("all_reduce", 8192, "0"), ("all_to_all", 8192, "0")]
    expected += [*replay, ("all_reduce", 256, "0")] * 20 + replay
    for rank in range(2):
        rows = sorted(job.rows(rank), key=lambda row: row["seq"])
        assert [(row["op"], row["bytes"], row["replayed"]) for row in rows] == expected
        assert [row["seq"] for row in rows] == list(range(1, len(expected) + 1))
        assert {row["state"] for row in rows} == {"done"}
        assert all(row["end_ns"] > row["start_ns"] for row in rows if row["bytes"] == 8 << 20)
    assert verdict_of(job.recording) == ("healthy", [])


@pytest.mark.parametrize(
    ("case", "result", "count"),
    [("destroyed_stream", 4, 2), ("fork_amid_work", 4, 2), ("full_launch_queue", 2, 1501)],
)
def test_the_job_runs_as_without_it(on_nccl, tmp_path, case, result, count):
    job = on_nccl.run(f"gpu.witness_cases:{case}", tmp_path, limit_s=60)
    assert job.values() == [result] * 2
    assert [row["state"] for row in job.rows(0)] == ["done"] * count


def test_another_threads_capture_stays_valid(on_nccl, tmp_path):
    job = on_nccl.run("gpu.witness_cases:capture_on_another_thread", tmp_path, limit_s=30)
    assert job.values() == [2] * 2


@pytest.mark.parametrize("case", ["device_assert", "reset_device"])
def test_a_lost_context_ends_the_job_as_the_job_chooses(on_nccl, tmp_path, case):
    env = {"TORCH_NCCL_RETHROW_CUDA_ERRORS": 0}  # or PyTorch's watchdog may abort first
    job = on_nccl.run(f"gpu.witness_cases:{case}", tmp_path, env=env, limit_s=30, may_fail=True)
    assert job.statuses == [7, 7], job.output(0)
    assert case == "reset_device" or job.rows(0)[-1]["state"] != "done"


@pytest.mark.parametrize("how", ["free", "load", "launch"])
def test_a_rank_held_in_the_driver_is_not_taken_for_a_stuck_one(on_nccl, tmp_path, how):
    job = on_nccl.start("gpu.witness_cases:blocked_in_the_driver", tmp_path, how, limit_s=30)
    try:
        wait_until(
            lambda: len(list(job.recording.glob("*/catalog"))) == 2 and len(job.rows(0)) == 2
        )
        time.sleep(2)
        state = job.rows(0)[-1]["state"]
    finally:
        on_nccl.wait(job)
    print(how, state)
    assert state in ("running", "unverified")
