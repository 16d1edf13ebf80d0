"""Ends a step with each optimizer step, and only once where a job has several optimizers."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import torch

from .recorder import api

# A leader that has not stepped while another stepped this often has been replaced.
_PATIENCE = 8


def _first_updated(optimizer: Any) -> int:
    with suppress(Exception):  # a subclass may keep anything in `param_groups` and `state`
        parameters = (p for group in optimizer.param_groups for p in group["params"])
        return id(next((p for p in parameters if p.grad is not None), None))
    return id(None)


def _steps_taken(optimizer: Any) -> int:
    """As Adam and its like count them. A count on a GPU is not worth a synchronisation."""
    count: Any = None
    with suppress(Exception):
        count = next(iter(optimizer.state.values())).get("step")
    if type(count) is torch.Tensor and count.device.type == "cpu" and count.numel() == 1:
        count = count.item()
    return int(count) if isinstance(count, (int, float)) and 0 < count < 2**48 else 0


class StepMarker:
    def __init__(self) -> None:
        self.is_active = False
        self._leader: int | None = None
        self._since_leader: dict[int, int] = {}
        self._is_compiling = getattr(torch.compiler, "is_compiling", lambda: False)
        self._count_nodes = getattr(torch.autograd, "_get_sequence_nr", lambda: 0)
        self._marked = (-1, 0)

    def _is_another_part(self, optimizer: object) -> bool:
        """DeepSpeed steps one optimizer for each part of the model, with no forward between."""
        nodes, part = self._count_nodes(), _first_updated(optimizer)
        if nodes == self._marked[0] and part != self._marked[1]:
            return True
        self._marked = (nodes, part)
        return False

    def __call__(self, optimizer: object, _args: Any, _kwargs: Any) -> None:
        if self._is_compiling() or not self.is_active:
            return
        key = id(optimizer)
        self._since_leader[key] = self._since_leader.get(key, 0) + 1
        if self._leader in (None, key) or self._since_leader[key] > _PATIENCE:
            if self._leader is None and (taken := _steps_taken(optimizer)) > 1:
                api.rs_python_optimizer_resumed(taken - 1)
            self._leader = key
            self._since_leader.clear()
            if not self._is_another_part(optimizer):
                api.rs_python_optimizer_stepped()
