"""Writes the page of large simulated jobs, beside the JSON report, and opens it in Chromium."""

from __future__ import annotations

import argparse
import importlib.util
import shutil
import tempfile
from pathlib import Path

from harness import generate, print_table, time_verb

GRID = "--tensor 4 --pipeline 4 --data 256"
JOBS = {
    "4,096 ranks, a late host": f"{GRID} --steps 30 --straggler loader",
    "4,096 ranks, hung": f"{GRID} --steps 4 --microbatches 1 --fault absent",
    "64 ranks, 5,000 steps": "--data 64 --steps 5000 --straggler gc --pattern intermittent",
}
HEADING = [
    "job",
    "operations",
    "MB",
    "seconds to write (CPU)",
    "`--json` (CPU)",
    "seconds to paint (CPU)",
]
WHEN_DRAWN = """new Promise((done) => new PerformanceObserver((marks) =>
    done(marks.getEntries()[0].startTime / 1000)).observe({ type: "mark", buffered: true }))"""


def time_painting(file: Path, rounds: int) -> str:
    """From opening the file until every chart is drawn. CPU time is the main thread's."""
    program = shutil.which("chromium")
    if not program or not importlib.util.find_spec("playwright"):
        return "needs Chromium and Playwright"
    from playwright.sync_api import sync_playwright

    seconds, cpu_seconds = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        for _ in range(rounds):
            page = browser.new_page()
            tools = page.context.new_cdp_session(page)
            tools.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(file.as_uri())
            seconds.append(page.evaluate(WHEN_DRAWN))
            metrics = tools.send("Performance.getMetrics")["metrics"]
            cpu_seconds += [each["value"] for each in metrics if each["name"] == "ThreadTime"]
            page.close()
    return f"{min(seconds):.2f} ({min(cpu_seconds):.2f})"


def time_writing(folder: Path, flags: list[str], rounds: int) -> str:
    seconds, cpu_seconds, _ = zip(*(time_verb("report", folder, flags)[1] for _ in range(rounds)))
    return f"{min(seconds):.2f} ({min(cpu_seconds):.2f})"


def measure(settings: str, rounds: int) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder, file = Path(name, "job"), Path(name, "page.html")
        ops = generate(folder, settings)["ops"]
        times = [
            time_writing(folder, flags, rounds) for flags in (["--html", str(file)], ["--json"])
        ]
        return [f"{ops:,}", f"{file.stat().st_size / 1e6:.1f}", *times, time_painting(file, rounds)]


def run(options: argparse.Namespace) -> None:
    print_table(
        f"The page: least time of {options.rounds} rounds",
        [HEADING, *([name, *measure(job, options.rounds)] for name, job in JOBS.items())],
    )
