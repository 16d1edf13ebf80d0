"""The jobs of test_torch_nccl.py, whose ranks share one GPU."""

import torch
import torch.distributed as dist

import torch_cases as cases
from torch_rank import batch, expect, joined, layers


def ddp():
    with joined("nccl"):
        group = dist.new_group(group_desc="dp")
        model = cases.DistributedDataParallel(layers("cuda"), process_group=group)
        return cases.train(model, (batch(step, "cuda") for step in range(cases.STEPS)), group=group)


def fsdp():
    return cases.fsdp("nccl", "cuda")


def collectives():
    with joined("nccl") as rank:
        tensors = cases.plain_collectives(rank, 4, "cuda") + cases.other_forms(rank, 4, "cuda")
        tensors += cases.rooted_collectives(rank, 4, "cuda") + cases.subgroups(rank, "cuda")
        return [tensor.tolist() for tensor in tensors]


def batched_messages():
    with joined("nccl") as rank:
        expect("all_reduce", 4)
        dist.all_reduce(torch.ones(1, device="cuda"))
        return [cases.pass_around(rank, 4, "cuda").tolist() for _ in range(3)]


def graph():
    with joined("nccl"):
        tensor, captured = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
        dist.all_reduce(tensor)
        torch.cuda.synchronize()
        with torch.cuda.graph(captured, capture_error_mode="thread_local"):
            dist.all_reduce(tensor)
        for _ in range(3):
            captured.replay()
        dist.all_reduce(tensor)
        result = tensor.tolist()
        captured.reset()
        return result
