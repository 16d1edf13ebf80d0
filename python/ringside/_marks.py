"""Steps and ranges."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import _recorder
from ._installation import Error

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PLAIN_RANGE = 0


@functools.cache
def _api() -> ctypes.CDLL | None:
    if not _recorder.is_asked_for():
        return None
    try:
        # These calls keep the GIL, as they are shorter than giving it up would be.
        api = _recorder.load(ctypes.PyDLL)
    except Error as error:
        with contextlib.suppress(OSError):
            os.write(2, os.fsencode(f"ringside: steps and ranges are not recorded: {error}\n"))
        return None
    api.ringside_range_begin.restype = ctypes.c_uint64
    api.ringside_range_end.argtypes = (ctypes.c_uint64,)
    return api


def _is_being_compiled() -> bool:
    """Under torch.compile a call into C would break the graph, and so change the job."""
    try:
        return bool(sys.modules["torch"].compiler.is_dynamo_compiling())
    except (KeyError, AttributeError):
        return False


def _marking_api() -> ctypes.CDLL | None:
    if _is_being_compiled() or not (api := _api()):
        return None
    # A DataLoader's workers are many and brief, and each would start a recording of its own.
    get_worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    return None if get_worker_info and get_worker_info() else api


def step() -> None:
    """Ends a training step. Once a job calls this, its optimizer's steps no longer count."""
    if api := _marking_api():
        api.ringside_step()


def set_step(number: int) -> None:
    """After loading a checkpoint: gives the job's own number for the next step, from 0."""
    if api := _marking_api():
        api.ringside_set_step(ctypes.c_uint64(number))


class Range:
    """What ringside.range() returns."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._open: list[int] = []

    def __enter__(self) -> None:
        if api := _marking_api():
            name = str(self._name).encode(errors="backslashreplace")
            self._open.append(api.ringside_range_begin(name, _PLAIN_RANGE))

    def __exit__(self, *_: object) -> None:
        if (api := _marking_api()) and self._open:
            api.ringside_range_end(self._open.pop())

    def __call__(self, function: _Function) -> _Function:
        name = self._name

        def plain(*args: Any, **kwargs: Any) -> Any:
            with range(name):
                return function(*args, **kwargs)

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with range(name):
                return await function(*args, **kwargs)

        def iterated(*args: Any, **kwargs: Any) -> Any:
            with range(name):
                return (yield from function(*args, **kwargs))

        wrapper: Callable[..., Any] = plain
        if inspect.iscoroutinefunction(function):
            wrapper = awaited
        elif inspect.isgeneratorfunction(function):
            wrapper = iterated
        return cast("_Function", functools.wraps(function)(wrapper))


def range(name: str) -> Range:
    """Names the time spent in a `with` block, or in each call of a decorated function."""
    if callable(name):
        raise TypeError('ringside.range needs a name, as in @ringside.range("forward")')
    if _is_being_compiled():
        # The compiler knows to ignore this one, and can resume inside it after a graph break.
        return cast("Range", sys.modules["torch"].profiler.record_function(name))
    return Range(name)
