"""PyTorch profiler traces: real ones with known answers, untidy copies, and made-up corners."""

import collections
import csv
import gzip
import json
import random
import re

import pytest

from kineto_traces import all_reduce, call, document, event, launch, parameters, step, write
from support import DATA, export_csv, report, ringside, warning_codes

TRACES = DATA / "kineto"
FIGURES = ("comm_us", "compute_us", "overlap_us", "idle_us")


def stragglers(path):
    return [straggler["rank"] for straggler in report(path)["stragglers"]]


def verdict(path):
    return json.loads(ringside("diagnose", path, "--json", status=None).stdout)["verdict"]


def columns(rows, *names, rank="0"):
    return [tuple(row[name] for name in names) for row in rows if row["rank"] == rank]


def timeline(path):
    text = ringside("export", path, "--format", "chrome", "-o", "/dev/stdout").stdout
    return [event for event in json.loads(text)["traceEvents"] if event["ph"] != "M"]


def answer(path):
    result = report(path)
    return [result[key] for key in ("ranks", "collectives", "stragglers")], export_csv(path)


def text_of(case, rank):
    return gzip.decompress((TRACES / case / f"rank{rank}.json.gz").read_bytes())


@pytest.fixture(scope="module")
def public(shared):
    return shared / "data" / "public"


def test_the_independent_figures_are_matched(public):
    expected = collections.defaultdict(list)
    with (public / "expected.tsv").open() as table:
        for row in csv.DictReader(table, delimiter="\t"):
            is_ours = row["file"].startswith("kineto/") and row["computed_by"] == "independent"
            if is_ours and row["metric"] in FIGURES:
                expected[row["file"]].append(row)
    assert len(expected) > 20
    # Those figures know only NCCL's kernels, and this trace reduces through symmetric memory.
    symmetric = "kineto/tracelens_b200/eager_trace.json.gz"
    theirs = {row["metric"]: float(row["value"]) for row in expected.pop(symmetric)}
    ours = report(public / symmetric)["ranks"][0]
    assert ours["comm_us"] - theirs["comm_us"] == pytest.approx(2119.5, abs=1)
    assert theirs["compute_us"] - ours["compute_us"] == pytest.approx(2119.5, abs=1)
    for name, rows in expected.items():
        ranks = {rank["rank"]: rank for rank in report(public / name)["ranks"]}
        for row in rows:
            found = ranks[int(row["rank"]) if row["rank"].isdigit() else 0][row["metric"]]
            assert found == pytest.approx(float(row["value"]), abs=0.002), row


def test_no_public_trace_is_taken_for_a_fault(public):
    for folder in (public / "kineto").iterdir():
        assert verdict(folder) in ("healthy", "unknown"), folder
        assert "amd" in folder.name or not stragglers(folder), folder


@pytest.mark.parametrize("form", ["split", "fused"])
def test_rank_3_slows_the_amd_job(public, form):
    folder = public / "kineto" / f"amd_ddp_4rank_{form}"
    assert stragglers(folder) == [3]
    # It leads by 2 to 4 ms in steps of 47. Counted again at each gradient bucket, that gives 23.
    assert report(folder)["stragglers"][0]["gain_pct"] < 18
    kinds = collections.Counter((row["rank"], row["op"]) for row in export_csv(folder))
    assert sorted(kinds.values()) == [6] * 4 + [15] * 4


def test_a_lead_just_under_five_percent_gets_no_all_clear(public):
    """With no step marks two steps are left, whose last buckets rank 3 delays by 3.8 ms in 82."""
    found = report(public / "kineto" / "amd_ddp_4rank_fused_nccl_only")
    assert not found["all_clear"]
    assert {straggler["rank"] for straggler in found["stragglers"]} <= {3}


def shift(text, seconds):
    return re.sub(rb'"ts": (\d+)', lambda ts: b'"ts": %d' % (int(ts[1]) + seconds * 10**6), text)


