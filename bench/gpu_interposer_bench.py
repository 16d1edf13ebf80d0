"""The interposer's cost to a real launch: one rank that sends 7 bytes to itself."""

from __future__ import annotations

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from gpu_all_reduce_bench import find_library
from harness import BUILD, RECORDER, ROOT, Variant, print_table

PRELOAD = {"LD_PRELOAD": str(BUILD / "lib/libringside-interposer.so")}
VARIANTS = [
    Variant("none", None),
    Variant("plugin", RECORDER),
    Variant("plugin, interposer dormant", RECORDER, PRELOAD),
    Variant("interposer", None, PRELOAD),
]


def build_job(folder: Path) -> Path:
    nccl = Path(find_library("libnccl"))
    command = ["cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-Wl,-rpath,{nccl.parent}"]
    command += [f"{ROOT}/tests/interposer/job.c", str(nccl), "-l:libcuda.so.1", "-ldl"]
    subprocess.run([*command, "-o", folder / "job"], check=True)
    return folder / "job"


def bursts_us(job: Path, variant: Variant) -> list[list[float]]:
    environment = variant.environment(job.parent / "recording") | {"JOB_SIZE": "1"}
    output = subprocess.check_output([job, "bursts"], env=environment, cwd=job.parent, text=True)
    lines = [line.split() for line in output.splitlines() if line.startswith("ns ")]
    return [[int(word) / 1e3 for word in line[1:]] for line in lines]


def run(options: argparse.Namespace) -> None:
    samples: dict[str, list[list[float]]] = {variant.name: [] for variant in VARIANTS}
    with tempfile.TemporaryDirectory() as folder:
        job = build_job(Path(folder))
        for variant in VARIANTS * options.rounds:
            samples[variant.name] += bursts_us(job, variant)
    rows = [
        [name, *(f"{statistics.median(column):.1f}" for column in zip(*bursts))]
        for name, bursts in samples.items()
    ]
    print_table("One launch", [["Recorded by", "Enqueue µs", "Total µs"], *rows])
