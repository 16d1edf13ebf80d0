"""The variables that record a process, for launchers that do not pass a shell's on."""

from __future__ import annotations

import os
import shlex

from ._installation import AnyPath
from ._program import ask


def environment(folder: AnyPath, *options: str) -> dict[str, str]:
    """What `ringside env -o FOLDER OPTIONS` prints, as for Ray's `env_vars`."""
    lines = os.fsdecode(ask(["env", "-o", os.path.abspath(folder), *options], [], None))
    return dict(word.split("=", 1) for word in shlex.split(lines) if word != "export")
