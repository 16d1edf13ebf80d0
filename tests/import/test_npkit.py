"""NPKit's dumps, written here from the format."""

import gzip
import json
import os
import random
import struct
import sys

import pytest

from support import RINGSIDE, report, ringside, run, warning_codes

EPOCH_NS = 1_700_000_000_123_456_789
HEADER = """#define NPKIT_EVENT_INVALID 0x0
#define NPKIT_EVENT_ALL_REDUCE_RING_ENTRY   0x1
#define NPKIT_EVENT_ALL_REDUCE_RING_EXIT    0x2
#define NPKIT_EVENT_PRIM_SIMPLE_WAIT_PEER_ENTRY 0x23
#define NPKIT_EVENT_PRIM_SIMPLE_WAIT_PEER_EXIT  0x24
#define NPKIT_EVENT_NET_SEND_ENTRY 0x2F
#define NPKIT_EVENT_NET_SEND_EXIT 0x30
#define NPKIT_EVENT_TIME_SYNC_GPU 0x33
#define NPKIT_EVENT_TIME_SYNC_CPU 0x34
"""


def event(number, ticks, size=0, slot=0):
    return struct.pack("<BI", number, size) + slot.to_bytes(3, "little") + struct.pack("<Q", ticks)


def write_rank(folder, blocks, channels=(b"",), rank=0, khz=1_000_000):
    folder.mkdir(exist_ok=True)
    for name, number in (("period_num", 1), ("period_den", 10**9)):
        (folder / f"cpu_clock_{name}_rank_{rank}").write_text(str(number))
    (folder / f"gpu_clock_rate_rank_{rank}").write_text(str(khz))
    for block, events in enumerate(blocks):
        (folder / f"gpu_events_rank_{rank}_buf_{block}").write_bytes(events)
    for channel, events in enumerate(channels):
        (folder / f"cpu_events_rank_{rank}_channel_{channel}").write_bytes(events)
    return folder


def kernels(sync_gpu, entry, leave):
    """Three launches, each with a span of 2,000 ticks."""
    events = b""
    for start in range(10_000, 40_000, 10_000):
        if sync_gpu:
            events += event(sync_gpu + 1, EPOCH_NS + start) + event(sync_gpu, start)
        events += event(entry, start + 100, 4096) + event(leave, start + 2100, 4096)
    return events


def random_dump(folder):
    """Returns its spans as (rank, lane, name, start, duration), in nanoseconds."""
    chance, khz, spans = random.Random(7), 1_410_000, []
    for rank in range(2):
        blocks, channels = [b""] * 4, [b""] * 2
        for block, launch in ((block, launch) for block in range(3) for launch in range(20)):
            now, base = EPOCH_NS + launch * 10**6 + block, chance.randrange(1 << 40)
            marks = sorted(chance.sample(range(1, 500_000, 1000), 4))
            blocks[block] += event(0x34, now) + event(0x33, base)
            for number, ticks in zip((0x1, 0x23, 0x24, 0x2), marks, strict=True):
                blocks[block] += event(number, base + ticks, 512)
            ns = [ticks * 1e6 / khz for ticks in marks]
            for name, at, end in (("ALL_REDUCE_RING", 0, 3), ("PRIM_SIMPLE_WAIT_PEER", 1, 2)):
                spans.append((rank, f"block {block}", name, now + round(ns[at]), ns[end] - ns[at]))
        for channel, turn in ((channel, turn) for channel in range(2) for turn in range(20)):
            now = EPOCH_NS + turn * 10**6 + 5000
            for number, slot, ns in (
                (0x2F, 8, 0),
                (0x2F, 9, 900),
                (0x30, 8, 4000),
                (0x30, 9, 7000),
            ):
                channels[channel] += event(number, now + ns, 512, slot)
            spans.append((rank, f"channel {channel}", "NET_SEND", now, 4000))
            spans.append((rank, f"channel {channel}", "NET_SEND", now + 900, 6100))
        write_rank(folder, blocks, channels, rank, khz)
    return spans


def timeline(*paths):
    """The exported spans in the same form, with times from the first."""
    text = ringside("export", *paths, "--format", "chrome", "-o", "/dev/stdout").stdout
    events = json.loads(text)["traceEvents"]
    ranks = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    lanes = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    return [
        (
            int(ranks[e["pid"]].split()[1]),
            " ".join(lanes[e["pid"], e["tid"]].split(", ")[1].split()[:2]),
            e["name"],
            e["ts"] * 1000,
            e["dur"] * 1000,
        )
        for e in events
        if e["ph"] == "X"
    ]


def worst_difference_ns(spans, expected):
    origin = min(span[3] for span in expected)
    pairs = list(zip(sorted(spans), sorted(expected), strict=True))
    assert all(own[:3] == other[:3] for own, other in pairs)
    return max(max(abs(a[3] - (b[3] - origin)), abs(a[4] - b[4])) for a, b in pairs)


def names_and_warnings(*paths):
    return {span[2] for span in timeline(*paths)}, warning_codes(report(*paths))


def test_spans_have_their_lanes_names_and_times(tmp_path):
    expected = random_dump(tmp_path)
    assert worst_difference_ns(timeline(tmp_path), expected) < 1.5
    assert report(tmp_path)["warnings"] == []
    assert "ALL_REDUCE_RING" in ringside("report", tmp_path).stdout
    ringside("diagnose", tmp_path, status=3)


