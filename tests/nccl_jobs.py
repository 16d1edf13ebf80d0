"""Runs tests/interposer/job.c as several ranks, and says what it should leave."""

import shlex

import pytest

from support import BUILD, ringside
from tapes import rows_of

MOCKS = BUILD / "mocks"
JOB = MOCKS / "nccl-job"
KERNEL_NS = 3_000_000


def ranks_of(*command, ranks):
    """One command that runs them all. Each rank's output goes to a file of its own."""
    words = shlex.join(str(word) for word in command)
    starts = "".join(
        f"JOB_RANK={rank} NCCL_HOSTID=node{rank} {words} >output-{rank} & pid{rank}=$!\n"
        for rank in range(ranks)
    )
    waits = " && ".join(f"wait $pid{rank}" for rank in range(ranks))
    return ["sh", "-c", f"export JOB_SIZE=${{JOB_SIZE:-{ranks}}}\n{starts}{waits}"]


def record(folder, *command, ranks=2, flags=(), **variables):
    folder.mkdir(exist_ok=True)
    words = ["-o", "recording", *flags, "--", *ranks_of(*command, ranks=ranks)]
    ringside("run", *words, cwd=folder, env=variables)
    return folder / "recording"


def calls(recording, rank):
    return [(row["op"], row["bytes"], row["peer"], row["seq"]) for row in rows_of(recording, rank)]


def every_call(rank):
    """For four ranks."""
    return [
        ("all_reduce", 1024, None, 1),
        ("all_gather", 128, None, 2),
        ("reduce_scatter", 128, None, 3),
        ("broadcast", 20, None, 4),
        ("broadcast", 6, None, 5),
        ("reduce", 36, None, 6),
        ("all_to_all", 160, None, 7),
        ("send", 7, (rank + 1) % 4, 1),
        ("recv", 7, (rank - 1) % 4, 1),
        ("all_reduce", 24, None, 1),
        ("all_reduce", 24, None, 1),
    ]


def assert_every_call(recording):
    rows = rows_of(recording)
    for rank in range(4):
        assert calls(recording, rank) == every_call(rank)
    assert {row["state"] for row in rows} == {"done"}
    timed = [row for row in rows if row["start_ns"]]
    assert {row["source"] for row in timed} == {"events"}
    assert all(row["enqueue_ns"] <= row["start_ns"] < row["end_ns"] for row in timed)
    members = {}
    for row in rows:
        members.setdefault(row["group"], set()).add(row["rank"])
    assert sorted(map(sorted, members.values())) == [[0, 1, 2, 3], [0, 2], [0, 2], [1, 3], [1, 3]]


def assert_kernels_are_timed(rows):
    """A launch in which the thread lost its core has no duration, so only most must have one."""
    lengths = [row["end_ns"] - row["start_ns"] for row in rows if row["start_ns"]]
    assert len(lengths) > len(rows) / 2
    assert lengths == pytest.approx([KERNEL_NS] * len(lengths), rel=0.02)


def margins_ns(recording, rank):
    """For `paced`: how long after each call its start is, and its end before the wait returned."""
    times = [int(line) for line in (recording.parent / f"output-{rank}").read_text().split()]
    return [
        (row["start_ns"] - called, waited - row["end_ns"])
        for row, called, waited in zip(
            rows_of(recording, rank), times[::2], times[1::2], strict=True
        )
        if row["start_ns"]
    ]
