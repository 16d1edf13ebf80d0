"""Keeps the bridge, and builds it once for all ranks. It needs only the standard library.

Run as a program, it does so for a rank, which then waits for no compiler, lock or file server.
Its argument is an Order as JSON, and it answers on the socket that is its standard input.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

# An answer is WAIT or nothing, then one of the others with the library or a message.
WAIT, LIBRARY, ERROR = b"W", b"L", b"E"

_LONGEST_BUILD_SECONDS = 1800
_RETRY_SECONDS = 600  # so that all ranks of a job share one failure, but a repair takes effect
_STALE_LOCK_SECONDS = 30  # its holder was killed or suspended
_POLL_SECONDS = 0.5
_DIGEST_BYTES = hashlib.sha256().digest_size


class BuildError(Exception):
    pass


class Order(NamedTuple):
    name: str
    folders: list[str]
    flags: list[str]
    trial: list[str]  # a command that must pass with the library's path added, or empty


def _is_private(folder: Path) -> bool:
    """What we load from it runs inside the job, so nobody else may be able to write there."""
    about = folder.stat()
    return about.st_uid in (0, os.geteuid()) and not about.st_mode & 0o002


def _with_digest(library: bytes) -> bytes:
    return library + hashlib.sha256(library).digest()


def _checked(content: bytes) -> bytes | None:
    """Loading a library that was cut would kill the job with SIGBUS."""
    library = content[:-_DIGEST_BYTES]
    return library if _with_digest(library) == content else None


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        return _checked(path.read_bytes())
    return None


def read_answer(kind: bytes, rest: bytes) -> bytes | str:
    if kind == ERROR:
        return rest.decode(errors="replace")
    return _checked(rest) or "the process that was to build it has died"


def look_up(name: str, folders: Iterable[str]) -> bytes | Path | None:
    """The library, or else the path at which to build it; None if no folder will do."""
    for folder in map(Path, folders):
        with contextlib.suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if not _is_private(folder):
                continue
            if library := _read(folder / name):
                return library
            if os.access(folder, os.W_OK):
                return folder / name
    return None


def _compiler() -> list[str]:
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["c++"], ["g++"], ["clang++"]]:
        if shutil.which(command[0]):
            return command
    raise BuildError("there is no C++ compiler; install g++, or name one in CXX")


def _run(command: list[str], log: Path, **variables: str) -> bool:
    with log.open("ab") as output, contextlib.suppress(subprocess.TimeoutExpired):
        return not subprocess.call(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **variables},
            timeout=_LONGEST_BUILD_SECONDS,
        )
    return False


def _build(order: Order, compiler: list[str], path: Path, log: Path) -> bool:
    log.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix="draft-", dir=path.parent) as folder:
        draft = Path(folder) / path.name
        commands = ([*compiler, f"-std=c++{year}", *order.flags, f"-o{draft}"] for year in (20, 17))
        if not any(_run(command, log) for command in commands) or not draft.exists():
            return False
        variables = {"RINGSIDE_DIR": folder, "RINGSIDE_TORCH": "off", "GLOO_SOCKET_IFNAME": "lo"}
        if order.trial and not _run([*order.trial, str(draft)], log, **variables):
            return False
        draft.write_bytes(_with_digest(draft.read_bytes()))
        draft.replace(path)
    log.unlink(missing_ok=True)
    return True


def _age_seconds(path: Path) -> float:
    try:
        return abs(time.time() - path.stat().st_mtime)
    except FileNotFoundError:
        return float("inf")


@contextlib.contextmanager
def _locking(lock: Path) -> Iterator[bool]:
    """A folder, as some file systems have no flock. If two build, a rename keeps that safe."""
    if _STALE_LOCK_SECONDS < _age_seconds(lock) < float("inf"):
        with contextlib.suppress(OSError):
            lock.rmdir()
    try:
        lock.mkdir()
    except FileExistsError:
        yield False
        return
    is_over = threading.Event()

    def keep_fresh() -> None:
        while not is_over.wait(_STALE_LOCK_SECONDS / 10):
            with contextlib.suppress(OSError):
                os.utime(lock)

    threading.Thread(target=keep_fresh, daemon=True).start()
    try:
        yield True
    finally:
        is_over.set()
        with contextlib.suppress(OSError):
            lock.rmdir()


def provide(order: Order, on_wait: Callable[[], object]) -> bytes:
    """Calls on_wait before each wait for the compiler or the lock."""
    path = look_up(order.name, order.folders)
    if path is None:
        raise BuildError("no folder for it can be written; set RINGSIDE_CACHE to one")
    if isinstance(path, bytes):
        return path
    compiler = _compiler()
    log = path.with_suffix(f".{hashlib.sha256(repr(compiler).encode()).hexdigest()[:6]}.log")
    failed = log.with_suffix(".failed")
    while True:
        with _locking(path.with_suffix(".building")) as is_ours:
            if library := _read(path):
                return library
            if _age_seconds(failed) < _RETRY_SECONDS:
                raise BuildError(
                    f"it failed to build or run, as {log} shows; try a newer compiler in CXX"
                )
            if is_ours:
                # The build goes on if the job has ended, for the sake of the next.
                with contextlib.suppress(ConnectionError):
                    on_wait()
                if not _build(order, compiler, path, log):
                    failed.touch()
                continue
        on_wait()
        time.sleep(_POLL_SECONDS)


def _serve(order: Order) -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    rank = socket.socket(fileno=0)

    def on_wait() -> None:
        os.nice(19)  # the job's own threads come first
        rank.sendall(WAIT)

    try:
        answer = LIBRARY + _with_digest(provide(order, on_wait))
    except (BuildError, OSError) as error:
        answer = ERROR + str(error).encode(errors="backslashreplace")
    rank.sendall(answer)


if __name__ == "__main__":
    _serve(Order(*json.loads(sys.argv[1])))
