"""Two training jobs that start CUDA and NCCL at import. Under torchrun: JOB [profiled]."""

import os
import sys

import torch
import torch.distributed as dist

RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
FIRST_STEP, LAST_STEP = 3, 10
os.environ["NCCL_HOSTID"] = f"node{RANK}"
torch.manual_seed(0)
BATCH = torch.randn(4096, 2048, device="cuda")
dist.init_process_group(
    "nccl", f"file://{os.getcwd()}/store", rank=RANK, world_size=RANKS, device_id=BATCH.device
)


def train(model, loss, is_profiled):
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    profiler = torch.profiler.profile() if is_profiled else None
    for step in range(LAST_STEP + 2):
        if profiler and step == FIRST_STEP:
            profiler.start()
        with torch.cuda.nvtx.range("forward"):
            value = loss()
        value.backward()
        optimizer.step()
        optimizer.zero_grad()
        torch.cuda.synchronize()
        if profiler and step == LAST_STEP:
            profiler.stop()
    if profiler:
        profiler.export_chrome_trace(f"trace-{RANK}.json")
    dist.destroy_process_group()


def layers(count):
    return torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(count))).cuda()


def ddp(is_profiled):
    model = torch.nn.parallel.DistributedDataParallel(layers(4), bucket_cap_mb=16)
    train(model, lambda: model(BATCH).square().mean(), is_profiled)


def experts(is_profiled):
    """Each share of the tokens is exchanged while an expert works on the one before."""
    model = layers(4)

    def exchange(tokens):
        received = torch.empty_like(tokens)
        return received, dist.all_to_all_single(received, tokens, async_op=True)

    def loss():
        shares = BATCH.chunk(len(model))
        total, pending = 0, exchange(shares[0])
        for number, expert in enumerate(model, 1):
            tokens, work = pending
            work.wait()
            pending = exchange(shares[number]) if number < len(model) else None
            total = total + expert(expert(tokens).relu()).square().mean()
        return total

    train(model, loss, is_profiled)


if __name__ == "__main__":
    globals()[sys.argv[1]](len(sys.argv) > 2)
