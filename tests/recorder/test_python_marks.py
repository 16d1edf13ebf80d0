"""ringside.step(), range() and snapshot() inside a job."""

import json
import shutil
import sys

import pytest

from support import BUILD, PLUGIN, ringside, run
from torch_jobs import recording_variables

PACKAGE = {"PYTHONPATH": BUILD / "python"}
MARKS = """
import asyncio, json, ringside

@ringside.range("call")
def recurse(depth):
    "Kept."
    return recurse(depth - 1) if depth else 7

@ringside.range("awaited")
async def wait():
    await asyncio.sleep(0.02)

@ringside.range("iterated")
def count():
    yield from range(2)

assert (recurse(1), recurse.__doc__, list(count())) == (7, "Kept.", [0, 1])
asyncio.run(wait())
try:
    with ringside.range("failed \\udcff"):
        raise KeyError
except KeyError:
    ringside.step()
taken = ringside.snapshot()
copies = {line.split()[-1] for line in open("/proc/self/maps") if "libnccl-profiler" in line}
print(json.dumps([taken.processes, sorted(copies)]))
"""


def test_nothing_happens_when_not_recording(tmp_path):
    result = run(sys.executable, "-c", MARKS, env=PACKAGE, cwd=tmp_path)
    assert (json.loads(result.stdout), result.stderr) == ([0, []], "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("plugin", [None, "libanother.so"])
def test_marks_reach_the_recorder_of_the_installation_that_runs_the_job(tmp_path, plugin):
    other, folder = tmp_path / "other", tmp_path / "recording"
    run("cmake", "--install", BUILD, "--prefix", other)
    own = [f"NCCL_PROFILER_PLUGIN={plugin}"] if plugin else []
    command = ["env", "RANK=0", *own, sys.executable, "-c", MARKS]
    result = run(other / "bin/ringside", "run", "-o", folder, *command, env=PACKAGE)
    assert json.loads(result.stdout) == [1, [str(other / "lib" / PLUGIN.name)]]

    timeline = json.loads(ringside("export", folder, "--format", "chrome", "-o", "-").stdout)
    ranges = [event for event in timeline["traceEvents"] if event.get("cat") == "range"]
    names = ["awaited", "call", "call", "failed \\udcff", "iterated"]
    assert sorted(event["name"] for event in ranges) == names
    assert next(event["dur"] for event in ranges if event["name"] == "awaited") >= 20_000


def test_a_missing_recorder_costs_one_warning(tmp_path):
    shutil.copytree(BUILD / "python", tmp_path, dirs_exist_ok=True)
    script = "import ringside\nfor _ in range(3):\n  with ringside.range('a'): ringside.step()"
    result = run(sys.executable, "-c", script, env={"RINGSIDE_DIR": "r"}, cwd=tmp_path)
    assert result.stderr.count("steps and ranges are not recorded") == 1


def test_a_folder_that_cannot_be_written_leaves_the_job_alone(tmp_path):
    env = recording_variables("/dev/null/recording") | PACKAGE
    assert json.loads(run(sys.executable, "-c", MARKS, env=env).stdout)[0] == 0


def steps_of(job):
    return [(step["step"], step["ranks"], step["ops"]) for step in job.report["steps"]]


@pytest.mark.parametrize(
    ("marker", "place", "updates"),
    [("python", "after", 1), ("python", "before", 1), ("c", "after", 3)],
)
def test_own_steps_replace_the_optimizers(launcher, tmp_path, marker, place, updates):
    job = launcher.run("marking_cases:own_steps", tmp_path, marker, place, updates)
    assert steps_of(job) == [(n, 2, updates) for n in range(3)]


def test_compiled_code_keeps_its_graphs_and_marks_nothing(launcher, tmp_path):
    job = launcher.run("marking_cases:compiled", tmp_path, ranks=1)
    assert job.values() == [3]
    assert steps_of(job) == [(n, 1, 1) for n in range(3)]
    ours = {"outside", "inside", "decorated", "late"}
    assert [name for name in job.spans(0, "range") if name in ours] == ["outside"] * 3


def test_helpers_do_not_become_ranks(launcher, tmp_path):
    job = launcher.run("marking_cases:ranges_in_workers", tmp_path)
    assert [(rank["rank"], rank["ops"]) for rank in job.report["ranks"]] == [(0, 3), (1, 3)]
    assert steps_of(job) == [(n, 2, 1) for n in range(3)]
    (warning,) = job.report["warnings"]
    assert "left out for 2 of the processes" in warning["message"]
    assert len(list(job.recording.iterdir())) == 4
    assert "Verdict: healthy" in ringside("diagnose", job.recording).stdout
