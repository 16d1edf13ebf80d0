"""The generator's recordings say what its truth says."""

import json
import statistics

import pytest

from generated import generate
from support import export_csv, report, ringside

GRID = {"tensor": 2, "pipeline": 3, "data": 2, "per_host": 4}


@pytest.mark.parametrize("style", ["nccl", "gloo", "plugin"])
def test_every_operation_is_read_or_counted_as_lost(tmp_path, style):
    truth = generate(tmp_path, **GRID, style=style, wrap="on")
    ranks = report(tmp_path)["ranks"]
    assert [rank["rank"] for rank in ranks] == list(range(truth["ranks"]))
    assert sum(rank["ops"] + rank["lost"] for rank in ranks) == truth["ops"]
    assert all(rank["ops"] and rank["lost"] for rank in ranks)


def test_a_seed_gives_one_job(tmp_path):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        generate(tmp_path / name, **GRID, seed=seed, fault="deadlock")
    assert export_csv(tmp_path / "a") == export_csv(tmp_path / "b") != export_csv(tmp_path / "c")


def test_all_leave_an_all_reduce_together_after_the_last_has_come(tmp_path):
    generate(tmp_path, **GRID | {"per_host": 12}, overlap="on", straggler="gpu")
    instances = {}
    for row in export_csv(tmp_path):
        if row["op"] == "all_reduce":
            instances.setdefault((row["group"], row["seq"]), []).append(row)
    spreads = []
    for rows in instances.values():
        ends = [int(row["end_ns"]) for row in rows]
        assert min(ends) > max(int(row["start_ns"]) for row in rows)
        spreads.append(max(ends) - min(ends))
    assert statistics.median(spreads) > 1000
    assert max(spreads) < 27000


@pytest.mark.parametrize("straggler", ["loader", "gc", "host", "gpu", "link"])
def test_the_gain_is_what_the_job_saves_without_its_straggler(tmp_path, straggler):
    healthy = generate(tmp_path / "healthy", **GRID)
    slow = generate(tmp_path / "slow", **GRID, straggler=straggler, slowdown_pct=200, net="on")
    gain_pct = 100 * (1 - healthy["steps_us"] / slow["steps_us"])
    assert gain_pct > 1
    assert [found["gain_pct"] for found in slow["stragglers"]] == [pytest.approx(gain_pct, 1e-3)]


@pytest.mark.parametrize("fault", ["absent", "died-between", "joining"])
@pytest.mark.parametrize("seed", range(5))
def test_a_culprit_with_no_recording_is_named(tmp_path, fault, seed):
    truth = generate(tmp_path, **GRID, seed=seed, fault=fault, unrecorded="culprit")
    found = json.loads(ringside("diagnose", tmp_path, "--json", status=1).stdout)
    assert found["culprits"] == truth["unrecorded"]
