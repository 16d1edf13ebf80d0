"""Python stacks, from real interpreters of each version."""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from hangs import is_running, wait_until, watched
from running_jobs import files_in
from support import ROOT, ringside, run, warning_codes

JOB = ROOT / "tests" / "sampled_job.py"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]


def interpreter(version):
    found = run(ROOT / "scripts" / "python", version, status=None, timeout=600)
    if found.returncode:
        pytest.skip(f"needs Python {version}, or micromamba to install it")
    return found.stdout.strip()


@pytest.fixture(scope="module", params=VERSIONS)
def python(request):
    return interpreter(request.param)


def line_with(words):
    return next(n for n, line in enumerate(JOB.read_text().splitlines(), 1) if words in line)


def stacks(recording):
    result = ringside("stacks", recording, "--json", status=None)
    return json.loads(result.stdout)["stacks"] if result.stdout else []


def main_stack(recording):
    return next((stack for stack in stacks(recording) if stack["thread"] == "main"), {"frames": []})


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


@contextmanager
def then_killed(folder, python, function, *options):
    """Gives the recording of a live job. Afterwards SIGKILL has ended it, and `run` first."""
    with watched(folder, *options, "--", python, JOB, function) as job:
        wait_until(lambda: any(folder.glob("ready-*")))
        pid = int(next(folder.glob("ready-*")).name.split("-")[1])
        try:
            yield folder / "recording"
        finally:
            job.process.kill()
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: not is_running(pid))


def test_a_rank_that_holds_the_gil_in_c_is_placed_after_sigkill(tmp_path, python):
    with then_killed(tmp_path, python, "nested") as recording:
        wait_until(lambda: main_stack(recording).get("system_call") == "pause")
    stack = main_stack(recording)
    assert stack["frames"][0] == {
        "file": str(JOB),
        "line": line_with("the line that holds it"),
        "function": "hold_the_gil",
    }
    callers = [name for name in functions(stack) if name != "<listcomp>"]
    assert callers == ["hold_the_gil", "étape", "nested", "<module>"]
    assert stack["frames"][-1]["line"] == line_with("globals()")
    assert not any(b"hunter2" in path.read_bytes() for path in files_in(recording))


def test_an_exception_is_kept_while_its_finally_hangs(tmp_path, python):
    with then_killed(tmp_path, python, "hang_in_finally") as recording:
        wait_until(lambda: any(b"no such layer" in p.read_bytes() for p in files_in(recording)))
    kept = b"".join(path.read_bytes() for path in files_in(recording))
    assert b"KeyError: no such layer at https://**********@store/x?***" in kept
    assert b"hunter2" not in kept


def test_a_blocked_thread_names_its_call_and_file(tmp_path):
    with then_killed(tmp_path, interpreter("3.11"), "read_a_pipe") as recording:
        wait_until(lambda: main_stack(recording).get("waits_on"))
        text = ringside("stacks", recording).stdout
    assert f"the system call read, on {tmp_path}/pipe" in text
    assert f"read_a_pipe ({JOB}:{line_with('os.read')})" in text
    assert "another thread" in text


def test_a_very_deep_stack_keeps_its_innermost_frames(tmp_path):
    with then_killed(tmp_path, interpreter("3.11"), "recurse") as recording:
        wait_until(lambda: "hold_the_gil" in functions(main_stack(recording)))
    assert functions(main_stack(recording))[:3] == ["hold_the_gil", "recurse", "recurse"]


def test_code_and_threads_that_come_and_go_harm_nothing(tmp_path):
    def churn(version):
        ringside("run", "-o", tmp_path / version, "--", interpreter(version), JOB, "churn", 5)
        return ringside("export", tmp_path / version, "--format", "chrome", "-o", "-").stdout

    with ThreadPoolExecutor(len(VERSIONS)) as pool:
        for trace in pool.map(churn, VERSIONS):
            assert "churn (sampled_job.py:" in trace
            # A torn read would pair one function's name with another's file.
            assert all(a == b for a, b in re.findall(r"f(\d+) \(made(\d+)\.py", trace))


def test_an_unknown_python_is_not_sampled(tmp_path):
    said = ringside("run", "-o", tmp_path, "--", interpreter("3.8"), JOB, "churn", 0.5).stderr
    assert "3.9 to 3.14" in said
    found = json.loads(ringside("stacks", tmp_path, "--json").stdout)
    assert (found["stacks"], "no-stacks" in warning_codes(found)) == ([], True)


def test_sampling_can_be_turned_off(tmp_path):
    ringside("run", "-o", tmp_path, "--samples", "off", "--", interpreter("3.11"), JOB, "churn", 1)
    assert stacks(tmp_path) == []
