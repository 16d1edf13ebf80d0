"""Who slows the job, why, and what a cure would gain: on real tapes, generated jobs and Gloo."""

import pytest

from accuracy import blamed, generated, judged, random_job, run_error_pct, step_error_pct
from support import report, ringside
from tapes import play

DETAILS = {"loader": "data_loader", "gc": "gc", "host": "other", "gpu": None}
SMALL = {"tensor": 2, "pipeline": 2, "data": 3, "style": "nccl"}


def played(case, folder):
    play(case, folder)
    return report(folder)


def by_rank(document):
    return {straggler["rank"]: straggler for straggler in document["stragglers"]}


def test_the_report_opens_with_the_sleeping_host(tmp_path):
    (straggler,) = played("slow-host", tmp_path)["stragglers"]
    assert (straggler["rank"], straggler["cause"]) == (2, "host")
    assert straggler["gain_pct"] == pytest.approx(52, abs=2)
    assert straggler["late_us"] == pytest.approx(150_000, rel=0.03)
    text = " ".join(ringside("report", tmp_path).stdout.split())
    assert text.startswith(
        "Rank 2 reaches all_reduce 151 ms late from step 2 on; the time goes on its host. "
        "Curing it would save 50% of the run: a step would take"
    )


def test_a_rank_that_waited_in_another_group_is_a_victim(tmp_path):
    assert blamed(played("slow-grid", tmp_path)) == [1]


@pytest.mark.parametrize("case", ["healthy", "every-op", "graph", "graph-mixed"])
def test_healthy_tapes_blame_nobody(case, tmp_path):
    found = played(case, tmp_path)
    assert found["stragglers"] == []
    assert found["findings"][0].startswith("No rank slows the job")


@pytest.mark.parametrize(
    "shape",
    [{}, {"style": "plugin"}, {"tensor": 1, "data": 1}, {"tensor": 1, "pipeline": 1}],
    ids=["3d", "no steps", "bubbles", "ddp"],
)
def test_healthy_generated_jobs_blame_nobody(shape):
    for seed in range(6):
        _, found = judged(random_job(seed, **shape))
        assert found["stragglers"] == [] and len(found["findings"]) == 1


@pytest.mark.parametrize("pattern", ["constant", "intermittent", "moving"])
@pytest.mark.parametrize("kind", DETAILS)
def test_the_rank_its_cause_its_steps_and_its_gain(kind, pattern):
    """The host's delays differ only in their spans, so they share out the three jobs."""
    for seed in (1, 2, 3) if kind == "gpu" else [1 + list(DETAILS).index(kind)]:
        job = random_job(seed, straggler=kind, pattern=pattern, slowdown_pct=150, **SMALL)
        truth, found = judged(job)
        assert blamed(found) == blamed(truth)
        for rank, true in by_rank(truth).items():
            straggler = by_rank(found)[rank]
            assert (straggler["cause"], straggler["detail"]) == (true["cause"], DETAILS[kind])
            assert set(straggler["steps"]) - {0} == set(true["steps"]) - {0}
            assert run_error_pct(straggler, true) < 1


@pytest.mark.parametrize("seed", [20141, 20480, 20587])
def test_a_bucket_that_ends_just_after_a_peer_went_on_is_not_waited_for(seed):
    truth, found = judged(random_job(seed, straggler="gpu", style="nccl"))
    assert blamed(found) == blamed(truth)
    assert run_error_pct(found["stragglers"][0], truth["stragglers"][0]) < 0.5


def test_among_many_replicas_the_late_ones_other_stages_show_the_work_that_queues_hide():
    shape = {"tensor": 2, "pipeline": 3, "data": 40, "steps": 8, "overlap": "on", "style": "nccl"}
    for seed in range(3):
        truth, found = judged(random_job(seed, straggler="gpu", **shape))
        assert [loss["ranks"] for loss in found["losses"] if loss["fault"]] == [blamed(truth)]
        assert run_error_pct(found["stragglers"][0], truth["stragglers"][0]) < 1


@pytest.mark.parametrize("seed", range(6))
def test_the_predicted_step_is_within_one_percent(seed):
    _, slow = judged(random_job(seed, straggler="loader"))
    _, healthy = judged(random_job(seed))
    assert step_error_pct(slow, healthy) < 1


def test_findings_say_when_and_where_the_time_goes():
    job = random_job(1, straggler="gc", pattern="moving", steps=12, **SMALL)
    truth, found = judged(job)
    text = " ".join(found["findings"])
    assert "late from step 6 on; the time goes on its host, in garbage collection." in text
    assert "A delay moves between ranks {} and {}".format(*blamed(truth)) in text


