"""Long jobs: two ranks at two lengths, Dask's workers, and with --billion a job of 1,024 ranks."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import BUILD, Cost, generate, print_table, time_verb

STEPS, OPS_A_STEP = 12_000, 1000
TURNS = 7  # of each build; the median counts, as one run varies by a quarter
GRID = "--tensor 8 --pipeline 4 --data 32 --microbatches 8 --layers 3 --overlap on"
VERBS = {
    "report": ["--json"],
    "diagnose": ["--json"],
    "export": ["--format", "csv", "-o", "/dev/null"],
}


def record(folder: Path, steps: int, recorder: Path = BUILD) -> Path:
    """The job is this build's; `recorder` is the build whose library it loads."""
    command = [str(BUILD / "bin/ringside-long-job"), str(steps), str(OPS_A_STEP), "-1", "hang"]
    library = recorder / "lib/libnccl-profiler-ringside.so"
    env = {**os.environ, "RINGSIDE_DIR": str(folder), "LD_PRELOAD": str(library)}
    subprocess.run(command, env=env, check=True)
    return folder


def cells(cost: Cost) -> list[str]:
    return [f"{cost.seconds:.2f}", f"{cost.peak_bytes / 2**20:.0f}"]


def compare_lengths(folder: Path, baseline: Path | None) -> Path:
    rows = [["operations made", "verb", "seconds", "peak MiB"]]
    if baseline:
        old = record(folder / "old", STEPS, baseline)
        builds = {"the baseline's report": baseline, "report, of that recording": BUILD}
        costs: dict[str, list[Cost]] = {name: [] for name in builds}
        for name in list(builds) * TURNS:
            costs[name].append(time_verb("report", old, program=builds[name] / "bin/ringside")[1])
        for name in builds:
            cost = sorted(costs[name], key=lambda cost: cost.seconds)[TURNS // 2]
            rows.append([f"{2 * STEPS * OPS_A_STEP:,}", name, *cells(cost)])
    for steps in STEPS, 10 * STEPS:
        job = record(folder / str(steps), steps)
        for verb, flags in (VERBS | {"diff": [str(job), "--json"]}).items():
            rows.append(
                [f"{2 * steps * OPS_A_STEP:,}", verb, *cells(time_verb(verb, job, flags)[1])]
            )
    print_table("Two ranks, within the default disk limit", rows)
    return job


def compare_workers(job: Path) -> None:
    """Each worker is held to one core, as each would otherwise use both."""
    from distributed import Client

    os.environ["PYTHONPATH"] = str(BUILD / "python")
    sys.path.insert(0, str(BUILD / "python"))
    import ringside
    from ringside._dask import local_cluster

    rows, cores = [["workers", "seconds"]], sorted(os.sched_getaffinity(0))
    for count in 1, 2:
        with local_cluster(count) as cluster, Client(cluster) as client:
            for core, worker in zip(cores, client.nthreads()):
                client.submit(os.sched_setaffinity, 0, [core], workers=[worker]).result()
            began = time.perf_counter()
            ringside.load(job, client=client)
            rows.append([str(count), f"{time.perf_counter() - began:.1f}"])
    print_table("The longer job through Dask", rows)


def read_a_billion(folder: Path) -> None:
    ops_a_step = generate(folder / "trial", f"{GRID} --steps 10")["ops"] / 10
    settings = f"{GRID} --steps {int(1.01e9 / ops_a_step)} --straggler gpu --offset-ms 50"
    planted = generate(folder / "billion", settings)
    output, cost = time_verb("report", folder / "billion")
    found = json.loads(output)
    if sum(rank["ops"] for rank in found["ranks"]) != planted["ops"]:
        raise SystemExit(f"the report does not count all {planted['ops']} operations")
    named = [[each["rank"] for each in side["stragglers"]] for side in (planted, found)]
    rows = [["operations", "verb", "seconds", "peak MiB"]]
    rows.append([f"{planted['ops']:,}", "report", *cells(cost)])
    rows.append(["", "diagnose", *cells(time_verb("diagnose", folder / "billion")[1])])
    print_table(f"1,024 ranks; stragglers planted {named[0]}, named {named[1]}", rows)


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as name:
        if options.billion:
            read_a_billion(Path(name))
        else:
            compare_workers(compare_lengths(Path(name), options.baseline))
