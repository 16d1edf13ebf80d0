"""The step that `report` predicts after a cure, against the same job run without the fault."""

from __future__ import annotations

import argparse
import importlib
import os
import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, print_table

STEPS = 21
# A layout, its ranks and the seconds of GPU work in a block; then faults, with culprit and size.
JOBS = {
    ("ddp", 3, 0.012): [("gpu", 1, 0.5), ("host", 0, 6)],
    ("fsdp", 5, 0.016): [("gpu", 4, 0.2), ("host", 2, 5)],
    ("tp", 4, 0.02): [("gpu", 3, 0.8)],
    ("pp", 3, 0.01): [("gpu", 0, 0.6)],
    ("moe", 3, 0.014): [("gpu", 2, 0.4), ("host", 1, 8)],
}


def run(options: argparse.Namespace) -> None:
    """To use another NCCL, start this with it in LD_PRELOAD."""
    sys.path.append(str(ROOT / "tests"))
    jobs, sharing = map(importlib.import_module, ("torch_jobs", "gpu.sharing"))
    rows = [["Job", "Fault", "Named", "Step ms", "Predicted ms", "Measured ms", "Error"]]
    errors = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        sharing.running_at_once() as at_once,
        jobs.Launcher(
            sys.executable,
            Path(scratch),
            env=at_once | sharing.transport_for(None),
            modules=["torch", "torch._dynamo", "gpu.training"],
            nccl=os.environ.get("LD_PRELOAD"),
        ) as launcher,
    ):
        for (layout, ranks, work_s), faults in JOBS.items():
            done = [
                launcher.run(
                    "gpu.training:paced",
                    Path(options.keep or scratch, f"{layout}-{fault[0] if fault else 'healthy'}"),
                    *(layout, STEPS, work_s, *fault),
                    ranks=ranks,
                )
                for fault in [(), *faults]
            ]
            healthy_us = statistics.mean(done[0].values())
            for (fault, culprit, _), job in zip(faults, done[1:]):
                step_us = statistics.mean(job.values())
                named = job.report["stragglers"]
                cured_us = named[0]["cured_step_us"] if named else step_us
                errors.append(100 * (cured_us / healthy_us - 1))
                rows.append(
                    [
                        f"{layout} on {ranks}",
                        f"{fault} of {culprit}",
                        ", ".join(f"{found['cause']} of {found['rank']}" for found in named),
                        *(f"{us / 1e3:.1f}" for us in (step_us, cured_us, healthy_us)),
                        f"{errors[-1]:+.1f}%",
                    ]
                )
    sizes = [abs(error) for error in errors]
    print_table(
        f"Cured steps: median {statistics.median(sizes):.1f}%, worst {max(sizes):.1f}%.", rows
    )
