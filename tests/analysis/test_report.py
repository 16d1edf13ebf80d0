"""The report on real tapes, against what the CSV export says of each operation."""

import math
import os
import pty
import subprocess
from collections import defaultdict

import pytest

from generated import generate
from support import DATA, PLAYER, RINGSIDE, environment, export_csv, report, ringside
from tapes import play


def nearest_rank_us(durations, share):
    return sorted(durations)[math.ceil(share * len(durations)) - 1] / 1000 if durations else None


@pytest.mark.parametrize("case", ["every-op", "slow-grid"])
def test_collectives_agree_with_the_operations(case, tmp_path):
    play(case, tmp_path)
    alike = defaultdict(list)
    for op in export_csv(tmp_path):
        alike[op["group"], op["op"], int(op["bytes"])].append(op)
    collectives = report(tmp_path)["collectives"]
    assert len(collectives) == len(alike) > 0
    for row in collectives:
        ops = alike[row["group"], row["op"], row["bytes"]]
        durations = [int(op["end_ns"]) - int(op["start_ns"]) for op in ops if op["end_ns"]]
        members = 1 if row["op"] in ("send", "recv") else row["group_size"]
        assert row["count"] * members == len(ops)
        assert row["p50_us"] == nearest_rank_us(durations, 0.5)
        assert row["p99_us"] == nearest_rank_us(durations, 0.99)


def test_a_replay_under_run_is_reported(tmp_path):
    ringside("run", "-o", tmp_path, "--", PLAYER, DATA / "nccl" / "slow-host")
    text = ringside("report", tmp_path).stdout
    assert text.startswith("Rank 2 ") and "\n4 ranks" in text and "[0-3]" in text
    assert "inferred" in text and "Call sites" not in text


def test_the_steps_of_a_tape_are_inferred(tmp_path):
    play("slow-host", tmp_path)
    assert "12 steps" in ringside("report", tmp_path).stdout


def test_text_shows_what_a_hung_job_left_in_flight(tmp_path):
    play("hang-missing", tmp_path)
    text = ringside("report", tmp_path).stdout
    assert "4 ranks on 4 hosts, " in text
    assert "in flight" in text and "all_reduce" in text and "\033" not in text


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_is_for_terminals_that_want_it(no_colour, tmp_path):
    play("healthy", tmp_path)
    screen, terminal = pty.openpty()
    env = environment(NO_COLOR=no_colour, TERM="xterm")
    with subprocess.Popen([RINGSIDE, "report", tmp_path], stdout=terminal, env=env):
        os.close(terminal)
        shown = b""
        while b"4 ranks" not in shown:
            shown += os.read(screen, 65536)
    os.close(screen)
    assert (b"\033[" in shown) == (not no_colour)


def test_waiting_ends_when_the_last_rank_comes(tmp_path):
    play("slow-grid", tmp_path)
    instances, waits, transfers = defaultdict(list), defaultdict(list), defaultdict(list)
    for op in export_csv(tmp_path):
        if op["op"] == "all_reduce":
            key = op["group"], int(op["bytes"]), op["seq"]
            instances[key].append((int(op["start_ns"]), int(op["end_ns"])))
    for key, members in instances.items():
        for start, end in members:
            split = min(end, max(members)[0])
            waits[key[:2]].append(split - start)
            transfers[key[:2]].append(end - split)
    rows = [row for row in report(tmp_path)["collectives"] if row["op"] == "all_reduce"]
    assert len(rows) == len(waits) > 0
    for row in rows:
        key, size = (row["group"], row["bytes"]), row["group_size"]
        assert row["wait_us"] == pytest.approx(sum(waits[key]) / 1000)
        assert row["wait_us"] + row["transfer_us"] == pytest.approx(row["total_us"])
        assert row["transfer_p50_us"] == nearest_rank_us(transfers[key], 0.5)
        for way in "", "transfer_":
            algbw_gbs = row["bytes"] / row[way + "p50_us"] / 1000
            assert row[way + "algbw_gbs"] == pytest.approx(algbw_gbs)
            assert row[way + "busbw_gbs"] == pytest.approx(algbw_gbs * 2 * (size - 1) / size)


def test_a_late_rank_lowers_bandwidth_only_with_waiting(tmp_path):
    job = {"data": 4, "per_host": 1, "buckets": 1, "offset_ms": 10000}
    generate(tmp_path / "healthy", **job)
    late = generate(tmp_path / "late", **job, straggler="loader")["stragglers"][0]["rank"]
    healthy, slow = report(tmp_path / "healthy"), report(tmp_path / "late")
    usual, row = (max(run["collectives"], key=lambda r: r["total_us"]) for run in (healthy, slow))
    assert row["busbw_gbs"] < usual["busbw_gbs"] / 5
    assert row["transfer_busbw_gbs"] == pytest.approx(usual["transfer_busbw_gbs"], rel=0.02)
    for rank in slow["ranks"]:
        assert rank["wait_us"] == pytest.approx(0 if rank["rank"] == late else 160000, abs=8000)
        assert rank["wait_us"] + rank["transfer_us"] == pytest.approx(rank["comm_us"])
    text = ringside("report", tmp_path / "late").stdout
    assert "waiting  transfer busbw" in text
    assert f" {row['busbw_gbs']:.2f} " in text and f" {row['transfer_busbw_gbs']:.2f} " in text


def test_a_collective_with_a_member_missing_is_not_split(tmp_path):
    generate(tmp_path, data=4, unrecorded="bystander")
    rows = report(tmp_path)["collectives"]
    assert {(row["wait_us"], row["transfer_busbw_gbs"]) for row in rows} == {(None, None)}
