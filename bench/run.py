#!/usr/bin/env python3
"""Runs the benchmarks: each is a file NAME_bench.py here with a function run(options)."""

import argparse
import importlib
from pathlib import Path


def main() -> None:
    found = sorted(path.stem[: -len("_bench")] for path in Path(__file__).parent.glob("*_bench.py"))
    parser = argparse.ArgumentParser(description="Measures Ringside beside its peers, in one run.")
    parser.add_argument(
        "plugins", nargs="*", type=Path, metavar="PLUGIN", help="another NCCL profiler plugin"
    )
    parser.add_argument(
        "--only",
        action="append",
        choices=found,
        help="run this benchmark; those named gpu_* need a GPU and run only when named",
    )
    parser.add_argument("--rounds", type=int, default=5, help="fresh starts of each contender")
    parser.add_argument("--hta", metavar="PYTHON", help="a Python with Holistic Trace Analysis")
    parser.add_argument("--trace", type=Path, help="a plain PyTorch profiler trace to read")
    parser.add_argument("--torchfrtrace", type=Path, metavar="PATH", help="PyTorch's analyzer")
    parser.add_argument(
        "--baseline", type=Path, metavar="BUILD", help="an older build, for `report` and `long`"
    )
    parser.add_argument("--billion", action="store_true", help="for `long`: needs 16 GB of disk")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep gpu_cure's recordings here")
    options = parser.parse_args()
    if options.rounds < 2:
        parser.error("--rounds must be at least 2")
    for plugin in options.plugins:
        if not plugin.is_file():
            parser.error(f"{plugin} is not a file")
    for name in options.only or [name for name in found if not name.startswith("gpu_")]:
        importlib.import_module(f"{name}_bench").run(options)


if __name__ == "__main__":
    main()
