"""Read Ringside's recordings, and mark steps and ranges in a job that it records."""

from ._installation import Error
from ._job import Job, load
from ._marks import range as range
from ._marks import set_step, step
from ._operations import Operations
from ._snapshot import Operation, Snapshot, snapshot
from ._variables import environment

# Without range, which `import *` would put in place of Python's own.
__all__ = [
    "Error",
    "Job",
    "Operation",
    "Operations",
    "Snapshot",
    "environment",
    "load",
    "set_step",
    "snapshot",
    "step",
]
