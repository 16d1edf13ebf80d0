"""Windows of time, steps, ranks and attempts, and the aligned times that they cut."""

import json
import pickle
import random
from collections import Counter, defaultdict

import pytest

import trace_processor
from generated import generate
from support import export_csv, report, ringside
from tapes import play

GRID = {"tensor": 2, "pipeline": 2, "data": 2, "per_host": 2, "steps": 12}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    generate(folder, **GRID, offset_ms=10000, drift_ppm=100, straggler="loader", net="on")
    return folder


def tally(rows):
    return Counter(tuple(row.values()) for row in rows)


def export(folder, name, file, *window):
    ringside("export", folder, "--format", name, "-o", file, *window)
    return file


@pytest.mark.parametrize("seed", range(5))
def test_windows_of_time_share_out_whole_collectives(job, seed):
    cuts_ms = random.Random(seed).sample(range(550, 950, 30), 2)  # joining takes the first 500
    first, second = (f"{ms}ms" for ms in sorted(cuts_ms))
    windows = ["--to", first], ["--from", first, "--to", second], ["--from", second]
    parts = [export_csv(job, *window) for window in windows]
    assert sum(map(tally, parts), Counter()) == tally(export_csv(job))
    for window, rows in zip(windows, parts):
        sizes = Counter((row["group"], row["seq"]) for row in rows if row["op"] == "all_reduce")
        assert set(sizes.values()) <= {2, 8}
        assert sum(rank["ops"] for rank in report(job, *window)["ranks"]) == len(rows)


def test_a_negative_time_counts_from_the_end(job):
    whole, tail = export_csv(job), export_csv(job, "--from", "-0.1s")
    end_ns = max(int(row["end_ns"]) for row in whole)
    assert 80e6 < end_ns - min(int(row["start_ns"]) for row in tail) <= 100e6


@pytest.mark.parametrize("style", ["nccl", "gloo", "plugin"])
def test_steps_keep_their_numbers_and_figures(tmp_path, style):
    generate(tmp_path, **GRID, style=style, offset_ms=10000)
    whole = {step["step"]: step for step in report(tmp_path)["steps"]}
    for window, numbers in ("3-6", range(3, 7)), ("5", [5]), ("9-", range(9, max(whole) + 1)):
        steps = report(tmp_path, "--steps", window)["steps"]
        assert [(step["step"], step["duration_us"], step["ops"]) for step in steps] == [
            (number, whole[number]["duration_us"], whole[number]["ops"]) for number in numbers
        ]


def test_steps_of_a_tape_keep_their_straggler(tmp_path):
    play("slow-host", tmp_path)
    found = report(tmp_path, "--steps", "4-9")
    assert [straggler["rank"] for straggler in found["stragglers"]] == [2]
    assert set(found["stragglers"][0]["steps"]) <= set(range(4, 10))


def test_hidden_ranks_still_count_as_causes(job):
    whole = report(job)
    shown = [rank for rank in (0, 1, 6, 7) if rank != whole["stragglers"][0]["rank"]]
    found = report(job, "--ranks", ",".join(map(str, shown)))
    assert found["ranks"] == [whole["ranks"][rank] for rank in shown]
    assert found["stragglers"] == whole["stragglers"]
    assert found["warnings"] == whole["warnings"]


def test_every_export_keeps_to_the_ranks(job, tmp_path):
    window = "--ranks", "2-3", "--steps", "4-5"
    rows = export_csv(job, *window)
    assert {row["rank"] for row in rows} == {"2", "3"}
    events = json.loads(export(job, "chrome", tmp_path / "c", *window).read_text())["traceEvents"]
    assert {event["pid"] - 1 for event in events} == {2, 3}
    assert sum(event.get("cat") == "operation" for event in events) == len(rows)
    dumps = export(job, "flight-recorder", tmp_path / "dumps", *window)
    assert {path.name for path in dumps.iterdir()} == {"trace_2", "trace_3"}
    assert sum(len(pickle.loads(p.read_bytes())["entries"]) for p in dumps.iterdir()) == len(rows)


def test_an_attempt_can_be_chosen(tmp_path):
    generate(tmp_path, **GRID, restarted="on")
    whole = export_csv(tmp_path)
    for attempt in 0, 1:
        rows = [row for row in whole if row["attempt"] == str(attempt)]
        assert export_csv(tmp_path, "--attempt", attempt) == rows != []
        steps = report(tmp_path, "--attempt", attempt)["steps"]
        assert {step["attempt"] for step in steps} == {attempt}


def test_every_export_has_the_aligned_times(job, tmp_path):
    rows, ends = export_csv(job), defaultdict(list)
    for row in rows:
        if row["op"] == "all_reduce":
            ends[row["group"], row["seq"]].append(int(row["end_ns"]))
    assert max(abs(rank["clock_offset_us"]) for rank in report(job)["ranks"]) > 1e6
    assert max(max(times) - min(times) for times in ends.values()) < 50000

    dumps = export(job, "flight-recorder", tmp_path / "dumps")
    entries = [e for path in dumps.iterdir() for e in pickle.loads(path.read_bytes())["entries"]]
    created = sorted(entry["time_created_ns"] for entry in entries)
    assert created == sorted(int(row["enqueue_ns"]) for row in rows)

    for name in "perfetto", "chrome":
        trace = export(job, name, tmp_path / name).read_bytes()
        base = json.loads(trace)["baseTimeNanoseconds"] if name == "chrome" else 0
        found = trace_processor.query(
            trace,
            starts=f"select ts + {base} from slice where category = 'operation' order by ts",
            extent="select max(ts + dur) - min(ts) from slice",
        )
        assert found["starts"] == sorted((int(row["start_ns"]),) for row in rows)
        assert found["extent"][0][0] < 1.1e9


@pytest.mark.parametrize(
    ("window", "remedy"),
    [
        ("--from 1h", "widen or move it"),
        ("--from 200ms --to 100ms", "widen or move it"),
        ("--from 5", "such as 1.5s"),
        ("--steps 50-60", "steps 0 to 11"),
        ("--steps 6-3", "such as 10-19"),
        ("--ranks 9", "ranks 0 to 7"),
        ("--ranks x", "such as 0-7"),
        ("--attempt 1", "the last attempt is 0"),
    ],
)
def test_a_wrong_window_is_explained(job, window, remedy):
    result = ringside("report", job, *window.split(), status=2)
    assert remedy in result.stderr and not result.stdout
