"""Runs the program, so that no input can end the interpreter."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ._installation import Error, program

# The statuses with which `diagnose` gives a verdict; 2 is a failure.
_ANSWERED = (0, 1, 3)


def ask(
    words: Sequence[str], operands: Sequence[str], start: str | None, feed: Iterable[bytes] = ()
) -> bytes:
    """Returns what it prints. It runs in the folder `start`, and reads `feed`."""
    command = [str(program()), *words, "--", *operands]
    with tempfile.TemporaryFile() as complaints:
        try:
            process = subprocess.Popen(
                command, cwd=start, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=complaints
            )
        except OSError as error:
            raise Error(f"cannot run {command[0]}: {error}") from error
        with process:
            try:
                with suppress(BrokenPipeError):
                    process.stdin.writelines(feed)  # type: ignore[union-attr]
                output = process.communicate()[0]
            except BaseException:
                process.kill()
                raise
        # A process that ignores SIGCHLD sees 0 for every status.
        if process.returncode in _ANSWERED and output:
            return output
        complaints.seek(0)
        message = complaints.read().decode(errors="replace").strip().removeprefix("ringside: ")
    if process.returncode < 0:
        message = (
            f"reading {' '.join(operands[:1])} ended by signal {-process.returncode}. {message}"
        )
    raise Error(message.strip())
