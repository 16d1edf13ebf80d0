"""Recordings that are read window by window, and those whose oldest steps are only an outline."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from generated import generate
from pages import Viewer, chromium, data_of
from support import BUILD, RINGSIDE, environment, ringside, run, warning_codes

LONG_JOB = BUILD / "bin/ringside-long-job"
WHOLE = 10**12
# As docs/long-jobs.md states them.
QUANTILE_ERROR, SUM_ERROR, SHARE_ERROR_PCT = 0.016, 0.01, 2


def read(window, *words, status=0):
    return ringside(*words, env={"RINGSIDE_WINDOW": window}, status=status).stdout


def report(folder, window, *options):
    return json.loads(read(window, "report", folder, "--json", *options))


def count_windows(folder, window):
    return int(read(window, "_windows", "plan", folder).split("\n")[0])


def draw_job(seed):
    chance = random.Random(seed)
    return chance, {
        "seed": seed,
        "steps": chance.randint(150, 250),
        "tensor": chance.choice([1, 2]),
        "pipeline": chance.choice([1, 2]),
        "data": chance.choice([2, 3]),
        "per_host": 2,
        "style": chance.choice(["nccl", "nccl", "gloo", "plugin"]),
        "all_to_all": chance.choice(["off", "off", "on"]),
        "offset_ms": chance.choice([0, 50, 5000]),
        "straggler": chance.choice(["none", "loader", "host", "gc"]),
        "pattern": chance.choice(["constant", "constant", "later"]),
        "fault": chance.choice(["none", "none", "absent", "died-between"]),
        "restarted": chance.choice(["off", "off", "on"]),
    }


def counts(document):
    return (
        [(r["rank"], r["ops"], r["lost"], r["ops_by_state"]) for r in document["ranks"]],
        [
            (c["group"], c["attempt"], c["op"], c["bytes"], c["count"])
            for c in document["collectives"]
        ],
        sorted((str(s["site"]), s["op"], s["ops"]) for s in document["sites"]),
        [(a["verdict"], a["culprits"]) for a in document["attempts"]],
    )


def steps(document):
    return [(s["attempt"], s["step"], s["ranks"], s["ops"]) for s in document["steps"]]


def shares(document):
    return {s["rank"]: s["gain_pct"] for s in document["stragglers"]}


def assert_close(parts, whole):
    for own, true in zip(parts["ranks"], whole["ranks"]):
        assert own["comm_us"] == pytest.approx(true["comm_us"], rel=SUM_ERROR)
    for own, true in zip(parts["collectives"], whole["collectives"]):
        for key in "p50_us", "p99_us":
            assert own[key] == pytest.approx(true[key], rel=QUANTILE_ERROR + 1e-3)
        assert own["total_us"] == pytest.approx(true["total_us"], rel=SUM_ERROR)
    assert shares(parts) == pytest.approx(shares(whole), abs=SHARE_ERROR_PCT)
    assert parts["all_clear"] == whole["all_clear"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("WINDOW_SEEDS", "24"))))
def test_the_answer_does_not_depend_on_where_windows_are_cut(tmp_path, seed):
    chance, settings = draw_job(seed)
    ops = generate(tmp_path, **settings)["ops"]
    whole = report(tmp_path, WHOLE)
    for pieces in chance.uniform(2, 4), chance.uniform(4, 8):
        window = int(ops / pieces)
        assert count_windows(tmp_path, window) > 1
        parts = report(tmp_path, window)
        assert counts(parts) == counts(whole)
        assert steps(parts) == steps(whole)
        assert_close(parts, whole)


@pytest.fixture(scope="module", params=["nccl", "plugin"])
def job(request, tmp_path_factory):
    """A folder, and a window of about a tenth of it. The second has its steps inferred."""
    folder = tmp_path_factory.mktemp("job")
    ops = generate(folder, steps=200, tensor=2, style=request.param, straggler="host")["ops"]
    return folder, ops // 10


OPTIONS = [
    [],
    ["--steps", "90-130"],
    ["--steps", "7"],
    ["--from", "3s", "--to", "5s"],
    ["--from", "-2s", "--ranks", "1-2"],
]


@pytest.mark.parametrize("options", OPTIONS, ids=" ".join)
def test_options_choose_the_same_operations(job, options):
    folder, window = job
    parts, whole = (
        read(size, "export", folder, "--format", "csv", "-o", "-", *options).splitlines()
        for size in (window, WHOLE)
    )
    assert len(whole) > 10 and parts[0] == whole[0]
    assert sorted(line.split(",")[:8] for line in parts) == sorted(
        line.split(",")[:8] for line in whole
    )
    assert steps(report(folder, window, *options)) == steps(report(folder, WHOLE, *options))


@pytest.mark.parametrize("options", [["--steps", "900"], ["--from", "1h"], ["--ranks", "9"]])
def test_an_empty_window_is_refused_and_leaves_no_file(job, tmp_path, options):
    folder, window = job
    words = ["export", folder, "--format", "csv", "-o", tmp_path / "out.csv", *options]
    said = ringside(*words, env={"RINGSIDE_WINDOW": window}, status=2).stderr
    assert said.count("\n") == 1 and not list(tmp_path.iterdir())


def test_a_timeline_has_each_slice_once_on_the_same_tracks(job):
    def tally(size):
        text = read(size, "export", job[0], "--format", "chrome", "-o", "-")
        events = json.loads(text)["traceEvents"]
        names = {e["tid"]: e["args"]["name"] for e in events if e["ph"] == "M"}
        flows = Counter(e["bind_id"] for e in events if "bind_id" in e)
        slices = Counter((e["pid"], names[e["tid"]], e["name"]) for e in events if e["ph"] != "M")
        return sorted(names.values()), slices, sorted(flows.values())

    assert tally(job[1]) == tally(WHOLE)


def comparison(folder, window, *options):
    found = json.loads(read(window, "diff", folder / "a", folder / "b", "--json", *options))
    rows = {(row["role"], row["op"], row["bytes"]): row for row in found["collectives"]}
    changes = {key: row["transfer"] for key, row in rows.items()} | {"step": found["step_time"]}
    ops = {key: (row["a"]["ops"], row["b"]["ops"]) for key, row in rows.items()}
    return (found["a"]["steps"], found["b"]["steps"], ops), changes


@pytest.mark.parametrize("options", OPTIONS[:2] + OPTIONS[3:], ids=" ".join)
@pytest.mark.parametrize(
    "change",
    [{}, {"straggler": "host"}, {"straggler": "link"}, {"style": "plugin"}, {"restarted": "on"}],
    ids=lambda change: "-".join(change.values()),
)
def test_a_diff_does_not_depend_on_where_windows_are_cut(tmp_path, change, options):
    job = {"steps": 200, "tensor": 2, "per_host": 2, "style": change.get("style", "nccl")}
    ops = generate(tmp_path / "a", **job)["ops"]
    generate(tmp_path / "b", **job | change, seed=2)
    whole_counts, whole = comparison(tmp_path, WHOLE, *options)
    for pieces in 3, 9:
        assert count_windows(tmp_path / "b", ops // pieces) > 1
        own_counts, parts = comparison(tmp_path, ops // pieces, *options)
        assert own_counts == whole_counts
        for key, true in whole.items():
            assert parts[key]["verdict"] == true["verdict"]
            assert parts[key]["b_us"] == pytest.approx(true["b_us"], rel=SUM_ERROR)


@pytest.mark.parametrize("time", [["--from", "1s", "--to", "2s"], ["--from", "-1s"]], ids=" ".join)
@pytest.mark.parametrize("attempt", [0, 1])
def test_times_count_within_the_chosen_attempt(tmp_path, attempt, time):
    ops = generate(tmp_path, steps=200, tensor=2, restarted="on")["ops"]
    whole, parts = (
        report(tmp_path, size, "--attempt", attempt, *time) for size in (WHOLE, ops // 9)
    )
    assert len(steps(whole)) > 10 and steps(parts) == steps(whole)


def test_a_slowdown_of_whole_windows_is_found(tmp_path):
    """All ranks of each later window are slow alike, so none of those windows can see it."""
    ops = generate(tmp_path, steps=200, tensor=2, straggler="host", pattern="later")["ops"]
    whole, parts = (report(tmp_path, size)["losses"][0] for size in (WHOLE, ops // 8))
    assert (parts["kind"], parts["from_step"]) == ("slowdown", whole["from_step"])
    assert parts["share_pct"] == pytest.approx(whole["share_pct"], abs=SHARE_ERROR_PCT)


@pytest.fixture(scope="module")
def flood(tmp_path_factory):
    """Six million operations in many logs, and then a hang."""
    folder = tmp_path_factory.mktemp("flood")
    run(LONG_JOB, 3000, 1000, -1, "hang", env={"RINGSIDE_DIR": folder, "RINGSIDE_MEMORY": "64M"})
    return folder


def test_every_operation_of_many_logs_is_counted_once(flood):
    found = report(flood, 300_000)
    assert [rank["ops"] + rank["lost"] for rank in found["ranks"]] == [3_000_001, 3_000_000]
    assert found["step_time"]["count"] == 3000 and "damaged" not in warning_codes(found)


@pytest.mark.parametrize("behind", [0, 1])
def test_ranks_that_drift_windows_apart_count_each_collective_once(tmp_path, behind):
    env = {"RINGSIDE_DIR": tmp_path, "RINGSIDE_MEMORY": "64M", "DRIFTING_RANK": behind}
    run(LONG_JOB, 1000, 200, env=env)
    found = report(tmp_path, 40_000)
    assert [row["count"] for row in found["collectives"]] == [200_000]
    assert [step["step"] for step in found["steps"]] == list(range(1000))


def test_a_window_of_time_opens_only_its_logs(flood, tmp_path):
    copy = shutil.copytree(flood, tmp_path / "copy")
    for log in copy.glob("*/log-000001"):
        content = log.read_bytes()
        log.write_bytes(content[: len(content) // 2])
    assert "damaged" not in warning_codes(report(copy, 300_000, "--from", "-0.2s"))
    found = report(copy, 300_000)
    assert "damaged" in warning_codes(found)
    assert [rank["ops"] + rank["lost"] for rank in found["ranks"]] == [3_000_001, 3_000_000]


def test_the_tail_gives_the_same_diagnosis(flood):
    tail, whole = (
        json.loads(read(size, "diagnose", flood, "--json", status=1)) for size in (300_000, WHOLE)
    )
    assert tail["culprits"] == [1] and tail["answer"] == whole["answer"]


def test_an_interrupted_export_leaves_no_file(flood, tmp_path):
    command = [RINGSIDE, "export", flood, "--format", "chrome", "-o", tmp_path / "out.json"]
    with subprocess.Popen(command, env=environment(RINGSIDE_WINDOW=300_000)) as process:
        while not list(tmp_path.iterdir()) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT and not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def outlined(tmp_path_factory):
    """It slows down at step 1,000, and only its last few hundred steps keep their detail."""
    folder = tmp_path_factory.mktemp("outlined")
    run(LONG_JOB, 2500, 200, 1000, env={"RINGSIDE_DIR": folder, "RINGSIDE_DISK": "1M"})
    return folder


@pytest.mark.parametrize("window", [WHOLE, 50_000])
def test_the_outline_keeps_the_whole_run(outlined, window):
    found = report(outlined, window)
    history, runs = found["history"], found["whole_run"]
    assert history["detail_from_step"] > 1500
    assert history["slowed_from_step"] == pytest.approx(1000, abs=30)
    assert history["after_us"] - history["before_us"] == pytest.approx(3000, rel=0.5)
    assert [r["first_step"] for r in runs] == [1] + [
        r["first_step"] + r["steps"] for r in runs[:-1]
    ]
    assert runs[-1]["first_step"] + runs[-1]["steps"] == 2500
    assert [r["detail"] for r in runs] == [
        r["first_step"] >= history["detail_from_step"] for r in runs
    ]
    assert "the others wait for rank 1, which is waiting for data" in found["findings"][0]
    assert found["attempts"][0]["steps"] == 2500
    for process in outlined.iterdir():
        assert sum(f.stat().st_size for f in process.iterdir() if f.name != "ring") <= 1 << 20


def test_a_damaged_outline_gives_way_to_the_other(outlined, tmp_path):
    copy = shutil.copytree(outlined, tmp_path / "copy")
    for file in copy.glob("*/outline-0"):
        file.write_bytes(file.read_bytes()[:-9])
    assert report(copy, WHOLE)["history"]["slowed_from_step"] == pytest.approx(1000, abs=30)


def test_the_page_draws_all_of_a_long_run(outlined, tmp_path):
    page = tmp_path / "page.html"
    read(50_000, "report", outlined, "--html", page)
    points = data_of(page)["stepTimes"]
    assert (points[0][0], points[0][4], points[-1][1], points[-1][4]) == (1, False, 2499, True)
    with chromium() as context:
        viewer = Viewer(context)
        viewer.page.goto(page.as_uri())
        assert "only in outline" in viewer.page.inner_text("#steps .heading")
        assert "only the end" in viewer.page.inner_text("#findings")
        assert viewer.troubles == []
