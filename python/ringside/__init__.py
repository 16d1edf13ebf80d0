"""Read Ringside's recordings, and mark steps and ranges in a job that it records."""

from ._installation import Error
from ._job import Job, load
from ._marks import range, step
from ._operations import Operations
from ._snapshot import Operation, Snapshot, snapshot

__all__ = [
    "Error",
    "Job",
    "Operation",
    "Operations",
    "Snapshot",
    "load",
    "range",
    "snapshot",
    "step",
]
