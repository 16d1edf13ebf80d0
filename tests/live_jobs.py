"""Jobs that run until a test is done with them, and the metrics of a recording."""

import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager

from support import environment, ringside
from tapes import JOB, recording_into

HOSTILE = 'a"b\\\n\x1b[2J\x1b]0;x\x07\x9b\u202e\udcff字'


@contextmanager
def started(*command, env=None, **options):
    words = [str(word) for word in command]
    with subprocess.Popen(words, env=environment(**(env or {})), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def scripted(folder, *scripts, **variables):
    """A rank of ringside-job for each script, in one communicator."""
    with ExitStack() as stack:
        yield [
            stack.enter_context(
                started(
                    *(JOB, f"size={len(scripts)}", f"rank={rank}", "comms=1", *script.split()),
                    env=recording_into(folder, RANK=rank, WORLD_SIZE=len(scripts), **variables),
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    bufsize=0,
                )
            )
            for rank, script in enumerate(scripts)
        ]


def resume(process):
    """Lets it past the step `pause`."""
    process.stdin.write(b"\n")


@contextmanager
def training(launcher, folder, *names):
    """Real Gloo jobs of four ranks; see torch_paced.train_side_by_side()."""
    job = launcher.start("torch_paced:train_side_by_side", folder, *names, ranks=4 * len(names))
    try:
        yield job
    finally:
        for pid in job.pids:
            os.kill(pid, signal.SIGKILL)
        launcher.wait(job)


def parse_metrics(text):
    """Values by series, without the prefix and the label `recording`: 'ranks,state="alive"'."""
    pattern = r'^ringside_(\w+)\{recording="(?:[^"\\]|\\.)*"(.*)\} (\S+)$'
    return {name + labels: float(value) for name, labels, value in re.findall(pattern, text, re.M)}


def metrics_text(*words):
    return ringside("export", *words, "--format", "prometheus", "-o", "-").stdout


def metrics(*words):
    return parse_metrics(metrics_text(*words))
