"""What a process or a job is doing, through ringside/snapshot.h."""

from __future__ import annotations

import ctypes
import errno
import os
from ctypes import byref, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import NamedTuple

from . import _recorder
from ._installation import AnyPath, Error

# fmt: off
_KINDS = dict(enumerate((
    "all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce", "all_to_all", "gather",
    "scatter", "barrier", "send", "recv"), 1))
_DTYPES = dict(enumerate((
    "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64",
    "bfloat16", "float8_e4m3", "float8_e5m2", "bool", "complex64", "complex128"), 1))
# fmt: on
_STATES = dict(enumerate(("called", "queued", "running", "done", "failed", "unverified")))
_CAUSES = {
    errno.ENODATA: "it holds no recording; name the folder that 'ringside run' wrote",
    errno.EPROTONOSUPPORT: "it is of a newer format; upgrade Ringside",
}


class Operation(NamedTuple):
    """As its process recorded it, on its host's clock. None is unknown."""

    host: str | None
    pid: int
    alive: bool
    rank: int | None
    restarts: int
    backend: str | None
    group: str | None
    group_size: int | None
    group_index: int | None
    seq: int | None
    op: str | None
    dtype: str | None
    peer_index: int | None
    state: str | None
    bytes: int | None
    enqueue_ns: int | None
    start_ns: int | None
    end_ns: int | None
    site: str | None


class Snapshot(NamedTuple):
    """Operations in order of issue, process by process, and counts of what was and was not read."""

    operations: list[Operation]
    processes: int
    unreadable: int
    lost: int


class _Info(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        *((name, c_uint32) for name in ("version", "processes")),
        *((name, c_uint64) for name in ("unreadable", "ops", "lost")),
    )


class _Op(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("host", c_char_p),
        *((name, c_int32) for name in ("pid", "alive", "rank", "restarts")),
        *((name, c_char_p) for name in ("backend", "group")),
        *((name, c_int32) for name in ("group_size", "group_index")),
        ("seq", c_uint64),
        *((name, c_int32) for name in ("kind", "dtype", "peer", "state")),
        ("bytes", c_uint64),
        *((name, c_int64) for name in ("enqueue_ns", "start_ns", "end_ns")),
        ("site", c_char_p),
    )


def _text(raw: bytes) -> str | None:
    return raw.decode(errors="replace") or None


def _index(number: int) -> int | None:
    return number if number >= 0 else None


def _read_operation(api: ctypes.CDLL, taken: c_void_p, index: int) -> Operation:
    op = _Op(size=ctypes.sizeof(_Op))
    api.ringside_snapshot_get_op(taken, c_size_t(index), byref(op))
    return Operation(
        host=_text(op.host),
        pid=op.pid,
        alive=bool(op.alive),
        rank=_index(op.rank),
        restarts=op.restarts,
        backend=_text(op.backend),
        group=_text(op.group),
        group_size=op.group_size or None,
        group_index=_index(op.group_index),
        seq=op.seq or None,
        op=_KINDS.get(op.kind),
        dtype=_DTYPES.get(op.dtype),
        peer_index=_index(op.peer),
        state=_STATES.get(op.state),
        bytes=op.bytes or None,
        enqueue_ns=op.enqueue_ns or None,
        start_ns=op.start_ns or None,
        end_ns=op.end_ns or None,
        site=_text(op.site),
    )


def snapshot(path: AnyPath | None = None, *, latest: int = 16) -> Snapshot:
    """This process's operations in flight and its `latest` others; empty when not recording.

    With a path, the same for each process recorded there. It works while other threads hang.
    """
    nothing = Snapshot([], processes=0, unreadable=0, lost=0)
    if latest < 0:
        raise ValueError(f"latest must be 0 or more, not {latest}")
    if path is None and not _recorder.is_asked_for():
        return nothing
    api, taken = _recorder.load(ctypes.CDLL), c_void_p()
    folder = None if path is None else os.fsencode(path)
    code = -api.ringside_snapshot_take(folder, c_size_t(min(latest, 2**32 - 1)), byref(taken))
    if path is None and code == errno.ENODATA:
        return nothing
    if code:
        cause = _CAUSES.get(code, os.strerror(code))
        raise Error(f"cannot take a snapshot of {path or 'this process'}: {cause}")
    try:
        info = _Info(size=ctypes.sizeof(_Info))
        api.ringside_snapshot_get_info(taken, byref(info))
        operations = [_read_operation(api, taken, index) for index in range(info.ops)]
        return Snapshot(operations, info.processes, info.unreadable, info.lost)
    finally:
        api.ringside_snapshot_free(taken)
