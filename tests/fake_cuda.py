"""The CUDA of a job with no GPU: drives tests/player/fake_cupti.c with real or made records."""

import ctypes
import functools
import gzip
import os
import struct
import time
from pathlib import Path

COPY, FILL, KERNEL, PEER_COPY, UNFINISHED = 1, 2, 10, 22, 1 << 31
SIZES = {COPY: 96, FILL: 88, KERNEL: 216, PEER_COPY: 96}  # in CUPTI 13.0
TIMES_AT, NAME_AT = 16, 104
_NAME_CHUNK = 1

cupti = ctypes.CDLL(os.environ["FAKE_CUPTI"])
cupti.fake_nvtx_entry.restype = ctypes.c_void_p


def start():
    cupti.fake_start_cuda()
    cupti.fake_call_back(3, 1)


def make_graph():
    cupti.fake_call_back(3, 9)


def step():
    ctypes.CDLL(os.environ["NCCL_PROFILER_PLUGIN"]).ringside_step()


def variable(name):
    return ctypes.c_int.in_dll(cupti, name)


def wait_for_flushes(count):
    """Returns once what the next `count` flushes gave has been recorded."""
    goal = variable("fake_flushes").value + count + 1
    while variable("fake_flushes").value < goal:
        add(record(COPY))
        time.sleep(0.02)


@functools.cache
def _address(name):
    """As with CUPTI's, the text outlasts the interpreter."""
    return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)(("strdup", ctypes.CDLL(None)))(name)


def record(kind=KERNEL, name=b"work", times=None):
    made = bytearray(SIZES[kind & ~UNFINISHED])
    now = time.monotonic_ns()
    struct.pack_into("<I12xQQ", made, 0, kind, *(times or (now, now + 1000)))
    if kind & ~UNFINISHED == KERNEL:
        struct.pack_into("<Q", made, NAME_AT, _address(name))
    return made


def add(made, times=1):
    cupti.fake_add(bytes(made), ctypes.c_size_t(times))


def _records_in(buffer, names):
    while buffer and (kind := struct.unpack_from("<I", buffer)[0] & ~UNFINISHED):
        found, buffer = bytearray(buffer[: SIZES[kind]]), buffer[SIZES[kind] :]
        if kind == KERNEL:
            name = names[struct.unpack_from("<Q", found, NAME_AT)[0]]
            struct.pack_into("<Q", found, NAME_AT, _address(name))
        yield found


def replay(tape):
    """Gives the probe a tape's records unchanged, but for their names' addresses and the epoch."""
    rest = memoryview(gzip.decompress((Path(__file__).parent / "data/cupti" / tape).read_bytes()))
    names, records = {}, []
    while rest:
        kind, length, key = struct.unpack_from("<IIQ", rest)
        payload, rest = rest[16 : 16 + length], rest[16 + length :]
        if kind == _NAME_CHUNK:
            names[key] = bytes(payload[:-1])
        else:
            records += _records_in(payload, names)
    times = [struct.unpack_from("<QQ", found, TIMES_AT) for found in records]
    shift = time.monotonic_ns() - min(start for start, _ in times if start)
    time.sleep((max(end for _, end in times) - min(start for start, _ in times if start)) / 1e9)
    for found, pair in zip(records, times):
        struct.pack_into("<QQ", found, TIMES_AT, *(ns and ns + shift for ns in pair))
        add(found)


def nvtx(number, *arguments, has_domain=False, result=ctypes.c_int):
    """Calls one of NVTX's entries. Numbers go as 64 bits."""
    entry = ctypes.CFUNCTYPE(result)(cupti.fake_nvtx_entry(has_domain, number))
    return entry(*(ctypes.c_uint64(a) if isinstance(a, int) else a for a in arguments))
