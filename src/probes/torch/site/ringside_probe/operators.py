"""What each of this PyTorch's c10d operators means, read from its name and schema."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator

import torch

BARRIER, SEND, RECV = 9, 10, 11

# A word in the name, the kind, the argument that has the size, and whether that is a share.
_MEANINGS = (
    ("allreduce", 1, 0, False),
    ("allgather", 2, 0, False),
    ("reducescatter", 3, 1, False),
    ("broadcast", 4, 0, False),
    ("reduce", 5, 0, False),
    ("alltoall", 6, 1, False),
    ("gather", 7, 1, True),
    ("scatter", 8, 0, True),
    ("barrier", BARRIER, 0, False),
    ("send", SEND, 0, False),
    ("recv", RECV, 0, False),
    ("", 0, 0, False),
)


class Operator(ctypes.Structure):
    """Mirrors Meaning in bridge.cpp."""

    _fields_ = tuple(
        (name, ctypes.c_int32)
        for name in (
            "kind",
            "argument_count",
            "group_at",
            "tensors_at",
            "peer_at",
            "is_share",
            "is_blocking",
        )
    )


def operators() -> Iterator[tuple[str, Operator]]:
    """Those that act on a group, by their names within the c10d namespace."""
    for full_name in torch._C._dispatch_get_all_op_names():
        if not full_name.startswith("c10d::"):
            continue
        name, _, overload = full_name.partition(".")
        schema = torch._C._get_schema(name, overload)
        arguments = [argument.name for argument in schema.arguments]
        is_taken = torch._C._dispatch_has_kernel_for_dispatch_key(full_name, "BackendSelect")
        if "process_group" not in arguments or is_taken:
            continue
        plain = name.replace("_", "")
        _, kind, tensors_at, is_share = next(row for row in _MEANINGS if row[0] in plain)
        peers = [at for at, word in enumerate(arguments) if word in ("root_rank", "dst", "src")]
        operator = Operator(
            kind=kind,
            argument_count=len(arguments),
            group_at=arguments.index("process_group"),
            tensors_at=tensors_at,
            peer_at=peers[0] if peers else -1,
            is_share=is_share,
            is_blocking=not schema.returns,
        )
        yield full_name[len("c10d::") :], operator
