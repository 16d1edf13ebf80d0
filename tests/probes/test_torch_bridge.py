"""How the bridge is built and kept, with no rank waiting for it."""

import os
import sys
import time

import pytest

from hangs import wait_until
from support import BUILD, ringside, run
from torch_jobs import python_with

SITE = BUILD / "lib" / "ringside" / "site"


@pytest.fixture(scope="session")
def library(launcher, tmp_path_factory):
    """This PyTorch's bridge from the usual cache, as a compiler made it."""
    code = "from ringside_probe.build import BridgeRequest; import sys; "
    code += "open(sys.argv[1], 'wb').write(BridgeRequest().outcome)"
    path = tmp_path_factory.mktemp("bridge") / "bridge.so"
    run(launcher.python, "-c", f"import sys; sys.path.append('{SITE}'); {code}", path)
    return path


@pytest.fixture
def slow(library, tmp_path):
    """The variables of an empty cache, and of a compiler that ends once `go` exists."""
    compiler = tmp_path / "compiler"
    compiler.write_text(
        f"#!/bin/sh\necho run >>{tmp_path}/runs\nuntil [ -e {tmp_path}/go ]; do sleep 0.1; done\n"
        f'for word; do case $word in -o*) cp {library} "${{word#-o}}";; esac; done\n'
    )
    compiler.chmod(0o755)
    yield {"RINGSIDE_CACHE": tmp_path / "cache", "CXX": compiler}
    (tmp_path / "go").touch()


def one_barrier(launcher, folder, env, case="one_barrier"):
    return launcher.run(f"torch_cases:{case}", folder, ranks=3, env=env, skips_teardown=True)


def sources(job):
    return {row["source"] for row in job.rows()}


def finish_build(tmp_path):
    (tmp_path / "go").touch()
    wait_until(lambda: any(tmp_path.glob("*/bridge-*.so")))
    wait_until(lambda: not any(tmp_path.glob("*/*.building")))
    return next(tmp_path.glob("*/bridge-*.so"))


def test_no_rank_waits_and_one_builds_though_home_cannot_be_written(launcher, slow, tmp_path):
    (tmp_path / "home").touch()  # stops root too, which permissions do not
    env = slow | {"RINGSIDE_CACHE": "", "HOME": tmp_path / "home", "XDG_CACHE_HOME": ""}
    env["TMPDIR"] = tmp_path
    first = one_barrier(launcher, tmp_path / "first", env)
    assert (sources(first), first.values()) == ({"approximate"}, ["no child"] * 3)
    finish_build(tmp_path)
    second = one_barrier(launcher, tmp_path / "second", env)
    assert sources(second) == {"host"}
    assert first.warnings(0) + second.warnings(0) == []
    assert (tmp_path / "runs").read_text() == "run\n"


def test_the_change_to_the_bridge_loses_no_count(launcher, slow, tmp_path):
    flag = str(tmp_path / "go")
    job = launcher.run("torch_cases:until_the_bridge_comes", tmp_path / "job", flag, env=slow)
    for rank, rounds in enumerate(job.values()):
        rows = job.rows(rank)
        assert [row["seq"] for row in rows if row["peer"] is None] == [*range(1, rounds + 2)]
        messages = [(row["seq"], row["source"]) for row in rows if row["peer"] is not None]
        assert messages == [(1, "late_wait"), (2, "host")]
        assert {row["state"] for row in rows} == {"done"}
        assert job.spans(rank, "range").count("round") == rounds
        assert job.warnings(rank) == [] and "Overriding" not in job.output(rank)


@pytest.mark.parametrize("harm", ["cut", "stale lock"])
def test_what_an_earlier_job_left_is_built_again(launcher, slow, tmp_path, harm):
    one_barrier(launcher, tmp_path / "first", slow)
    path = finish_build(tmp_path)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    if harm == "stale lock":
        path.with_suffix(".building").mkdir()
        os.utime(path.with_suffix(".building"), (time.time() - 60,) * 2)
    assert len(one_barrier(launcher, tmp_path / "second", slow).rows()) == 3
    wait_until(lambda: path.read_bytes() == whole)


def test_an_unknown_version_is_recorded_once_it_has_passed_its_trial(launcher, slow, tmp_path):
    if launcher.python != python_with("torch-latest"):
        pytest.skip("the trial is slow, and one version shows it")
    first = one_barrier(launcher, tmp_path / "first", slow, "one_barrier_of_an_unknown_version")
    assert "for the next job" in first.warnings(0)[0]
    finish_build(tmp_path)
    job = launcher.run("torch_cases:unknown_version", tmp_path / "second", env=slow)
    assert len(job.warnings(0)) == 1 and "99.0.0" in job.warnings(0)[0]
    job.assert_as_expected(ignore_other_sites=True)


@pytest.mark.parametrize(
    ("python", "status", "words"),
    [(sys.executable, 1, "has no PyTorch"), ("/nonexistent", 2, "--python")],
)
def test_build_bridge_names_a_python_that_will_not_do(python, status, words):
    assert words in ringside("build-bridge", "--python", python, status=status).stderr