@pytest.mark.parametrize("case", ["amd", "slow-host", "gloo"])
def test_shifted_clocks_change_nothing(case, request, tmp_path):
    folder = TRACES / case
    if case == "amd":
        folder = request.getfixturevalue("public") / "kineto" / "amd_ddp_4rank_split"
    seconds = [0, 7, -3, -11]
    for path, by in zip(sorted(folder.iterdir()), seconds):
        (tmp_path / path.stem).write_bytes(shift(gzip.decompress(path.read_bytes()), by))
    result = report(tmp_path)
    assert [straggler["rank"] for straggler in result["stragglers"]] == [3 if case == "amd" else 2]
    assert [round(rank["clock_offset_us"] / 1e6) for rank in result["ranks"]] == seconds


def test_old_traces_give_kinds_and_sizes_from_the_host(public):
    folder = public / "kineto" / "param_dlrm_8rank"
    rows = export_csv(folder)
    kinds = collections.Counter(row["op"] for row in rows)
    assert kinds == {"all_to_all": 40, "all_reduce": 24}
    assert all(row["bytes"] and row["seq"] and row["end_ns"] for row in rows)
    assert warning_codes(report(folder)) == {"groups-assumed"}


@pytest.mark.parametrize(("case", "culprits"), [("healthy", []), ("slow-host", [2]), ("gloo", [2])])
def test_our_own_traces_give_their_stragglers(case, culprits):
    result = report(TRACES / case)
    assert [(one["rank"], one["cause"]) for one in result["stragglers"]] == [
        (rank, "host") for rank in culprits
    ]
    assert not result["warnings"]
    assert verdict(TRACES / case) == "healthy"


def test_a_call_has_its_exact_times():
    first = export_csv(TRACES / "healthy" / "rank0.json.gz")[0]
    base = 1790857026000000000
    times = [int(first[name]) - base for name in ("enqueue_ns", "start_ns", "end_ns")]
    assert times == [7320576505866699, 7320576506363017, 7320576506363017 + 36232153]
    assert (first["op"], first["bytes"], first["seq"]) == ("all_reduce", str(1049600 * 4), "1")


def test_absent_ranks_are_named_and_the_rest_used():
    result = report(*(TRACES / "slow-host" / f"rank{rank}.json.gz" for rank in (0, 2, 3)))
    assert [straggler["rank"] for straggler in result["stragglers"]] == [2]
    assert warning_codes(result) == {"missing-ranks"}


def shuffled(value, chance):
    if isinstance(value, dict):
        keys = chance.sample(list(value), len(value))
        return {key: shuffled(value[key], chance) for key in keys}
    return [shuffled(item, chance) for item in value] if isinstance(value, list) else value


def rewritten(text, change=lambda trace: trace, **style):
    """Times keep their digits, which a float would not."""
    trace = change(json.loads(text, parse_float=lambda digits: f"<{digits}>"))
    return re.sub(r'"<([-+.e\d]+)>"', r"\1", json.dumps(trace, **style)).encode()


def named(text, odd):
    for name in b"aten::mul", b"aten::empty", b"Optimizer.step", b"Memcpy", b"gemm":
        text = text.replace(name, name + odd)
    return text


UNTIDY = {
    "bom-crlf": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "compact": lambda text: rewritten(text, separators=(",", ":")),
    "sorted": lambda text: rewritten(text, sort_keys=True, indent="\t"),
    "shuffled": lambda text: rewritten(text, lambda trace: shuffled(trace, random.Random(1))),
    "one-quote": lambda text: named(text, b' 5" '),
    "two-quotes": lambda text: named(text, b'("a", "b}")'),
    "quoted-brace": lambda text: named(text, b' " } " '),
    "bad-escapes": lambda text: named(text, b"\\q\\u12 C:\\dir"),
    "stray-bytes": lambda text: named(text, b"\xff\xfe\x01\x00\t"),
}


