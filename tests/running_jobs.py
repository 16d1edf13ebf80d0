"""Synthetic jobs that a test acts on while they run, and what it asks of their recordings."""

import contextlib
import resource
import subprocess
from pathlib import Path

from support import environment, report
from tapes import JOB, recording_into


def counts(folder):
    return [(rank["ops"], rank["lost"]) for rank in report(folder)["ranks"]]


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def bytes_in(folder):
    total = 0
    for path in files_in(folder):
        with contextlib.suppress(FileNotFoundError):  # a running job drops its oldest log
            total += path.stat().st_size
    return total


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()


def assert_numbered(rows):
    """With growth=1 an operation's size tells its number."""
    assert [row["bytes"] for row in rows] == [4 * (255 + row["seq"]) for row in rows]


@contextlib.contextmanager
def paused_job(folder, script, program=(JOB,), **variables):
    """Yields the job when it reaches its first `pause`, and kills it afterwards."""
    with subprocess.Popen(
        [*program, *script.split()],
        env=environment(**recording_into(folder, **variables)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout.readline() == "paused\n"
            yield process
        finally:
            process.kill()


def resume(process):
    process.stdin.write("\n")
    process.stdin.flush()


def advance(process):
    """Lets the job run to its next `pause`."""
    resume(process)
    assert process.stdout.readline() == "paused\n"


def finish(process, status=0):
    """Lets the job run to its end, and returns the recorder's warnings."""
    _, errors = process.communicate("\n", timeout=120)
    assert process.returncode == status, errors
    return [line for line in errors.splitlines() if line.startswith("ringside: ")]
