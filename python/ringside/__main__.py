"""`python -m ringside`: a long job's report through Dask, and a fleet's history."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import sys
from typing import Any

from . import Error, load
from ._dask import local_cluster


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m ringside", description=__doc__)
    verbs = parser.add_subparsers(dest="verb", required=True)
    report = verbs.add_parser("report", help="print the JSON report, read by a Dask cluster")
    history = verbs.add_parser("history", help="add a job's summary to a folder of Parquet tables")
    history.add_argument("folder", help="the folder of the tables")
    history.add_argument("--name", help="the job's name (default: that of the first path)")
    for verb in report, history:
        verb.add_argument("paths", nargs="+", metavar="path", help="the job's files and folders")
        verb.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to read it with")
    report.add_argument(
        "--workers", type=int, metavar="N", help="of the local cluster, without one"
    )
    return parser.parse_args()


def _connect(options: argparse.Namespace, stack: contextlib.ExitStack) -> Any:
    if options.verb == "history" and not options.scheduler:
        return None
    try:
        from distributed import Client
    except ImportError as error:
        raise Error("this needs Dask; run 'pip install ringside-profiler[dask]'") from error
    # Each window is read by two threads or more.
    workers = getattr(options, "workers", None) or max(len(os.sched_getaffinity(0)) // 2, 1)
    cluster = options.scheduler or stack.enter_context(local_cluster(workers))
    try:
        return stack.enter_context(Client(cluster))
    except (OSError, ValueError) as error:
        raise Error(f"cannot reach the scheduler at {cluster}: {error}") from error


def main() -> int:
    options = _parse()
    try:
        with contextlib.ExitStack() as stack:
            job = load(*options.paths, client=_connect(options, stack))
        if options.verb == "report":
            print(json.dumps(job.report))
        else:
            print(job.add_to_history(options.folder, options.name))
    except (Error, ImportError) as error:
        print(f"ringside: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
