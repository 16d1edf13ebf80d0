"""The jobs of the PyTorch tests. Each runs on every rank, and returns what it computed."""

import ctypes
import gc
import os
import queue
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from torch.nn.parallel import DistributedDataParallel

from torch_rank import batch, expect, joined, layers

STEPS = 4


def plain_collectives(rank, size, device):
    def mine(count=4, dtype=torch.float32):
        return torch.arange(count, dtype=dtype, device=device) + 10 * rank

    a, b, c, d = mine(), mine(3, torch.int64), mine(5, torch.float64), mine()
    expect("all_reduce", 16)
    dist.all_reduce(a)
    expect("broadcast", 24)
    dist.broadcast(b, 1)
    expect("reduce", 40)
    dist.reduce(c, 1)
    gathered, whole, exchanged = [mine() for _ in range(size)], mine(4 * size), mine(4 * size)
    expect("all_gather", 16 * size)
    dist.all_gather(gathered, mine())
    expect("all_gather", 16 * size)
    dist.all_gather_into_tensor(whole, mine())
    expect("reduce_scatter", 16 * size)
    dist.reduce_scatter_tensor(d, mine(4 * size))
    expect("all_to_all", 16 * size)
    dist.all_to_all_single(exchanged, mine(4 * size))
    return [a, b, *([c] if rank == 1 else []), d, *gathered, whole, exchanged]


def rooted_collectives(rank, size, device):
    shares = [torch.full([4], float(i), device=device) for i in range(size)] if rank == 1 else None
    share = torch.zeros(4, device=device)
    expect("scatter", 16 * size)
    dist.scatter(share, shares, 1)
    expect("gather", 16 * size)
    dist.gather(share + 1, shares, 1)
    expect("barrier", 0)
    dist.barrier()
    return [share, *(shares or [])]


def other_forms(rank, size, device):
    a, b = torch.ones(4, device=device) * rank, torch.ones(6, device=device)
    world = dist.group.WORLD
    expect("all_reduce", 40)
    dist.all_reduce_coalesced([a, b])
    expect("all_reduce", 16)
    c = functional.all_reduce(a, "sum", world) + 0
    expect("all_gather", 16 * size)
    d = functional.all_gather_tensor(a, 0, world) + 0
    expect("reduce_scatter", 16 * size)
    e = functional.reduce_scatter_tensor(d, "sum", 0, world) + 0
    expect("all_gather", 40 * size)
    f = [t + 0 for t in functional.all_gather_into_tensor_coalesced([a, b], world)]
    expect("reduce_scatter", 40 * size)
    g = functional.reduce_scatter_tensor_coalesced(f, "sum", [0, 0], world)
    g = [t + 0 for t in g]
    many = [torch.ones(2, device=device) for _ in range(20)]
    expect("all_reduce", 8, times=20)
    works = [dist.all_reduce(t, async_op=True) for t in many]
    for work in works:
        work.wait()
    with torch.inference_mode():
        h = torch.ones(3, device=device)
        expect("all_reduce", 12)
        dist.all_reduce(h)
    return [a, b, c, d, e, *f, *g, *many, h]


def messages(rank):
    mine, got = torch.full([2], float(rank)), [torch.zeros(2) for _ in range(2)]
    if rank == 0:
        expect("send", 8, peer=2, times=2)
        _ = [dist.send(mine + 5, 2) for _ in range(2)]
    if rank == 2:
        expect("recv", 8, peer=0)
        dist.recv(got[0], 0)
        expect("recv", 8, peer=0)
        assert dist.recv(got[1]) == 0
    return got


def pass_around(rank, size, device):
    mine, got = torch.full([2], float(rank), device=device), torch.zeros(2, device=device)
    after, before = (rank + 1) % size, (rank - 1) % size
    ring = [dist.P2POp(dist.isend, mine, after), dist.P2POp(dist.irecv, got, before)]
    expect("send", 8, peer=after), expect("recv", 8, peer=before)
    works = dist.batch_isend_irecv(ring)
    for work in works:
        work.wait()
    return got


