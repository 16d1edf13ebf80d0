"""Real PyTorch jobs on Gloo: what is recorded, and that their results do not change."""

import signal
from collections import Counter

import pytest

from support import ringside
from torch_jobs import Launcher, python_with

STEPS = 4
NO_COMPILER = {"CXX": "/nonexistent"}


@pytest.fixture(scope="session")
def unrecorded(launcher, tmp_path_factory):
    """Gives what a case returns when there is no Ringside."""
    known = {}

    def values(case, ranks=2):
        if case not in known:
            folder = tmp_path_factory.mktemp("unrecorded")
            job = bare.run(f"torch_cases:{case}", folder, ranks=ranks, skips_teardown=True)
            known[case] = job.values()
        return known[case]

    with Launcher(launcher.python, None, recorded=False) as bare:
        yield values


@pytest.fixture(params=["host", "approximate"])
def source(request):
    """Where times come from: the bridge, or the fallback for machines with no compiler."""
    return request.param


@pytest.fixture
def record(launcher, source, tmp_path):
    env = NO_COMPILER | {"RINGSIDE_CACHE": tmp_path / "cache"} if source == "approximate" else {}
    return lambda case, *arguments, **options: launcher.run(
        f"torch_cases:{case}", tmp_path, *arguments, env=env, **{"skips_teardown": True, **options}
    )


def assert_all_done(job, source):
    for row in job.rows():
        # Python cannot see Gloo's reduce-scatter end when C++ waits for it.
        if (source, row["op"], row["state"]) == ("approximate", "reduce_scatter", "unverified"):
            continue
        assert (row["backend"], row["state"]) == ("gloo", "done"), row
        is_late = row["source"] == "late_wait" and row["op"] in ("send", "recv")
        assert row["source"] == source or is_late, row
        assert row["enqueue_ns"] <= row["start_ns"], row
        assert row["end_ns"] is None if is_late else row["start_ns"] <= row["end_ns"], row
    assert {rank["lost"] for rank in job.report["ranks"]} == {0}


def test_every_operation(record, source, unrecorded):
    job = record("every_operation", ranks=4, skips_teardown=False)
    assert job.values() == unrecorded("every_operation", ranks=4)
    job.assert_as_expected()
    assert_all_done(job, source)
    assert [row["dtype"] for row in job.rows(0)[:3]] == ["float32", "int64", "float64"]
    for rank in range(4):
        world = [r for r in job.rows(rank) if r["group"] == "0" and r["peer"] is None]
        assert [row["seq"] for row in world] == list(range(1, len(world) + 1))
        assert job.spans(rank, "connect")
    text = ringside("report", job.recording, "--all").stdout
    for label in ("tp [0,1]", "tp [2,3]", "  3 [1,3]", "[0-3]", "  torch_cases.py:"):
        assert label in text


def test_ddp_with_steps_and_pauses(record, source, unrecorded):
    job = record("ddp")
    assert job.values() == unrecorded("ddp")
    job.assert_as_expected(ignore_other_sites=True)
    assert_all_done(job, source)
    assert all("torch_cases.py:" in row["site"] for row in job.rows())
    steps = job.report["steps"]
    assert [(step["step"], step["ranks"]) for step in steps] == [(n, 2) for n in range(STEPS)]
    assert [step["ops"] for step in steps[2:]] == [1, 1]
    assert all(step["data_loader_us"] > 0 for step in steps)
    assert [step["gc_rank"] for step in steps[1:]] == [None, 1, None]
    if source == "host":
        assert job.spans(0, "range").count("forward pass") == STEPS
        assert job.warnings(0) == []
    else:
        assert len(job.warnings(0)) == 1 and "compiler" in job.warnings(0)[0]


def test_the_profiler_alongside_sees_what_it_always_did(record, unrecorded):
    job = record("profiled_ddp")
    assert job.values() == unrecorded("profiled_ddp")
    assert job.values()[0][1] == STEPS
    job.assert_as_expected(ignore_other_sites=True)


def test_a_call_by_autograds_thread_has_the_site_of_backward(launcher, tmp_path):
    launcher.run("torch_cases:call_beside_backward", tmp_path).assert_as_expected()


def test_a_thread_state_that_is_half_made_is_not_read(launcher, tmp_path):
    job = launcher.run("torch_cases:call_beside_a_new_thread", tmp_path)
    assert [(row["op"], row["state"]) for row in job.rows()] == [("all_reduce", "done")] * 2