def test_spans_agree_with_npkits_converter(tmp_path):
    converter = os.environ.get("NPKIT_CONVERTER")
    if not converter:
        pytest.skip("needs the path of NPKit's npkit_trace_generator.py in NPKIT_CONVERTER")
    random_dump(tmp_path / "dump")
    (tmp_path / "header").write_text(HEADER)
    flags = {"npkit_dump_dir": "dump", "npkit_event_header_path": "header", "output_dir": "out"}
    run(sys.executable, converter, *(f"--{key}={tmp_path / name}" for key, name in flags.items()))
    theirs, stacks = [], {}
    for each in json.loads((tmp_path / "out/npkit_event_trace.json").read_text())["traceEvents"]:
        tid = each["tid"]
        stack = stacks.setdefault((each["pid"], tid), [])
        if each["ph"] == "B":
            stack.append(each)
            continue
        entry = stack.pop()
        lane = f"block {tid - 1}" if tid < 1000 else f"channel {tid // 1000 - 1}"
        name = entry["name"].removeprefix("NPKIT_EVENT_").removesuffix("_ENTRY")
        start_ns = (entry["ts"] - EPOCH_NS // 1000) * 1000
        theirs.append((each["pid"], lane, name, start_ns, (each["ts"] - entry["ts"]) * 1000))
    worst_ns = worst_difference_ns(timeline(tmp_path / "dump"), theirs)
    print(f"{len(theirs)} spans, at most {worst_ns:.0f} ns apart")
    # Its doubles hold the time of day to a quarter of a microsecond, and it rounds thrice.
    assert worst_ns < 750


@pytest.mark.parametrize(
    ("sync_gpu", "entry", "leave", "khz", "name", "warnings"),
    [
        (0x33, 0x4D, 0x4E, 1_410_000, "SEND_RECV_RECV", set()),
        (0x33, 0x50, 0x51, 1_410_000, "MSCCL_GENERIC_OP", set()),
        (0x33, 0x50, 0x51, 100_000, "ALL_GATHER_RING", set()),
        (0x33, 0x68, 0x69, 25_000, "BROADCAST_RING", set()),
        (0x2B, 0x29, 0x2A, 1_410_000, "DEP_CHECK", set()),
        (0x01, 0x06, 0x16, 1_410_000, "EXECUTOR_PUT", set()),
        (0x01, 0x29, 0x47, 1_410_000, "EXECUTOR_WAIT", set()),
        (0x01, 0x20, 0x33, 1_410_000, "event 0x20", {"npkit-table"}),
        (0x33, 0x91, 0x92, 1_410_000, "event 0x91", {"npkit-table"}),
        (0x61, 0x03, 0x04, 1_410_000, "event 0x3", {"npkit-table"}),
        (None, 0x35, 0x36, 1_410_000, "ALL_REDUCE_RING_SEND", {"npkit-relative-times"}),
        (None, 0x01, 0x02, 1_410_000, "event 0x1", {"npkit-table", "npkit-relative-times"}),
    ],
)
def test_each_build_is_known_or_doubted(tmp_path, sync_gpu, entry, leave, khz, name, warnings):
    write_rank(tmp_path, [kernels(sync_gpu, entry, leave)], khz=khz)
    assert names_and_warnings(tmp_path) == ({name}, warnings)
    assert [span[4] for span in timeline(tmp_path)] == pytest.approx([2e9 / khz] * 3, abs=1)


def test_the_builds_header_decides_unless_it_does_not_fit(tmp_path):
    dump = write_rank(tmp_path / "dump", [kernels(0x33, 0x1, 0x2)])
    (dump / "npkit_event.h").write_text(HEADER.replace("ALL_REDUCE_RING", "INSIDE"))
    beside = tmp_path / "events.txt"
    beside.write_bytes(HEADER.replace("ALL_REDUCE_RING", "BESIDE").replace("\n", "\r\n").encode())
    assert names_and_warnings(dump) == ({"INSIDE"}, set())
    assert names_and_warnings(dump, beside) == ({"BESIDE"}, set())
    beside.write_text(HEADER.replace("0x34", "0x44"))
    assert names_and_warnings(dump, beside) == ({"ALL_REDUCE_RING"}, {"npkit-header"})


@pytest.mark.parametrize(("first_exit", "name"), [(0x31, "EXECUTOR_PUT"), (0x40, "EXECUTOR_OP_2")])
def test_a_header_of_mscclpp_gives_only_where_operations_begin(tmp_path, first_exit, name):
    ids = {"TIME_SYNC_GPU": 1, "TIME_SYNC_CPU": 2, "EXECUTOR_OP_BASE_ENTRY": 0x1D}
    ids["EXECUTOR_OP_BASE_EXIT"] = first_exit
    write_rank(tmp_path, [kernels(0x1, 0x1D + 2, first_exit + 2)])
    text = "".join(f"#define NPKIT_EVENT_{key} {value:#x}\n" for key, value in ids.items())
    (tmp_path / "npkit_event.hpp").write_text(text)
    assert names_and_warnings(tmp_path) == ({name}, set())


@pytest.mark.parametrize("channel", [b"", event(0x2F, EPOCH_NS) + event(0x30, EPOCH_NS + 9)])
def test_a_build_without_gpu_events_is_told_its_flags(tmp_path, channel):
    write_rank(tmp_path, [b""] * 512, [channel])
    error = run("sh", "-c", 'ulimit -n 64; "$@"', "-", RINGSIDE, "report", tmp_path).stderr
    assert error.count("warning") == 1
    assert "-DENABLE_NPKIT_EVENT_ALL_REDUCE_RING_ENTRY" in error


def test_compressed_and_cut_files(tmp_path):
    write_rank(tmp_path, [kernels(0x33, 0x1, 0x2)[:-5]])
    (tmp_path / "gpu_events_rank_0_buf_1.gz").write_bytes(gzip.compress(kernels(0x33, 0x1, 0x2)))
    assert sorted(span[1] for span in timeline(tmp_path)) == ["block 0"] * 2 + ["block 1"] * 3
    assert warning_codes(report(tmp_path)) == {"truncated", "lost-device-spans"}
