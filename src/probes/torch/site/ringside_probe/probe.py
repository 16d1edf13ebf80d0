"""The probe in one process: chooses how to watch PyTorch, and follows its groups."""

from __future__ import annotations

import atexit
import functools
import gc
import os
import sys
from types import ModuleType
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from .errors import watch_errors, watch_process
from .groups import Groups
from .recorder import api, encode
from .steps import StepMarker
from .waits import watch_waits
from .watchers import Watchers


def _watch_captures() -> None:
    """NCCL's kernel events would slow a graph, and NCCL tells of a capture too late."""
    begin = torch.cuda.CUDAGraph.capture_begin

    @functools.wraps(begin)
    def watched(*args: Any, **kwargs: Any) -> Any:
        api.rs_python_capture_begins()
        return begin(*args, **kwargs)

    setattr(torch.cuda.CUDAGraph, "capture_begin", watched)  # noqa: B010
    api.rs_python_watches_captures()


def _watch_loaders() -> None:
    """A rank that ran out of data is told from one that took a branch only by this."""
    iterator = torch.utils.data.dataloader._BaseDataLoaderIter
    fetch = iterator.__next__

    @functools.wraps(fetch)
    def watched(self: Any) -> Any:
        try:
            return fetch(self)
        except StopIteration:
            if not torch.compiler.is_compiling():
                api.rs_python_loader_is_exhausted()
            raise

    setattr(iterator, "__next__", watched)  # noqa: B010


class Probe:
    def __init__(self, c10d: ModuleType) -> None:
        self._c10d = c10d
        self._groups = Groups(c10d)
        self._steps = StepMarker()
        self._watchers = Watchers(self._groups)
        self._is_watching = False
        self._is_installed = False
        self._recording_pid = 0

    def _install(self) -> None:
        self._is_installed = True
        has_gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        folders = (os.path.dirname(torch.__file__), os.path.dirname(__file__))
        paths = (os.fsencode(folder + os.sep) for folder in folders)
        # Other builds, as with free threading or for debugging, lay their frames out differently.
        is_plain = sys.implementation.name == "cpython" and not sys.abiflags
        if api.rs_python_attach(*paths, has_gil, sys.version_info.minor if is_plain else 0):
            gc.callbacks.append(api.rs_python_on_collection)
        _watch_captures()
        _watch_loaders()
        watch_errors()

    def _follow_job(self) -> None:
        self._is_watching = True
        watch_waits(self._watchers.end_wait)
        register_optimizer_step_post_hook(self._steps)
        os.register_at_fork(after_in_child=lambda: setattr(self._steps, "is_active", False))
        atexit.register(self.settle)

    def _start_recording(self) -> None:
        if not self._is_installed:
            self._install()
        self._recording_pid = os.getpid()
        watch_process()
        api.ringside_set_version(b"torch", encode(torch.__version__))
        api.ringside_set_version(b"python", encode(sys.version.split()[0]))
        if torch.version.cuda:
            api.ringside_set_version(b"cuda", encode(torch.version.cuda))
        self._steps.is_active = self._watchers.activate()
        if self._steps.is_active and not self._is_watching:
            self._follow_job()

    def begin_connecting(self, label: str, options: dict[str, Any], group: int) -> int:
        if not api.ringside_recording():
            return 0
        if self._recording_pid != os.getpid():
            self._start_recording()
        self.close_destroyed_groups()
        rank, world_size = options.get("rank"), options.get("world_size")
        if isinstance(rank, int) and isinstance(world_size, int) and 0 <= rank < world_size:
            api.ringside_set_rank(rank, world_size)
        return int(api.rs_python_connect_begins(encode(label), group))

    @staticmethod
    def begin_waiting() -> int:
        return int(api.rs_python_wait_begins())

    @staticmethod
    def end_waiting(span: int | None) -> None:
        api.ringside_range_end(span or 0)

    def end_connecting(self, span: int | None) -> None:
        api.ringside_range_end(span or 0)
        if self._c10d.is_initialized():
            api.ringside_set_rank(self._c10d.get_rank(), self._c10d.get_world_size())

    def settle(self) -> None:
        if self._recording_pid == os.getpid():
            self._watchers.settle()

    def close_destroyed_groups(self) -> None:
        self.settle()
        self._groups.close_destroyed()
