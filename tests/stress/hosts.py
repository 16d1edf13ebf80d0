"""Hosts made of namespaces: each has a name, an address, a boot, clocks and a folder of its own.

Their links meet at a bridge inside one more namespace, so no packet reaches anything else.
"""

import os
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

from support import run

_UNSHARE = ["unshare", *([] if os.geteuid() == 0 else ["--map-root-user"]), "--net", "--mount"]
_PRIVATE_NAMES = "mount -t tmpfs none /run"  # `ip netns` keeps its names there


def libfaketime():
    return next(Path("/usr").glob("lib*/*/faketime/libfaketimeMT.so.1"), None)


def why_not():
    """What this machine lacks for them, or None."""
    trial = (
        f"{_PRIVATE_NAMES} && ip netns add a && ip link add type veth && ip link add type bridge"
    )
    result = run(*_UNSHARE, "--uts", "--time", "--fork", "sh", "-c", trial, status=None)
    if result.returncode:
        return f"cannot make namespaces and links here: {result.stderr.strip()}"
    return None if libfaketime() else "needs libfaketime"


class Network:
    def __init__(self, holder, folder):
        user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        self.inside = ["nsenter", "--target", holder, *user, "--net", "--mount"]
        self.folder = folder
        self.ip("link add switch type bridge", "link set switch up")

    def ip(self, *lines, host=None):
        place = ["-n", host] if host else []
        run(*self.inside, "ip", *place, "-batch", "-", input="\n".join(lines))

    def add_host(self, name, number, ahead_s):
        """Returns the words that run a command there."""
        self.ip(
            f"netns add {name}",
            f"link add {name} type veth peer name eth0 netns {name}",
            f"link set {name} master switch up",
        )
        address = f"address add 192.0.2.{number + 1}/24 dev eth0"
        self.ip(address, "link set eth0 up", "link set lo up", host=name)
        boot = self.folder / f"boot-{name}"
        boot.write_text(f"{uuid.uuid4()}\n")
        become = 'hostname "$0" && mount --bind "$1" /proc/sys/kernel/random/boot_id && shift'
        return [
            *(*self.inside, "ip", "netns", "exec", name),
            *("unshare", "--uts", "--time", "--monotonic", 1000 * (number + 1)),
            *("sh", "-c", f'{become} && exec "$@"', name, boot),
            *("env", f"LD_PRELOAD={libfaketime()}", f"FAKETIME={ahead_s:+f}"),
            *("FAKETIME_DONT_FAKE_MONOTONIC=1", "NO_FAKE_STAT=1", "GLOO_SOCKET_IFNAME=eth0"),
        ]

    def cut(self, name):
        """Packets vanish, and the host is not told."""
        self.ip(f"link set {name} nomaster")

    def mend(self, name):
        self.ip(f"link set {name} master switch")


@contextmanager
def network(folder):
    command = [*_UNSHARE, "sh", "-c", f"{_PRIVATE_NAMES} && echo ready && exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield Network(holder.pid, folder)
