"""A recording's spans, as its timeline shows them, and overlap worked out independently."""

import json
from collections import Counter

from support import ringside


def spans_of(recording, *kinds, rank=0):
    """Chrome events of those kinds, by start. Times are microseconds."""
    text = ringside("export", recording, "--format", "chrome", "-o", "-").stdout
    events = json.loads(text)["traceEvents"]
    found = [e for e in events if e.get("cat") in kinds and e["pid"] == rank + 1]
    return sorted(found, key=lambda event: event["ts"])


def is_open(span):
    return "in_flight" in span["args"]


def kernels(folder, rank=0):
    """How many compute kernels have each name, finished and open."""
    return Counter((span["name"], is_open(span)) for span in spans_of(folder, "kernel", rank=rank))


def covered(intervals):
    """The length of their union."""
    total, reached = 0, float("-inf")
    for start, end in sorted(intervals):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def overlap_of(compute, comm):
    return covered(compute) + covered(comm) - covered(compute + comm)
