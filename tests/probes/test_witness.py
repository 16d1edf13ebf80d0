"""The witness, between mocks of NCCL and of CUDA's driver, through the plugin and the interposer.

interposer/job.c lists the steps of a script. tests/gpu has the same on a real GPU.
"""

import random
from collections import Counter

import pytest

from hangs import verdict_of, watched
from nccl_jobs import JOB, assert_every_call, assert_kernels_are_timed, ranks_of, record
from support import report, ringside, warning_codes
from tapes import rows_of

# With no plugin; with one that names no stream; with one that does; with silent broadcasts.
VERSIONS = [22105, 22707, 22809, 23203]
CALLS = {
    "r": [("all_reduce", 1024)],
    "L": [("all_reduce", 8 << 20)],
    "b": [("broadcast", 20)],
    "a": [("all_to_all", 80)],
    "p": [("send", 7), ("recv", 7)],
    "w": [],
}
on_each_version = pytest.mark.parametrize("version", VERSIONS)


def scripted(folder, version, script, **variables):
    return record(folder, JOB, "scripted", MOCK_VERSION=version, JOB_SCRIPT=script, **variables)


def states(recording, rank=0):
    return [row["state"] for row in rows_of(recording, rank)]


@pytest.mark.parametrize("version", [22304, 22403, 22605, 22707, 22809, 23007, 23203])
def test_every_call_is_counted_once_and_timed(tmp_path, version):
    recording = record(tmp_path, JOB, "every_call", ranks=4, MOCK_VERSION=version)
    assert_every_call(recording)
    assert {row["algorithm"] for row in rows_of(recording) if row["op"] == "all_reduce"} == {"RING"}
    assert verdict_of(recording) == ("healthy", [])


@on_each_version
@pytest.mark.parametrize("script", ["wrbrawr" * 4, "rsbsas" * 4], ids=["busy", "idle"])
def test_durations_are_the_kernels(tmp_path, version, script):
    assert_kernels_are_timed(rows_of(scripted(tmp_path, version, script)))


@pytest.mark.parametrize("version", [22809, 23203])
def test_a_communicator_that_does_not_block(tmp_path, version):
    recording = scripted(tmp_path, version, "rapwr" * 3, NCCL_COMM_BLOCKING=0)
    assert states(recording) == ["done"] * 15
    assert_kernels_are_timed(rows_of(recording))


@pytest.mark.parametrize("broadcasts", [0, 3])
def test_a_stamp_goes_to_the_launch_in_whose_window_it_lies(tmp_path, broadcasts):
    """Each kernel waits 1 ms for a multiprocessor, which only its stamp shows."""
    script = "wr" + "b" * broadcasts + "wr" * 20
    variables = {"RINGSIDE_KERNEL_EVENTS": "on", "MOCK_WAIT_US": 1000}
    rows = rows_of(scripted(tmp_path, 23203, script, **variables), 0)
    stamped = [row for row in rows if row["source"] == "stamp_and_event"]
    assert len(stamped) >= 18 - broadcasts
    assert_kernels_are_timed(stamped)


def test_a_stream_of_small_calls_is_timed_by_the_same_sample_on_all_ranks(tmp_path):
    """Fewer than the 8,192 launches that a witness holds, so its poller may be starved."""
    recording = scripted(tmp_path, 23203, "r" * 8100 + "wL", MOCK_KERNEL_NS=100)
    timed = []
    for rank in range(2):
        rows = rows_of(recording, rank)
        assert Counter(row["state"] for row in rows) == {"done": 8101}
        timed.append({row["seq"] for row in rows[5100:] if row["start_ns"]})
    assert 8101 in timed[0] and len(timed[0] & timed[1]) > 32
    assert max(map(len, timed)) < 1500


def in_stream_order(rows):
    collectives = sorted((r for r in rows if r["peer"] is None), key=lambda row: row["seq"])
    assert [row["seq"] for row in collectives] == list(range(1, len(collectives) + 1))
    return [(row["op"], row["bytes"], row["replayed"]) for row in collectives]


@on_each_version
@pytest.mark.parametrize("seed", range(3))
def test_replays_and_calls_are_numbered_as_they_run(tmp_path, version, seed):
    chance = random.Random(seed)
    graph = "".join(chance.choices(list(CALLS), k=8)) + "r"
    steps = "".join(chance.choices("gggrbas", k=12)) + "g"
    network = {"MOCK_NETWORK": 1} if seed == 2 else {}
    recording = scripted(tmp_path, version, f"r[{graph}]{steps}", MOCK_KERNEL_NS=300_000, **network)
    expected = [
        (*call, "1" if step == "g" else "0")
        for step in "r" + steps.replace("s", "")
        for part in (graph if step == "g" else step)
        for call in CALLS[part]
    ]
    for rank in range(2):
        rows = rows_of(recording, rank)
        assert in_stream_order(rows) == [op for op in expected if op[0] not in ("send", "recv")]
        assert len(rows) == len(expected) and {row["state"] for row in rows} == {"done"}
    assert verdict_of(recording) == ("healthy", [])
    assert "replays-unseen" not in warning_codes(report(recording))


