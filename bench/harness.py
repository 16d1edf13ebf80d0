"""What the benchmarks share: where the build is, the plugins to compare, and tables."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RINGSIDE_BUILD", ROOT / "build")).resolve()
RINGSIDE = BUILD / "bin/ringside"
RECORDER = BUILD / "lib/libnccl-profiler-ringside.so"
IDLE_PLUGIN = BUILD / "lib/libidle-plugin.so"


@dataclass(frozen=True)
class Variant:
    """A profiler plugin and its settings."""

    name: str
    plugin: Path | None
    settings: dict[str, str] = field(default_factory=dict)

    def environment(self, output: Path) -> dict[str, str]:
        """NCCL Inspector is set up as its README says, unless the caller's variables differ."""
        return {
            "NCCL_INSPECTOR_ENABLE": "1",
            "NCCL_INSPECTOR_DUMP_THREAD_INTERVAL_MICROSECONDS": "500",
            **os.environ,
            "NCCL_PROFILER_PLUGIN": str(self.plugin or "none"),
            "NCCL_INSPECTOR_DUMP_DIR": str(output),
            "RINGSIDE_DIR": str(output),
            **self.settings,
        }


def contenders(peers: Sequence[Path]) -> list[Variant]:
    return [
        Variant("ringside", RECORDER, {"RINGSIDE_KERNEL_EVENTS": "on"}),
        Variant("ringside, no kernel events", RECORDER, {"RINGSIDE_KERNEL_EVENTS": "off"}),
        *(Variant(path.name, path.resolve()) for path in peers),
    ]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: float


def generate(folder: Path, settings: str, build: Path = BUILD) -> Any:
    """Records a simulated job in `folder`, and returns what was planted."""
    command = [str(build / "bin/ringside-generate"), str(folder), *settings.split()]
    return json.loads(subprocess.check_output(command))


def time_verb(
    verb: str, folder: Path, flags: Sequence[str] = ("--json",), program: Path = RINGSIDE
) -> tuple[bytes, Cost]:
    """What `ringside VERB FOLDER FLAGS` prints, and its cost on two cores."""
    return time_command([str(program), verb, str(folder), *flags])


def time_command(words: Sequence[str]) -> tuple[bytes, Cost]:
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    command = ["taskset", "-c", cores, *words]
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=output) as process:
            usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - began
        output.seek(0)
        return output.read(), Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    """Prints Markdown, for docs/figures.md. The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    print(f"\n{title}\n")
    for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
        cells = (cell.ljust(width) for cell, width in zip(row, widths))
        print("| " + " | ".join(cells) + " |", flush=True)
