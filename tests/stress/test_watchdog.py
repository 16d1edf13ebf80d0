"""`--kill-on-hang` ends every planted hang, and no legal program, on real Gloo."""

import pytest

from torch_jobs import Launcher, python_with

AT_ONCE = 8


@pytest.fixture(scope="module")
def latest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launcher")
    with Launcher(python_with("torch-latest"), folder, modules=["legal_programs"]) as launcher:
        yield launcher


@pytest.mark.parametrize("watcher", ["bridge", "python"])
@pytest.mark.parametrize(("hangs", "count", "status"), [(False, 500, 0), (True, 100, 124)])
def test_only_hangs_are_ended(latest, tmp_path, full, seed, figure, watcher, hangs, count, status):
    first = 10_000 * seed + 5000 * (watcher == "python")
    seeds = [*range(first, first + (count if full else AT_ONCE))]
    env = {"CXX": "/nonexistent", "RINGSIDE_CACHE": tmp_path} if watcher == "python" else {}
    job = latest.run(
        "legal_programs:statuses", tmp_path, seeds, hangs, AT_ONCE, ranks=1, env=env, limit_s=3000
    )
    assert job.values()[0] == {str(seed): status for seed in seeds}
    figure(f"{len(seeds)} programs, and {'all' if hangs else 'none'} ended")
