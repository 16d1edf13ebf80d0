"""Ends a step with each optimizer step, and only once where a job has several optimizers."""

from __future__ import annotations

from typing import Any

import torch

from .recorder import api

# A leader that has not stepped while another stepped this often has been replaced.
_PATIENCE = 8


class StepMarker:
    def __init__(self) -> None:
        self.is_active = False
        self._leader: int | None = None
        self._since_leader: dict[int, int] = {}
        self._is_compiling = getattr(torch.compiler, "is_compiling", lambda: False)

    def __call__(self, optimizer: object, _args: Any, _kwargs: Any) -> None:
        if self._is_compiling() or not self.is_active:
            return
        key = id(optimizer)
        self._since_leader[key] = self._since_leader.get(key, 0) + 1
        if self._leader in (None, key) or self._since_leader[key] > _PATIENCE:
            self._leader = key
            self._since_leader.clear()
            api.rs_python_optimizer_stepped()
