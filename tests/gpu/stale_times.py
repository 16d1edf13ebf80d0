"""stale_times.py all-to-all|graph-mixed: the two jobs after which NCCL's GPU times go stale."""

import sys

import torch
import torch.distributed as dist

dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
values = torch.zeros(1 << 16, device="cuda")
dist.all_reduce(values)
torch.cuda.synchronize()

if sys.argv[1] == "all-to-all":
    for _ in range(5):
        dist.all_to_all_single(torch.empty_like(values), values)
        dist.all_reduce(values)
        dist.all_reduce(values[:64])  # on one channel, the stale one
        torch.cuda.synchronize()
else:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        dist.all_reduce(values)
        dist.all_reduce(values[:1024])
    for _ in range(5):
        graph.replay()
        dist.all_reduce(values[:64])
        torch.cuda.synchronize()
    del graph
dist.destroy_process_group()
