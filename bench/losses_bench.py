"""How right the aligned clocks and the what-if predictions are, on jobs with a known answer."""

from __future__ import annotations

import argparse
import importlib
import random
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import ROOT, print_table

sys.path.append(str(ROOT / "tests"))
accuracy = importlib.import_module("accuracy")
torch_jobs = importlib.import_module("torch_jobs")

FIRST_SEED, JOBS_A_ROUND = 10_000, 20
GLOO_JOBS = [("ddp", "data_loader"), ("grid", "gc"), ("pipeline", "other")]
GLOO_STEPS, WORK_S, DELAY_S = 15, 0.2, 0.1


def summary(values: list[float], limit: float) -> list[str]:
    within = 100 * sum(value <= limit for value in values) / len(values)
    return [f"{statistics.median(values):.2f}", f"{max(values):.2f}", f"{within:.1f}%"]


def clocks(seeds: range) -> None:
    rows = [["hosts share", "hosts", "median µs", "worst µs", "within 10 µs", "within the bound"]]
    rows[0].append("median bound µs")
    for name, chained in (("a collective of all", "off"), ("only a chain of groups", "on")):
        jobs = [accuracy.random_job(seed, chained=chained) for seed in seeds]
        errors, bounds = zip(*(pair for job in jobs for pair in accuracy.offset_errors(job)))
        inside = 100 * sum(error <= bound for error, bound in zip(errors, bounds)) / len(errors)
        cells = [*summary(list(errors), 10), f"{inside:.1f}%", f"{statistics.median(bounds):.0f}"]
        rows.append([name, str(len(errors)), *cells])
    print_table("Error of the clock offset, with offsets to 10 s and drift to 100 ppm", rows)


def planted(kind: str, seed: int) -> dict[str, Any]:
    pattern = random.Random(seed).choice(["constant", "intermittent", "moving"])
    if kind == "link":
        return {"straggler": kind, "style": "nccl", "slowdown_pct": 400, "net": "on"}
    return {"straggler": kind, "pattern": pattern} | ({"style": "nccl"} if kind == "gpu" else {})


def generated_row(kind: str, seeds: range, **shape: int) -> list[str]:
    errors: list[float] = []
    missed = innocent = 0
    for seed in seeds:
        truth, found = accuracy.judged(accuracy.random_job(seed, **planted(kind, seed), **shape))
        named = {straggler["rank"]: straggler for straggler in found["stragglers"]}
        for true in truth["stragglers"]:
            straggler = named.pop(true["rank"], None)
            if straggler and straggler["cause"] == true["cause"]:
                errors.append(accuracy.run_error_pct(straggler, true))
            else:
                missed += true["gain_pct"] >= 5
        innocent += len(named)
    cells = summary(errors, 1) if errors else ["-"] * 3
    return [kind, str(len(errors)), str(missed), str(innocent), *cells]


def generated_jobs(seeds: range) -> None:
    heading = ["planted", "named", "missed", "innocent", "median error %", "worst %", "within 1%"]
    rows = [generated_row(kind, seeds) for kind in ("none", "loader", "gc", "host", "gpu", "link")]
    print_table(f"Predicted run: {len(seeds)} generated 3D jobs a row", [heading, *rows])
    rows = [generated_row(kind, seeds, tensor=1, data=1) for kind in ("none", "host", "gpu")]
    print_table("The same for pipelines with no replicas", [heading, *rows])


def gloo_row(launcher: Any, layout: str, cause: str, rounds: int) -> list[str]:
    errors, right, wrong = [], 0, 0
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as name:
            slow, healthy = (
                launcher.run(
                    "torch_paced:train",
                    Path(name) / where,
                    *(layout, where, GLOO_STEPS, WORK_S, DELAY_S),
                    ranks=4,
                    skips_teardown=True,
                ).report
                for where in (cause, "none")
            )
        right += [(s["rank"], s["detail"]) for s in slow["stragglers"]] == [(2, cause)]
        wrong += bool(healthy["stragglers"])
        errors.append(accuracy.step_error_pct(slow, healthy) if slow["stragglers"] else 100)
    return [layout, cause, f"{right} of {rounds}", f"{wrong} of {rounds}", *summary(errors, 5)]


def gloo_jobs(rounds: int) -> None:
    heading = ["job", "delay in", "named", "healthy blamed", "median error %", "worst %"]
    python = torch_jobs.python_with("torch-latest")
    with tempfile.TemporaryDirectory() as name, torch_jobs.Launcher(python, Path(name)) as launcher:
        rows = [gloo_row(launcher, layout, cause, rounds) for layout, cause in GLOO_JOBS]
    title = "Predicted step against a run without the delay: real Gloo jobs"
    print_table(title, [[*heading, "within 5%"], *rows])


def run(options: argparse.Namespace) -> None:
    seeds = range(FIRST_SEED, FIRST_SEED + JOBS_A_ROUND * options.rounds)
    clocks(seeds)
    generated_jobs(seeds)
    gloo_jobs(options.rounds)
