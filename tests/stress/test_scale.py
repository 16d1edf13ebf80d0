"""Every verb on a job and on one ten times its size: right, in proportionate time and memory."""

import contextlib
import json
import mmap
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import pytest

from generated import generate
from support import RINGSIDE, environment

GRID = {"tensor": 4, "pipeline": 4, "microbatches": 8, "layers": 3, "overlap": "on"}
TROUBLE = {"offset_ms": 50, "drift_ppm": 20, "straggler": "loader", "delay_us": 50_000}
# The setting that grows, with the smaller job's settings in the full form and in the short one.
SHAPES = {
    "steps": ("steps", {"data": 4, "steps": 1020}, {"data": 2, "steps": 4}),
    "ranks": ("data", {"data": 320, "steps": 13}, {"data": 2, "steps": 4}),
}
HANG = GRID | {"tensor": 8, "pipeline": 8, "data": 256, "steps": 28, "fault": "absent"}
GROWTH = 10
# One run of a shared machine may differ from the next by this much.
TIME_SLACK, MEMORY_SLACK = 1.3, 1.1
SMALL_RUNS_A_SIDE = 2
PIECE_BYTES = 1 << 20


class Job(NamedTuple):
    folder: Path
    truth: dict


class Run(NamedTuple):
    text: str  # of an export, only the start
    size: int
    lines: int
    user_s: float
    kernel_s: float
    peak_bytes: float


