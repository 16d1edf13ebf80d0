"""Jobs that do what a witness of their streams could trip over. test_witness.py runs them."""

import ctypes
import os
import threading
import time

import torch
import torch.distributed as dist

from gpu.training import keep_gpu_busy
from torch_rank import joined


def _started():
    torch.cuda.set_device(0)
    values = torch.ones(2048, device="cuda")
    dist.all_reduce(values)
    torch.cuda.synchronize()
    return values


def replays_among_calls():
    """The host runs ahead, by a different distance on each rank."""
    with joined("nccl") as rank:
        small, large = _started(), torch.ones(2 << 20, device="cuda")
        routed = torch.empty_like(small)
        dist.all_to_all_single(routed, small)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            dist.all_reduce(small)
            dist.all_reduce(small[:1024])
            small.fill_(1)
            dist.all_to_all_single(routed, small)
            dist.broadcast(small[:16], 0)
            dist.all_reduce(large)
            dist.all_reduce(small[:512])
        for _ in range(20):
            graph.replay()
            time.sleep(0.01 * rank)
            dist.all_reduce(small[:64])
        graph.replay()
        result = small[0].item()
        time.sleep(0.05)
        graph.reset()
        return result


def capture_on_another_thread():
    """In the strictest mode, while this thread's launches are made, polled and timed."""
    with joined("nccl"):
        values, other = _started(), torch.zeros(4, device="cuda").add_(1)
        began, may_end, graph = threading.Event(), threading.Event(), torch.cuda.CUDAGraph()
        nccl = ctypes.CDLL(None) if hasattr(ctypes.CDLL(None), "ncclAllReduce") else None
        nccl = nccl or ctypes.CDLL("libnccl.so.2")
        backend = dist.group.WORLD._get_backend(values.device)
        comm, stream = ctypes.c_void_p(backend._comm_ptr()), torch.cuda.Stream()
        time.sleep(0.3)  # PyTorch's own watchdog must have nothing left to query

        def capture():
            with torch.cuda.stream(torch.cuda.Stream()):
                graph.capture_begin(capture_error_mode="global")
                other.add_(1)
                began.set()
                may_end.wait()
                graph.capture_end()

        thread = threading.Thread(target=capture)
        thread.start()
        began.wait()
        data, on = ctypes.c_void_p(values.data_ptr()), ctypes.c_void_p(stream.cuda_stream)
        for _ in range(5):
            assert not nccl.ncclAllReduce(data, data, ctypes.c_size_t(8), 7, 0, comm, on)
            time.sleep(0.03)
        may_end.set()
        thread.join()
        graph.replay()
        torch.cuda.synchronize()
        return other[0].item()


def destroyed_stream():
    with joined("nccl") as rank:
        values, driver, handle = _started(), ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        assert not driver.cuStreamCreate(ctypes.byref(handle), 1)
        time.sleep(0.2 * rank)
        with torch.cuda.stream(torch.cuda.ExternalStream(handle.value)):
            dist.all_reduce(values)
        assert not driver.cuStreamDestroy_v2(handle)
        torch.cuda.synchronize()
        return values[0].item()


def full_launch_queue():
    with joined("nccl") as rank:
        values = _started()
        time.sleep(1.0 * rank)
        for _ in range(1500):
            dist.all_reduce(values, dist.ReduceOp.MAX)
        return values[0].item()


def fork_amid_work():
    with joined("nccl") as rank:
        values = _started()
        time.sleep(0.3 * rank)
        dist.all_reduce(values)
        if not (child := os.fork()):
            ctypes.CDLL(None).execl(b"/bin/true", b"true", None)
        assert not os.waitpid(child, 0)[1]
        return values[0].item()


def _leave(status):
    time.sleep(0.2)
    os._exit(status)


def device_assert():
    with joined("nccl") as rank:
        values = _started()
        keep_gpu_busy(0.05)
        values[torch.tensor([1 << 20]).to("cuda", non_blocking=True)]
        try:
            dist.all_reduce(values)
            torch.cuda.synchronize()
        except RuntimeError:
            _leave(7)
        return rank


def reset_device():
    with joined("nccl"):
        dist.all_reduce(_started())
        torch.cuda.synchronize()
        ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0)
        time.sleep(0.02)
        os._exit(7)


def blocked_in_the_driver(how):
    """Rank 0 is held inside the driver behind an all-reduce that rank 1 joins only later."""
    with joined("nccl") as rank:
        values, spare = _started(), torch.empty(1 << 26, device="cuda")
        time.sleep(4.0 * rank)
        keep_gpu_busy(0.1)
        dist.all_reduce(values)
        if how == "free":
            del spare
            torch.cuda.empty_cache()
        elif how == "load":
            values.digamma_().cumsum(0)
        else:
            for _ in range(5000):
                values.add_(1)
        torch.cuda.synchronize()
