"""Jobs of several attempts: real ones under torchrun and within their processes, and generated."""

import json

import pytest

from generated import generate
from support import ROOT, report, ringside
from torch_jobs import VERSIONS, python_with, run_script


def diagnosis(folder, *options):
    found = json.loads(ringside("diagnose", folder, "--json", *options, status=None).stdout)
    return found["attempt"], found["verdict"], found["culprits"]


def test_two_restarts_under_torchrun_have_the_goodput_that_the_job_logs(tmp_path):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--max-restarts=2"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    folder = tmp_path / "recording"
    script = ROOT / "tests/restarting_job.py"
    run_script(python_with(VERSIONS[0]), folder, *launch, script, tmp_path, timeout=170)
    lines = [line.split() for line in (tmp_path / "truth0").read_text().splitlines()]
    last_times = {int(key): float(value) for key, value in lines if key.isdigit()}
    # The step after each of the four checkpoints is rank 0's own, so it holds none of them.
    true_pct = 100 * sum(last_times.values()) / (float(lines[-1][1]) - float(lines[0][1]))

    found = report(folder)
    print(f"goodput: {found['goodput']['goodput_pct']}% for {true_pct:.1f}%")
    assert found["goodput"]["goodput_pct"] == pytest.approx(true_pct, abs=2)
    assert found["goodput"]["checkpoints_us"] == pytest.approx(4e6, rel=0.25)
    assert [
        (a["verdict"], a["culprits"], a["steps"], a["first_step"], a["repeated_steps"])
        for a in found["attempts"]
    ] == [("died", [1], 13, None, 5), ("died", [1], 22, 8, 6), ("healthy", [], 16, 24, 0)]
    assert found["losses"][0]["kind"] == "restart" and not found["all_clear"]
    assert "Attempt 0: Rank 1" in ringside("report", folder).stdout
    assert diagnosis(folder) == (2, "healthy", [])
    assert diagnosis(folder, "--attempt", 1) == (1, "died", [1])
    assert "the last attempt is 2" in ringside("diagnose", folder, "--attempt", 3, status=2).stderr


def test_a_restart_within_the_processes_is_an_attempt(launcher, tmp_path):
    store = str(tmp_path / "again")
    job = launcher.run("failing_jobs:start_again", tmp_path, store, ranks=4, skips_teardown=True)
    first, second = job.report["attempts"]
    assert (first["ranks"], second["ranks"], job.report["accounts"]["attempt"]) == (4, 3, 1)
    assert [straggler["rank"] for straggler in job.report["stragglers"]] == [0]
    assert [rank["pid"] for rank in job.report["ranks"][:3]] == job.pids[1:]
    assert "missing-ranks" not in {warning["code"] for warning in job.report["warnings"]}


def in_turn(folder, *jobs):
    """Generated jobs as the attempts of one. Returns what was planted in each."""
    return [
        generate(folder, tensor=2, per_host=2, attempt=number, **settings)
        for number, settings in enumerate(jobs)
    ]


def test_a_short_last_generated_attempt_hides_no_straggler(tmp_path):
    slow = {"steps": 60, "straggler": "host", "fault": "interrupted"}
    planted = in_turn(tmp_path, slow, {"steps": 4})[0]
    found = report(tmp_path)
    assert [s["rank"] for s in found["stragglers"]] == [s["rank"] for s in planted["stragglers"]]
    assert found["accounts"]["attempt"] == 0


def test_a_generated_host_that_fails_again_is_given_to_exclude(tmp_path):
    dies = {"fault": "died-between"}
    planted = in_turn(tmp_path, dies, dies, {"fault": "op-mismatch"}, {})
    host = f"node{planted[0]['culprits'][0] // 2}"
    found = report(tmp_path)
    assert found["faulty_hosts"] == [{"host": host, "attempts": [0, 1]}]
    assert found["goodput"]["exclude"] == host
    assert f"`sbatch --exclude={host}`" in ringside("report", tmp_path).stdout


def test_one_generated_failure_excludes_no_host_and_costs_its_hang(tmp_path):
    in_turn(tmp_path, {"fault": "died-between", "hang_ms": 20_000}, {})
    found = report(tmp_path)
    assert len(found["faulty_hosts"]) == 1 and found["goodput"]["exclude"] is None
    assert [a["hanging_us"] for a in found["attempts"]] == pytest.approx([20e6, 0], rel=0.05)
