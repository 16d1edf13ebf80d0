"""The PyTorch probe's cost on NCCL."""

import argparse

from torch_bench import measure


def run(options: argparse.Namespace) -> None:
    measure("nccl", options)
