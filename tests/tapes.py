"""Plays tapes and synthetic jobs into the plugin, and works out from a tape what is true."""

import csv
import functools
import gzip
import io
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from support import BUILD, DATA, PLAYER, PLUGIN, ringside, run

JOB = BUILD / "bin" / "ringside-job"
TAPES = DATA / "nccl"
CASES = sorted(path.name for path in TAPES.iterdir() if path.is_dir())
RANKS = range(4)
KILLED = 137
TAPE_FAULTS = {
    "hang-missing": ("absent", [2]),
    "hang-after-alltoall": ("absent", [1]),
    "hang-cascade": ("absent", [3]),
    "hang-op": ("op-mismatch", [1]),
    "hang-size": ("size-mismatch", [3]),
    "hang-order": ("deadlock", [0]),
    "rank-killed": ("died", [1]),
}

KINDS = {
    "AllReduce": "all_reduce",
    "AllGather": "all_gather",
    "ReduceScatter": "reduce_scatter",
    "Broadcast": "broadcast",
    "Reduce": "reduce",
    "Send": "send",
    "Recv": "recv",
}
ELEMENT_BYTES = {"ncclInt8": 1, "ncclBfloat16": 2, "ncclInt32": 4, "ncclFloat32": 4, "ncclInt64": 8}


@dataclass
class Operation:
    kind: str
    bytes: int
    comm: str
    call_ns: int  # the API call, or the replay
    fields: dict
    seq: int = 0
    samples: list = field(default_factory=list)  # [start, end] on the GPU's timer; may be stale
    transfers: list = field(default_factory=list)  # [start, end] of each proxy operation

    @property
    def kernel_ns(self):
        return max(end for _, end in self.samples) - min(start for start, _ in self.samples)

    @property
    def network_end_ns(self):
        """None if a transfer never finished."""
        ends = [end for _, end in self.transfers]
        return max(ends) if ends and None not in ends else None


def read_tape(case, rank):
    with gzip.open(TAPES / case / f"rank{rank}.tape.gz", "rt") as lines:
        for at, _, verb, *pairs in map(str.split, lines):
            yield int(at), verb, dict(pair.split("=") for pair in pairs)


def _make_operation(event, call, comm, is_all_to_all):
    kind = "all_to_all" if is_all_to_all else KINDS[event["func"]]
    shares = int(comm["ranks"]) if kind in ("all_to_all", "all_gather", "reduce_scatter") else 1
    size = int(event["count"]) * ELEMENT_BYTES[event["dtype"]] * shares
    call_ns = event["at"] if call["captured"] == "1" else call["at"]
    return Operation(kind, size, comm["comm"], call_ns, event)


@functools.cache
def operations(case, rank):
    """The operations that the rank launched, in that order."""
    events, owners, spans, all_to_alls, found = {}, {}, {}, {}, []
    messages, counters = Counter(), defaultdict(int)
    for at, verb, line in read_tape(case, rank):
        kind = line.get("type")
        if verb in ("init", "start"):
            events[line.get("id", line["ctx"])] = line | {"at": at}
        if kind == "P2pApi":
            messages[line["parent"]] += 1
        elif kind in ("Coll", "P2p"):
            call, comm = events[line["parent"]], events[line["ctx"]]
            is_all_to_all = messages[call["parent"]] == 2 * int(comm["ranks"])
            op = all_to_alls.get(call["parent"])
            if not op:
                op = _make_operation(events[line["id"]], call, comm, is_all_to_all)
                lane = (op.comm, op.kind, line["peer"]) if op.kind in ("send", "recv") else op.comm
                op.seq = counters[lane] = counters[lane] + 1
                found.append(op)
            if is_all_to_all:
                all_to_alls[call["parent"]] = op
            owners[line["id"]] = op
        elif kind == "KernelCh":
            spans[line["id"]] = [int(line["gpu_ns"]), None]
            owners[line["parent"]].samples.append(spans[line["id"]])
        elif kind == "ProxyOp":
            spans[line["id"]] = [at, None]
            owners[line["parent"]].transfers.append(spans[line["id"]])
        elif verb == "state" and line["state"] == "22":
            spans[line["id"]][1] = int(line["arg"])
        elif verb == "stop" and events[line["id"]]["type"] == "ProxyOp":
            spans[line["id"]][1] = at
    return found


def is_hung(case):
    return case.startswith("hang-") or case == "rank-killed"


def recording_into(folder, **variables):
    """Kernel events are forced on, so that the size of /dev/shm here does not matter."""
    defaults = {"NCCL_PROFILER_PLUGIN": PLUGIN, "RINGSIDE_KERNEL_EVENTS": "on"}
    return defaults | {"RINGSIDE_DIR": folder} | variables


def play(case, folder, *flags, **variables):
    flags += ("--killed", 1) if case == "rank-killed" else ()
    env = recording_into(folder, **variables)
    status = KILLED if is_hung(case) else 0
    return run(PLAYER, "--virtual", *flags, TAPES / case, env=env, status=status)


def job(folder, script, status=0, **variables):
    """Runs ringside-job; tests/player/job.c lists the steps of a script."""
    return run(JOB, *script.split(), env=recording_into(folder, **variables), status=status)


def rows_of(folder, rank=None):
    """The wide CSV, with numbers as numbers and unknowns as None."""
    text = ringside("export", folder, "--format", "csv", "--wide", "-o", "/dev/stdout").stdout
    numbers = ("rank", "attempt", "seq", "peer", "bytes", "enqueue_ns", "start_ns", "end_ns")
    rows = [
        row | {key: int(row[key]) if row[key] else None for key in numbers}
        for row in csv.DictReader(io.StringIO(text))
    ]
    return [row for row in rows if rank in (None, row["rank"])]


def job_warnings(result):
    return [line for line in result.stderr.splitlines() if line.startswith("ringside: ")]