def subgroups(rank, device):
    pairs = [dist.new_group(ranks, group_desc="tp") for ranks in ([0, 1], [2, 3])]
    odd, pair = dist.new_group([1, 3]), pairs[rank // 2]
    a = torch.full([4], float(rank), device=device)
    expect("all_reduce", 16, pair)
    dist.all_reduce(a, group=pair)
    if rank % 2:
        expect("broadcast", 16, odd)
        dist.broadcast(a, 3, odd)
    if rank == 2:
        expect("send", 16, pair, 3)
        dist.send(a + 1, 3, pair)
    if rank == 3:
        expect("recv", 16, pair, 2)
        dist.recv(a, 2, pair)
    return [a]


def every_operation():
    with joined() as rank:
        tensors = plain_collectives(rank, 4, "cpu") + rooted_collectives(rank, 4, "cpu")
        tensors += other_forms(rank, 4, "cpu") + messages(rank) + subgroups(rank, "cpu")
        tensors.append(pass_around(rank, 4, "cpu"))
        expect("barrier", 0)
        dist.monitored_barrier()
    return [tensor.tolist() for tensor in tensors]


def train(model, batches, buckets=1, group=None):
    """With an optimizer for weights and another for biases."""
    parameters = list(model.parameters())
    optimizers = [torch.optim.SGD(parameters[i::2], lr=0.1) for i in range(2)]
    losses = []
    for data in batches:
        with torch.profiler.record_function("forward pass"):
            loss = model(data).square().mean()
        expect("all_reduce", 576, group, times=buckets)
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def collect_garbage_first(samples):
    if samples[0][0, 0] == batch(2)[0, 0] and dist.get_rank() == 1:
        gc.collect()
    return samples[0]


def ddp(workers=0):
    gc.disable()
    with joined():
        data = [batch(step) for step in range(STEPS)]
        collate = None if workers else collect_garbage_first
        loader = torch.utils.data.DataLoader(data, num_workers=workers, collate_fn=collate)
        return train(DistributedDataParallel(layers()), loader)


def profiled_ddp():
    with joined(), torch.profiler.profile() as profiler:
        losses = train(DistributedDataParallel(layers()), map(batch, range(STEPS)))
        time.sleep(0.2)  # Gloo ends a record after it has woken DDP
    return losses, sum(event.name == "gloo:all_reduce" for event in profiler.events())


def compiled():
    def summed(tensor):
        return functional.all_reduce(tensor * 2, "sum", dist.group.WORLD) + 1

    with joined():
        model = torch.compile(DistributedDataParallel(layers()), backend="aot_eager")
        losses = train(model, map(batch, range(STEPS)))
        summed = torch.compile(summed, backend="aot_eager", fullgraph=True)
        return losses, [summed(torch.ones(5)).tolist() for _ in range(3)]


def fsdp(backend="gloo", device="cpu"):
    from torch.distributed._composable.fsdp import fully_shard

    with joined(backend):
        size = dist.get_world_size()
        mesh = dist.device_mesh.init_device_mesh(device, (size, 1), mesh_dim_names=("dp", "tp"))
        model = layers(device)
        for module in (*model, model):
            fully_shard(module, mesh=mesh["dp"])
        return train(model, (batch(step, device) for step in range(STEPS)), buckets=0)


def fork_after_joining():
    with joined():
        tensor = torch.ones(1)
        expect("all_reduce", 4)
        dist.all_reduce(tensor)
        if not (child := os.fork()):
            with torch.profiler.record_function("in the child"):
                gc.collect()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        expect("all_reduce", 4)
        dist.all_reduce(tensor)
        return tensor.item()


def size_mismatch():
    with joined(timeout_s=20) as rank:
        dist.barrier()
        dist.all_reduce(torch.ones(1000 if rank else 10))


def timeout():
    with joined() as rank:
        hasty = dist.new_group(timeout=timedelta(seconds=2))
        dist.barrier()
        if rank == 0:
            with suppress(RuntimeError):
                dist.all_reduce(torch.ones(4), group=hasty)
        dist.barrier()


def late_rank(delay_s):
    with joined() as rank:
        dist.barrier()
        time.sleep(delay_s * rank)
        work = dist.all_reduce(torch.ones(4), async_op=True)
        work.wait()


def refused_on_one_rank():
    with joined() as rank:
        dist.barrier()
        if rank == 0:
            with suppress(RuntimeError, ValueError):
                dist.all_gather([torch.ones(3)], torch.ones(2))
        dist.all_reduce(torch.ones(4))


def waits_on_futures(count):
    """On one core, where the thread that is woken often runs before the worker goes on."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with joined():
        tensor = torch.ones(100_000)
        for _ in range(count):
            dist.all_reduce(tensor, async_op=True).get_future().wait()


def checked_in_detail():
    """Each call makes collectives of its own first, to compare the ranks' arguments."""
    dist.set_debug_level(dist.DebugLevel.DETAIL)
    with joined():
        whole, share = torch.ones(10_000_000), torch.ones(5_000_000)
        dist.barrier()
        dist.all_reduce(whole)
        dist.reduce_scatter_tensor(share, whole)


def unknown_version():
    torch.__version__ = torch.version.__version__ = "99.0.0"
    return ddp()


def until_the_bridge_comes(flag):
    """Makes `flag`, which lets the build end, while a message is open."""
    with joined():
        rank, value = dist.get_rank(), torch.ones(2)
        message = dist.isend(torch.ones(3), 1) if rank == 0 else dist.irecv(torch.ones(3), 0)
        dist.all_reduce(value)
        Path(flag).touch()
        rounds = 0
        while value[0]:
            value.fill_("ringside-bridge" not in Path("/proc/self/maps").read_text())
            with torch.profiler.record_function("round"):
                dist.all_reduce(value)
            rounds += 1
            time.sleep(0.02)
        message.wait()
        dist.send(value, 1) if rank == 0 else dist.recv(value, 0)
        return rounds


def one_barrier():
    with joined():
        dist.barrier()
    try:
        return os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return "no child"


def one_barrier_of_an_unknown_version():
    torch.__version__ = torch.version.__version__ = "99.0.0"
    return one_barrier()


def call_beside_backward():
    """As on a GPU, a thread with no frame of the user's calls while this one is in backward()."""
    begun, done = queue.SimpleQueue(), queue.SimpleQueue()
    weight = torch.ones(1, requires_grad=True)
    weight.register_hook(begun.put)
    weight.register_hook(done.get)
    with joined(), ThreadPoolExecutor(1) as other:
        other.submit(begun.get)
        other.submit(time.sleep, 0.1)
        other.submit(dist.all_reduce, torch.ones(1))
        other.submit(done.put, None)
        expect("all_reduce", 4)
        weight.backward()
    assert gc.isenabled()


def call_beside_a_new_thread():
    """Python 3.11 lists a thread's state before it sets `cframe`, and with no need of the GIL."""
    python = ctypes.pythonapi
    python.PyInterpreterState_Get.restype = python.PyThreadState_New.restype = ctypes.c_void_p
    with joined(), ThreadPoolExecutor(1) as other:
        state = python.PyThreadState_New(ctypes.c_void_p(python.PyInterpreterState_Get()))
        cframe = ctypes.c_void_p.from_address(state + 56)
        was = cframe.value
        if sys.version_info[:2] == (3, 11):
            cframe.value = None
        other.submit(dist.all_reduce, torch.ones(1)).result()
        cframe.value = was


class KeepsNothing(torch.optim.Optimizer):
    def __init__(self):
        super().__init__([torch.ones(1)], {})
        self.state = self.param_groups = None

    def step(self):
        dist.all_reduce(torch.ones(1))


def unusual_optimizer():
    with joined():
        optimizer = KeepsNothing()
        for _ in range(STEPS):
            optimizer.step()
