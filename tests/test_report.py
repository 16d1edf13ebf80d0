"""The report on real tapes, against what the CSV export says of each operation."""

import math
import os
import pty
import subprocess
from collections import defaultdict

import pytest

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
    assert "12 steps" in text and "inferred" in text and "Call sites" not in text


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
