"""Records the exception that ends the process, by whichever way it leaves."""

from __future__ import annotations

import atexit
import contextlib
import functools
import multiprocessing.util
import sys
from types import FrameType, TracebackType
from typing import Any

from .recorder import api, encode

_LONGEST_TEXT = 600


def _record(error: BaseException) -> None:
    with contextlib.suppress(Exception):
        line = next((line for line in str(error).splitlines() if line.strip()), "")
        text = f"{type(error).__name__}: {line}" if line else type(error).__name__
        api.rs_python_failed(error, encode(text[:_LONGEST_TEXT]))


def _note(error: BaseException | None) -> None:
    if isinstance(error, Exception):
        _record(error)


def _note_exit_message(message: str, frame: FrameType | None) -> None:
    """No hook sees a SystemExit, so its traceback is made here. A bare status tells no cause."""
    traceback = None
    while frame:
        traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno or 0)
        frame = frame.f_back
    _record(SystemExit(message).with_traceback(traceback))


def _note_pending() -> None:
    _note(sys.exc_info()[1])


def watch_errors() -> None:
    excepthook, leave = sys.excepthook, sys.exit

    def hook(kind: Any, error: Any, traceback: Any) -> None:
        _note(error)
        excepthook(kind, error, traceback)

    @functools.wraps(leave)
    def watched_exit(status: Any = None, /) -> Any:
        """Launchers such as torch.multiprocessing.spawn catch the error, and then exit."""
        if isinstance(status, str) and not sys.exc_info()[1]:
            _note_exit_message(status, sys._getframe().f_back)
        elif status:
            _note_pending()
        leave(status)

    sys.excepthook, sys.exit = hook, watched_exit
    # A hook that the job sets later may not call ours, but Python keeps what it has printed.
    atexit.register(lambda: _note(sys.exc_info()[1] or _printed_on_leaving()))


def _printed_on_leaving() -> BaseException | None:
    is_interactive = hasattr(sys, "ps1") or "pytest" in sys.modules
    return None if is_interactive else getattr(sys, "last_value", None)


def watch_process() -> None:
    """multiprocessing leaves by none of those ways, and a child drops what it inherits."""
    multiprocessing.util.Finalize(None, _note_pending, exitpriority=100)
