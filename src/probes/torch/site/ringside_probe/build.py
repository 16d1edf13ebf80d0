"""Builds the bridge once for each PyTorch install, under a lock, and keeps it."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch

from .recorder import LIBRARY, SITE

_SOURCES = SITE.parent / "bridge"
_TORCH = Path(torch.__file__).parent
_PATIENCE_SECONDS = 600
_RETRY_SECONDS = 600  # so that all ranks of a job share one failure, but a repair takes effect

_TRIAL = """
import ctypes, os, sys, torch, torch.distributed as dist
from pathlib import Path
sys.path.insert(0, sys.argv[1])
from ringside_probe.bridge import Bridge
from ringside_probe.groups import Groups
Bridge(Path(sys.argv[2]), Groups(dist.distributed_c10d)).activate()
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
with torch.profiler.record_function("trial"):
    dist.all_reduce(value := torch.ones(2))
    dist.barrier()
sys.exit(value.tolist() != [1, 1])
"""


class BuildError(Exception):
    pass


def _cache_folders() -> Iterator[Path]:
    if chosen := os.environ.get("RINGSIDE_CACHE"):
        yield Path(chosen)
    yield Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "ringside"
    yield Path(tempfile.gettempdir()) / f"ringside-cache-{os.geteuid()}"


def _is_private(folder: Path) -> bool:
    """What we load from it runs inside the job, so nobody else may be able to write there."""
    about = folder.stat()
    return about.st_uid in (0, os.geteuid()) and not about.st_mode & 0o002


def _choose_folder(name: str) -> Path:
    for folder in map(Path.absolute, _cache_folders()):
        with contextlib.suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if _is_private(folder) and ((folder / name).exists() or os.access(folder, os.W_OK)):
                return folder
    raise BuildError("no folder for it can be written; set RINGSIDE_CACHE to one")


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


def _compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    raise BuildError("there is no C++ compiler; install g++, or name one in CXX")


def _run(command: list[str], log: Path, **variables: str) -> bool:
    hidden = ("RINGSIDE_", "LD_PRELOAD", "CUDA_INJECTION")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    with log.open("ab") as output, contextlib.suppress(subprocess.TimeoutExpired):
        return not subprocess.call(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**environment, **variables},
            timeout=_PATIENCE_SECONDS,
        )
    return False


def _compile(compiler: list[str], output: Path, log: Path) -> bool:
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
        *("-ltorch_cpu", "-lc10", f"-L{LIBRARY.parent}", f"-l:{LIBRARY.name}", f"-o{output}"),
    ]
    return any(_run([*compiler, f"-std=c++{year}", *flags], log) for year in (20, 17))


def _passes_trial(bridge: Path, log: Path) -> bool:
    """In a process of its own, so that a crash costs the job nothing."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", _TRIAL, str(SITE), str(bridge)]
        return _run(
            command, log, RINGSIDE_DIR=folder, RINGSIDE_TORCH="off", GLOO_SOCKET_IFNAME="lo"
        )


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Some file systems have no locks. Each rank then builds, and the rename keeps that safe."""
    with path.open("a") as lock:
        with contextlib.suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _make(bridge: Path, passed: Path, needs_trial: bool) -> None:
    compiler = [] if bridge.exists() else _compiler()
    log = bridge.with_suffix(f".{hashlib.sha256(repr(compiler).encode()).hexdigest()[:6]}.log")
    failure = BuildError(f"it failed to build or run, as {log} shows; try a newer compiler in CXX")
    failed = log.with_suffix(".failed")
    if failed.exists() and time.time() - failed.stat().st_mtime < _RETRY_SECONDS:
        raise failure
    log.unlink(missing_ok=True)
    if not bridge.exists():
        draft = bridge.with_suffix(f".{platform.node()}-{os.getpid()}")
        if _compile(compiler, draft, log):
            draft.replace(bridge)
    if not bridge.exists() or (needs_trial and not _passes_trial(bridge, log)):
        failed.touch()
        raise failure
    log.unlink(missing_ok=True)
    if needs_trial:
        passed.touch()


def build_bridge(needs_trial: bool) -> Path:
    name = _bridge_name()
    bridge = _choose_folder(name) / name
    passed = bridge.with_suffix(".passed")
    ready = passed if needs_trial else bridge
    if not ready.exists():
        with _locked(bridge.with_suffix(".lock")):
            if not ready.exists():
                _make(bridge, passed, needs_trial)
    return bridge
