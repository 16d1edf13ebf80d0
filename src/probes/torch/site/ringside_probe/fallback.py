"""Watches PyTorch from Python, until the bridge is ready. Slower, and ends are noticed late."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch._C._distributed_c10d import ProcessGroup, Work

from . import recorder
from .groups import Groups
from .operators import BARRIER, RECV, SEND, Operator
from .recorder import api

_DTYPES = (
    "int8 uint8 int16 int32 uint32 int64 uint64 float16 float32 float64 bfloat16 float8_e4m3fn "
    "float8_e5m2 bool complex64 complex128"
)
_DTYPE_NUMBERS = {f"torch.{name}": at + 1 for at, name in enumerate(_DTYPES.split())}
_CURRENT_DEVICE = -1
_POLL_SECONDS = 0.001
_SETTLE_SECONDS = 0.2
_MOST_PENDING = 4096
_get_future = Work.get_future  # before it is watched
_OWN_REFERENCES = 2  # a _Pending's, and the argument of sys.getrefcount


def _tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors_in(item)


@dataclass
class _Pending:
    op: int
    work: Any  # held, so that the job is given this same object
    future: Any
    anonymous_in: int | None  # the group of a receive from anyone
    began: float


class _Ends:
    """Polls futures: a Python callback on one of Gloo's threads can abort the process at exit."""

    def __init__(self) -> None:
        self._pending: dict[int, _Pending] = {}
        self._wake = threading.Event()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._poll, name="ringside-poll", daemon=True)
        self._thread.start()
        atexit.register(self._stop)

    def add(self, pending: _Pending) -> None:
        self._pending[id(pending.work)] = pending
        if len(self._pending) > _MOST_PENDING:
            self.end(next(iter(self._pending.values())).work, recorder.UNSEEN)
        self._wake.set()

    def end(self, work: Any, outcome: int) -> None:
        pending = self._pending.pop(id(work), None)
        if pending and pending.anonymous_in and outcome == recorder.DONE:
            api.ringside_op_set_peer(pending.op, pending.anonymous_in, work._source_rank())
        if pending:
            api.ringside_op_end(pending.op, outcome)

    def sweep(self) -> bool:
        """Whether any future is left to poll."""
        polled = [pending for pending in list(self._pending.values()) if pending.future]
        for pending in polled:
            if pending.future.done():
                outcome = recorder.FAILED
                with contextlib.suppress(RuntimeError):
                    pending.future.value()
                    outcome = recorder.DONE
                self.end(pending.work, outcome)
        return bool(polled)

    def settle(self, least_age: float = 0) -> None:
        """Also gives up on work with no future that the job does not hold: C++ waits for that."""
        self.sweep()
        before = time.monotonic() - least_age
        for pending in list(self._pending.values()):
            if (
                not pending.future
                and pending.began <= before
                and sys.getrefcount(pending.work) <= _OWN_REFERENCES
            ):
                self.end(pending.work, recorder.UNSEEN)

    def _poll(self) -> None:
        while not self._is_stopping:
            if not self._wake.wait(_SETTLE_SECONDS if self._pending else None):
                self.settle(_SETTLE_SECONDS)  # a newer Work may not have reached the job yet
            self._wake.clear()
            while not self._is_stopping and self.sweep():
                time.sleep(_POLL_SECONDS)

    def _stop(self) -> None:
        self._is_stopping = True
        self._wake.set()
        self._thread.join(1)