@pytest.mark.parametrize("pattern", ["pair", "node"])
def test_ranks_that_hide_each_other_are_all_named(pattern):
    job = random_job(1, tensor=2, pipeline=1, data=4, straggler="host", pattern=pattern)
    truth, found = judged(job)
    assert blamed(found) == blamed(truth)
    assert all(straggler["masked"] for straggler in found["stragglers"])
    assert found["all_cured_gain_pct"] > 30
    assert found["findings"][0].startswith("The job waits for ranks")
    assert ("all on host" in found["findings"][0]) == (pattern == "node")


@pytest.mark.parametrize("pattern", ["constant", "intermittent", "moving"])
@pytest.mark.parametrize("stages", [2, 4])
def test_a_late_stage_of_a_pipeline_with_no_replicas(stages, pattern):
    for seed in range(2):
        shape = {"tensor": 1, "data": 1, "pipeline": stages}
        truth, found = judged(random_job(seed, straggler="host", pattern=pattern, **shape))
        assert blamed(found) == blamed(truth)
        for rank, true in by_rank(truth).items():
            straggler = by_rank(found)[rank]
            assert straggler["cause"] == "host" and set(straggler["steps"]) <= set(true["steps"])
            assert run_error_pct(straggler, true) < 1


@pytest.mark.parametrize(
    "oddity", [{"wrap": "on"}, {"style": "plugin"}, {"sync_every": 3}, {"restarted": "on"}], ids=str
)
def test_the_gain_survives(oddity):
    truth, found = judged(random_job(2, straggler="gpu", steps=30, **SMALL | oddity))
    assert blamed(found) == blamed(truth)
    assert run_error_pct(found["stragglers"][0], truth["stragglers"][0]) < 1


def slow_link(**settings):
    shape = {"tensor": 1, "pipeline": 1, "data": 4, "style": "nccl"} | settings
    return judged(random_job(1, straggler="link", slowdown_pct=400, **shape))


def test_net_names_a_slow_link():
    truth, found = slow_link(net="on")
    (straggler,), (true,) = found["stragglers"], truth["stragglers"]
    link = (true["rank"], (true["rank"] + 1) % 4)
    assert (straggler["rank"], straggler["peer"], straggler["cause"]) == (*link, "network")
    assert run_error_pct(straggler, true) < 1
    assert "The link from rank {} to rank {} is 5.0 times".format(*link) in found["findings"][0]


@pytest.mark.parametrize("seed", range(4))
def test_curing_a_link_also_cures_what_seldom_crosses_it(seed):
    """In so short a job the one broadcast of the weights is worth over 1%."""
    shape = {"tensor": 2, "pipeline": 2, "microbatches": 2, "layers": 2, "steps": 12}
    truth, found = judged(
        random_job(seed, straggler="link", slowdown_pct=400, net="on", style="nccl", **shape)
    )
    assert blamed(found) == blamed(truth)
    assert run_error_pct(found["stragglers"][0], truth["stragglers"][0]) < 0.6


def test_without_net_a_slow_link_shows_in_its_group():
    _, found = slow_link(tensor=4, data=2)
    assert found["stragglers"] == []
    assert "`ringside run --net` would name the link" in found["findings"][0]


def test_free_communication_saves_the_transfers_and_not_the_waiting():
    job = random_job(1, tensor=1, pipeline=1, data=4, overlap="off", all_to_all="off")
    saved_us = []
    for straggler in ("none", "host"):
        truth, found = judged(job | {"straggler": straggler})
        saved_us.append(found["free_communication_gain_pct"] / 100 * truth["run_us"])
    with generated(job) as (_, folder):
        rows = report(folder)["collectives"]
    assert saved_us[1] == pytest.approx(saved_us[0], rel=0.05)
    assert 0.5 < saved_us[0] / (sum(row["total_us"] for row in rows) / 4) <= 1.05


def paced(launcher, folder, layout, cause):
    arguments = (layout, cause, 6, 0.04, 0.1)
    return launcher.run(
        "torch_paced:train", folder, *arguments, ranks=4, skips_teardown=True
    ).report


@pytest.mark.parametrize(("layout", "cause"), [("ddp", "data_loader"), ("grid", "gc")])
def test_a_real_gloo_job_names_the_rank_and_the_cause(launcher, tmp_path, layout, cause):
    worst = paced(launcher, tmp_path, layout, cause)["stragglers"][0]
    assert (worst["rank"], worst["cause"], worst["detail"]) == (2, "host", cause)


def test_a_healthy_gloo_pipeline_blames_nobody(launcher, tmp_path):
    assert paced(launcher, tmp_path, "pipeline", "none")["stragglers"] == []
