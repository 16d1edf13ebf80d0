"""Causes that only a real GPU has, and NVML's readings beside nvidia-smi's."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from hangs import wait_until
from support import ringside

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)


@contextmanager
def failing(on_nccl, folder, fault):
    job = on_nccl.start("gpu.training:with_fault", folder, fault, 1, False, ranks=2, limit_s=30)
    try:
        yield job
    finally:
        for pid in job.pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        on_nccl.wait(job)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("out-of-memory", "gpu-memory"), ("device-assert", "gpu-fault"), ("sleeps", "host-blocked")],
)
def test_a_cause(on_nccl, tmp_path, fault, cause):
    def said():
        return ringside("diagnose", job.recording, status=None).stdout

    with failing(on_nccl, tmp_path, fault) as job:
        wait_until(lambda: f"Cause: {cause}" in said() and "plant (training.py:" in said(), 25)
    assert said().startswith("Rank 1 ")


def test_readings_agree_with_nvidia_smi(on_nccl, tmp_path):
    def ours(name):
        text = ringside("export", job.recording, "--format", "prometheus", "-o", "-", status=None)
        found = re.search(rf"^ringside_{name}{{.*}} (\S+)$", text.stdout, re.MULTILINE)
        return found and int(found[1])

    def agree():
        query = "--query-gpu=clocks.sm,temperature.gpu,clocks_throttle_reasons.active"
        words = subprocess.check_output(["nvidia-smi", query, "--format=csv,noheader,nounits"])
        mhz, celsius, reasons = (int(word, 0) for word in words.splitlines()[0].split(b","))
        own = [
            ours(f"gpu_{name}") for name in ("clock_mhz", "temperature_celsius", "clock_reasons")
        ]
        print("nvidia-smi", mhz, celsius, reasons, "ringside", *own)
        return own[0] == mhz and own[2] == reasons and abs(own[1] - celsius) <= 2

    with failing(on_nccl, tmp_path, "sleeps") as job:
        wait_until(agree, 20)
