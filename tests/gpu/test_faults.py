"""One rank's fault is laid on that rank alone, while the job hangs and after it is killed."""

import os
import signal
from contextlib import suppress

import pytest

from hangs import diagnose, verdict_of, wait_until

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)

CULPRIT = 2


def has_hung(job):
    """Waits at the start count for nothing, so the ranks must be well into their work."""
    if len(list(job.recording.glob("*/catalog"))) < 4 or len(job.rows(CULPRIT)) < 12:
        return False
    return verdict_of(job.recording)[0] not in ("healthy", "interrupted")


@pytest.mark.parametrize("in_graph", [False, True], ids=["eager", "graph"])
@pytest.mark.parametrize("fault", ["raises", "leaves-early", "sleeps", "stuck-kernel"])
def test_the_culprit_alone_is_named(on_nccl, tmp_path, fault, in_graph):
    job = on_nccl.start(
        "gpu.training:with_fault", tmp_path, fault, CULPRIT, in_graph, ranks=4, limit_s=40
    )
    try:
        wait_until(lambda: has_hung(job))
        live = diagnose(job.recording)
    finally:
        for pid in job.pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        on_nccl.wait(job)
    print(live["answer"])
    assert live["culprits"] == [CULPRIT]
    assert verdict_of(job.recording)[1] == [CULPRIT]
