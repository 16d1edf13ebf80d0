"""Finds the program and the libraries that were installed with this package."""

from __future__ import annotations

import os
import sys
import sysconfig
from pathlib import Path
from typing import Union

RECORDER = "libnccl-profiler-ringside.so"
PACKAGE = Path(__file__).absolute().parent

AnyPath = Union[str, "os.PathLike[str]"]


class Error(Exception):
    """Ringside could not do what was asked. The message gives the cause and the remedy."""

    __module__ = "ringside"


def _prefix() -> Path:
    # The package is at most as deep as PREFIX/lib/python3.N/site-packages/ringside.
    for prefix in [*list(PACKAGE.parents)[:4], Path(sys.prefix)]:
        if (prefix / "bin" / "ringside").is_file():
            return prefix
    raise Error(f"the program bin/ringside is missing above {PACKAGE}; reinstall ringside-profiler")


def program() -> Path:
    return _prefix() / "bin" / "ringside"


def arrow_library() -> Path:
    # An editable installation keeps what was built apart from the source.
    for folder in (PACKAGE, Path(sysconfig.get_path("platlib"), "ringside")):
        if (path := Path(folder, "libringside-arrow.so")).exists():
            return path
    raise Error(f"libringside-arrow.so is missing in {PACKAGE}; reinstall ringside-profiler")


def recorder() -> Path:
    in_wheel = _prefix() / "libexec" / "ringside" / RECORDER
    return in_wheel if in_wheel.exists() else _prefix() / "lib" / RECORDER
