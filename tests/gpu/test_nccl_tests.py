"""NVIDIA's nccl-tests under mpirun. NCCL_TESTS_BUILD names the folder of its MPI build."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support import RINGSIDE, report, run
from torch_jobs import LOOPBACK

BUILD = os.environ.get("NCCL_TESTS_BUILD")
if not BUILD or not shutil.which("mpirun"):
    pytest.skip("needs mpirun, and nccl-tests in NCCL_TESTS_BUILD", allow_module_level=True)

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", 2]
MPIRUN += ["--mca", "oob_tcp_if_include", "lo", "--mca", "btl", "self,vader", "--mca", "pml", "ob1"]
MPIRUN += ["--mca", "plm", "isolated", "--host", "localhost:2"]
APART = ["sh", "-c", 'NCCL_HOSTID=node$OMPI_COMM_WORLD_RANK exec "$@"', "sh"]
ITERATIONS = 10
# Out of place and in place, each with a call before the timed ones and a checked one after.
CALLS_A_SIZE = 1 + 2 * (1 + ITERATIONS + 1)
TIMES = re.compile(r"^ *(\d+) +\d+ +float +\w+ +-?\d+" + r" +(\S+) +\S+ +(\S+) +(\S+)" * 2, re.M)


@pytest.mark.parametrize(
    ("program", "op"),
    [("all_reduce", "all_reduce"), ("all_gather", "all_gather"), ("alltoall", "all_to_all")],
)
def test_counts_and_bandwidth_agree(tmp_path, program, op):
    test = [Path(BUILD, f"{program}_perf"), "-b", "64M", "-e", "128M", "-f", 2, "-w", 1]
    command = [*MPIRUN, RINGSIDE, "run", "-o", tmp_path, "--", *APART, *test, "-n", ITERATIONS]
    printed = run(*command, env=LOOPBACK | {"NCCL_TESTS_DEVICE": 0}).stdout
    assert "Out of bounds values : 0 OK" in printed

    ours = report(tmp_path)
    assert [(rank["ops"], rank["lost"]) for rank in ours["ranks"]] == [(2 * CALLS_A_SIZE, 0)] * 2
    rows = {row["bytes"]: row for row in ours["collectives"]}
    lines = TIMES.findall(printed)
    assert len(lines) == len(rows) == 2
    for size, out_us, out_busbw, _, in_us, _, _ in lines:
        row = rows[int(size)]
        assert (row["op"], row["count"]) == (op, CALLS_A_SIZE)
        # It prints two decimals of bandwidth, so its times are the more exact.
        algbw = int(size) / (float(out_us) + float(in_us)) * 2 / 1000
        print(op, size, "algbw:", row["algbw_gbs"], "against", algbw)
        assert row["algbw_gbs"] == pytest.approx(algbw, rel=0.05)
        factor = float(out_busbw) / (int(size) / float(out_us) / 1000)
        assert row["busbw_gbs"] / row["algbw_gbs"] == pytest.approx(factor, rel=0.05)
