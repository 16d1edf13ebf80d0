import sys
from pathlib import Path

import pytest

from gpu.sharing import transport_for
from torch_jobs import Launcher


def pytest_generate_tests(metafunc):
    if "nccl" in metafunc.fixturenames:
        libraries = [str(Path(path).absolute()) for path in metafunc.config.getoption("nccl")]
        names = [Path(path).name for path in libraries]
        metafunc.parametrize("nccl", libraries or [None], ids=names or ["own"], scope="session")


@pytest.fixture(scope="session")
def on_nccl(nccl, tmp_path_factory):
    """A launcher for each library that `--nccl` names, or for PyTorch's own."""
    modules = ["torch", "torch._dynamo", "gpu.training", "gpu.witness_cases"]
    folder = tmp_path_factory.mktemp("launcher")
    with Launcher(
        sys.executable, folder, env=transport_for(nccl), modules=modules, nccl=nccl
    ) as launcher:
        yield launcher
