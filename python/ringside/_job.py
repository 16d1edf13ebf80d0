"""A recorded job. The program reads it, so that no input can end the interpreter."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ._installation import AnyPath, Error, program
from ._operations import Operations
from ._parquet import write_partition

# The statuses with which `diagnose` gives a verdict; 2 is a failure.
_ANSWERED = (0, 1, 3)


class Job:
    """What ringside.load() returns. `report` is as `ringside report --json` prints it."""

    def __init__(self, paths: Sequence[AnyPath]) -> None:
        self._paths = [os.fsdecode(path) for path in paths]
        self._start = None if all(map(os.path.isabs, self._paths)) else os.getcwd()
        self.report: dict[str, Any] = json.loads(self._ask("report", "--json"))

    def __repr__(self) -> str:
        operations = sum(rank["ops"] for rank in self.report["ranks"])
        ranks = len({rank["rank"] for rank in self.report["ranks"]})
        return (
            f"<ringside.Job {', '.join(self._paths)}: ranks={ranks}, "
            f"operations={operations}, warnings={len(self.report['warnings'])}>"
        )

    def _ask(self, *words: str) -> bytes:
        command = [str(program()), *words, "--", *self._paths]
        try:
            result = subprocess.run(
                command, cwd=self._start, stdin=subprocess.DEVNULL, capture_output=True, check=False
            )
        except OSError as error:
            raise Error(f"cannot run {command[0]}: {error}") from error
        # A process that ignores SIGCHLD sees 0 for every status.
        if result.returncode in _ANSWERED and result.stdout:
            return result.stdout
        message = result.stderr.decode(errors="replace").strip().removeprefix("ringside: ")
        if result.returncode < 0:
            message = f"reading {self._paths[0]} ended by signal {-result.returncode}. {message}"
        raise Error(message.strip())

    @cached_property
    def diagnosis(self) -> dict[str, Any]:
        """As `ringside diagnose --json` prints it. Read on first use."""
        return dict(json.loads(self._ask("diagnose", "--json")))

    @cached_property
    def operations(self) -> Operations:
        """The rows of `ringside export --format csv --wide`. Read on first use."""
        return Operations(self._ask("_pack"))

    def write_parquet(self, folder: AnyPath, job: str) -> Path:
        """Writes or replaces FOLDER/job=JOB/operations.parquet, and returns that path."""
        return write_partition(self.operations, Path(folder), job)


def load(path: AnyPath, *more_paths: AnyPath) -> Job:
    """Reads files and folders in any supported format as one job. Raises Error if it cannot."""
    return Job([path, *more_paths])
