"""A live NCCL hang on one GPU is named within 2 s of the timeout."""

import sys

import pytest

from hangs import under_torchrun, verdict_of, watched
from torch_jobs import LOOPBACK

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)

TIMEOUT_S = 5


@pytest.mark.parametrize("probe", [{}, {"RINGSIDE_TORCH": "off"}], ids=["torch", "nccl-only"])
def test_a_live_hang_is_named_in_time(tmp_path, probe):
    command = ["--hang-timeout", TIMEOUT_S, "--", *under_torchrun(sys.executable, "absent", 4)]
    with watched(tmp_path, *command, FAULT_DEVICE="cuda", **LOOPBACK, **probe) as job:
        named_at = job.wait_for("never called all_reduce #3")
        assert "Rank 2" in job.lines[-1]
        assert verdict_of(tmp_path / "recording") == ("absent", [2])
        job.wait_for("stack")
    hung_at = max(float(path.read_text().split()[1]) for path in tmp_path.glob("ready-*"))
    late_s = named_at - hung_at - TIMEOUT_S
    print("".join(job.lines), f"named {late_s:.2f} s after the timeout")
    assert -0.1 < late_s < 2
