"""The example job under `ringside run -- torchrun`, beside the same job alone."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import RINGSIDE, ROOT, report, run
from tapes import RANKS, rows_of

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)

HERE = Path(__file__).parent
LOOPBACK = dict(line.split("=") for line in (HERE / "loopback.env").read_text().splitlines())
DDP = ROOT / "examples" / "ddp.py"
RECORD = [RINGSIDE, "run", "-o", "recording", "--"]
# Ranks that share a GPU use the network, for which NCCL needs 4 x 34 MB with or without us.
SMALL_SHM = [
    "unshare",
    "-rm",
    "sh",
    "-c",
    'mount -t tmpfs -o size=160m none /dev/shm && "$@"',
    "sh",
]
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "4"]
TORCHRUN += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
TORCHRUN += ["--local-addr", "127.0.0.1", HERE / "profiled_rank.py"]
JOBS = {
    "unrecorded": [*TORCHRUN, DDP],
    "ddp": [*RECORD, *TORCHRUN, DDP],
    "small-shm": [*SMALL_SHM, *RECORD, *TORCHRUN, DDP],
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Starts all jobs at once, as most of their time goes on importing PyTorch."""

    def launch(name, folder):
        result = run(*JOBS[name], env=LOOPBACK, cwd=folder, timeout=150, status=None)
        (folder / "output.txt").write_text(result.stdout + result.stderr)
        return folder, result

    def wait_for(name):
        folder, result = futures[name].result()
        assert result.returncode == 0, result.stderr
        return folder, result

    with ThreadPoolExecutor(len(JOBS)) as pool:
        futures = {name: pool.submit(launch, name, tmp_path_factory.mktemp(name)) for name in JOBS}
        yield wait_for


def kernel_durations_us(folder, rank):
    events = json.loads((folder / f"kineto-{rank}.json").read_text())["traceEvents"]
    kernels = [e for e in events if e.get("cat") == "kernel" and e["name"].startswith("nccl")]
    return [kernel["dur"] for kernel in sorted(kernels, key=lambda kernel: kernel["ts"])]


def losses(result):
    return [line for line in result.stdout.splitlines() if " loss " in line]


def assert_counts_are_exact(folder):
    assert [(r["rank"], r["ops"], r["lost"]) for r in report(folder / "recording")["ranks"]] == [
        (rank, len(kernel_durations_us(folder, rank)), 0) for rank in RANKS
    ]


def test_the_loss_is_unchanged(finished):
    expected = losses(finished("unrecorded")[1])
    assert len(expected) == 10
    assert losses(finished("ddp")[1]) == expected


def test_counts_are_exact(finished):
    assert_counts_are_exact(finished("ddp")[0])


def test_a_small_dev_shm_costs_nothing(finished):
    if subprocess.run([*SMALL_SHM, "true"], check=False).returncode:
        pytest.skip("needs permission to mount a tmpfs in a private namespace")
    folder, result = finished("small-shm")
    assert {row["source"] for row in rows_of(folder / "recording")} - {""} == {"events"}
    assert losses(result) == losses(finished("unrecorded")[1])
    assert_counts_are_exact(folder)
