"""A recorded job."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from . import _dask, _history
from ._installation import AnyPath
from ._operations import Operations
from ._parquet import write_partition
from ._program import ask


class Job:
    """What ringside.load() returns. `report` is as `ringside report --json` prints it."""

    def __init__(self, paths: Sequence[AnyPath], client: Any = None) -> None:
        self._paths = [os.fsdecode(path) for path in paths]
        self._start = None if all(map(os.path.isabs, self._paths)) else os.getcwd()
        text = _dask.report(client, self._paths) if client else self._ask("report", "--json")
        self.report: dict[str, Any] = json.loads(text)

    def __repr__(self) -> str:
        operations = sum(rank["ops"] for rank in self.report["ranks"])
        ranks = len({rank["rank"] for rank in self.report["ranks"]})
        return (
            f"<ringside.Job {', '.join(self._paths)}: ranks={ranks}, "
            f"operations={operations}, warnings={len(self.report['warnings'])}>"
        )

    def _ask(self, *words: str) -> bytes:
        return ask(words, self._paths, self._start)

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

    def add_to_history(self, folder: AnyPath, name: str | None = None) -> str:
        """Writes or replaces this job's rows in the tables under FOLDER, and returns its id."""
        first = os.path.abspath(os.path.join(self._start or "", self._paths[0]))
        shown = os.fsencode(name or os.path.basename(first)).decode(errors="replace")
        return _history.add(self.report, Path(folder), shown)


def load(path: AnyPath, *more_paths: AnyPath, client: Any = None) -> Job:
    """Reads files and folders in any supported format as one job. Raises Error if it cannot.

    With a `dask.distributed.Client`, its workers read the windows of a long recording.
    """
    return Job([path, *more_paths], client)
