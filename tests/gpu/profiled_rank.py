"""profiled_rank.py SCRIPT ARGUMENT...: runs an unchanged script under torch.profiler."""

import os
import runpy
import sys

import torch

rank = os.environ["RANK"]
os.environ["NCCL_HOSTID"] = f"node{rank}"  # NCCL lets ranks share a GPU if they seem to be apart
sys.argv = sys.argv[1:]
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
    runpy.run_path(sys.argv[0], run_name="__main__")
profiler.export_chrome_trace(f"kineto-{rank}.json")
