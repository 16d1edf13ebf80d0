"""A fleet's history: four Parquet tables, in each of which a job has one file."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ._parquet import import_pyarrow, replacing

Row = dict[str, Any]

_HOUR_US = 3600e6
_USES = ("useful", "start_up", "checkpoints", "hanging", "gap", "repeated", "other")


def _columns(arrow: Any) -> dict[str, dict[str, Any]]:
    text, whole, real, flag = arrow.string(), arrow.int64(), arrow.float64(), arrow.bool_()
    moment, ranks = arrow.timestamp("ns", "UTC"), arrow.list_(whole)
    return {
        "jobs": {
            "name": text,
            "began": moment,
            "ranks": whole,
            "attempts": whole,
            "verdict": text,
            "gpu_hours": real,
            "goodput_pct": real,
            "step_us": real,
        },
        "attempts": {
            "attempt": whole,
            "began": moment,
            "ranks": whole,
            "verdict": text,
            "cause": text,
            "culprits": ranks,
            "answer": text,
            "steps": whole,
            **{f"{use}_us": real for use in _USES},
        },
        "losses": {
            "attempt": whole,
            "kind": text,
            "cause": text,
            "ranks": ranks,
            "place": text,
            "gpu_hours": real,
        },
        "hosts": {"attempt": whole, "host": text, "at_fault": flag, "cause": text},
    }


def _gpu_hours(attempt: Row, *uses: str) -> float:
    return float(attempt["ranks"] * sum(attempt[f"{use}_us"] or 0 for use in uses) / _HOUR_US)


def _job(report: Row, name: str) -> Iterator[Row]:
    attempts = report["attempts"]
    yield {
        "name": name,
        "began": attempts[0]["began_ns"],
        "ranks": max(attempt["ranks"] for attempt in attempts),
        "attempts": len(attempts),
        "verdict": attempts[-1]["verdict"],
        "gpu_hours": sum(_gpu_hours(attempt, "duration", "gap") for attempt in attempts),
        "goodput_pct": report["goodput"]["goodput_pct"],
        "step_us": report["step_time"]["p50_us"],
    }


def _losses(report: Row) -> Iterator[Row]:
    """A failure costs its hang and its lost steps, and then the next attempt's gap and start-up."""
    attempts, accounts = report["attempts"], report["accounts"]
    for attempt, after in zip(attempts, [*attempts[1:], None]):
        hours = _gpu_hours(attempt, "hanging", "repeated")
        hours += _gpu_hours(after, "gap", "start_up") if after else 0
        if hours:
            yield {
                "attempt": attempt["attempt"],
                "kind": "restart",
                "cause": attempt["cause"] or "planned",
                "ranks": attempt["culprits"],
                "gpu_hours": hours,
            }
    size = max((a["ranks"] for a in attempts if a["attempt"] == accounts["attempt"]), default=0)
    for loss in report["losses"]:
        if loss["kind"] != "restart":
            yield {
                "attempt": accounts["attempt"],
                "kind": loss["kind"],
                "cause": loss["condition"] or loss["kind"],
                "ranks": loss["ranks"],
                "place": loss["where"],
                "gpu_hours": loss["share_pct"] / 100 * accounts["total_us"] * size / _HOUR_US,
            }


def _hosts(report: Row) -> Iterator[Row]:
    causes = {attempt["attempt"]: attempt["cause"] for attempt in report["attempts"]}
    faults = {(report["accounts"]["attempt"], s["host"]): "straggler" for s in report["stragglers"]}
    for host in report["faulty_hosts"]:
        faults |= {(attempt, host["host"]): causes[attempt] for attempt in host["attempts"]}
    for attempt in report["attempts"]:
        for host in attempt["hosts"]:
            cause = faults.get((attempt["attempt"], host))
            yield {
                "attempt": attempt["attempt"],
                "host": host,
                "at_fault": cause is not None,
                "cause": cause,
            }


def add(report: Row, folder: Path, name: str) -> str:
    """The table of jobs comes last, so a job that is in it is in all."""
    arrow = import_pyarrow()
    from pyarrow.parquet import write_table

    job: str = report["job_id"]
    tables = {
        "attempts": ({**row, "began": row["began_ns"]} for row in report["attempts"]),
        "losses": _losses(report),
        "hosts": _hosts(report),
        "jobs": _job(report, name),
    }
    for table, rows in tables.items():
        schema = arrow.schema({"job": arrow.string(), **_columns(arrow)[table]})
        content = arrow.Table.from_pylist([{"job": job, **row} for row in rows], schema)
        with replacing(folder / table / f"{job}.parquet") as file:
            write_table(content, file, compression="zstd")
    return job
