"""The probe in one process: chooses how to watch PyTorch, and follows its groups."""

from __future__ import annotations

import atexit
import functools
import gc
import os
import re
import sys
from types import ModuleType
from typing import Any, Protocol

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from . import recorder
from .bridge import Bridge
from .build import BuildError, build_bridge
from .fallback import Fallback
from .groups import Groups
from .recorder import api, encode
from .steps import StepMarker

_OLDEST, _NEWEST = (2, 5), (2, 16)


class Watcher(Protocol):
    def activate(self) -> None:
        """Records from now on; again in a forked child."""

    def settle(self) -> None:
        """Records what is known of finished work, and forgets the groups."""


def _choose_watcher(groups: Groups) -> Watcher | None:
    version = tuple(int(part) for part in re.findall(r"\d+", torch.__version__)[:2])
    is_known = _OLDEST <= version <= _NEWEST
    unknown = f"PyTorch {torch.__version__} is not one that this Ringside knows (2.5 to 2.16)"
    try:
        bridge = Bridge(build_bridge(needs_trial=not is_known), groups)
    except (BuildError, OSError) as error:
        if is_known:
            recorder.warn(
                f"PyTorch's times are approximate, because the bridge is not built: {error}"
            )
            return Fallback(groups)
        recorder.warn(f"{unknown}, and its calls are not recorded: {error}; upgrade Ringside")
        return None
    if not is_known:
        recorder.warn(
            f"{unknown}; it passed a trial and is recorded; RINGSIDE_TORCH=off stops that"
        )
    return bridge


def _watch_captures() -> None:
    """NCCL's kernel events would slow a graph, and NCCL tells of a capture too late."""
    begin = torch.cuda.CUDAGraph.capture_begin

    @functools.wraps(begin)
    def watched(*args: Any, **kwargs: Any) -> Any:
        api.rs_python_capture_begins()
        return begin(*args, **kwargs)

    setattr(torch.cuda.CUDAGraph, "capture_begin", watched)  # noqa: B010
    api.rs_python_watches_captures()


class Probe:
    def __init__(self, c10d: ModuleType) -> None:
        self._c10d = c10d
        self._groups = Groups(c10d)
        self._steps = StepMarker()
        self._watcher: Watcher | None = None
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
        self._watcher = _choose_watcher(self._groups)
        if self._watcher:
            register_optimizer_step_post_hook(self._steps)
            os.register_at_fork(after_in_child=lambda: setattr(self._steps, "is_active", False))
            atexit.register(self.settle)

    def _start_recording(self) -> None:
        if not self._is_installed:
            span = api.ringside_range_begin(b"build the PyTorch bridge", recorder.RANGE_CONNECT)
            self._install()
            api.ringside_range_end(span)
        self._recording_pid = os.getpid()
        api.ringside_set_version(b"torch", encode(torch.__version__))
        api.ringside_set_version(b"python", encode(sys.version.split()[0]))
        if torch.version.cuda:
            api.ringside_set_version(b"cuda", encode(torch.version.cuda))
        if self._watcher:
            self._watcher.activate()
            self._steps.is_active = True

    def begin_connecting(self, label: str, options: dict[str, Any]) -> int:
        if not api.ringside_recording():
            return 0
        if self._recording_pid != os.getpid():
            self._start_recording()
        self.close_destroyed_groups()
        rank, world_size = options.get("rank"), options.get("world_size")
        if isinstance(rank, int) and isinstance(world_size, int) and 0 <= rank < world_size:
            api.ringside_set_rank(rank, world_size)
        return int(api.ringside_range_begin(encode(label), recorder.RANGE_CONNECT))

    def end_connecting(self, span: int | None) -> None:
        api.ringside_range_end(span or 0)
        if self._c10d.is_initialized():
            api.ringside_set_rank(self._c10d.get_rank(), self._c10d.get_world_size())

    def settle(self) -> None:
        if self._watcher and self._recording_pid == os.getpid():
            self._watcher.settle()

    def close_destroyed_groups(self) -> None:
        self.settle()
        self._groups.close_destroyed()
