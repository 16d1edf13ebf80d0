"""In a tree, NCCL reports a kernel's end while most of its threads still wait."""

import pytest

from hangs import verdict_of
from tapes import job, rows_of

VERSIONS = range(4, 8)
MS = 1_000_000
KILL = "signal=9"


def rank_job(folder, rank, script, **options):
    job(folder, f"rank={rank} {script}", RANK=rank, WORLD_SIZE=2, **options)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_last_transfer_gives_the_end(tmp_path, version):
    job(tmp_path, f"interface={version} comms=1 late-transfer=30 tree=1 late-transfer=30 finalize")
    ring, tree = rows_of(tmp_path)
    assert (ring["state"], ring["source"]) == ("done", "kernel")
    assert (tree["state"], tree["source"]) == ("done", "proxy_end")
    assert tree["end_ns"] - tree["start_ns"] >= 29 * MS


@pytest.mark.parametrize("version", VERSIONS)
def test_it_is_not_done_while_a_transfer_is_open(tmp_path, version):
    job(tmp_path, f"interface={version} comms=1 tree=1 late-transfer=-1 {KILL}", status=-9)
    assert [(row["state"], row["end_ns"]) for row in rows_of(tmp_path)] == [("running", None)]


def test_transfers_that_never_stop_are_not_waited_for(tmp_path):
    job(tmp_path, "comms=1 tree=1 late-transfer=-1 finalize", NCCL_P2P_USE_CUDA_MEMCPY=1)
    assert [(row["state"], row["source"]) for row in rows_of(tmp_path)] == [
        ("done", "first_thread")
    ]


def test_with_no_network_and_no_witness_the_end_is_unknown(tmp_path):
    for rank in range(2):
        rank_job(tmp_path, rank, "comms=1 tree=1 ops=1 finalize")
    first, last = rows_of(tmp_path)
    assert first["source"] == last["source"] == "first_thread"
    assert first["start_ns"] < last["start_ns"]
    assert [(row["state"], row["end_ns"]) for row in (first, last)] == [("done", None)] * 2


def test_it_is_not_done_while_a_member_is_absent(tmp_path):
    rank_job(tmp_path, 1, "comms=1 tree=1 ops=2 exit=0")
    rank_job(tmp_path, 0, f"comms=1 tree=1 ops=3 sleep=1500 {KILL}", status=-9)
    assert [row["state"] for row in rows_of(tmp_path, rank=0)] == ["done", "done", "running"]
    assert verdict_of(tmp_path)[1] == [1]
