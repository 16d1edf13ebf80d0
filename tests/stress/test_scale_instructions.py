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
from support import RINGSIDE, environment

GROWTH = 10
# Sorting grows a little faster than its input, and larger numbers print longer.
SLACK = 1.03
# A quadratic function grows about ten times more than the input. Tiny ones are let off.
FUNCTION_SLACK, LEAST_SHARE = 4, 0.001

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


def assert_grows_in_proportion(shape, trouble, verb, folder, seed):
    """Returns the growth for exactly ten times the operations."""
    growing, sizes = SHAPES[shape]
    settings = GRID | sizes | TROUBLES[trouble] | {"offset_ms": 50, "seed": seed}
    small_ops = generate(folder / "small", **settings)["ops"]
    settings[growing] *= GROWTH
    growth = generate(folder / "large", **settings)["ops"] / small_ops
    small, large = (count_instructions(verb, folder / name) for name in ("small", "large"))
    total = sum(large.values())
    steep = {
        function: round(large[function] / count)
        for function, count in small.items()
        if large[function] > max(FUNCTION_SLACK * growth * count, LEAST_SHARE * total)
    }
    assert not steep
    assert total / sum(small.values()) <= SLACK * growth
    return total / sum(small.values()) * GROWTH / growth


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
