"""Writes small PyTorch profiler traces, for the cases that no real one here has."""

import json

HOST, GPU, STREAM = 100, 0, 20


def event(category, name, start, duration, thread=HOST, **arguments):
    on_gpu = category.lower() in ("kernel", "gpu_memcpy")
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": GPU if on_gpu else HOST,
        "tid": arguments.get("stream", thread),
        "ts": start,
        "dur": duration,
        "args": {key.replace("_", " "): value for key, value in arguments.items()},
    }


def parameters(name, elements, members, named_rank, **more):
    return {
        "Collective_name": name,
        "dtype": "Float",
        "In_msg_nelems": elements,
        "Out_msg_nelems": elements,
        "Rank": named_rank,
        "Group_size": len(members),
        "Process_Group_Name": "0",
        "Process_Group_Ranks": str(list(members)),
        **more,
    }


def launch(start, end, name="ncclDevKernel_SendRecv(x)", by="cuLaunchKernelEx", thread=HOST):
    return [
        event("cuda_driver", by, start, 2, thread, correlation=start),
        event("kernel", name, start + 5, end - start - 5, stream=STREAM, correlation=start),
    ]


def call(name, start, told, thread=HOST):
    return [
        event("cpu_op", f"c10d::{name}", start, 30, thread),
        event("cpu_op", "record_param_comms", start + 1, 28, thread, **told),
    ]


def all_reduce(start, end, rank, elements=256, thread=HOST, **more):
    return [
        *call("allreduce_", start, parameters("allreduce", elements, [0, 1], rank, **more), thread),
        event("user_annotation", "nccl:all_reduce", start + 2, 26, thread),
        *launch(start + 10, end, "ncclDevKernel_AllReduce_Sum_f32_RING_LL(x)", thread=thread),
    ]


def step(number):
    return event("user_annotation", f"ProfilerStep#{number}", 1000 * number, 1000)


def document(rank, events):
    about = {"backend": "nccl", "rank": rank, "world_size": 2}
    return {"distributedInfo": about, "host_name": "node", "traceEvents": events}


def write(folder, events_of):
    for rank in 0, 1:
        (folder / f"{rank}.json").write_text(json.dumps(document(rank, events_of(rank))))
    return folder
