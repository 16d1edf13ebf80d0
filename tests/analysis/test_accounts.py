"""All of a step's time has a cause, and "nothing is wrong" needs evidence."""

import json
import random

import pytest

from accuracy import judged, random_job
from kineto_traces import call, event, launch, parameters
from kineto_traces import step as step_range
from support import BUILD, report, ringside, run

PARTS = ("compute_us", "exposed_transfer_us", "waiting_us", "host_gap_us", "remainder_us")
PATTERNS = ("constant", "intermittent", "moving", "pair", "node", "stage", "sometimes", "uneven")


def faults(found):
    return [loss for loss in found["losses"] if loss["fault"]]


@pytest.mark.parametrize("seed", range(60))
def test_the_parts_add_up_and_no_large_loss_gets_an_all_clear(seed):
    pick = random.Random(seed).choice
    job = random_job(seed, tensor=pick([1, 2]), pipeline=pick([1, 3]), style="nccl")
    job["sync_every"] = pick([1, 3])
    fault = pick(
        [{"straggler": kind, "pattern": pick(PATTERNS)} for kind in ("loader", "gc", "host", "gpu")]
        + [{"straggler": "loader", "pattern": "all"}, {"straggler": "gpu", "pattern": "later"}]
    )
    healthy_truth, healthy = judged(job)
    truth, found = judged(job | fault)
    for each in (healthy, found):
        steps = [step for step in each["steps"] if step["compute_us"] is not None]
        assert len(steps) == each["accounts"]["steps"] > 0
        for step in steps:
            assert min(step[part] for part in PARTS) >= 0
            assert sum(step[part] for part in PARTS) == pytest.approx(step["mean_us"], abs=0.01)
    assert not faults(healthy)
    if truth["steps_us"] * 0.9 >= healthy_truth["steps_us"]:
        assert not found["all_clear"], fault


@pytest.mark.parametrize(
    ("kind", "straggler", "pattern"),
    [
        ("straggler", "gpu", "constant"),
        ("stage", "gpu", "stage"),
        ("imbalance", "gpu", "uneven"),
        ("input", "loader", "all"),
        ("pause", "gc", "sometimes"),
        ("slowdown", "gpu", "later"),
    ],
)
def test_each_kind_of_loss_is_named_and_priced(kind, straggler, pattern):
    job = random_job(3, tensor=2, pipeline=3 if kind == "stage" else 1, data=4, style="nccl")
    healthy, _ = judged(job)
    truth, found = judged(job | {"straggler": straggler, "pattern": pattern, "slowdown_pct": 80})
    (loss,) = faults(found)
    assert loss["kind"] == kind
    if kind != "imbalance":  # whose cure keeps the mean work, which the healthy job does not
        share_pct = 100 * (1 - healthy["steps_us"] / truth["steps_us"])
        assert loss["share_pct"] == pytest.approx(share_pct, abs=1.5)


@pytest.mark.parametrize("kind", ["input", "imbalance", "pause", "slowdown", "straggler"])
def test_real_gloo_jobs_get_their_loss(launcher, tmp_path, kind):
    found = launcher.run("torch_paced:lose", tmp_path, kind, ranks=3).report
    worst = faults(found)[0]
    assert (worst["kind"], worst["ranks"]) == (kind, [1] if kind == "straggler" else [])
    assert not found["all_clear"]
    assert kind != "slowdown" or worst["from_step"] == 8


@pytest.mark.parametrize(
    ("size", "quick", "quick_us"), [(4, 1, 700), (8, 2, 750), (8, 1, 750), (8, 1, 860)]
)
def test_most_ranks_being_slow_alike_gets_no_all_clear(tmp_path, size, quick, quick_us):
    """A step takes 1,000 us, of which the other ranks compute for 900."""
    for rank in range(size):
        work_us, events = quick_us if rank < quick else 900, []
        for at in range(0, 20_000, 1000):
            told = parameters("allreduce", 256, range(size), rank)
            events += [step_range(at // 1000), event("kernel", "gemm", at, work_us, stream=7)]
            events += call("allreduce_", at + work_us, told)
            events += launch(at + work_us + 10, at + 995, "ncclDevKernel_AllReduce_Sum_f32(x)")
        about = {"backend": "nccl", "rank": rank, "world_size": size}
        trace = {"distributedInfo": about, "host_name": "node", "traceEvents": events}
        (tmp_path / f"{rank}.json").write_text(json.dumps(trace))
    found = report(tmp_path)
    assert not found["stragglers"] and found["all_clear"] == (quick_us > 800)
    assert found["all_clear"] or "less work than the rest" in found["findings"][0]


def test_compute_beside_a_message_is_no_transfer(launcher, tmp_path):
    healthy = launcher.run("torch_paced:pass_around", tmp_path / "a", 0, ranks=3).report
    assert healthy["accounts"]["compute_us"] > 0.6 * healthy["accounts"]["total_us"]
    late = launcher.run("torch_paced:pass_around", tmp_path / "b", 0.1, ranks=3).report
    assert [straggler["rank"] for straggler in late["stragglers"]] == [1]


def test_an_optimizer_that_steps_in_parts_makes_one_step(launcher, tmp_path):
    found = launcher.run("torch_paced:step_in_parts", tmp_path, 7).report
    assert [step["ops"] for step in found["steps"]] == [1] * 7


def test_diff_gates_on_the_whole_run(launcher, tmp_path):
    """With fewer steps, a few milliseconds of scheduling would leave the change in doubt."""
    a, b = (
        launcher.run("torch_paced:lose", tmp_path / kind, kind, 41, ranks=3).recording
        for kind in ("none", "pause")
    )
    ringside("diff", a, b, "--fail-above", 30, status=1)


@pytest.mark.parametrize("folder", ["gpu-slow", "traces"])
def test_the_shared_cases_get_their_answers(shared, folder):
    run(shared / "tools/score", BUILD / "bin/ringside", shared / "cases" / folder)
