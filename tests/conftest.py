import pytest

from support import RINGSIDE, ROOT


def pytest_sessionstart():
    if not RINGSIDE.exists():
        pytest.exit(f"{RINGSIDE} is missing: run 'make test', or set RINGSIDE_BUILD")


@pytest.fixture(scope="session")
def shared():
    """The folder beside the checkout that holds data we may not redistribute."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip(f"needs the data in {folder}")
    return folder
