"""Spans inside kernels, with no GPU: records from an H100, and a stand-in that stores events."""

import gzip
import json
import subprocess
import sys
import tarfile

import pytest

import trace_processor
from device_spans import STUCK, check_two_streams, counts_of, cuda_program, open_spans_of, slices_of
from support import DATA, ROOT, environment, export_csv, report, ringside, run, warning_codes

JOB = [sys.executable, ROOT / "tests" / "device_job.py"]


def record(folder, code, **variables):
    return run(*JOB, code, env={"RINGSIDE_DIR": folder, **variables})


@pytest.fixture(scope="module")
def h100(tmp_path_factory):
    folder = tmp_path_factory.mktemp("h100")
    with tarfile.open(DATA / "device" / "recordings.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)
    return folder


def test_the_example_on_an_h100(h100):
    check_two_streams(h100 / "two-streams")
    text = ringside("report", h100 / "two-streams")
    assert "Inside kernels" in text.stdout
    assert "Still open" not in text.stdout
    assert text.stderr == ""
    assert export_csv(h100 / "two-streams") == []


def test_a_stuck_kernel_that_was_killed_on_an_h100(h100):
    assert open_spans_of(h100 / "stuck") == STUCK
    assert "0-7     all_reduce > wait" in ringside("report", h100 / "stuck").stdout
    unfinished = [one["name"] for one in slices_of(h100 / "stuck") if "in_flight" in one]
    assert sorted(unfinished) == ["all_reduce"] * 8 + ["wait"] * 8


def test_perfetto_nests_the_phases(h100, tmp_path):
    trace = tmp_path / "job.pftrace"
    ringside("export", h100 / "stuck", "--format", "perfetto", "-o", trace)
    tables = trace_processor.query(
        trace.read_bytes(),
        errors="select name from stats where value > 0 and severity != 'info'",
        depths="select name, depth, count(*) from slice group by 1, 2 order by 1",
    )
    assert tables["errors"] == []
    assert tables["depths"] == [
        ("all_reduce", 0, 312),
        ("copy", 1, 312),
        ("reduce", 1, 304),
        ("wait", 1, 312),
    ]


def test_diagnose_says_where_a_kernel_stands(h100):
    def diagnose(name):
        document = json.loads(ringside("diagnose", h100 / name, "--json", status=3).stdout)
        return [one["message"] for one in document["evidence"] if one["kind"] == "kernel"]

    where = "blocks 0-7 of set 0 on GPU 0 had been in 'all_reduce > wait' for 1.45 s"
    assert diagnose("stuck") == [f"rank 0: {where}"]
    assert diagnose("two-streams") == []
    assert "may be stuck" in ringside("diagnose", h100 / "stuck", status=3).stdout


def test_rings_that_an_h100_overflowed(tmp_path):
    """Four blocks each marked spans of 1 to 10,000 bytes, in rings of 128 events."""
    rings = tmp_path / "rings"
    rings.write_bytes(gzip.decompress((DATA / "device" / "flood.rings.gz").read_bytes()))
    # A ring's first slot goes last, so that the collector finds the image whole.
    code = f"""
spans, data = Spans(["outer", "inner"], 4), open({str(rings)!r}, "rb").read()
for track in range(4):
    first = track * 2048
    spans.store(first + 16, data[first + 16 : first + 2048])
    spans.store(first, data[first : first + 16])
"""
    record(tmp_path / "job", code, RINGSIDE_MEMORY="64K")
    assert counts_of(tmp_path / "job") == ({"inner": 256}, 40_000 - 256)
    sizes = sorted(one["bytes"] for one in slices_of(tmp_path / "job"))
    assert sizes == sorted(list(range(9937, 10_001)) * 4)
    assert "lost-device-spans" in warning_codes(report(tmp_path / "job"))


def test_open_spans_show_live_and_after_a_kill(tmp_path):
    code = """
Spans(["other"], 1).span(0, "other")
spans = Spans(["outer", "send", "wait"], 4)
for track in range(4):
    spans.begin(track, "outer")
    spans.begin(track, "send")
time.sleep(0.1)
for track in (0, 1, 3):
    spans.end(track, "send")
    spans.begin(track, "wait")
time.sleep(0.3)
print(flush=True)
time.sleep(100)
"""
    expected = [(1, [2], ["outer", "send"]), (1, [0, 1, 3], ["outer", "wait"])]
    env = environment(RINGSIDE_DIR=tmp_path)
    with subprocess.Popen([*JOB, code], env=env, stdout=subprocess.PIPE) as job:
        try:
            job.stdout.readline()
            assert open_spans_of(tmp_path) == expected
        finally:
            job.kill()
    assert open_spans_of(tmp_path) == expected
    assert counts_of(tmp_path) == ({"other": 1, "send": 3}, 0)


@pytest.mark.parametrize("memory", ["64K", "8M"])
def test_each_span_is_kept_or_counted(tmp_path, memory):
    code = """
import random
chance, spans, opened, total = random.Random(1), Spans(list("abcd"), 3), set(), 0
for _ in range(40_000):
    place = chance.randrange(3), chance.choice("abcd")
    (spans.end if place in opened else spans.begin)(*place)
    total += place not in opened
    opened ^= {place}
for place in opened:
    spans.end(*place)
print(total)
"""
    total = int(record(tmp_path, code, RINGSIDE_MEMORY=memory).stdout)
    document = report(tmp_path)
    lost = document["ranks"][0]["lost_by_cause"]
    kept = sum(row["count"] for row in document["device_spans"])
    # The ring's own losses may include clock readings.
    assert 0 <= total - kept - lost.get("device_spans", 0) <= lost.get("spans", 0)
    assert document["open_device_spans"] == []


def test_marks_without_a_partner_are_counted(tmp_path):
    code = """
spans = Spans(["a", "b"], 2)
spans.begin(0, "a")
time.sleep(0.05)
spans.span(0, "a")
spans.end(1, "b")
"""
    record(tmp_path, code)
    assert counts_of(tmp_path) == ({"a": 1}, 2)
    assert open_spans_of(tmp_path) == []


def test_times_are_fitted_to_the_host_though_the_stored_bits_wrap(tmp_path):
    code = """
spans = Spans(["kernel"], 1)
spans.ahead_ns = 2**56 - time.monotonic_ns() - 50_000_000
for _ in range(100):
    host = library.ringside_range_begin(b"host", 0)
    spans.span(0, "kernel", 2**36)
    library.ringside_range_end(ctypes.c_uint64(host))
    time.sleep(0.0013)
"""
    record(tmp_path, code)
    spans, ranges = slices_of(tmp_path), slices_of(tmp_path, "range")
    assert [one["bytes"] for one in spans] == [2**36] * 100
    for span, host in zip(spans, ranges):
        assert host["start"] - 1_000_000 < span["start"] < host["end"] + 2_000_000


@pytest.mark.parametrize(
    ("choice", "names", "codes"),
    [
        ("", {"copy", "wait_in", "wait_out"}, set()),
        ("copy", {"copy"}, set()),
        ("wait*, absent", {"wait_in", "wait_out"}, set()),
        ("off", set(), set()),
        ("cpoy", set(), {"bad-setting"}),
    ],
)
def test_names_are_chosen_at_run_time(tmp_path, choice, names, codes):
    code = """
spans = Spans(["copy", "wait_in", "wait_out"], 1)
for name in spans.names:
    spans.span(0, name)
"""
    record(tmp_path, code, RINGSIDE_DEVICE_SPANS=choice)
    assert counts_of(tmp_path) == (dict.fromkeys(names, 1), 0)
    assert warning_codes(report(tmp_path)) == codes


@pytest.mark.parametrize(
    ("opening", "cause"),
    [
        ("Spans(['a'], 1, 'out of memory')", "out of memory"),
        ("Spans(['a'] * 65, 1)", "1 to 64 names"),
        ("Spans(['a'], 0)", "65,536 tracks"),
        ("[Spans(['a'], 1) for _ in range(65)][-1]", "64 sets"),
    ],
)
def test_a_set_that_cannot_be_opened_is_inert_and_warned_of(tmp_path, opening, cause):
    assert cause in record(tmp_path, f"assert not any(bytes({opening}.handle))").stderr
    assert warning_codes(report(tmp_path)) == {"device-spans-off"}


def test_run_counts_the_spans(tmp_path):
    result = ringside("run", "-o", tmp_path, "--", *JOB, "Spans(['a'], 1).span(0, 'a')")
    assert "1 span inside kernels" in result.stderr


def test_nothing_happens_unless_recording():
    assert run(*JOB, "assert not any(bytes(Spans(['a'], 1, 'no GPU').handle))").stderr == ""


def test_a_forked_child_records_its_own_sets(tmp_path):
    code = """
import os
Spans(["parent"], 1).span(0, "parent")
if os.fork():
    assert os.wait()[1] == 0
else:
    Spans(["child"], 1).span(0, "child")
"""
    record(tmp_path, code)
    names = [[one["name"] for one in slices_of(process)] for process in tmp_path.iterdir()]
    assert sorted(names) == [["child"], ["parent"]]


def test_a_name_stays_text(tmp_path):
    name = "\x1b[31m<b>\n"
    record(
        tmp_path, f"spans = Spans([{name!r}], 1); spans.span(0, {name!r}); spans.begin(0, {name!r})"
    )
    assert "\x1b" not in ringside("report", tmp_path).stdout
    assert (
        json.loads(ringside("report", tmp_path, "--json").stdout)["device_spans"][0]["name"] == name
    )


def test_the_example_compiles():
    assert cuda_program("two_streams").exists()
