"""Each test here has a short form for `make test`, and a full one for `make stress`."""

from pathlib import Path

import pytest

from private_node import private_node

FULL_TIMEOUT_S = 3600


def pytest_collection_modifyitems(config, items):
    for item in items:
        if config.getoption("full") and Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.timeout(FULL_TIMEOUT_S))


def pytest_terminal_summary(terminalreporter, config):
    if not config.getoption("full"):
        return
    terminalreporter.section(f"figures, with seed {config.getoption('seed')}")
    for outcome in ("passed", "failed"):
        for result in terminalreporter.stats.get(outcome, []):
            for name, text in result.user_properties:
                if name == "figure":
                    terminalreporter.line(f"{result.head_line}: {text}")


@pytest.fixture(scope="session")
def full(pytestconfig):
    """Whether to run at full size."""
    return pytestconfig.getoption("full")


@pytest.fixture(scope="session")
def full_only(full):
    """Skips a test that has no short form."""
    if not full:
        pytest.skip("runs in 'make stress'")


@pytest.fixture(scope="session")
def seed(pytestconfig):
    return pytestconfig.getoption("seed")


@pytest.fixture
def figure(request):
    """Takes a line of text that the full form prints at its end."""
    return lambda text: request.node.user_properties.append(("figure", text))


@pytest.fixture
def node():
    with private_node() as made:
        yield made
