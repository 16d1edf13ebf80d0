"""A stand-in for a GPU: opens sets as ringside/device.cuh does, and stores events from Python.

Run as `device_job.py CODE`, where CODE uses what is defined here.
"""

import ctypes
import struct
import sys
import time

from support import PLUGIN

GPU_AHEAD_NS = 1_700_000_000_000_000_000


class Handle(ctypes.Structure):
    _fields_ = (
        ("chosen", ctypes.c_uint64),
        ("rings", ctypes.c_void_p),
        ("cursors", ctypes.c_void_p),
        ("tracks", ctypes.c_uint32),
        ("shift", ctypes.c_uint32),
    )


library = ctypes.CDLL(str(PLUGIN))
library.ringside_range_begin.restype = ctypes.c_uint64
Share = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)


class Spans:
    def __init__(self, names, tracks, failure=None):
        self.handle, self.names, self.cursors = Handle(), names, [0] * tracks
        self.ahead_ns = GPU_AHEAD_NS
        why = failure and ctypes.create_string_buffer(failure.encode())
        library.ringside_spans_open_v1_(
            ctypes.byref(self.handle),
            (ctypes.c_char_p * len(names))(*(name.encode() for name in names)),
            len(names),
            tracks,
            Share(lambda *_: why and ctypes.addressof(why)),
        )

    def store(self, offset, data):
        """Word by word, as the collector may see an event torn."""
        for at, (word,) in enumerate(struct.iter_unpack("<Q", data)):
            ctypes.c_uint64.from_address(self.handle.rings + offset + 8 * at).value = word

    def mark(self, track, name, rest):
        number = self.names.index(name)
        if not self.handle.chosen >> number & 1:
            return
        lap, place = divmod(self.cursors[track], 1 << self.handle.shift)
        when = (time.monotonic_ns() + self.ahead_ns) % 2**56 << 8 | (lap + 1) % 2**8
        what = rest | number << 20 | (lap + 1) % 2**20
        self.store(16 * ((track << self.handle.shift) + place), struct.pack("<QQ", when, what))
        self.cursors[track] += 1

    def begin(self, track, name, size=0):
        self.mark(track, name, size << 27)

    def end(self, track, name):
        self.mark(track, name, 1 << 26)

    def span(self, track, name, size=0):
        self.begin(track, name, size)
        self.end(track, name)


if __name__ == "__main__":
    exec(sys.argv[1])
