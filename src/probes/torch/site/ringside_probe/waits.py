"""Records when the job waits for a Work, which tells a rank that is held from one that went on."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._C._distributed_c10d import Work

from . import recorder
from .recorder import api


def watch_waits(on_end: Callable[[Any, int], None]) -> None:
    wait, get_future = Work.wait, Work.get_future
    begin, end = api.rs_python_wait_begins, api.ringside_range_end
    is_compiling = torch.compiler.is_compiling

    @functools.wraps(wait)
    def watched_wait(work: Any, *args: Any, **kwargs: Any) -> Any:
        if is_compiling():
            return wait(work, *args, **kwargs)
        span, outcome = begin(), recorder.FAILED
        try:
            result = wait(work, *args, **kwargs)
            outcome = recorder.DONE
            return result
        finally:
            on_end(work, outcome)
            end(span)

    @functools.wraps(get_future)
    def watched_get_future(work: Any) -> Any:
        if not is_compiling():
            api.rs_python_future_taken()
        return get_future(work)

    Work.wait, Work.get_future = watched_wait, watched_get_future
