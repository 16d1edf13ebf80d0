"""Watches PyTorch through the compiled bridge."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int, c_void_p
from pathlib import Path

from .groups import Groups
from .operators import operators

_OpenGroup = ctypes.CFUNCTYPE(c_void_p, c_char_p, c_char_p, c_int, c_int)


class Bridge:
    def __init__(self, path: Path, groups: Groups) -> None:
        self._library = ctypes.PyDLL(str(path))
        self._groups = groups
        self._opener = _OpenGroup(self._open_group)
        # The bridge may call it until the process ends, when this object may be long gone.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._opener))
        for name, operator in operators():
            self._library.rs_bridge_watch(name.encode(), ctypes.byref(operator))

    def _open_group(self, name: bytes, backend: bytes, index: int, size: int) -> int | None:
        try:
            return self._groups.handle(name.decode(), backend.decode(), index, size)
        except Exception:
            return None

    def activate(self) -> None:
        self._library.rs_bridge_activate(self._opener)

    def settle(self) -> None:
        self._library.rs_bridge_forget_groups()
