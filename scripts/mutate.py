"""Breaks the analysis in one way at a time, in a copy of the tree, and lists the breaks that pass.

$(scripts/venv test) scripts/mutate.py [NUMBER...]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FAULTS = "analysis/test_generated_faults.py"
LOSSES = "analysis/test_losses.py analysis/test_accounts.py"
REPORT = "analysis/test_report.py"
LONG = "analysis/test_long_jobs.py"
GOODPUT = "analysis/test_goodput.py -k generated"
LOGS = "import/test_logs.py -k 'not real_failure and not healthy_jobs'"
# The file under src/, its text, what replaces that, and the tests that should notice.
BREAKS = [
    ("analysis/losses.h", "WORTH_SHARE 0.05", "WORTH_SHARE 0.15", LOSSES),
    ("analysis/losses.h", "WORTH_SHARE 0.05", "WORTH_SHARE 0.005", LOSSES),
    ("analysis/losses/losses.c", "(1 - share) * result", "(1 - share / 2) * result", LOSSES),
    ("analysis/losses/losses.c", "!rs_losses_worst_fault(result) &&", "", LOSSES),
    (
        "analysis/losses/losses.c",
        "RS_COMPARE(b->share, a->share)",
        "RS_COMPARE(a->share, b->share)",
        LOSSES,
    ),
    ("analysis/losses/slow_steps.c", "PAUSE_SHARE 0.25", "PAUSE_SHARE 25", LOSSES),
    ("analysis/graph/graph.c", "first + (last - first >=", "first + 0 * (last - first >=", LOSSES),
    ("analysis/arrivals.h", "return arrival->last_ns;", "return op->start_ns;", REPORT),
    ("analysis/tables/by_step.c", "other.ns > kept->ns ||", "", REPORT),
    (
        "analysis/tables/by_collective.c",
        "row->algbw_gbs * rs_bus_factor(",
        "2 * row->algbw_gbs * rs_bus_factor(",
        REPORT,
    ),
    ("analysis/hangs/verdict.c", "!rs_judge_deadlock(hang) &&", "", FAULTS),
    ("analysis/hangs/verdict.c", "!rs_judge_deaths(hang) &&", "", FAULTS),
    (
        "analysis/hangs/verdict.c",
        "quiet_ns > hang->patience_ns",
        "false",
        "probes/test_witness.py -k never_healthy",
    ),
    ("analysis/hangs/logged_hangs.c", "!roll->has_ended || roll->nameless", "roll->nameless", LOGS),
    (
        "analysis/hangs/logged_failures.c",
        "said->is_fatal && rs_failure_of_error(said->text)",
        "rs_failure_of_error(said->text)",
        LOGS,
    ),
    ("analysis/tables/goodput.c", "host->attempts.count > 1", "true", GOODPUT),
    ("analysis/tables/goodput.c", "row->diagnosis.verdict != RS_VERDICT_HEALTHY", "false", GOODPUT),
    ("analysis/summary/losses.c", "straggler->share += own", "straggler->share = own", LONG),
    ("analysis/tables/by_collective.c", " || *first == RS_NONE", "", LONG),
    ("model/attempts.c", "2 * most_ops(", "2000 * most_ops(", GOODPUT),
]


def build(tree: Path) -> None:
    command = ["cmake", "--build", "build", "-j", str(len(os.sched_getaffinity(0)))]
    subprocess.run(command, cwd=tree, stdout=subprocess.DEVNULL, check=True)


def passes(tree: Path, name: str, old: str, new: str, tests: str) -> bool:
    path = tree / "src" / name
    text = path.read_text()
    if old not in text:
        sys.exit(f"src/{name} no longer has '{old}'; bring this script up to date")
    path.write_text(text.replace(old, new))
    build(tree)
    command = f"{sys.executable} -m pytest -xq {tests}"
    env = {**os.environ, "RINGSIDE_BUILD": str(tree / "build")}
    status = subprocess.run(
        command, shell=True, cwd=tree / "tests", env=env, capture_output=True, check=False
    ).returncode
    path.write_text(text)
    if status > 1:
        sys.exit(f"'{command}' ran no tests")
    return not status


def main() -> int:
    unnoticed = 0
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, "tree")
        shutil.copytree(ROOT, tree, ignore=shutil.ignore_patterns("build", ".*"))
        flags = ["-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS_DEBUG=-O1 -w"]
        subprocess.run(["cmake", "-B", "build", *flags], cwd=tree, capture_output=True, check=True)
        for number in map(int, sys.argv[1:] or map(str, range(len(BREAKS)))):
            name, old, new, tests = BREAKS[number]
            has_passed = passes(tree, name, old, new, tests)
            unnoticed += has_passed
            print(number, "UNNOTICED" if has_passed else "noticed", name, repr(old), flush=True)
    return 1 if unnoticed else 0


if __name__ == "__main__":
    sys.exit(main())
