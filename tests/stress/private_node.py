"""A private mount namespace that stands for a node: its own /dev/shm, and disks that can fail."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import RINGSIDE, run


def wait_until(condition, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


class Node:
    def __init__(self, pid, cleanup):
        self.pid, self.cleanup = pid, cleanup
        self.prefix = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials"]

    def run(self, *command, **options):
        return run(*self.prefix, *command, **options)

    def ringside(self, *arguments, **options):
        return self.run(RINGSIDE, *arguments, **options)

    def view(self, path):
        """The node's path, as seen from outside."""
        return Path(f"/proc/{self.pid}/root{path}")

    def rings(self):
        return list(self.view("/dev/shm").glob("ringside-*.ring"))

    def litter(self):
        return list(self.view("/dev/shm").glob("ringside-*"))

    def mount_tmpfs(self, folder, size):
        Path(folder).mkdir(exist_ok=True)
        self.run("mount", "-t", "tmpfs", "-o", f"size={size}", "none", folder)
        return folder

    def resize(self, folder, size):
        self.run("mount", "--options-mode=ignore", "-o", f"remount,size={size}", folder)

    def fill(self, folder):
        self.run("dd", "if=/dev/zero", f"of={folder}/ballast", "bs=64k", status=1)

    def mount_remote(self, folder, backing):
        """Serves `backing` at `folder` through FUSE. Returns the server."""
        if not shutil.which("bindfs"):
            pytest.skip("needs bindfs")
        folder.mkdir()
        backing.mkdir(exist_ok=True)
        command = [*self.prefix, "bindfs", "-f", "--no-allow-other", backing, folder]
        server = self.cleanup.enter_context(subprocess.Popen(command))
        self.cleanup.callback(server.kill)
        mounts = Path(f"/proc/{self.pid}/mounts")
        wait_until(lambda: server.poll() is not None or f" {folder} " in mounts.read_text())
        if server.returncode is not None:
            pytest.skip("needs permission to mount a FUSE file system")
        return server


@contextlib.contextmanager
def stalled(server):
    server.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.send_signal(signal.SIGCONT)


def holders_of(folder):
    """The processes that have a file open under it."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if any(os.readlink(link).startswith(f"{folder}/") for link in process.glob("fd/*")):
                found.add(int(process.name))
    return found


@contextlib.contextmanager
def busy_cores():
    hogs = [
        subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(2 * os.cpu_count())
    ]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


@contextlib.contextmanager
def private_node():
    script = "mount -t tmpfs -o size=2g none /dev/shm && echo ready && exec cat"
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with contextlib.ExitStack() as cleanup:
        holder = cleanup.enter_context(
            subprocess.Popen(["unshare", "-rm", "sh", "-c", script], **pipes)
        )
        if not holder.stdout.readline():
            pytest.skip("needs permission to mount a tmpfs in a private namespace")
        yield Node(holder.pid, cleanup)
