"""Real PyTorch jobs of several ranks, without paying for `import torch` in each.

    job = launcher.run("torch_cases:ddp", tmp_path, ranks=2)

runs that function in every rank; see torch_rank.py for what it may use. The `launcher` fixture
gives a Launcher for each PyTorch version. start() and wait() let a test look at a live job.
"""

import functools
import json
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import ROOT, environment, report, ringside
from tapes import rows_of

VERSIONS = ["torch-latest", "torch-2.5"]
LOOPBACK = dict(
    line.split("=") for line in (ROOT / "tests/gpu/loopback.env").read_text().splitlines()
)


@functools.cache
def python_with(version):
    """The interpreter for requirements/VERSION.txt, installed on first use."""
    command = [ROOT / "scripts" / "venv", version]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


@functools.cache
def build_bridge(python):
    """Otherwise a first job would be watched from Python."""
    ringside("build-bridge", "--python", python, timeout=600)


def recording_variables(folder, *options):
    """What `ringside env` prints."""
    words = shlex.split(ringside("env", "-o", folder, *options).stdout)
    return dict(word.split("=", 1) for word in words if word != "export")


@dataclass
class Job:
    folder: Path
    pids: list
    statuses: list = None  # negative for a signal

    @property
    def recording(self):
        return self.folder / "recording"

    @functools.cached_property
    def report(self):
        return report(self.recording)

    def rows(self, rank=None):
        return rows_of(self.recording, rank)

    def spans(self, rank, kind):
        """The names of a rank's spans of one kind, from the timeline."""
        text = ringside("export", self.recording, "--format", "chrome", "-o", "-").stdout
        events = json.loads(text)["traceEvents"]
        pids = sorted({event["pid"] for event in events if "cat" in event})
        return [e["name"] for e in events if e.get("cat") == kind and e["pid"] == pids[rank]]

    def output(self, rank):
        return (self.folder / f"output-{rank}.txt").read_text()

    def warnings(self, rank):
        return [line for line in self.output(rank).splitlines() if line.startswith("ringside: ")]

    def result(self, rank):
        return json.loads((self.folder / f"result-{rank}.json").read_text())

    def values(self):
        """What the function returned on each rank."""
        return [self.result(rank)["value"] for rank in range(len(self.pids))]

    def assert_as_expected(self, ignore_other_sites=False):
        """Each rank recorded what it said it would, in order."""
        for rank in range(len(self.pids)):
            expected = self.result(rank)["expected"]
            keys = ("op", "bytes", "group", "peer", "site")
            found = [[row[key] for key in keys] for row in self.rows(rank)]
            if ignore_other_sites:
                found = [row for row in found if row[-1] in {e[-1] for e in expected}]
            assert expected and found == expected


class Launcher:
    """Runs one job at a time. A rank that outlives its limit ends by SIGALRM."""

    def __init__(self, python, folder, recorded=True, env=None, prefix=(), modules=(), nccl=None):
        self.python, self.recorded = python, recorded
        if recorded:
            build_bridge(python)
        variables = recording_variables(folder) if recorded else {}
        if nccl:
            variables["LD_PRELOAD"] = f"{variables.get('LD_PRELOAD', '')} {nccl}".strip()
        self.server = subprocess.Popen(
            [*map(str, prefix), python, ROOT / "tests" / "torch_server.py", *modules],
            env=environment(**LOOPBACK, **variables, **(env or {})),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.communicate()

    def start(
        self, function, folder, *arguments, ranks=2, env=None, limit_s=150, skips_teardown=False
    ):
        folder.mkdir(exist_ok=True)
        variables = recording_variables(folder / "recording") if self.recorded else {}
        request = {
            "job": function,
            "arguments": arguments,
            "folder": str(folder),
            "ranks": ranks,
            "env": variables | {name: str(value) for name, value in (env or {}).items()},
            "limit_s": limit_s,
            "skips_teardown": skips_teardown,
        }
        print(json.dumps(request), file=self.server.stdin, flush=True)
        return Job(folder, json.loads(self.server.stdout.readline()))

    def wait(self, job):
        job.statuses = json.loads(self.server.stdout.readline())
        return job

    def run(self, *arguments, may_fail=False, **options):
        job = self.wait(self.start(*arguments, **options))
        for rank, status in enumerate(job.statuses):
            assert may_fail or status == 0, (job.statuses, job.output(rank))
        return job


def run_script(python, folder, *arguments, **options):
    """A fresh interpreter under `ringside run`, for what must happen at start-up."""
    env = LOOPBACK | options.pop("env", {})
    return ringside("run", "-o", folder, "--", python, *arguments, env=env, **options)
