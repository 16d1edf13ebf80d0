"""Clocks are aligned from the operations alone, to within the bound that the report states."""

import pytest

from accuracy import blamed, generated, judged, offset_errors, random_job, time_errors
from support import report, warning_codes
from tapes import play

TARGET_US = 10


def share(pairs, test):
    return sum(test(error, bound) for error, bound in pairs) / len(pairs)


@pytest.mark.parametrize(("chained", "usual_bound_us"), [("off", 50), ("on", 170)])
def test_offsets_of_seconds_with_drift_are_found_to_microseconds(chained, usual_bound_us):
    """The bound is about the quickest operation between two hosts, for each hop."""
    jobs = [random_job(seed, chained=chained, tensor=2) for seed in range(14)]
    errors = [pair for job in jobs for pair in offset_errors(job)]
    assert len(errors) >= 100
    assert all(error <= min(TARGET_US, bound) for error, bound in errors)
    assert share(errors, lambda _, bound: bound <= usual_bound_us) > 0.5
    assert max(bound for _, bound in errors) < 2.5 * usual_bound_us


@pytest.mark.parametrize("seed", range(3))
def test_exported_times_are_aligned_from_start_to_end(seed):
    errors = time_errors(random_job(seed, tensor=2, data=2))
    assert share(errors, lambda error, bound: error <= bound) == 1
    assert share(errors, lambda error, _: error <= TARGET_US) >= 0.99


def test_ranks_of_one_host_share_a_clock():
    _, found = judged(random_job(1, tensor=2, pipeline=2, data=2, per_host=4))
    clocks = [(rank["clock_offset_us"], rank["clock_error_us"]) for rank in found["ranks"]]
    assert clocks == [(0, 0)] * 4 + [clocks[4]] * 4
    assert abs(clocks[4][0]) > 1000


def test_a_chain_of_groups_reaches_hosts_that_share_none_with_the_first():
    """Only messages join a pipeline's stages, and each hop adds to the bound."""
    errors = offset_errors(random_job(2, tensor=1, pipeline=6, data=1, style="nccl", chained="on"))
    bounds = [bound for _, bound in errors]
    assert len(errors) == 5 and all(error <= bound for error, bound in errors)
    assert bounds == sorted(bounds)


def test_a_grid_with_a_host_for_each_rank_is_aligned_through_rows_and_columns():
    errors = offset_errors(random_job(3, tensor=3, pipeline=1, data=3, per_host=1, chained="on"))
    assert len(errors) == 8 and all(error <= min(TARGET_US, bound) for error, bound in errors)


@pytest.mark.parametrize("step_ms", [2000, 3, -3, -2000])
def test_a_stepped_clock_is_mended_and_blames_nobody(step_ms):
    job = random_job(4, tensor=2, pipeline=1, data=3, steps=30, clock_step_ms=step_ms)
    _, found = judged(job)
    assert "clock-stepped" in warning_codes(found)
    assert blamed(found) == []
    assert all(error <= min(TARGET_US, bound) for error, bound in offset_errors(job))
    assert share(time_errors(job), lambda error, bound: error <= bound) >= 0.98


def test_a_straggler_does_not_pull_its_clock():
    job = random_job(5, straggler="host", delay_us=100_000)
    assert all(error <= min(TARGET_US, bound) for error, bound in offset_errors(job))


def test_a_clock_that_nothing_ties_is_unknown():
    with generated({"data": 2, "per_host": 1, "fault": "first-call"}) as (_, folder):
        found = report(folder)
    assert found["ranks"][1]["clock_error_us"] is None
    assert found["stragglers"] == []


def test_the_real_tape_has_one_clock_within_the_bound(tmp_path):
    """Its four ranks ran on one machine, but claim four hosts."""
    play("slow-grid", tmp_path)
    for rank in report(tmp_path)["ranks"]:
        assert abs(rank["clock_offset_us"]) <= rank["clock_error_us"]
