"""Ways to build CUDA programs and to read their spans, with or without a GPU."""

import json
import shutil
from decimal import Decimal

import pytest

from support import BUILD, ROOT, report, ringside, run


def cuda_program(name):
    if not shutil.which("nvcc"):
        pytest.skip("needs nvcc")
    program = BUILD / "bin" / name
    run("make", "-C", ROOT, "-o", "all", f"BUILD={BUILD}", program)
    return program


def slices_of(folder, category="device"):
    """The timeline's slices in order of start, with times in ns and the name of the track."""
    text = ringside("export", folder, "--format", "chrome", "-o", "-").stdout
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    tracks = {e["tid"]: e["args"]["name"] for e in events if e.get("name") == "thread_name"}
    slices = [
        {
            "name": event["name"],
            "track": tracks[event["tid"]],
            "start": int(event["ts"] * 1000),
            "end": int((event["ts"] + event["dur"]) * 1000),
            **event["args"],
        }
        for event in events
        if event.get("cat") == category and event["ph"] == "X"
    ]
    return sorted(slices, key=lambda one: (one["start"], -one["end"]))


def counts_of(folder):
    """Finished spans by name, and how many spans were lost for any cause."""
    document = report(folder)
    lost = sum(sum(rank["lost_by_cause"].values()) for rank in document["ranks"])
    return {row["name"]: row["count"] for row in document["device_spans"]}, lost


def open_spans_of(folder):
    return [
        (row["set"], row["tracks"], row["names"]) for row in report(folder)["open_device_spans"]
    ]


def check_two_streams(folder):
    """The example's 20 rounds of 8 blocks on 2 streams, each with its phases in order."""
    phases = ["all_reduce", "copy", "wait", "reduce"]
    assert counts_of(folder) == (dict.fromkeys(phases, 320), 0)
    tracks = {}
    for one in slices_of(folder):
        tracks.setdefault(one["track"], []).append(one)
    assert len(tracks) == 16
    for name, slices in tracks.items():
        assert [one["name"] for one in slices] == phases * 20
        assert [one.get("bytes") for one in slices[:4]] == [2**18, 2**18, None, 2**18]
        peer = tracks[name.removesuffix(" of set 1") if "set" in name else f"{name} of set 1"]
        # No wait ends before the peer's copy has.
        assert all(wait["end"] >= copy["end"] for wait, copy in zip(slices[2::4], peer[1::4]))


STUCK = [(0, list(range(8)), ["all_reduce", "wait"])]
