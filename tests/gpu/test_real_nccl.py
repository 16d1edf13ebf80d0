"""Real jobs on one GPU, with torch.profiler's kernels as the truth."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import RINGSIDE, ROOT, report, run
from tapes import RANKS, job_warnings, rows_of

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
    "tree": ["env", "NCCL_ALGO=allreduce:tree", *RECORD, *TORCHRUN, DDP],
    "small-shm": [*SMALL_SHM, *RECORD, *TORCHRUN, DDP],
    "all-to-all": [*RECORD, *TORCHRUN, HERE / "stale_times.py", "all-to-all"],
    "graph-mixed": [*RECORD, *TORCHRUN, HERE / "stale_times.py", "graph-mixed"],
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


@pytest.mark.parametrize("name", ["ddp", "tree", "all-to-all", "graph-mixed"])
def test_counts_are_exact(finished, name):
    assert_counts_are_exact(finished(name)[0])


@pytest.mark.parametrize("name", ["ddp", "tree", "all-to-all", "graph-mixed"])
def test_gpu_times_agree_with_the_profilers(finished, name):
    folder, _ = finished(name)
    for rank in RANKS:
        # An eager call may be made before the replays that it runs after.
        rows = sorted(rows_of(folder / "recording", rank), key=lambda row: row["seq"])
        assert {row["state"] for row in rows} == {"done"}
        timed = 0
        for row, kernel_us in zip(rows, kernel_durations_us(folder, rank)):
            ours_us = (row["end_ns"] - row["start_ns"]) / 1000
            print(name, rank, row["op"], row["algorithm"], row["source"], ours_us, kernel_us)
            # Times from the proxy are the network's, not the kernel's, and are marked so.
            if row["source"] == "proxy_end":
                # Its start is fitted, from as few as one prompt sample on a crowded host.
                assert ours_us > 0.9 * kernel_us - 10, row
            elif row["source"] != "proxy":
                assert ours_us == pytest.approx(kernel_us, rel=0.02, abs=10), row
                timed += 1
        assert timed >= (len(rows) if name == "ddp" else 1)


def test_a_small_dev_shm_costs_a_warning_and_not_the_job(finished):
    if subprocess.run([*SMALL_SHM, "true"], check=False).returncode:
        pytest.skip("needs permission to mount a tmpfs in a private namespace")
    folder, result = finished("small-shm")
    assert any("/dev/shm" in line for line in job_warnings(result))
    assert losses(result) == losses(finished("unrecorded")[1])
    assert_counts_are_exact(folder)
