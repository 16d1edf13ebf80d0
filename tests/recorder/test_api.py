"""The public C interface: alone, and as a framework uses it above NCCL."""

import json
import re

import pytest

from support import BUILD, ROOT, ringside, run
from tapes import recording_into, rows_of

API_JOB = BUILD / "bin" / "ringside-api-job"
each_interface = pytest.mark.parametrize("version", [3, 4, 5, 7])


def record(folder, version, scenes):
    assert not run(API_JOB, version, *scenes.split(), env=recording_into(folder)).stderr
    return rows_of(folder)


def fields(rows, names):
    return [tuple(row[name] for name in names.split()) for row in rows]


def timed_by_nccl(version):
    return ("world", "train.py:88", "done", "host" if version == 3 else "kernel")


def test_the_example_in_the_manual(tmp_path):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs" / "api.md").read_text(), re.DOTALL)[1]
    sanitizers = re.findall(
        r"RINGSIDE_SANITIZE:STRING=(.+)", (BUILD / "CMakeCache.txt").read_text()
    )
    program, library = tmp_path / "example", BUILD / "lib"
    flags = ["-Wall", "-Wextra", "-Werror", *(f"-fsanitize={names}" for names in sanitizers)]
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lringside"]
    run("cc", *flags, f"-I{ROOT}/include", "-xc", "-", "-o", program, *linking, input=source)

    run(program, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == [program]
    ringside("run", "-o", tmp_path / "out", "--", program)
    assert fields(rows_of(tmp_path / "out"), "backend op seq bytes state") == [
        ("mylib", "all_reduce", seq, 4096, "done") for seq in (1, 2, 3)
    ]
    trace = ringside("export", tmp_path / "out", "--format", "chrome", "-o", "/dev/stdout").stdout
    assert [event.get("name") for event in json.loads(trace)["traceEvents"]].count("forward") == 3


def test_a_librarys_own_operations(tmp_path):
    rows = record(tmp_path, 5, "own")
    assert fields(rows, "rank op seq peer bytes state source") == [
        (1, "recv", 1, 3, 1, "done", "approximate"),
        (1, "all_gather", 1, None, 2, "done", "host"),
        (1, "send", 1, 3, 3, "unverified", ""),
        (1, "reduce", 2, None, 4, "failed", "host"),
        (1, "barrier", 3, None, 5, "running", ""),
        (1, "barrier", 4, None, 6, "queued", ""),
    ]


def test_misuse_is_harmless(tmp_path):
    assert fields(record(tmp_path, 5, "misuse"), "op bytes state") == [("", 7, "done")]


def test_nothing_happens_without_a_folder(tmp_path):
    scenes = ("own", "misuse", "single", "graph")
    assert not run(API_JOB, 5, *scenes, env=recording_into(""), cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


@each_interface
def test_a_delegated_call_and_nccls_events_are_one_operation(tmp_path, version):
    rows = record(tmp_path, version, "single coalesced batched-collectives single")
    assert fields(rows, "seq bytes") == [(1, 100), (2, 240), (3, 4), (4, 8), (5, 100)]
    assert set(fields(rows, "group site state source")) == {timed_by_nccl(version)}
    assert {row["algorithm"].upper() for row in rows} == {"RING"}


@each_interface
def test_a_delegated_all_to_all_is_one_operation(tmp_path, version):
    rows = record(tmp_path, version, "single all-to-all all-to-all")
    assert fields(rows, "group op seq bytes") == [
        ("world", "all_reduce", 1, 100),
        ("world", "all_to_all", 2, 160),
        ("world", "all_to_all", 3, 160),
    ]
    assert not {row["state"] for row in rows} & {"called", "queued", "running"}


@each_interface
@pytest.mark.parametrize("scene", ["batched-messages", "deferred-messages"])
def test_batched_messages_launch_after_their_calls_return(tmp_path, version, scene):
    rows = record(tmp_path, version, f"{scene} {scene}")
    batch = [("send", 2), ("recv", 0), ("send", 0), ("recv", 2)]
    assert fields(rows, "op peer seq") == [(*ends, seq) for seq in (1, 2) for ends in batch]
    source = "host" if version == 3 else "first_thread"
    assert set(fields(rows, "group site state source")) == {
        ("world", "train.py:88", "done", source)
    }


@each_interface
def test_a_captured_call_counts_by_its_replays(tmp_path, version):
    rows = record(tmp_path, version, "single graph single batched-collectives")
    sizes = [100, 200, 200, 100, 4, 8]
    assert fields(rows, "group seq bytes") == [("world", i + 1, n) for i, n in enumerate(sizes)]
    assert [row["bytes"] for row in rows if row["end_ns"] is None] == []
    if version >= 5:
        assert fields(rows[1:3], "replayed site") == [("1", "train.py:88")] * 2


@pytest.mark.parametrize("version", [4, 5])
def test_calls_that_launch_nothing_take_no_others_events(tmp_path, version):
    rows = record(tmp_path, version, "alone refused batched-collectives")
    assert fields(rows, "group seq bytes state source") == [
        ("alone", 1, 12, "unverified", ""),
        ("world", None, 8, "failed", ""),
        ("world", 1, 4, "done", "kernel"),
        ("world", 2, 8, "done", "kernel"),
    ]