@pytest.mark.parametrize("form", UNTIDY)
def test_an_untidy_copy_gives_the_same_answer(form, tmp_path):
    (tmp_path / "trace").write_bytes(UNTIDY[form](text_of("healthy", 1)))
    assert answer(tmp_path / "trace") == answer(TRACES / "healthy" / "rank1.json.gz")


def test_a_trace_cut_short_gives_what_it_holds(tmp_path):
    text, path = text_of("gloo", 0), tmp_path / "trace"
    counts = []
    for length in sorted(random.Random(2).sample(range(9000, len(text) - 5), 12)):
        path.write_bytes(text[:length])
        result = report(path)
        assert "truncated" in warning_codes(result)
        counts.append(result["ranks"][0]["ops"])
    assert counts == sorted(counts)
    assert counts[0] < counts[-1]
    path.write_bytes(text[:600])
    assert "cut short" in ringside("report", path, status=2).stderr
    assert "unreadable" in warning_codes(report(path, TRACES / "gloo" / "rank1.json.gz"))


def test_traces_joined_by_cat_are_read(tmp_path):
    parts = sorted((TRACES / "slow-host").iterdir())
    (tmp_path / "all").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert answer(tmp_path) == answer(TRACES / "slow-host")


@pytest.mark.parametrize("by", ["argument", "label"])
def test_ranks_fused_in_one_file_are_told_apart(by, tmp_path):
    events = []
    for rank in 0, 1:
        for one in all_reduce(100 + 50 * rank, 400, rank):
            one["pid"] += 1000 * rank
            label = {"ph": "M", "name": "process_name", "args": {"name": f"Rank {rank}: python"}}
            one["args"] |= {"rank": rank} if by == "argument" else {}
            events += [one] if by == "argument" else [one, label | {"pid": one["pid"]}]
    (tmp_path / "fused").write_text(json.dumps({"traceEvents": events}))
    assert [rank["comm_us"] for rank in report(tmp_path)["ranks"]] == [285, 235]


def test_with_no_rank_field_the_calls_or_the_name_tell(tmp_path):
    for name, case, rank in ("a", "healthy", 2), ("run_rank-3.1.json", "gloo", 3), ("c", "gloo", 0):
        text = text_of(case, rank).replace(b"distributedInfo", b"other")
        (tmp_path / name).write_bytes(text)
        assert [row["rank"] for row in report(tmp_path / name)["ranks"]] == [rank]
    assert "rank-guessed" in warning_codes(report(tmp_path))


def test_other_chrome_traces_are_not_mistaken(tmp_path):
    ringside("export", TRACES / "healthy", "--format", "chrome", "-o", tmp_path / "ours")
    (tmp_path / "sorted").write_bytes(rewritten((tmp_path / "ours").read_bytes(), sort_keys=True))
    (tmp_path / "web").write_text(json.dumps({"traceEvents": [event("v8", "parse", 1, 2)]}))
    for path in tmp_path.iterdir():
        assert "format is unknown" in ringside("report", path, status=2).stderr


