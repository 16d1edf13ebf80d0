"""Snapshots, from inside a process that hangs and from outside a job that did."""

import errno
import re

from support import BUILD, ROOT, run
from tapes import play, recording_into, rows_of

WATCHDOG = BUILD / "bin" / "ringside-watchdog"


def snapshot(*arguments, **options):
    """Version, processes, unreadable and lost; then the operations."""
    head, *lines = run(WATCHDOG, *arguments, **options).stdout.splitlines()
    return head, [line.split(",") for line in lines]


def test_a_process_sees_what_is_in_flight_and_the_latest(tmp_path):
    head, ops = snapshot(2, env=recording_into(tmp_path))
    assert head == "1 1 0 0"
    assert [",".join(op[:9]) for op in ops] == [
        "1,1,tp,1,11,3,64,1,train.py:88",
        "1,1,tp,4999,1,-1,64,3,train.py:88",
        "1,1,tp,5000,1,-1,64,3,train.py:88",
        "1,1,tp,5001,1,-1,64,2,train.py:88",
    ]
    assert [int(op[10]) >= int(op[9]) for op in ops] == [False, True, True, False]
    (process,) = tmp_path.iterdir()
    assert len(snapshot(2**64 - 1, process)[1]) == 5002


def test_a_killed_job_reads_as_it_exports(tmp_path):
    play("hang-cascade", tmp_path)
    (tmp_path / "notes.txt").write_text("not a recording")
    (tmp_path / "emptied").mkdir()
    head, ops = snapshot(1000, tmp_path)
    assert head == "1 4 1 0"
    assert sorted((int(op[0]), op[2], int(op[3]), int(op[6])) for op in ops) == sorted(
        (row["rank"], row["group"], row["seq"], row["bytes"]) for row in rows_of(tmp_path)
    )
    assert {op[1] for op in ops} == {"0"}
    assert {op[0] for op in snapshot(0, tmp_path)[1]} == {"0", "1", "2"}


def test_no_recording_is_an_error(tmp_path):
    run(WATCHDOG, 1, status=errno.ENODATA)
    run(WATCHDOG, 1, tmp_path, status=errno.ENODATA)
    run(WATCHDOG, 1, tmp_path / "missing", status=errno.ENOENT)


def test_the_example_in_the_manual_compiles():
    manual = (ROOT / "docs" / "api.md").read_text()
    source = re.search(r"```c\n(#include <ringside/snapshot.*?)```", manual, re.DOTALL)[1]
    run("cc", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT}/include", "-xc", "-", input=source)
