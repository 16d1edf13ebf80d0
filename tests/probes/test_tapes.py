"""Real NCCL's callbacks, played into the real plugin and compared with the tapes themselves."""

import functools

import pytest

from support import report
from tapes import CASES, RANKS, is_hung, job_warnings, operations, play, read_tape, rows_of

STALE = ["every-op", "graph-mixed", "hang-after-alltoall"]
SOUND = [case for case in CASES if case not in STALE]
GPU_SOURCES = ("kernel", "channels", "repaired")
# From what each job did, as a check on the tape reader.
OPS_A_RANK = {"healthy": 50, "slow-grid": 24, "every-op": 27, "graph": 11, "graph-mixed": 16}
CLOCK_FIT_NS = 500_000
TIME_SLICES_NS = 27_000_000  # the other three ranks each hold the GPU for 9 ms


@pytest.fixture(scope="module", params=[(), ("--one-thread",)], ids=["threads", "one-thread"])
def recording(request, tmp_path_factory):
    @functools.cache
    def record(case):
        folder = tmp_path_factory.mktemp(case)
        assert job_warnings(play(case, folder, *request.param)) == []
        return folder

    return record


def pairs(folder, case):
    """Each operation on the tapes, with its row."""
    rows = rows_of(folder)
    for rank in RANKS:
        mine = [row for row in rows if row["rank"] == rank]
        assert len(mine) == len(operations(case, rank))
        groups = dict.fromkeys(row["group"] for row in mine)
        comms = dict.fromkeys(op.comm for op in operations(case, rank))
        assert len(groups) == len(comms)
        for group, comm in zip(groups, comms):
            ops = [op for op in operations(case, rank) if op.comm == comm]
            launched = [row for row in mine if row["group"] == group]
            if case == "graph-mixed":  # a call may come before the replay that it runs after
                launched.sort(key=lambda row: row["seq"])
            yield from zip(ops, launched)


@functools.cache
def gpu_behind_ns(case):
    """No callback comes before the GPU event it tells of, and some come right after."""
    return min(
        at - int(line.get("gpu_ns") or line["arg"])
        for rank in RANKS
        for at, _, line in read_tape(case, rank)
        if "gpu_ns" in line or line.get("state") == "22"
    )


@pytest.mark.parametrize("case", CASES)
def test_counts_are_exact(recording, case):
    ranks = report(recording(case))["ranks"]
    assert [(r["rank"], r["host"], r["ops"], r["lost"]) for r in ranks] == [
        (rank, f"node{rank}", OPS_A_RANK.get(case, len(operations(case, rank))), 0)
        for rank in RANKS
    ]


@pytest.mark.parametrize("case", CASES)
def test_kinds_sizes_and_numbers_are_exact(recording, case):
    groups = {}
    for op, row in pairs(recording(case), case):
        assert (row["op"], row["bytes"], row["seq"]) == (op.kind, op.bytes, op.seq)
        assert row["group"] == groups.setdefault(op.comm, row["group"])
        if op.kind in ("send", "recv"):
            assert row["peer"] == int(op.fields["peer"])
        if "algo" in op.fields:
            assert row["algorithm"].upper() == op.fields["algo"]
            assert row["protocol"].upper() == op.fields["proto"]
    assert len(set(groups.values())) == len(groups)


@pytest.mark.parametrize("case", SOUND)
def test_gpu_times_are_the_tapes(recording, case):
    finished = [
        (op, row)
        for op, row in pairs(recording(case), case)
        if len(op.samples) == int(op.fields["channels"]) and all(end for _, end in op.samples)
    ]
    assert len(finished) >= 20
    for op, row in finished:
        assert (row["state"], row["source"]) == ("done", "kernel")
        # The GPU's clock drifts by some parts in a million, which the recorder takes out.
        assert row["end_ns"] - row["start_ns"] == pytest.approx(op.kernel_ns, rel=2e-4, abs=100)
        start_ns = min(start for start, _ in op.samples) + gpu_behind_ns(case)
        assert abs(row["start_ns"] - start_ns) < CLOCK_FIT_NS
        assert op.call_ns - CLOCK_FIT_NS <= row["enqueue_ns"] <= op.fields["at"] + CLOCK_FIT_NS


@pytest.mark.parametrize("case", STALE)
def test_no_stale_sample_is_believed(recording, case):
    """The proxy's events are on the host's clock and are never stale, so they are the judge."""
    for op, row in pairs(recording(case), case):
        if op.network_end_ns is None:
            continue
        assert row["state"] == "done", row
        assert op.call_ns - CLOCK_FIT_NS <= row["start_ns"] <= row["end_ns"], row
        assert abs(row["end_ns"] - op.network_end_ns) < TIME_SLICES_NS, row


@pytest.mark.parametrize("case", STALE)
def test_times_said_to_be_the_gpus_are_on_the_tape(recording, case):
    checked = 0
    for op, row in pairs(recording(case), case):
        if row["source"] not in GPU_SOURCES or row["end_ns"] is None:
            continue
        samples = [sample for other in operations(case, row["rank"]) for sample in other.samples]
        start_ns = row["start_ns"] - gpu_behind_ns(case)
        durations = [
            end - start
            for start, _ in samples
            for _, end in samples
            if end and abs(start - start_ns) < CLOCK_FIT_NS
        ]
        duration = pytest.approx(row["end_ns"] - row["start_ns"], rel=2e-4, abs=100)
        assert duration in durations, row
        is_stale = any(s + gpu_behind_ns(case) < op.call_ns - CLOCK_FIT_NS for s, _ in op.samples)
        assert not (is_stale and row["source"] == "kernel"), row
        checked += 1
    assert checked >= 10


@pytest.mark.parametrize("case", [case for case in CASES if is_hung(case)])
def test_a_hung_operation_is_not_done(recording, case):
    hung = [row for op, row in pairs(recording(case), case) if op.network_end_ns is None]
    assert len(hung) >= 3
    for row in hung:
        assert row["state"] in ("queued", "running"), row
        assert row["end_ns"] is None
        assert row["enqueue_ns"] is not None


@pytest.mark.parametrize("case", STALE)
def test_a_split_kernel_lasts_until_its_transfers_end(recording, case):
    """NCCL's own end for these is its first thread's, which may be milliseconds too early."""
    split = [
        (op, row)
        for op, row in pairs(recording(case), case)
        if op.network_end_ns and (op.kind == "all_to_all" or op.fields.get("algo") == "TREE")
    ]
    assert split
    for op, row in split:
        assert row["end_ns"] > op.network_end_ns - CLOCK_FIT_NS, row
