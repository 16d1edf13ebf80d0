"""PyTorch's process groups, with their names and global ranks, as the recorder's groups."""

from __future__ import annotations

import ctypes
import os
import weakref
from types import ModuleType
from typing import Any

from .recorder import GroupInfo, api, encode


class Groups:
    def __init__(self, c10d: ModuleType) -> None:
        self._c10d = c10d
        self._open: dict[tuple[str, str], tuple[weakref.ref[Any], int | None]] = {}
        os.register_at_fork(after_in_child=self._open.clear)

    def handle(self, name: str, backend: str, index: int, size: int) -> int | None:
        """None for a group that torch.distributed did not make: its global ranks are unknown."""
        if (name, backend) in self._open:
            return self._open[name, backend][1]
        world = self._c10d._world
        group = next((one for one, known in list(world.pg_names.items()) if known == name), None)
        places = world.pg_group_ranks.get(group, {})
        if len(places) != size or backend == "fake":
            return None
        description = getattr(group, "group_desc", "undefined")
        info = GroupInfo(
            size=ctypes.sizeof(GroupInfo),
            backend=encode(backend),
            name=encode(name),
            description=None if description == "undefined" else encode(description),
            ranks=(ctypes.c_int32 * size)(*sorted(places, key=places.get)),
            rank_count=size,
            own_index=index,
        )
        handle: int | None = api.ringside_group_open(info)
        self._open[name, backend] = weakref.ref(group), handle
        return handle

    def close_destroyed(self) -> None:
        for key, (group, handle) in list(self._open.items()):
            if group() not in self._c10d._world.pg_names:
                del self._open[key]
                api.ringside_group_close(handle)
