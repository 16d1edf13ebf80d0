"""`python -m ringside`: a real Dask cluster on loopback, and the history's tables in DuckDB."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import time

import duckdb
import pytest
from distributed import Client

from generated import generate
from support import BUILD, DATA, ROOT, environment, report, ringside, run

PACKAGE = {"PYTHONPATH": BUILD / "python"}
WINDOW = {"RINGSIDE_WINDOW": 20_000}


def module(*words, env=None, **options):
    return run(sys.executable, "-m", "ringside", *words, env=PACKAGE | (env or {}), **options)


@pytest.fixture(scope="module", params=["nccl", "plugin"])
def job(request, tmp_path_factory):
    """A folder of some dozens of windows, and its report by one process."""
    folder = tmp_path_factory.mktemp("job")
    generate(
        folder, steps=1500, tensor=2, data=4, per_host=4, style=request.param, straggler="host"
    )
    assert int(ringside("_windows", "plan", folder, env=WINDOW).stdout.split("\n")[0]) > 24
    return folder, json.loads(ringside("report", folder, "--json", env=WINDOW).stdout)


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, a client of it, and the two workers' processes."""
    file = tmp_path / "scheduler.json"
    common = ["--host", "127.0.0.1", "--scheduler-file", file, "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
    with contextlib.ExitStack() as stack:
        processes = []
        for role in ["scheduler", "--port", "0"], worker, worker:
            command = [sys.executable, "-m", "dask", *role, *common]
            processes.append(
                stack.enter_context(subprocess.Popen(command, env=environment(**PACKAGE)))
            )
            stack.callback(processes[-1].kill)
        client = stack.enter_context(Client(scheduler_file=str(file), timeout=60))
        client.wait_for_workers(2)
        yield client.scheduler.address, client, processes[1:]


def tasks_done(client):
    return client.run(lambda dask_worker: (os.getpid(), dask_worker.state.executed_count)).values()


@pytest.mark.parametrize("kills", [False, True], ids=["whole", "a-worker-is-killed"])
def test_two_workers_give_the_answer_of_one_process(job, cluster, kills):
    address, client, workers = cluster
    command = [sys.executable, "-m", "ringside", "report", job[0], "--scheduler", address]
    env = environment(**PACKAGE, **WINDOW)
    if kills:
        # It then cannot finish, so it surely dies with tasks in hand.
        workers[0].send_signal(signal.SIGSTOP)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as reader:
        while kills and not any(client.processing().values()) and reader.poll() is None:
            time.sleep(0.01)
        if kills:
            assert reader.poll() is None
            workers[0].kill()
        assert json.loads(reader.communicate()[0]) == job[1]
    assert kills or all(count for _, count in tasks_done(client))


def test_a_local_cluster_is_the_default(job):
    assert json.loads(module("report", job[0], "--workers", 2, env=WINDOW).stdout) == job[1]


def test_summaries_that_are_cut_short_are_refused(job):
    def task(*words, given=b""):
        command = [BUILD / "bin/ringside", "_windows", *words]
        env = environment(**WINDOW)
        return subprocess.run(command, input=given, env=env, capture_output=True, check=False)

    plan = task("plan", job[0]).stdout.split(b"\n", 1)[1]
    summaries = task("summarize", "0", "2", given=plan).stdout
    for result in (
        task("merge", job[0], given=summaries[:-5]),
        task("summarize", "0", "1", given=plan[:-5]),
    ):
        assert result.returncode == 2 and b"damaged or from another release" in result.stderr


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_documented_queries_answer_from_a_history(tmp_path, monkeypatch):
    history, size = tmp_path / "history", {"tensor": 2, "per_host": 2}
    planted = generate(tmp_path / "a", fault="died-between", **size)
    generate(tmp_path / "a", attempt=1, fault="died-between", **size)
    generate(tmp_path / "a", attempt=2, **size)
    generate(tmp_path / "b", attempt=5, steps=40, straggler="host", **size)
    jobs = tmp_path / "a", tmp_path / "b", DATA / "kineto/healthy"
    ids = [module("history", history, path).stdout.strip() for path in jobs]
    before = contents(history)
    (tmp_path / "a").rename(tmp_path / "moved")
    assert module("history", history, tmp_path / "moved", "--name", "a").stdout.strip() == ids[0]
    assert contents(history) == before and len(before) == 4 * len(set(ids)) == 12

    monkeypatch.chdir(tmp_path)
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/long-jobs.md").read_text(), re.S)
    hosts, causes = (duckdb.sql(query).fetchall() for query in queries)
    assert hosts[0][0] == f"node{planted['culprits'][0] // 2}" and hosts[0][1] >= 2
    restarted, slow = report(tmp_path / "moved"), report(tmp_path / "b")
    shares = {
        loss["kind"]: loss["share_pct"] / 100 for loss in restarted["losses"] + slow["losses"]
    }
    hours = {(kind, cause): gpu_hours for kind, cause, gpu_hours, *_ in causes}
    assert hours["restart", "signal"] == pytest.approx(
        4 * shares["restart"] * restarted["goodput"]["total_us"] / 3600e6, rel=0.01
    )
    assert hours["straggler", "straggler"] == pytest.approx(
        4 * shares["straggler"] * slow["accounts"]["total_us"] / 3600e6, rel=0.01
    )


def test_a_job_that_cannot_be_read_adds_nothing(tmp_path):
    said = module("history", tmp_path / "history", tmp_path / "nothing", status=2).stderr
    assert "nothing" in said and "Traceback" not in said and not list(tmp_path.iterdir())
