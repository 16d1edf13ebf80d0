"""`ringside diff` finds what was planted, and nothing between two runs of one job."""

import json
import random
import shutil
from collections import Counter

import pytest

from generated import generate
from support import ringside
from tapes import play

GRID = {"tensor": 2, "pipeline": 2, "data": 2, "per_host": 2, "steps": 20}
PAIRS = 100


def diff(*arguments, **options):
    return json.loads(ringside("diff", *arguments, "--json", **options).stdout)


def pair(folder, **changes):
    generate(folder / "a", **GRID)
    generate(folder / "b", **GRID | {"seed": 2} | changes)
    return folder / "a", folder / "b"


def draw_job(draw):
    style = draw.choice(["nccl", "gloo", "plugin"])
    return {
        "tensor": draw.choice([1, 2]),
        "pipeline": draw.choice([1, 2]),
        "data": draw.choice([2, 3]),
        "per_host": draw.choice([1, 2, 8]),
        "steps": draw.choice([6, 12, 40]),
        "style": style,
        "overlap": "off" if style == "gloo" else draw.choice(["off", "on"]),
        "all_to_all": draw.choice(["off", "on"]),
        "offset_ms": draw.choice([0, 5000]),
    }


def test_false_alarms_are_rare(tmp_path):
    draw, alarms = random.Random(1), Counter()
    for seed in range(PAIRS):
        job = draw_job(draw)
        generate(tmp_path / "a", **job, seed=2 * seed)
        generate(tmp_path / "b", **job, seed=2 * seed + 1)
        found = diff(tmp_path / "a", tmp_path / "b")
        alarms["step time"] += found["step_time"]["verdict"] in ("slower", "faster")
        alarms["no verdict"] += found["step_time"]["verdict"] is None
        alarms["any collective"] += any(row["differs"] for row in found["collectives"])
        shutil.rmtree(tmp_path)
        tmp_path.mkdir()
    print(f"in {PAIRS} pairs: {dict(alarms)}")
    assert max(alarms.values()) <= 0.05 * PAIRS


@pytest.mark.parametrize("delay_us", [3000, 20000])
def test_a_late_host_changes_waiting_and_not_transfer(tmp_path, delay_us):
    a, b = tmp_path / "a", tmp_path / "b"
    usual = generate(a, **GRID)
    slow = generate(b, **GRID, seed=2, straggler="loader", delay_us=delay_us)
    found = diff(a, b)
    step = found["step_time"]
    assert step["verdict"] == "slower" and diff(b, a)["step_time"]["verdict"] == "faster"
    assert 0 < step["low_pct"] < step["change_pct"] < step["high_pct"]
    assert step["change_pct"] == pytest.approx(100 * (slow["run_us"] / usual["run_us"] - 1), abs=2)
    assert "slower" in {row["duration"]["verdict"] for row in found["collectives"]}
    assert {row["transfer"]["verdict"] for row in found["collectives"]} == {"same"}
    assert found["findings"][1].endswith("to a straggler, on rank 6, in DataLoader.")
    assert "mostly from waiting for late ranks" in found["findings"][2]


def test_a_slow_link_changes_transfer(tmp_path):
    finding = diff(*pair(tmp_path, straggler="link", slowdown_pct=200))["findings"][1]
    assert "all_reduce of 24 MiB on dp" in finding and "longer in B to move its data" in finding


def test_a_threshold_fails_only_a_slowdown_above_it(tmp_path):
    a, b = pair(tmp_path, straggler="host", delay_us=5000)
    assert "allows 10%" in ringside("diff", a, b, "--fail-above", "10%", status=1).stderr
    assert diff(a, b, "--fail-above", 10, status=1)["step_time"]["verdict"] == "slower"
    ringside("diff", a, b, "--fail-above", 30)
    ringside("diff", b, a, "--fail-above", 0)
    ringside("diff", a, a, "--fail-above", 0)


def test_a_threshold_does_not_pass_what_it_cannot_judge(tmp_path):
    result = ringside("diff", *pair(tmp_path), "--steps", "3-4", "--fail-above", 5, status=2)
    assert "cannot be compared" in result.stdout and "cannot judge" in result.stderr


def test_a_slowdown_that_comes_and_goes_fails_the_gate(tmp_path):
    a, b = pair(tmp_path, steps=200, straggler="gc", pattern="intermittent")
    ringside("diff", a, b, "--fail-above", 5, status=1)
    ringside("diff", a, b, "--fail-above", 5, "--steps", "0-19", status=1)


def test_a_new_collective_and_a_new_size_of_job_are_named(tmp_path):
    found = diff(*pair(tmp_path, data=4, all_to_all="on"))
    only_in_b = {row["op"] for row in found["collectives"] if not row["a"]["ops"]}
    assert only_in_b == {"all_to_all"}
    assert {"kind": "job", "name": "ranks", "a": "8", "b": "16"} in found["facts"]


def test_settings_are_compared_and_stay_text(tmp_path):
    play("healthy", tmp_path / "a", NCCL_ALGO="Ring", NCCL_DEBUG="WARN")
    play("healthy", tmp_path / "b", NCCL_ALGO="Tree\033[2J", NCCL_DEBUG="WARN", NCCL_PROTO="LL")
    found = diff(tmp_path / "a", tmp_path / "b")
    assert [tuple(fact.values()) for fact in found["facts"]] == [
        ("setting", "NCCL_ALGO", "Ring", "Tree\033[2J"),
        ("setting", "NCCL_PROTO", None, "LL"),
    ]
    assert not any(row["differs"] for row in found["collectives"])
    text = ringside("diff", tmp_path / "a", tmp_path / "b").stdout
    assert "NCCL_PROTO went from none to LL" in text and "\033" not in text


def test_the_tape_with_a_late_host_is_slower(tmp_path):
    for case in "healthy", "slow-host":
        play(case, tmp_path / case)
    found = diff(tmp_path / "healthy", tmp_path / "slow-host")
    assert found["step_time"]["verdict"] == "slower"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a"], "two paths"),
        (["a", "absent"], "absent"),
        (["a", "b", "--fail-above", "much"], "percentage"),
    ],
)
def test_misuse_is_explained(tmp_path, words, cause):
    pair(tmp_path)
    assert cause in ringside("diff", *words, cwd=tmp_path, status=2).stderr
