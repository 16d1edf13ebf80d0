"""Steps of the clock, forks, many communicators, a second job and a reader, under a running job."""

import contextlib
import time
from collections import Counter
from pathlib import Path

import pytest

from running_jobs import (
    advance,
    assert_numbered,
    counts,
    files_in,
    finish,
    paused_job,
    resident_bytes,
    resume,
)
from support import RINGSIDE, report, ringside, warning_codes
from tapes import JOB, job, rows_of


def on_node(tmp_path):
    (tmp_path / "node").mkdir()
    return {"RINGSIDE_RING_DIR": tmp_path / "node"}


@pytest.mark.parametrize(("step", "clock"), [("-1d", "counter"), ("+400d", "system")])
def test_a_stepped_clock(tmp_path, step, clock):
    library = next(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"), None)
    if not library:
        pytest.skip("needs libfaketime")
    offset, out, began_ns = tmp_path / "offset", tmp_path / "out", time.time_ns()
    offset.write_text("+0")
    variables = on_node(tmp_path) | {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": offset,
        "FAKETIME_NO_CACHE": 1,
        "FAKETIME_DONT_FAKE_MONOTONIC": 1,
        "RINGSIDE_CLOCK": clock,
    }
    script = "size=1 comms=1 growth=1 rate=999 ops=200 pause ops=300 sleep=300 pause ops=100 exit=7"
    with paused_job(out, script, **variables) as process:
        (tmp_path / "draft").write_text(step)
        (tmp_path / "draft").replace(offset)
        advance(process)
        assert [(rank["ops"], rank["ending"]) for rank in report(out)["ranks"]] == [(500, "alive")]
        assert finish(process, 7) == []
    rows = rows_of(out)
    assert [(row["seq"], row["state"]) for row in rows] == [(n + 1, "done") for n in range(600)]
    times = [began_ns, *(row["enqueue_ns"] for row in rows), time.time_ns()]
    assert times == sorted(times)
    assert all(abs(row["end_ns"] - row["enqueue_ns"]) < 5e9 for row in rows)
    assert any("clock" in code for code in warning_codes(report(out)))
    assert "last seen at all_reduce #600" in ringside("diagnose", out, status=1).stdout
    assert files_in(tmp_path / "node") == []


def test_forks_from_recording_threads(tmp_path, full, figure):
    """Four threads record, make communicators and fork at once; each child records for itself."""
    forks = 400 if full else 24
    script = f"comms=4 threads=4 growth=1 fork-every=50 ops={forks * 50 // 4} exit=7"
    result = job(tmp_path / "out", script, 7, RINGSIDE_MEMORY="4M", RANK=0, **on_node(tmp_path))
    assert result.stderr == ""
    found = Counter(counts(folder)[0] for folder in (tmp_path / "out").iterdir())
    assert found == {(forks * 50, 0): 1, (1, 0): forks}
    assert files_in(tmp_path / "node") == []
    figure(f"{forks} forks from 4 threads; the parent and each child have exactly their own")


@pytest.mark.parametrize("is_crowded", [False, True], ids=["in-turn", "at-once"])
def test_ten_thousand_communicators(tmp_path, is_crowded, full, figure):
    at_once = (10_000 if full else 500) if is_crowded else 10
    cycle = f"comms={at_once} ops={2 * at_once} finalize "
    rounds = 10_000 // at_once
    script = f"rate=100000 {cycle} pause {cycle * (rounds - 1)} pause exit=7"
    with paused_job(tmp_path / "out", script, RANK=0, **on_node(tmp_path)) as process:
        before = resident_bytes(process.pid)
        advance(process)
        growth = resident_bytes(process.pid) - before
        assert finish(process, 7) == []
    rows = rows_of(tmp_path / "out")
    assert len({row["group"] for row in rows}) == 10_000
    assert len({(row["group"], row["seq"]) for row in rows}) == len(rows) == 20_000
    assert {row["state"] for row in rows} == {"done"}
    assert growth < 2 << 20
    assert files_in(tmp_path / "node") == []
    figure(f"resident memory grew by {growth >> 10} KiB after the first {at_once}")


@pytest.mark.parametrize("order", ["AABB", "ABAB", "ABBA"])
@pytest.mark.parametrize("second_rank", [0, 1])
def test_two_jobs_given_one_folder(tmp_path, order, second_rank):
    """They run at once, with the same ranks. No operation of one is matched with the other's."""
    out, variables = tmp_path / "out", on_node(tmp_path) | {"WORLD_SIZE": 2, "MASTER_PORT": 29500}
    ranks = {"A": [0, 1], "B": [second_rank, 1 - second_rank]}
    with contextlib.ExitStack() as stack:
        processes = []
        for name in order:
            number, rank = "AB".index(name) + 1, ranks[name].pop(0)
            script = f"id={number} elements={number} rank={rank} comms=1 pause ops={300 * number}"
            processes.append(stack.enter_context(paused_job(out, script, RANK=rank, **variables)))
        assert [finish(process) for process in processes] == [[]] * 4
    found = Counter((row["attempt"], row["bytes"], row["rank"]) for row in rows_of(out))
    assert found == {(0, 4, 0): 300, (0, 4, 1): 300, (1, 8, 0): 600, (1, 8, 1): 600}
    ringside("diagnose", out)
    assert files_in(tmp_path / "node") == []


def test_two_runs_given_one_folder_each_sum_up_their_own(tmp_path):
    wrapper = [RINGSIDE, "run", "-o", tmp_path, "--", JOB]
    with (
        paused_job(tmp_path, "size=1 id=1 comms=1 ops=300 pause exit=1", wrapper) as first,
        paused_job(tmp_path, "size=1 id=2 comms=1 ops=500 pause exit=2", wrapper) as second,
    ):
        assert ": 300 operations" in finish(first, 1)[0]
        assert ": 500 operations" in finish(second, 2)[0]


@pytest.mark.parametrize("is_on_node", [False, True])
def test_a_reader_racing_the_writer(tmp_path, full, is_on_node, figure):
    """The ring wraps and logs are dropped under the reader, and at last the job exits under it."""
    ops = 1_500_000 if full else 50_000
    variables = {"RINGSIDE_MEMORY": "1M", "RINGSIDE_DISK": "128K"}
    variables |= on_node(tmp_path) if is_on_node else {}
    script = f"comms=1 growth=1 ops=1 pause rate=50000 ops={ops - 1} exit=7"
    out, reads = tmp_path / "out", 0
    with paused_job(out, script, **variables) as process:
        resume(process)
        while process.poll() is None:
            rows = [row for row in rows_of(out) if row["seq"]]
            assert_numbered(rows)
            assert len({row["seq"] for row in rows}) == len(rows) > 0
            document = report(out)
            assert not any("damaged" in code for code in warning_codes(document)), document
            reads += 2
        assert process.returncode == 7
    assert sum(counts(out)[0]) == ops
    assert not list(tmp_path.rglob("*ring"))
    figure(f"{reads} reads during {ops:,} operations; nothing torn, doubled or called damaged")
