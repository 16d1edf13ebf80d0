"""
Growth with the input, by each function's instructions under valgrind. The count has no noise, and
shows a quadratic function in a small job, long before it would show in the time.
"""

import subprocess
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pytest

from generated import generate
from support import RINGSIDE, environment, ringside

GROWTH = 10
# Sorting grows a little faster than its input, and larger numbers print longer.
SLACK = 1.03
# Functions with less of the total are let off.
LEAST_SHARE = 0.001

GRID = {"tensor": 2, "pipeline": 2, "data": 2, "steps": 4, "microbatches": 2, "layers": 1}
# The setting that grows, with the smaller job's settings.
SHAPES = {
    "ranks": ("data", {"data": 32}),
    "steps": ("steps", {"steps": 60, "per_host": 4}),
    "stages": ("pipeline", {"pipeline": 32, "tensor": 1, "microbatches": 4}),
    "width": ("tensor", {"tensor": 32}),
}
FAULTS = ["absent", "interrupted", "died-inside", "died-between", "op-mismatch", "size-mismatch"]
FAULTS += ["size-mismatch-late", "deadlock", "link", "gpu", "first-call"]
TROUBLES = {fault: {"fault": fault} for fault in FAULTS} | {
    "late": {"straggler": "loader"},
    "moving": {"straggler": "host", "pattern": "moving"},
    "slow-gpu": {"straggler": "gpu"},
    "slow-link": {"straggler": "link", "net": "on"},
    "plugin-only": {"straggler": "host", "style": "plugin"},
    "gloo": {"fault": "absent", "aftermath": "timeout", "style": "gloo"},
    "all-to-all": {"all_to_all": "on"},
    "chained": {"chained": "on"},
    "restarted": {"fault": "absent", "restarted": "on", "wrap": "on"},
}
FORMATS = ["csv", "chrome", "perfetto", "prometheus", "flight-recorder"]
VERBS = {
    "text": "report JOB",
    "json": "report JOB --json",
    "html": "report JOB --html OUT",
    "diagnose": "diagnose JOB",
    "diff": "diff JOB JOB",
    "top": "top JOB",
} | {name: f"export JOB --format {name} -o OUT" for name in FORMATS}

SHORT = [("ranks", "absent", "perfetto"), ("ranks", "late", "json"), ("stages", "absent", "top")]
CASES = [
    (shape, trouble, verb) for shape in SHAPES for trouble in ("late", "absent") for verb in VERBS
]
# The page holds every analysis.
CASES += [(shape, trouble, "html") for shape in ("ranks", "steps") for trouble in TROUBLES]


def count_instructions(verb, folder):
    """By function."""
    counts = folder.with_suffix(".counts")
    places = {"JOB": folder, "OUT": folder.with_suffix(".out")}
    command = ["valgrind", "--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={counts}"]
    command += [RINGSIDE, *(places.get(word, word) for word in VERBS[verb].split())]
    done = subprocess.run(command, env=environment(), capture_output=True, check=False)
    assert done.returncode in ((0, 1) if verb == "diagnose" else (0,)), done.stderr
    found, function = Counter(), None
    for line in counts.read_text().splitlines():
        if line.startswith("fn="):
            function = line.removeprefix("fn=")
        elif line[:1].isdigit():
            found[function] += int(line.split()[1])
    return found


def grown_past(times, before, after):
    least = LEAST_SHARE * sum(after.values())
    return {name for name, count in before.items() if after[name] > max(times * count, least)}


def assert_grows_in_proportion(shape, trouble, verb, folder, seed):
    """Returns the growth for exactly ten times the operations."""
    growing, sizes = SHAPES[shape]
    settings = GRID | sizes | TROUBLES[trouble] | {"offset_ms": 50, "seed": seed}

    def measure(times):
        job = folder / str(times)
        generate(job, **settings | {growing: times * settings[growing]})
        # Not the number planted, which leaves out earlier attempts and includes lost logs.
        ops = ringside("export", job, "--format", "csv", "-o", "-").stdout.count("\n") - 1
        return ops, count_instructions(verb, job)

    (small_ops, small), (large_ops, large) = measure(1), measure(GROWTH)
    growth = large_ops / small_ops
    # A path that only the larger job takes looks steep too, but does not stay so.
    if steep := grown_past(2.5 * growth, small, large):
        assert not steep & grown_past(3, large, measure(2 * GROWTH)[1])
    times = sum(large.values()) / sum(small.values()) * GROWTH / growth
    assert times <= SLACK * GROWTH
    return times


@pytest.mark.parametrize(("shape", "trouble", "verb"), SHORT)
def test_no_function_outgrows_the_input(shape, trouble, verb, tmp_path, seed):
    assert_grows_in_proportion(shape, trouble, verb, tmp_path, seed)


def test_the_same_in_every_case(full_only, seed, figure):
    grown = {}
    for case in dict.fromkeys(CASES):
        print(*case)
        with TemporaryDirectory() as folder:
            grown[case] = assert_grows_in_proportion(*case, Path(folder), seed)
    over = {" ".join(case): round(times, 2) for case, times in grown.items() if times > GROWTH}
    figure(f"{len(grown)} cases, median {median(grown.values()):.2f} times; over ten: {over}")
