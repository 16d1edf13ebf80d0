"""A recording of each format version must open, with the same values, in every later release."""

import random
import shutil

import pytest

from nccl_jobs import KERNEL_NS
from support import DATA, report, ringside, warning_codes
from tapes import rows_of


@pytest.fixture
def version_1(tmp_path):
    return shutil.copytree(DATA / "format-1", tmp_path / "job", ignore=lambda *_: ["README.md"])


def test_version_1_operations(version_1):
    finished, killed = rows_of(version_1, rank=0), rows_of(version_1, rank=1)
    assert [row["state"] for row in finished] == ["done"] * 102
    assert [row["state"] for row in killed] == ["done"] * 101 + ["running", "queued"]
    for rows in (finished, killed):
        assert [(row["seq"], row["bytes"]) for row in rows] == [
            (i + 1, 1024 + 4 * i) for i in range(len(rows))
        ]
    names = ("group", "op", "dtype", "algorithm", "protocol", "channels")
    assert {tuple(row[name] for name in names) for row in finished + killed} == {
        ("0x5700", "all_reduce", "float32", "RING", "SIMPLE", "4")
    }
    # Rank 0 is the one that others are aligned to; the GPU's clock is fitted, so it may improve.
    first, last = finished[0], finished[-1]
    assert (first["enqueue_ns"], last["enqueue_ns"]) == (1798221420405427319, 1798221420905646799)
    assert [row["end_ns"] - row["start_ns"] for row in (first, last, killed[100])] == pytest.approx(
        [380, 461, 521], abs=1
    )
    assert abs(first["start_ns"] - 1798221420405439990) < 2000


def test_version_1_processes(version_1):
    document = report(version_1)
    names = ("host", "pid", "ops", "lost", "ending", "exit_status")
    assert [tuple(rank[name] for name in names) for rank in document["ranks"]] == [
        ("node0", 12792, 102, 0, "exited", 3),
        ("node1", 12793, 103, 0, "vanished", None),
    ]
    assert {rank["versions"]["nccl"] for rank in document["ranks"]} == {"2.28.9"}
    assert not warning_codes(document) & {"damaged", "tail-missing", "lost-records"}


def test_version_2():
    rows = rows_of(DATA / "format-2", rank=0)
    assert [(row["seq"], row["op"], row["bytes"], row["source"]) for row in rows] == [
        (1, "all_reduce", 1024, "events"),
        (2, "broadcast", 20, "events"),
        (3, "all_reduce", 1024, "start_marker"),
        (4, "all_reduce", 8 << 20, "markers"),
    ]
    assert {row["state"] for row in rows} == {"done"} and rows[2]["end_ns"] is None
    durations = [rows[i]["end_ns"] - rows[i]["start_ns"] for i in (0, 1, 3)]
    assert durations == pytest.approx([KERNEL_NS] * 3, rel=0.02)


def test_a_newer_version_is_refused_with_the_remedy(version_1):
    for path in version_1.glob("*/*"):
        content = path.read_bytes()
        path.write_bytes(content[:8] + b"\xff\x00" + content[10:])
    assert "upgrade" in ringside("report", version_1, status=2).stderr


@pytest.mark.parametrize("name", ["catalog", "log-000000", "ring", "state-0"])
def test_damage_to_one_process_leaves_the_other_readable(version_1, name):
    path = next(version_1.glob(f"node1-*/{name}"))
    intact, chance = path.read_bytes(), random.Random(name)
    used = [at for at, byte in enumerate(intact) if byte]
    for attempt in range(25):
        content = bytearray(intact)
        for at in chance.sample(used, 1 + attempt):
            content[at] = chance.randrange(256)
        path.write_bytes(content if attempt % 3 else intact[: chance.choice(used)])
        assert 102 in [rank["ops"] for rank in report(version_1)["ranks"]]
