"""Ringside's PyTorch probe. It wakes when the process makes its first process group."""

from __future__ import annotations

import contextlib
import functools
import os
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .probe import Probe


class _State:
    probe: Probe | None = None
    has_failed = False


def _guarded(action: Callable[[Probe], Any], c10d: ModuleType, wakes: bool = False) -> Any:
    """Runs a part of the probe. If that fails, the job hears of it once and goes on."""
    if _State.has_failed or (_State.probe is None and not wakes):
        return None
    try:
        if _State.probe is None:
            from .probe import Probe

            _State.probe = Probe(c10d)
        return action(_State.probe)
    except Exception as error:
        _State.has_failed = True
        os.write(2, f"ringside: PyTorch's calls may not be recorded: {error!r}\n".encode())
        return None


def _identify_group(args: tuple[Any, ...], kwargs: dict[str, Any]) -> int | None:
    """Its number above a checksum of its members; 0 if it has no number; None for the default."""
    with contextlib.suppress(Exception):
        members = args[2] if len(args) > 2 else kwargs["global_ranks_in_group"]
        name = str(args[5] if len(args) > 5 else kwargs["group_name"])
        if not members:
            return None
        if name.isdigit() and len(name) < 10:
            return int(name) << 32 | zlib.crc32(repr(sorted(members)).encode())
    return 0


def _watch_connecting(c10d: ModuleType, name: str, label: str) -> None:
    connect = getattr(c10d, name, None)
    if connect is None:
        return

    @functools.wraps(connect)
    def watched(*args: Any, **kwargs: Any) -> Any:
        group = _identify_group(args, kwargs) if label == "new_group" else 0
        if group is None and _State.probe:  # the default group is part of init_process_group
            return connect(*args, **kwargs)
        span = _guarded(
            lambda probe: probe.begin_connecting(label, kwargs, group or 0), c10d, wakes=True
        )
        wait = _guarded(lambda probe: probe.begin_waiting(), c10d)
        try:
            result = connect(*args, **kwargs)
        finally:
            _guarded(lambda probe: probe.end_waiting(wait), c10d)
        # After a failure the span stays open: that is where this rank stopped.
        _guarded(lambda probe: probe.end_connecting(span), c10d)
        return result

    setattr(c10d, name, watched)


def _watch_closing(c10d: ModuleType, name: str) -> None:
    close = getattr(c10d, name, None)
    if close is None:
        return

    @functools.wraps(close)
    def watched(*args: Any, **kwargs: Any) -> Any:
        _guarded(lambda probe: probe.settle(), c10d)
        try:
            return close(*args, **kwargs)
        finally:
            _guarded(lambda probe: probe.close_destroyed_groups(), c10d)

    setattr(c10d, name, watched)


def install(c10d: ModuleType) -> None:
    """Called as torch.distributed.distributed_c10d has been run, before others take its names."""
    _watch_connecting(c10d, "init_process_group", "init_process_group")
    _watch_connecting(c10d, "_new_process_group_helper", "new_group")
    _watch_closing(c10d, "destroy_process_group")
    _watch_closing(c10d, "_abort_process_group")


def watch_profiler(profiler: ModuleType) -> None:
    """Tells the --gpu probe when torch.profiler starts, as only one of them can have CUPTI."""
    prepare = getattr(profiler.profile, "_prepare_trace", None)
    if prepare is None:
        return

    @functools.wraps(prepare)
    def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
        if any("CUDA" in str(activity) for activity in getattr(self, "kineto_activities", ())):
            with contextlib.suppress(OSError):  # the recorder cannot be loaded
                from .recorder import api

                api.rs_python_profiler_starts()
        return prepare(self, *args, **kwargs)

    profiler.profile._prepare_trace = watched
