import signal

import pytest

from support import RINGSIDE, ROOT

pytest.register_assert_rewrite("nccl_jobs", "pages", "running_jobs", "torch_jobs", "tutorial")
from torch_jobs import VERSIONS, Launcher, python_with  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run tests/stress at full size")
    parser.addoption("--seed", type=int, default=1, help="the seed of tests/stress")
    parser.addoption(
        "--nccl", action="append", default=[], help="a libnccl.so.2 for tests/gpu to run on"
    )


def pytest_sessionstart():
    if not RINGSIDE.exists():
        pytest.exit(f"{RINGSIDE} is missing: run 'make test', or set RINGSIDE_BUILD")
    # Under `nohup` or `&` these are ignored. Unlike that, a handler does not pass to what we test.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds data we may not redistribute."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip(f"needs the data in {folder}")
    return folder


@pytest.fixture(scope="session", params=VERSIONS)
def launcher(request, tmp_path_factory):
    """Runs recorded PyTorch jobs. A test that uses it runs once for each version."""
    with Launcher(python_with(request.param), tmp_path_factory.mktemp("launcher")) as started:
        yield started
