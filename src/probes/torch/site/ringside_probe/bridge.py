"""Watches PyTorch through the compiled bridge."""

from __future__ import annotations

import ctypes
import os
from ctypes import c_char_p, c_int, c_void_p

from .groups import Groups
from .operators import Operator

_CLOSE_ON_EXEC = 1
_OpenGroup = ctypes.CFUNCTYPE(c_void_p, c_char_p, c_char_p, c_int, c_int)


def _load(library: bytes) -> ctypes.PyDLL:
    """From memory: a mapped file that is cut later, or whose server stalls, would stop the job."""
    fd = ctypes.CDLL(None, use_errno=True).memfd_create(b"ringside-bridge", _CLOSE_ON_EXEC)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    # It stays open, or the loader would take the next library under this name for ours.
    with open(fd, "wb", closefd=False) as file:
        file.write(library)
    return ctypes.PyDLL(f"/proc/self/fd/{fd}")


class Bridge:
    def __init__(
        self, library: bytes, groups: Groups, operators: list[tuple[str, Operator]]
    ) -> None:
        self._library = _load(library)
        self._operators = list(operators)
        self._groups = groups
        self._opener = _OpenGroup(self._open_group)
        # The bridge may call it until the process ends, when this object may be long gone.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._opener))

    def _open_group(self, name: bytes, backend: bytes, index: int, size: int) -> int | None:
        try:
            return self._groups.handle(name.decode(), backend.decode(), index, size)
        except Exception:
            return None

    def activate(self) -> None:
        """Records from now on; again in a forked child."""
        self._library.rs_bridge_activate(self._opener)
        while self._operators:
            name, operator = self._operators.pop()
            self._library.rs_bridge_watch(name.encode(), ctypes.byref(operator))

    def settle(self) -> None:
        self._library.rs_bridge_forget_groups()
