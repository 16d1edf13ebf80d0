"""Loads Ringside's PyTorch probe when a process imports torch.distributed, and not before.

Every Python process under `ringside run` loads this, so it imports nothing that is not loaded yet.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_FOLDER = os.path.dirname(os.path.abspath(__file__))
# The probe's function for each module, called once that has run.
_AWAITED = {"torch.distributed.distributed_c10d": "install"}
if os.environ.get("RINGSIDE_GPU"):
    _AWAITED["torch.autograd.profiler"] = "watch_profiler"


def _start_probe(awaited: "ModuleType") -> None:
    from importlib.util import module_from_spec, spec_from_file_location

    path = os.path.join(_FOLDER, "ringside_probe", "__init__.py")
    spec = spec_from_file_location("ringside_probe", path)
    if spec is None or spec.loader is None or awaited.__name__ not in _AWAITED:
        return
    try:
        if spec.name not in sys.modules:
            sys.modules[spec.name] = probe = module_from_spec(spec)
            spec.loader.exec_module(probe)
        getattr(sys.modules[spec.name], _AWAITED.pop(awaited.__name__))(awaited)
    except Exception as error:
        sys.stderr.write(f"ringside: PyTorch's calls are not recorded: {error!r}\n")


class _Loader:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _start_probe(module)


class _Finder:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in _AWAITED:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = getattr(finder, "find_spec", lambda *_: None)(name, path, target)
            if spec is not None:
                spec.loader = _Loader(spec.loader)
                return spec  # type: ignore[no-any-return]
        return None


def install() -> None:
    sys.meta_path.insert(0, _Finder())