@pytest.mark.parametrize("by", ["step", "seq"])
def test_windows_that_open_at_different_times_are_aligned(by, tmp_path):
    def events_of(rank):
        events = []
        for number in range(1 + rank, 6 + 2 * rank):
            events += [step(number)] if by == "step" else []
            more = {"Seq": 70 + number} if by == "seq" else {}
            events += all_reduce(1000 * number + 100, 1000 * number + 500, rank, **more)
        return events

    rows = export_csv(write(tmp_path, events_of))
    assert len(rows) == 11
    assert all(int(row["seq"]) == int(row["start_ns"]) // 10**6 for row in rows)
    assert verdict(tmp_path) == "healthy"


@pytest.mark.parametrize("listed", ["[1, 3, 5, 7]", "[1, 3, ..., 7]"])
def test_a_peer_is_a_global_rank_in_a_group_with_a_stride(listed, tmp_path):
    told = parameters("send", 8, [1, 3, 5, 7], -1, Global_rank_start=1, Global_rank_stride=2)
    events = call("send", 100, told | {"Dst_Rank": 5, "Process_Group_Ranks": listed})
    (tmp_path / "trace").write_text(json.dumps(document(1, events + launch(110, 300))))
    assert columns(export_csv(tmp_path), "op", "peer", "seq", rank="1") == [("send", "5", "1")]


def test_calls_that_disagree_are_not_matched(tmp_path):
    write(tmp_path, lambda rank: all_reduce(100, 400, rank, elements=10 + rank))
    assert "calls-unmatched" in warning_codes(report(tmp_path))
    assert [row["seq"] for row in export_csv(tmp_path)] == ["", ""]


def test_each_round_of_a_schedule_is_an_attempt(tmp_path):
    for number in 3, 9:
        for rank in 0, 1:
            events = [step(number), *all_reduce(1000 * number + 9, 1000 * number + 99, rank)]
            (tmp_path / f"{rank}.{number}").write_text(json.dumps(document(rank, events)))
    rows = export_csv(tmp_path)
    assert columns(rows, "attempt", "end_ns", rank="1") == [("0", "3099000"), ("1", "9099000")]


def test_a_batch_of_messages_shares_its_kernel_and_a_graph_replays(tmp_path):
    def events_of(rank):
        return [
            *call("send", 100, parameters("send", 8, [0, 1], 1 - rank)),
            *call("recv_", 140, parameters("recv", 8, [0, 1], 1 - rank)),
            event("user_annotation", "nccl:coalesced", 200, 5),
            *launch(180, 300),
            *launch(400, 500, "ncclDevKernel_AllGather_RING_LL(x)", by="cudaGraphLaunch"),
        ]

    rows = export_csv(write(tmp_path, events_of))
    assert columns(rows, "op", "peer", "bytes", "seq", "end_ns") == [
        ("send", "1", "32", "1", "300000"),
        ("recv", "1", "32", "1", "300000"),
        ("all_gather", "", "", "1", "500000"),
    ]


def test_an_nccl_job_profiled_on_the_cpu_alone_says_what_is_missing(tmp_path):
    def events_of(rank):
        return [one for at in range(1 + rank) for one in all_reduce(100 * at, 0, rank)[:3]]

    assert "calls-untimed" in warning_codes(report(write(tmp_path, events_of)))
    assert verdict(tmp_path) == "healthy"


def test_the_autograd_threads_calls_belong_to_the_line_that_waits(tmp_path):
    frames = ["train.py(1): <module>", "train.py(8): step", "torch/_tensor.py(5): backward"]
    stack = [event("python_function", name, at, 900 - 2 * at) for at, name in enumerate(frames)]
    write(tmp_path, lambda rank: stack + all_reduce(100, 400, rank, thread=7))
    assert "train.py:8" in ringside("report", tmp_path).stdout


def test_one_short_call_is_not_taken_for_the_whole_run(tmp_path):
    kernels = [event("kernel", "gemm", at, 900, stream=7) for at in range(0, 9000, 1000)]
    write(tmp_path, lambda rank: kernels + all_reduce(9000, 9100, rank))
    assert report(tmp_path)["findings"] == [
        "Where the time goes is unknown, as too few operations have times."
    ]


def test_a_real_gloo_job_gives_the_calls_that_its_recording_has(launcher, tmp_path):
    job = launcher.run("kineto_job:train", tmp_path)
    traces = sorted(tmp_path.glob("trace-*.json"))
    rows, names = export_csv(*traces), ("backend", "group", "seq", "op", "peer", "bytes")
    assert columns(rows, *names, rank="1") == columns(export_csv(job.recording), *names, rank="1")
    assert len(rows) == 2 * 2 * 11
    assert all(row["seq"] and row["end_ns"] for row in rows)
    assert not report(*traces)["warnings"]
    events = timeline(traces[0])
    kinds = collections.Counter(one["cat"] for one in events)
    assert (kinds["step"], kinds["data_loader"]) == (2, 3)
    assert sum(one["name"].startswith("say") for one in events) == 2
    assert "kineto_job.py:" in ringside("report", *traces).stdout
