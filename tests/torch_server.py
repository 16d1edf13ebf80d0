"""Imports PyTorch once, then forks the ranks of each job that is asked for on standard input.

A request is a line of JSON from torch_jobs.Launcher, and the answer lists the ranks' process ids.
Their exit statuses follow on a second line. Arguments name the modules to import, if not the usual.
"""

import atexit
import ctypes
import faulthandler
import gc
import importlib
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # asking must not start CUDA before a fork
os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # or PyTorch 2.5 starts a pool on import


def become_rank(request, rank):
    os.setpgid(0, 0)
    os.chdir(request["folder"])
    output = os.open(f"output-{rank}.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.environ.update(request["env"], RANK=str(rank), WORLD_SIZE=str(request["ranks"]))
    if "NCCL_MULTI_RANK_GPU_ENABLE" not in os.environ:
        os.environ["NCCL_HOSTID"] = f"node{rank}"  # NCCL lets ranks share a GPU if they seem apart
    tempfile.tempdir = None
    faulthandler.register(signal.SIGALRM, chain=True)  # says where it was stuck
    signal.alarm(request["limit_s"])
    module, function = request["job"].split(":")
    result = getattr(importlib.import_module(module), function)(*request["arguments"])
    expected = importlib.import_module("torch_rank").EXPECTED
    Path(f"result-{rank}.json").write_text(json.dumps({"value": result, "expected": expected}))


def fork_rank(request, rank):
    if pid := os.fork():
        return pid
    become_rank(request, rank)
    if request["skips_teardown"]:  # of PyTorch's modules, which takes longer than most jobs
        atexit._run_exitfuncs()
        sys.stdout.flush()
        ctypes.PyDLL(None).exit(0)
    sys.exit()


def main():
    # Optimizers and DDP load the second on first use, which takes as long as the first.
    usual = ["torch", "torch._dynamo", "torch.distributed.fsdp", "torch_rank"]
    for module in sys.argv[1:] or usual:
        importlib.import_module(module)
    gc.freeze()
    for line in sys.stdin:
        request = json.loads(line)
        pids = [fork_rank(request, rank) for rank in range(request["ranks"])]
        print(json.dumps(pids), flush=True)
        statuses = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]
        print(json.dumps(statuses), flush=True)


if __name__ == "__main__":
    main()
