"""The cost to a real 8 KiB all-reduce, with the NCCL and CUDA that PyTorch's wheels bring."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import BUILD
from turns import compare


class AllReduce:
    def __init__(self, libraries: list[str], environment: dict[str, str], scratch: Path) -> None:
        plugin = environment["NCCL_PROFILER_PLUGIN"]
        twin = plugin if plugin == "none" else shutil.copy(plugin, scratch)
        self.process = subprocess.Popen(
            [str(BUILD / "bin/bench-all-reduce"), *libraries, twin],
            env=environment,
            cwd=scratch,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def ask(self) -> None:
        assert self.process.stdin
        self.process.stdin.write(b"\n")

    def answer(self) -> list[float]:
        assert self.process.stdout
        for line in self.process.stdout:
            if line.startswith(b"us "):  # NCCL logs here too
                return [float(word) for word in line.split()[1:]]
        sys.exit("the all-reduce job failed; NCCL_DEBUG=WARN may say why")

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def find_library(name: str) -> str:
    for folder in sys.path:
        for path in Path(folder).glob(f"nvidia/*/lib/{name}.so.*"):
            return str(path)
    sys.exit(f"no {name} among this Python's packages; install PyTorch with CUDA")


def run(options: argparse.Namespace) -> None:
    nccl = find_library("libnccl")
    with tempfile.TemporaryDirectory() as folder:
        libraries = [find_library("libcudart"), nccl, shutil.copy(nccl, folder)]
        launch = partial(AllReduce, libraries)
        compare("8 KiB all-reduce", ["Enqueue µs", "Total µs", "CPU µs"], launch, 15, options)
