"""Reaches the recorder that the job was started with, which may be another installation's."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator

from . import _installation
from ._installation import RECORDER, Error


def _candidates() -> Iterator[tuple[str, int]]:
    yield RECORDER, os.RTLD_NOLOAD
    plugin = os.environ.get("NCCL_PROFILER_PLUGIN", "")
    if os.path.basename(plugin) == RECORDER:
        yield plugin, 0
    # A job may have set that variable for itself; the PyTorch probe lies below the recorder.
    for entry in os.environ.get("PYTHONPATH", "").split(":"):
        if entry.endswith("/ringside/site"):
            yield entry.removesuffix("ringside/site") + RECORDER, 0
    yield str(_installation.recorder()), 0


def is_asked_for() -> bool:
    return bool(os.environ.get("RINGSIDE_DIR"))


def load(loader: type[ctypes.CDLL]) -> ctypes.CDLL:
    """A second copy of the library would make a second recording of this process."""
    for path, mode in _candidates():
        with contextlib.suppress(OSError):
            return loader(path, mode)
    raise Error(f"cannot load {_installation.recorder()}; reinstall ringside-profiler")