class Fallback:
    def __init__(
        self, groups: Groups, operators: list[tuple[str, Operator]], when_alone: Callable[[], None]
    ) -> None:
        """when_alone is called after an operation, if no other thread is in one."""
        self._groups = groups
        self._when_alone = when_alone
        self._callers: set[int] = set()
        self.records_ranges = True
        self._ends: _Ends | None = None
        self._library = torch.library.Library("c10d", "IMPL")
        for name, operator in operators:
            self._library.impl(
                name, self._kernel(name, operator), "BackendSelect", with_keyset=True
            )
        self._watch_ranges()
        os.register_at_fork(after_in_child=lambda: setattr(self, "_ends", None))

    def activate(self) -> None:
        self._ends = _Ends()

    def settle(self) -> None:
        if self._ends:
            self._ends.settle()

    def end_wait(self, work: Any, outcome: int) -> None:
        """Sends and receives have no future; they end when the job has waited for them."""
        if self._ends:
            self._ends.end(work, outcome)

    def _describe(self, operator: Operator, args: tuple[Any, ...]) -> tuple[recorder.OpInfo, bool]:
        tensors = list(_tensors_in(args[operator.tensors_at]))
        group = ProcessGroup.unbox(args[operator.group_at])
        backend = group._get_backend(tensors[0].device).name()
        site = ctypes.create_string_buffer(512)
        is_from_c10d = api.rs_python_site(site, len(site))
        info = recorder.OpInfo(
            size=ctypes.sizeof(recorder.OpInfo),
            group=self._groups.handle(group.group_name, backend, group.rank(), group.size()),
            site=site.value,
            kind=operator.kind,
            peer=args[operator.peer_at] if operator.peer_at >= 0 else -1,
            flags=recorder.DELEGATED if "nccl" in backend else recorder.APPROXIMATE,
        )
        if operator.kind != BARRIER:
            shares = group.size() if operator.is_share else 1
            info.bytes = shares * sum(tensor.numel() * tensor.element_size() for tensor in tensors)
            info.dtype = _DTYPE_NUMBERS.get(str(tensors[0].dtype), 0)
        return info, is_from_c10d

    def _await(self, ends: _Ends, op: int, info: recorder.OpInfo, result: Any) -> None:
        boxed = result[-1] if isinstance(result, tuple) else result
        work = None if boxed is None else Work.unbox(boxed)
        if work is None:
            api.ringside_op_end(op, recorder.DONE)
            return
        future = None
        if info.kind not in (SEND, RECV):
            with contextlib.suppress(RuntimeError):
                future = _get_future(work)
        is_anonymous = info.kind == RECV and info.peer < 0
        ends.add(_Pending(op, work, future, info.group if is_anonymous else None, time.monotonic()))

    def _kernel(self, name: str, operator: Operator) -> Callable[..., Any]:
        packet, _, overload = name.partition(".")
        target = getattr(getattr(torch.ops.c10d, packet), overload or "default")
        below = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.BackendSelect)

        def record(keys: Any, *args: Any, **kwargs: Any) -> Any:
            ends, op = self._ends, 0
            # Meta tensors have no backend, and other bad arguments are the operator's to report.
            with contextlib.suppress(Exception):
                if ends and not keys.has(torch._C.DispatchKey.Meta):
                    ends.settle()
                    info, is_from_c10d = self._describe(operator, args)
                    op = api.ringside_op_begin(info)
            if not (ends and op):
                return target.redispatch(keys & below, *args, **kwargs)
            is_delegated = info.flags & recorder.DELEGATED
            if not is_delegated:
                api.ringside_op_start(op)
            try:
                result = target.redispatch(keys & below, *args, **kwargs)
            except BaseException:
                # A collective that is refused for its arguments never reaches the others.
                is_refused = not operator.is_blocking and info.kind not in (SEND, RECV)
                end = api.ringside_op_issued if is_delegated or is_refused else api.ringside_op_end
                end(op, recorder.FAILED)
                raise
            if is_delegated:
                is_captured = api.rs_torch_is_capturing(_CURRENT_DEVICE)
                api.ringside_op_issued(op, recorder.CAPTURED if is_captured else recorder.DONE)
            else:
                with contextlib.suppress(Exception):
                    self._await(ends, op, info, result)
            if is_from_c10d:
                api.rs_python_call_returned(op, info.kind in (SEND, RECV), is_delegated)
            return result

        def kernel(*args: Any, **kwargs: Any) -> Any:
            self._callers.add(threading.get_ident())
            try:
                return record(*args, **kwargs)
            finally:
                self._callers.discard(threading.get_ident())
                if not self._callers:
                    self._when_alone()

        # Otherwise torch.compile traces into the kernel, and crashes the job. That guard imports
        # the compiler, which takes seconds, so it waits until the job has done so.
        guarded = torch._disable_dynamo(kernel)

        def entry(*args: Any, **kwargs: Any) -> Any:
            return (guarded if "torch._dynamo" in sys.modules else kernel)(*args, **kwargs)

        return entry

    def _watch_ranges(self) -> None:
        ranges = torch.autograd.profiler.record_function
        enter, leave = ranges.__enter__, ranges.__exit__

        def entered(record: Any) -> Any:
            if not torch.compiler.is_compiling() and self._ends and self.records_ranges:
                is_loader = record.name.startswith("enumerate(DataLoader)")
                kind = recorder.RANGE_DATA_LOADER if is_loader else recorder.RANGE_PLAIN
                record.ringside_range = api.ringside_range_begin(recorder.encode(record.name), kind)
            return enter(record)

        def left(record: Any, *exception: Any) -> Any:
            if not torch.compiler.is_compiling():
                api.ringside_range_end(getattr(record, "ringside_range", 0))
            return leave(record, *exception)

        ranges.__enter__, ranges.__exit__ = entered, left
