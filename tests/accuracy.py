"""Jobs with a known answer, and how far the report is from it. For tests and benchmarks alike."""

import random
import statistics
import tempfile
from contextlib import contextmanager
from pathlib import Path

from generated import generate
from support import export_csv, report

# On one host nothing is aligned, and the generator's true times do not depend on the hosts.
ONE_CLOCK = {"per_host": 1 << 17, "offset_ms": 0, "drift_ppm": 0, "clock_step_ms": 0}


def random_job(seed, **fixed):
    """A job on several hosts. Unless fixed, it is 3D-parallel."""
    pick = random.Random(seed).choice
    job = {
        "seed": seed,
        "tensor": pick([2, 4]),
        "pipeline": pick([2, 3, 4]),
        "data": pick([2, 3, 4]),
        "steps": pick([12, 18]),
        "layers": pick([2, 3]),
        "microbatches": pick([2, 4, 6]),
        "style": pick(["nccl", "nccl", "gloo"]),
        "streams": pick(["shared", "per-group", "unknown"]),
        "overlap": pick(["off", "on"]),
        "all_to_all": pick(["off", "off", "on"]),
        "offset_ms": 10_000,
        "drift_ppm": 100,
    } | fixed
    if job["style"] == "gloo":
        job["overlap"] = "off"
    return {"per_host": job["tensor"]} | job


@contextmanager
def generated(job):
    """Gives the truth and the recording, which is then removed."""
    with tempfile.TemporaryDirectory() as name:
        yield generate(name, **job), Path(name)


def judged(job):
    """The truth and the report."""
    with generated(job) as (truth, folder):
        return truth, report(folder)


def offset_errors(job):
    """For each host but the first: the error of its offset, and the stated bound, in µs."""
    truth, found = judged(job)
    return [
        (abs(rank["clock_offset_us"] - true_us), rank["clock_error_us"])
        for rank, true_us in zip(found["ranks"], truth["clock_offsets_us"])
        if rank["rank"] and rank["rank"] % job["per_host"] == 0
    ]


def time_errors(job):
    """For each exported start and end: its error, and the stated bound, in µs. None is far off."""
    with generated(job | ONE_CLOCK) as (_, folder):
        true_rows = export_csv(folder)
    with generated(job) as (_, folder):
        rows, ranks = export_csv(folder), report(folder)["ranks"]
    times = [
        (int(row["rank"]), int(true[key]), int(row[key] or 0))
        for true, row in zip(true_rows, rows, strict=True)
        for key in ("start_ns", "end_ns")
    ]
    first = sorted(entry[1:] for entry in times if entry[0] == 0 and entry[2])
    (true_from, seen_from), (true_to, seen_to) = first[0], first[-1]
    rate = (seen_to - seen_from) / (true_to - true_from)
    return [
        (abs(seen - seen_from - rate * (true - true_from)) / 1e3, ranks[rank]["clock_error_us"])
        for rank, true, seen in times
        if rank >= job["per_host"]
    ]


def mean_step_us(found):
    """The first step warms up."""
    return statistics.mean(step["duration_us"] for step in found["steps"][1:])


def step_error_pct(slow, healthy):
    """Of the step predicted for the worst straggler's cure, against a run without it."""
    return 100 * abs(slow["stragglers"][0]["cured_step_us"] / mean_step_us(healthy) - 1)


def blamed(found):
    return sorted(straggler["rank"] for straggler in found["stragglers"])


def run_error_pct(straggler, true):
    """Of the run's length once the straggler is cured, against the simulator's own rerun."""
    return 100 * abs((100 - straggler["gain_pct"]) / (100 - true["gain_pct"]) - 1)
