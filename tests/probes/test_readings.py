"""GPUs and ports, through a stand-in for NVML and a made-up sysfs tree, under the mock NCCL."""

import re
import shlex
from contextlib import contextmanager

import pytest

from hangs import diagnose, wait_until, watched
from nccl_jobs import JOB, MOCKS
from support import report, ringside

RANKS = 3
PORT = "class/infiniband/mlx5_0/ports/1"
HANG = {"JOB_SCRIPT": "rs" * 6 + "z" * 50, "MOCK_STUCK_AT": 6}


def set_reading(folder, rank, name, value):
    """Each rank poses as a node, with its own tree."""
    path = folder / f"sys{rank}" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".new").write_text(f"{value}\n")
    path.with_suffix(".new").rename(path)


@contextmanager
def running(folder, **variables):
    script = ""
    for rank in range(RANKS):
        set_reading(folder, rank, f"{PORT}/state", "4: ACTIVE")
        set_reading(folder, rank, f"{PORT}/rate", "400 Gb/sec (4X NDR)")
        sysfs = shlex.quote(str(folder / f"sys{rank}"))
        script += f"JOB_RANK={rank} NCCL_HOSTID=node{rank} RINGSIDE_SYSFS={sysfs} {JOB} scripted &"
    variables |= {"JOB_SIZE": RANKS, "MOCK_VERSION": 23203, "LD_LIBRARY_PATH": MOCKS / "nvml"}
    with watched(
        folder, "bash", "-c", f"trap 'kill $(jobs -p)' TERM; {script} wait", **variables
    ) as job:
        yield job


def metrics(folder):
    words = "--format", "prometheus", "-o", "-"
    return ringside("export", folder / "recording", *words, status=None).stdout


def readings(folder, name):
    found = re.findall(
        rf'^ringside_{name}{{.*rank="(\d+)".*}} (\S+)$', metrics(folder), re.MULTILINE
    )
    return {int(rank): float(value) for rank, value in found}


def test_readings_reach_the_metrics_and_top(tmp_path):
    set_reading(tmp_path, 1, "gpu0/mhz", 1110)
    set_reading(tmp_path, 1, "gpu1/mhz", 210)  # not the one that it uses
    set_reading(tmp_path, 1, "gpu0/celsius", 88)
    with running(tmp_path, JOB_SCRIPT="rsz" * 50):
        wait_until(lambda: readings(tmp_path, "gpu_clock_mhz") == {0: 1980, 1: 1110, 2: 1980})
        wait_until(lambda: readings(tmp_path, "port_rate_gbps") == dict.fromkeys(range(3), 400))
        assert readings(tmp_path, "gpu_temperature_celsius")[1] == 88
        assert "1110 MHz 88 C" in ringside("top", tmp_path / "recording").stdout
        assert diagnose(tmp_path / "recording")["verdict"] == "healthy"


@pytest.mark.parametrize(
    ("name", "value", "cause", "words"),
    [
        (
            "gpu0/xid",
            79,
            "gpu-fault",
            "GPU 0000:1a:00.0 reported Xid 79: it has fallen off the bus",
        ),
        ("gpu0/error", 15, "gpu-fault", "no longer answered"),
        (f"{PORT}/state", "1: DOWN", "network", "port mlx5_0:1 was down"),
        (f"{PORT}/hw_counters/local_ack_timeout_err", 900, "network", "send packets again"),
    ],
)
def test_a_stall_is_laid_on_the_hardware_that_failed(tmp_path, name, value, cause, words):
    with running(tmp_path, **HANG):
        wait_until(lambda: len(readings(tmp_path, "gpu_lost")) == RANKS)
        wait_until(lambda: len(readings(tmp_path, "port_retransmits")) == RANKS)
        wait_until(lambda: diagnose(tmp_path / "recording")["verdict"] == "stalled")
        assert diagnose(tmp_path / "recording")["culprits"] == []
        set_reading(tmp_path, 2, name, value)
        wait_until(lambda: diagnose(tmp_path / "recording")["culprits"])
        found = diagnose(tmp_path / "recording")
        assert f'kind="{cause}"' in metrics(tmp_path)
    assert (found["culprits"], found["cause"]["kind"]) == ([2], cause)
    assert words in found["answer"]


def test_a_fault_that_all_nodes_show_singles_none_out(tmp_path):
    with running(tmp_path, **HANG):
        wait_until(lambda: len(readings(tmp_path, "port_down")) == RANKS)
        for rank in range(RANKS):
            set_reading(tmp_path, rank, f"{PORT}/state", "1: DOWN")
        wait_until(lambda: sum(readings(tmp_path, "port_down").values()) == RANKS)
        assert diagnose(tmp_path / "recording")["culprits"] == []


def test_a_driver_that_hangs_holds_up_neither_the_job_nor_its_ports(tmp_path):
    for rank in range(RANKS):
        set_reading(tmp_path, rank, "gpu0/hangs_for", 30)
    with running(tmp_path, JOB_SCRIPT="rsz" * 4) as job:
        job.finish(0)
    assert {rank["ops"] for rank in report(tmp_path / "recording")["ranks"]} == {4}
    assert (len(readings(tmp_path, "port_down")), readings(tmp_path, "gpu_lost")) == (RANKS, {})
