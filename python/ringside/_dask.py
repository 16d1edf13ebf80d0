"""Shares a long job's windows out to a Dask cluster. The program plans, summarizes and merges."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from ._program import ask

# A task's first window costs more than its others, as it decodes each log from the start.
_MOST_WINDOWS_A_TASK = 8
_TASKS_A_WORKER = 4


def local_cluster(workers: int) -> Any:
    """On loopback, with no dashboard."""
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


def _summarize(plan: bytes, first: int, end: int) -> bytes:
    return ask(["_windows"], ["summarize", str(first), str(end)], None, [plan])


def _summaries(client: Any, plan: bytes, windows: int) -> Iterator[bytes]:
    """In order. Only a few tasks are ahead of the merge, so that no memory grows with the job."""
    ahead = _TASKS_A_WORKER * max(sum(client.nthreads().values()), 1)
    size = max(1, min(_MOST_WINDOWS_A_TASK, windows // ahead))
    pending: deque[Any] = deque()
    for first in range(0, windows, size):
        pending.append(
            client.submit(
                _summarize, plan, first, first + size, pure=False, priority=-first, retries=2
            )
        )
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def report(client: Any, paths: Sequence[str]) -> bytes:
    """As `ringside report --json`. A job that fits one window is read here."""
    whole = [os.path.abspath(path) for path in paths]
    windows, plan = ask(["_windows"], ["plan", *whole], None).split(b"\n", 1)
    if not int(windows):
        return ask(["report", "--json"], whole, None)
    return ask(["_windows"], ["merge", *whole], None, _summaries(client, plan, int(windows)))
