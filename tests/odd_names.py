"""Two ranks that put $ODD in every name, and whose last calls differ. Runs under a fake CUPTI."""

import ctypes
import os
import signal
import struct
import time

ODD = os.environb[b"ODD"]
ALL_REDUCE, BROADCAST, FLOAT32 = 1, 4, 9
texts = []


def address(text):
    texts.append(ctypes.create_string_buffer(text + ODD))
    return ctypes.addressof(texts[-1])


def info(layout, *fields):
    return struct.pack("N" + layout, struct.calcsize("N" + layout), *fields)


def play(rank):
    import fake_cuda as cuda  # after the fork

    api = ctypes.CDLL(os.environ["NCCL_PROFILER_PLUGIN"])
    for function in api.ringside_group_open, api.ringside_op_begin, api.ringside_range_begin:
        function.restype = ctypes.c_uint64
    api.ringside_set_rank(rank, 2)
    names = [address(name) for name in (b"backend", b"name", b"group")]
    group = api.ringside_group_open(info("PPPPii", *names, 0, 2, rank))

    def begin(kind):
        op = api.ringside_op_begin(
            info("PQPiiiI", group, 4096, address(b"site"), kind, FLOAT32, 0, 0)
        )
        api.ringside_op_start(ctypes.c_uint64(op))
        return ctypes.c_uint64(op)

    cuda.start()
    span = api.ringside_range_begin(b"range" + ODD, 0)
    op = begin(ALL_REDUCE)
    cuda.add(cuda.record(name=b"kernel" + ODD))
    api.ringside_op_end(op, 0)
    api.ringside_range_end(ctypes.c_uint64(span))
    begin(BROADCAST if rank else ALL_REDUCE)
    time.sleep(1.3)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    for rank in range(2):
        if not os.fork():
            play(rank)
    os.wait()
    os.wait()