def measure(name, job, *arguments, status=0):
    """Output goes through a pipe, as a timeline may not fit on the disk."""
    # A direct child's peak memory would start from this process's own.
    tools = ["time", "-f", "%U %S %M"]
    command = [str(word) for word in (*tools, RINGSIDE, name, job.folder, *arguments)]
    kept, size, lines = [], 0, 0
    with tempfile.TemporaryFile() as errors:
        options = {"env": environment(), "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen(command, pipesize=PIECE_BYTES, **options) as verb:
            while piece := verb.stdout.read(PIECE_BYTES):
                kept += [piece] if name != "export" or not kept else []
                size += len(piece)
                lines += piece.count(b"\n")
        errors.seek(0)
        said = errors.read()
    assert verb.returncode == status, said
    user_s, kernel_s, peak_kib = map(float, said.split()[-3:])
    text = b"".join(kept).decode(errors="replace")
    return Run(text, size, lines, max(user_s, 0.01), kernel_s, peak_kib * 1024)


def report_text(job):
    result = measure("report", job)
    assert f"{job.truth['ranks']} ranks" in result.text
    return result


def report_json(job):
    result = measure("report", job, "--json")
    found = json.loads(result.text)
    assert len(found["ranks"]) == job.truth["ranks"]
    assert sum(rank["ops"] for rank in found["ranks"]) == job.truth["ops"]
    assert [late["rank"] for late in found["stragglers"]] == [job.truth["stragglers"][0]["rank"]]
    return result


def report_html(job):
    page = job.folder.with_suffix(".html")
    result = measure("report", job, "--html", page)
    assert page.read_text().rstrip().endswith("</html>")
    return result


def diagnose(job):
    result = measure("diagnose", job, "--json", status=int(bool(job.truth["culprits"])))
    found = json.loads(result.text)
    assert (found["verdict"], found["culprits"]) == (job.truth["verdict"], job.truth["culprits"])
    return result


def diff(job):
    result = measure("diff", job, job.folder, "--json")
    assert json.loads(result.text)["schema"] == 1
    return result


def top(job):
    result = measure("top", job)
    assert f"{job.truth['ranks']} ranks" in result.text
    return result


def export(job, name, target="-"):
    return measure("export", job, "--format", name, "-o", target)


def export_csv(job):
    result = export(job, "csv")
    assert result.lines == job.truth["ops"] + 1
    return result


def export_chrome(job):
    result = export(job, "chrome")
    assert result.lines > job.truth["ops"]
    return result


def export_perfetto(job):
    result = export(job, "perfetto")
    assert result.size > 10 * job.truth["ops"]
    return result


def export_prometheus(job):
    result = export(job, "prometheus")
    assert "ringside_" in result.text
    return result


def export_flight_recorder(job):
    """Dumps are removed as they come: those of the larger job would take up to 50 GB."""
    dumps, count = job.folder.with_suffix(".dumps"), 0
    with ThreadPoolExecutor(1) as pool:
        exporting, is_over = pool.submit(export, job, "flight-recorder", dumps), False
        while not is_over:
            is_over = bool(wait([exporting], timeout=1).done)
            for dump in list(dumps.glob("trace_*")):
                dump.unlink()
                count += 1
    assert count == job.truth["ranks"]
    return exporting.result()


VERBS = [report_json, report_text, report_html, diagnose, diff, top]
VERBS += [export_csv, export_chrome, export_perfetto, export_prometheus, export_flight_recorder]


@contextlib.contextmanager
def two_jobs(small, growing):
    large = small | {growing: GROWTH * small[growing]}
    with tempfile.TemporaryDirectory() as name:
        folders = Path(name, "small"), Path(name, "large")
        yield [
            Job(path, generate(path, None, **size)) for path, size in zip(folders, (small, large))
        ]


@pytest.fixture(scope="module", params=SHAPES)
def jobs(request, full, seed):
    growing, at_full, at_short = SHAPES[request.param]
    small = GRID | TROUBLE | (at_full if full else at_short) | {"seed": seed}
    with two_jobs(small, growing) as both:
        yield both


def warm_pages(size):
    """
    A virtual machine gives free pages back to its host, and they then cost ten times as much to
    touch. A small job would get pages that were just used, and a large one would not.
    """
    with mmap.mmap(-1, int(size), flags=mmap.MAP_PRIVATE) as pages:
        with contextlib.suppress(OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
        pages[:: mmap.PAGESIZE] = bytes(len(range(0, len(pages), mmap.PAGESIZE)))


def run_in_turns(jobs, verb, small_peak_bytes):
    """The smaller job runs before and after the larger, as a machine's speed wanders."""
    runs = [], []
    for size in [0] * SMALL_RUNS_A_SIDE + [1] + [0] * SMALL_RUNS_A_SIDE:
        warm_pages(small_peak_bytes * GROWTH**size)
        runs[size].append(verb(jobs[size]))
    return runs[0], runs[1][0]


def assert_grows_in_proportion(jobs, verb, full, figure):
    first = verb(jobs[0])
    small, large = run_in_turns(jobs, verb, first.peak_bytes) if full else ([first], verb(jobs[1]))
    truth = jobs[1].truth
    growth = truth["ops"] / jobs[0].truth["ops"]
    cpu_s = large.user_s + large.kernel_s
    time = cpu_s / fmean(run.user_s + run.kernel_s for run in small)
    own_time = large.user_s / fmean(run.user_s for run in small)
    memory = large.peak_bytes / fmean(run.peak_bytes for run in small)
    figure(
        f"{truth['ranks']:,} ranks, {truth['ops']:,} operations, {growth:.1f} times the smaller: "
        f"{cpu_s:.1f} CPU s ({time:.1f} times, {own_time:.1f} outside the kernel), "
        f"{large.peak_bytes / 2**30:.2f} GiB ({memory:.1f} times)"
    )
    assert memory <= MEMORY_SLACK * growth
    # The kernel's time goes on fresh pages, whose cost in a virtual machine is up to its host.
    assert not full or own_time <= TIME_SLACK * growth


@pytest.mark.parametrize("verb", VERBS)
def test_cost_grows_no_faster_than_the_input(jobs, verb, full, figure):
    assert_grows_in_proportion(jobs, verb, full, figure)


def test_a_hang_of_ten_times_the_ranks_is_diagnosed(full, seed, figure):
    if full and os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 20 << 30:
        pytest.skip("needs 20 GiB of memory")
    small = HANG | {"seed": seed} | ({} if full else {"data": 1, "steps": 4})
    with two_jobs(small, "data") as both:
        assert_grows_in_proportion(both, diagnose, full, figure)
