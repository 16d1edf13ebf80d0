"""Paths of the build, and ways to run the command line."""

import csv
import io
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
BUILD = Path(os.environ.get("RINGSIDE_BUILD", ROOT / "build")).resolve()
RINGSIDE = BUILD / "bin" / "ringside"
PLAYER = BUILD / "bin" / "ringside-play"
PLUGIN = BUILD / "lib" / "libnccl-profiler-ringside.so"

_JOB_PREFIXES = ("RINGSIDE_", "NCCL_", "SLURM_", "OMPI_", "PMI_", "PMIX_", "TORCHELASTIC_")
_JOB_NAMES = ("RANK", "LOCAL_RANK", "WORLD_SIZE")


def environment(**variables):
    """This process's environment, less what a launcher or a recording set, plus `variables`."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_JOB_PREFIXES) and name not in _JOB_NAMES
    }
    return kept | {name: str(value) for name, value in variables.items()}


def run(*command, status=0, env=None, timeout=120, **options):
    """Runs a command with `env` added, and checks its exit status unless `status` is None."""
    result = subprocess.run(
        [str(word) for word in command],
        env=environment(**(env or {})),
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=timeout,
        check=False,
        **options,
    )
    assert status is None or result.returncode == status, (result.returncode, result.stderr)
    return result


def ringside(*arguments, **options):
    return run(RINGSIDE, *arguments, **options)


def report(*paths):
    """`ringside report --json`, parsed."""
    return json.loads(ringside("report", *paths, "--json").stdout)


def export_csv(*paths):
    """`ringside export --format csv`, as a dictionary a row."""
    text = ringside("export", *paths, "--format", "csv", "-o", "/dev/stdout").stdout
    return list(csv.DictReader(io.StringIO(text)))


def warning_codes(document):
    return {warning["code"] for warning in document["warnings"]}