@pytest.mark.parametrize("version", [22809, 23203])
def test_messages_whose_peers_are_named_after_the_first_replays_marker(tmp_path, version):
    recording = scripted(tmp_path, version, "[rapr]gg", MOCK_NETWORK=1, MOCK_REPORT_US=20_000)
    rows = rows_of(recording, 0)
    assert [op for op, _, _ in in_stream_order(rows)] == [
        "all_reduce",
        "all_to_all",
        "all_reduce",
    ] * 2
    assert states(recording) == ["done"] * 10


@on_each_version
def test_a_replay_has_a_duration_only_where_its_end_is_marked(tmp_path, version):
    rows = rows_of(scripted(tmp_path, version, "[wrwL]gg"), 0)
    assert [(row["source"], row["end_ns"] is None) for row in rows] == [
        ("start_marker", True),
        ("markers", False),
    ] * 2
    assert_kernels_are_timed(rows[1::2])


@on_each_version
def test_without_a_marker_the_replays_are_said_to_be_unseen(tmp_path, version):
    recording = scripted(tmp_path, version, "r[r]ggr", MOCK_NO_COMPILER=1)
    assert [row["seq"] for row in rows_of(recording, 0)] == [1, 2]
    assert "replays-unseen" in warning_codes(report(recording))


FAULTS = {
    "sleeps": ("rwrs", "rs", 2),
    "stuck-kernel": ("rwrs", "rXwrs", 2),
    "sleeps-between-replays": ("r[wrwr]ggs", "r[wrwr]gs", 4),
    "stuck-in-a-graph": ("r[rwr]ggrs", "r[rwr]gXgrs", 5),
}


@pytest.mark.parametrize("version", [22707, 23203])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_culprit_alone_is_named(tmp_path, version, fault):
    others, culprit, stuck_at = FAULTS[fault]
    scripts = {"JOB_SCRIPT": others, "JOB_SCRIPT_1": culprit + "z" * 50, "MOCK_STUCK_AT": stuck_at}
    command = ["--hang-timeout", 1, "--kill-on-hang", "--", *ranks_of(JOB, "scripted", ranks=3)]
    with watched(tmp_path, *command, MOCK_VERSION=version, **scripts) as job:
        job.finish(124)
    assert verdict_of(tmp_path / "recording")[1] == [1]


@pytest.mark.parametrize(
    ("script", "network", "verdict"),
    [
        ("[wL]ggs", {}, "stalled"),
        ("[wr]ggs", {"MOCK_NETWORK": 1}, "stalled"),
        ("[wr]ggs", {}, "unknown"),
    ],
    ids=["end-marked", "transfer-open", "end-unseen"],
)
def test_a_replay_that_all_ranks_are_stuck_in_is_never_healthy(tmp_path, script, network, verdict):
    variables = {"MOCK_VERSION": 23203, "MOCK_STUCK_AT": 2, "JOB_SCRIPT": script, **network}
    command = ["timeout", 2.5, *ranks_of(JOB, "scripted", ranks=2)]
    ringside("run", "-o", "recording", "--", *command, cwd=tmp_path, env=variables, status=124)
    assert verdict_of(tmp_path / "recording")[0] == verdict


@on_each_version
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("rdr", ["done", "done"]),
        ("rfrf", ["done", "done"]),
        ("r[r.]r", ["done", "done"]),
        ("r.Frr", ["done", "queued", "queued"]),
        ("r.XwrR.e", ["done", "unverified"]),
    ],
    ids=["destroyed-stream", "fork", "capture", "fault", "reset"],
)
def test_the_job_runs_on(tmp_path, version, script, expected):
    recording = scripted(tmp_path, version, script)
    assert states(recording) == expected


@on_each_version
def test_an_abort_does_not_pass_for_an_end(tmp_path, version):
    recording = record(tmp_path, JOB, "aborted", MOCK_STUCK_AT=2, MOCK_VERSION=version)
    assert states(recording) == ["done", "running", "queued"]


def test_a_job_that_leaves_at_once_has_nothing_in_flight(tmp_path):
    recording = scripted(tmp_path, 23203, "rrse")
    assert set(states(recording)) <= {"done", "unverified"}
    assert verdict_of(recording) == ("healthy", [])
