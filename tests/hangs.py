"""Ways to watch a job that hangs, and to ask about it."""

import json
import queue
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from support import RINGSIDE, ROOT, environment, ringside

PATIENCE_S = 100


def diagnose(*paths):
    result = ringside("diagnose", *paths, "--json", status=None)
    answer = json.loads(result.stdout)
    assert result.returncode == {"healthy": 0, "interrupted": 0, "unknown": 3}.get(
        answer["verdict"], 1
    )
    return answer


def verdict_of(*paths):
    answer = diagnose(*paths)
    return answer["verdict"], answer["culprits"]


def wait_until(condition, limit_s=PATIENCE_S):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_running(pid):
    """A killed process is a zombie while its last thread still holds its memory and its ring."""
    with suppress(OSError):
        state = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]
        return state != "Z" or len(list(Path(f"/proc/{pid}/task").iterdir())) > 1
    return False


def under_torchrun(python, fault, ranks):
    command = [python, "-m", "torch.distributed.run", "--nproc-per-node", ranks]
    command += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    return [*command, "--local-addr", "127.0.0.1", ROOT / "tests" / "faults.py", fault]


class Watched:
    """A `ringside run`, and the lines of its standard error so far."""

    def __init__(self, process):
        self.process, self.lines, self._coming = process, [], queue.Queue()
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def _read(self):
        for line in self.process.stderr:
            self._coming.put((time.time(), line))
        self._coming.put(None)

    def _next(self):
        item = self._coming.get(timeout=PATIENCE_S)
        self.lines += [item[1]] if item else []
        return item

    def wait_for(self, words):
        """Returns when the next line with these words came."""
        while item := self._next():
            if words in item[1]:
                return item[0]
        raise AssertionError("".join(self.lines))

    def finish(self, status):
        while self._next():
            pass
        assert self.process.wait() == status, "".join(self.lines)
        return "".join(self.lines)


@contextmanager
def watched(folder, *arguments, **variables):
    """Records into folder/recording."""
    with subprocess.Popen(
        [str(word) for word in (RINGSIDE, "run", "-o", folder / "recording", *arguments)],
        env=environment(**variables),
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        job = Watched(process)
        try:
            yield job
        finally:
            process.terminate()
            job.reader.join(PATIENCE_S)
