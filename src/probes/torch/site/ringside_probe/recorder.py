"""The recorder's C interface."""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

SITE = Path(__file__).parent.parent
LIBRARY = SITE.parent.parent / "libnccl-profiler-ringside.so"

RANGE_PLAIN, RANGE_DATA_LOADER = 0, 2
DELEGATED, APPROXIMATE = 1, 2
DONE, FAILED, UNSEEN, CAPTURED = 0, 1, 2, 3


class GroupInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("backend", c_char_p),
        ("name", c_char_p),
        ("description", c_char_p),
        ("ranks", ctypes.POINTER(c_int32)),
        ("rank_count", c_int32),
        ("own_index", c_int32),
    )


class OpInfo(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("group", c_void_p),
        ("bytes", c_uint64),
        ("site", c_char_p),
        ("kind", c_int32),
        ("dtype", c_int32),
        ("peer", c_int32),
        ("flags", c_uint32),
    )


_SIGNATURES = {
    "ringside_range_begin": (c_uint64, (c_char_p, c_int)),
    "ringside_range_end": (None, (c_uint64,)),
    "ringside_group_open": (c_void_p, (ctypes.POINTER(GroupInfo),)),
    "ringside_group_close": (None, (c_void_p,)),
    "ringside_op_begin": (c_uint64, (ctypes.POINTER(OpInfo),)),
    "ringside_op_start": (None, (c_uint64,)),
    "ringside_op_set_peer": (None, (c_uint64, c_void_p, c_int32)),
    "ringside_op_end": (None, (c_uint64, c_int)),
    "ringside_op_issued": (None, (c_uint64, c_int)),
    "rs_python_optimizer_stepped": (None, ()),
    "rs_python_optimizer_resumed": (None, (ctypes.c_uint64,)),
    "rs_python_profiler_starts": (None, ()),
    "rs_python_watches_captures": (None, ()),
    "rs_python_capture_begins": (None, ()),
    "rs_python_call_returned": (None, (c_uint64, c_int, c_int)),
    "rs_python_future_taken": (None, ()),
    "rs_python_wait_begins": (c_uint64, ()),
    "rs_python_connect_begins": (c_uint64, (c_char_p, c_uint64)),
    "rs_python_loader_is_exhausted": (None, ()),
    "rs_python_failed": (None, (ctypes.py_object, c_char_p)),
    "rs_python_site": (c_int, (c_char_p, c_size_t)),
    "rs_python_on_collection": (None, (ctypes.py_object, ctypes.py_object)),
}

# These calls keep the GIL, as they are shorter than giving it up would be.
api = ctypes.PyDLL(str(LIBRARY))
for _name, (_result, _arguments) in _SIGNATURES.items():
    getattr(api, _name).restype = _result
    getattr(api, _name).argtypes = _arguments


def encode(text: object) -> bytes:
    return str(text).encode(errors="backslashreplace")


def warn(message: str) -> None:
    api.rs_python_warn(encode(message))
