"""Says which bridge this PyTorch needs, and fetches it in the background."""

from __future__ import annotations

import ctypes
import hashlib
import json
import os
import platform
import re
import socket
import sys
import threading
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import torch

from . import cache
from .recorder import LIBRARY, SITE, api

_SOURCES = SITE.parent / "bridge"
_TORCH = Path(torch.__file__).parent
_OLDEST, _NEWEST = (2, 5), (2, 16)
IS_KNOWN_TORCH = _OLDEST <= tuple(map(int, re.findall(r"\d+", torch.__version__)[:2])) <= _NEWEST
# For a look into a cache on a file server, which takes a twentieth of this unless it is stalled.
_LOOK_SECONDS = 1

_TRIAL = """
import sys, torch, torch.distributed as dist
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from ringside_probe.bridge import Bridge
from ringside_probe.groups import Groups
from ringside_probe.operators import operators
Bridge(Path(sys.argv[2]).read_bytes(), Groups(dist.distributed_c10d), [*operators()]).activate()
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
with torch.profiler.record_function("trial"):
    dist.all_reduce(value := torch.ones(2))
    dist.barrier()
sys.exit(value.tolist() != [1, 1])
"""


def _cache_folders() -> Iterator[str]:
    if chosen := os.environ.get("RINGSIDE_CACHE"):
        yield chosen
    yield os.path.join(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "ringside"
    )
    yield os.path.join(os.environ.get("TMPDIR") or "/tmp", f"ringside-cache-{os.geteuid()}")


def _bridge_name() -> str:
    core = next(_TORCH.glob("lib/libtorch_cpu.*"), _TORCH / "version.py").stat()
    identity = (
        _TORCH.resolve(),
        torch.version.git_version,
        core.st_size,
        torch.compiled_with_cxx11_abi(),
        platform.machine(),
        platform.libc_ver(),
        [path.read_bytes() for path in sorted(_SOURCES.rglob("*.[ch]*"))],
    )
    return f"bridge-{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}.so"


def _order() -> cache.Order:
    # conda-forge keeps PyTorch's headers and libraries with those of the environment.
    roots = (_TORCH, Path(sys.prefix))
    includes = [
        root / part for root in roots for part in ("include", "include/torch/csrc/api/include")
    ]
    flags = [
        *("-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-w"),
        "-DNDEBUG",  # RecordFunction has a member only in debug builds
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        f"-I{_SOURCES}",
        *(f"-isystem{folder}" for folder in includes),
        str(_SOURCES / "bridge.cpp"),
        *(f"-L{root / 'lib'}" for root in roots),
        *("-ltorch_cpu", "-lc10", f"-L{LIBRARY.parent}", f"-l:{LIBRARY.name}"),
    ]
    trial = [] if IS_KNOWN_TORCH else [sys.executable, "-c", _TRIAL, str(SITE)]
    return cache.Order(_bridge_name(), [*map(os.path.abspath, _cache_folders())], flags, trial)


def _c_strings(texts: list[str]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))


def _ask_helper(order: cache.Order) -> socket.socket:
    # In a frozen program, the executable is the job itself.
    if not Path(sys.executable or "").name.startswith("python"):
        raise OSError("this program is no Python that could build it; run `ringside build-bridge`")
    hidden = ("RINGSIDE_", "LD_PRELOAD", "CUDA_INJECTION")
    variables = [
        f"{name}={text}" for name, text in os.environ.items() if not name.startswith(hidden)
    ]
    command = [sys.executable, "-S", cache.__file__, json.dumps(order)]
    ours, theirs = socket.socketpair()
    with theirs:
        if err := api.rs_python_spawn(_c_strings(command), _c_strings(variables), theirs.fileno()):
            ours.close()
            raise OSError(-err, os.strerror(-err))
    ours.settimeout(None)
    return ours


class BridgeRequest:
    """Its outcome is the library, why there is none, or None while it is being built."""

    def __init__(self) -> None:
        order = _order()
        local = takewhile(lambda folder: api.rs_python_is_local(os.fsencode(folder)), order.folders)
        found = cache.look_up(order.name, local)
        self.outcome: bytes | str | None = found if isinstance(found, bytes) else None
        if self.outcome is None:
            has_looked = threading.Event()
            arguments = (order, has_looked)
            threading.Thread(target=self._listen, args=arguments, daemon=True).start()
            has_looked.wait(_LOOK_SECONDS)

    def _listen(self, order: cache.Order, has_looked: threading.Event) -> None:
        try:
            with _ask_helper(order) as helper, helper.makefile("rb") as answer:
                while (kind := answer.read(1)) == cache.WAIT:
                    has_looked.set()
                self.outcome = cache.read_answer(kind, answer.read())
        except OSError as error:
            self.outcome = str(error)
        has_looked.set()


def main() -> None:
    """For `ringside build-bridge`."""
    order = _order()
    try:
        cache.provide(order, on_wait=lambda: None)
    except (cache.BuildError, OSError) as error:
        sys.stderr.write(f"ringside: the bridge is not built: {error}\n")
        sys.exit(1)
    print(f"The bridge for PyTorch {torch.__version__} is ready.")
