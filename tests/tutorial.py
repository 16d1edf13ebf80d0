"""Runs the commands of docs/tutorial.md, and checks what it says that they print."""

import os
import re
import shutil

from support import ROOT, run
from torch_jobs import LOOPBACK, python_with

# As torchrun, with a port of its own on loopback.
TORCHRUN = """#!/bin/sh
exec {python} -m torch.distributed.run --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0 \\
    --local-addr 127.0.0.1 "$@"
"""


def follow_tutorial(programs, folder):
    """`programs` is the folder that has `ringside`."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    torchrun = folder / "torchrun"
    torchrun.write_text(TORCHRUN.format(python=python_with("torch-latest")))
    torchrun.chmod(0o755)
    env = LOOPBACK | {"PATH": f"{programs}:{folder}:{os.environ['PATH']}", "OMP_NUM_THREADS": 1}
    blocks = re.findall(r"```(sh|text)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    assert [kind for kind, _ in blocks].count("text") == 3
    for kind, text in blocks:
        if kind == "sh":
            printed = run("sh", "-ec", text, env=env, cwd=folder, timeout=240).stdout
            continue
        for line in text.splitlines():
            assert re.search(".*".join(map(re.escape, line.split("…"))), printed), (line, printed)