def test_an_optimizer_with_no_state_or_groups_steps_unharmed(launcher, tmp_path):
    job = launcher.run("torch_cases:unusual_optimizer", tmp_path)
    assert job.report["step_time"]["count"] == STEPS


def test_compiled_code_makes_no_phantom_operations(record):
    job = record("compiled")
    assert job.values()[0][1] == [[5.0] * 5] * 3
    job.assert_as_expected(ignore_other_sites=True)
    sizes = Counter(row["bytes"] for row in job.rows(0) if row["op"] == "all_reduce")
    assert sizes == {576: STEPS, 20: 3}


def test_fsdp(launcher, unrecorded, tmp_path):
    if launcher.python == python_with("torch-2.5"):
        pytest.skip("FSDP needs a GPU in PyTorch 2.5")
    job = launcher.run("torch_cases:fsdp", tmp_path)
    assert job.values() == unrecorded("fsdp")
    assert_all_done(job, "host")
    assert Counter((row["op"], row["bytes"]) for row in job.rows(0)) == {
        ("all_gather", 288): 4 * STEPS,
        ("reduce_scatter", 288): 2 * STEPS,
    }
    assert all("torch_cases.py:" in row["site"] for row in job.rows())
    assert job.report["step_time"]["count"] == STEPS


def test_data_loader_workers_make_no_recordings(record):
    job = record("ddp", 2)
    assert [rank["pid"] for rank in job.report["ranks"]] == job.pids
    assert [rank["attempts"] for rank in job.report["ranks"]] == [1, 1]
    assert all(step["data_loader_us"] > 0 for step in job.report["steps"])
    job.assert_as_expected(ignore_other_sites=True)


def test_a_forked_child_leaves_its_parents_recording_alone(record):
    job = record("fork_after_joining")
    job.assert_as_expected()
    assert [rank["pid"] for rank in job.report["ranks"]] == job.pids
    assert "in the child" not in job.spans(0, "range")


def test_an_asynchronous_call_ends_after_the_last_rank_arrives(record):
    job = record("late_rank", 0.2)
    early, late = (job.rows(rank)[-1] for rank in range(2))
    assert early["end_ns"] > late["enqueue_ns"]


def test_an_operation_does_not_outlast_the_wait_for_it(record):
    rows = record("waits_on_futures", 200).rows(0)
    assert len(rows) == 200
    late = [one for one, after in zip(rows, rows[1:]) if one["end_ns"] > after["enqueue_ns"]]
    assert len(late) <= 2  # a thread may still lose its core between the look and the clock


def test_a_call_that_is_refused_takes_no_number(record):
    job = record("refused_on_one_rank")
    assert [(row["op"], row["seq"], row["state"]) for row in job.rows(0)] == [
        ("barrier", 1, "done"),
        ("all_gather", None, "failed"),
        ("all_reduce", 2, "done"),
    ]


def test_the_checks_of_debug_detail_do_not_end_an_operation(launcher, tmp_path):
    job = launcher.run("torch_cases:checked_in_detail", tmp_path)
    assert_all_done(job, "host")
    assert [row["op"] for row in job.rows(0)] == ["barrier", "all_reduce", "reduce_scatter"]
    # No machine passes 40 MB through a socket in 2 ms; the checks take a tenth of that.
    assert all(row["end_ns"] - row["start_ns"] > 2e6 for row in job.rows() if row["bytes"])


def test_a_size_mismatch_that_aborts_a_rank_leaves_both_sizes(record):
    job = record("size_mismatch", may_fail=True)
    assert job.statuses[0] in (-signal.SIGABRT, 1), job.output(0)
    last = [job.rows(rank)[-1] for rank in range(2)]
    assert [(row["op"], row["seq"], row["bytes"]) for row in last] == [
        ("all_reduce", 2, 40),
        ("all_reduce", 2, 4000),
    ]
    assert last[0]["state"] != "done"


def test_a_timeout_is_a_failure(record):
    job = record("timeout")
    assert [(row["op"], row["state"]) for row in job.rows(0)] == [
        ("barrier", "done"),
        ("all_reduce", "failed"),
        ("barrier", "done"),
    ]


def test_an_unknown_version_does_not_break_the_job(launcher, unrecorded, tmp_path):
    env = {"CXX": "false", "RINGSIDE_CACHE": tmp_path / "cache"}  # its headers do not compile
    job = launcher.run("torch_cases:unknown_version", tmp_path, env=env)
    assert job.values() == unrecorded("ddp")
    assert any("99.0.0" in line for line in job.warnings(0))
