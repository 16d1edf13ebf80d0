"""Spans inside real kernels: counts, times, overflow, and a kernel that hangs."""

import shutil
import subprocess
import time

import pytest

from device_spans import STUCK, check_two_streams, counts_of, cuda_program, open_spans_of, slices_of
from support import environment, report, ringside, run, warning_codes

if not shutil.which("nvidia-smi"):
    pytest.skip("needs an NVIDIA GPU", allow_module_level=True)


def record(tmp_path, program, *arguments, **variables):
    """Returns the folder and what the program printed."""
    folder = tmp_path / "job"
    command = [cuda_program(program), *arguments]
    return folder, ringside("run", "-o", folder, "--", *command, env=variables, timeout=30).stdout


def test_the_example(tmp_path):
    check_two_streams(record(tmp_path, "two_streams")[0])


def test_the_example_runs_unrecorded(tmp_path):
    assert "are right" in run(cuda_program("two_streams"), cwd=tmp_path).stdout
    assert not list(tmp_path.iterdir())


def test_the_same_build_records_the_chosen_names(tmp_path):
    folder, _ = record(tmp_path, "two_streams", RINGSIDE_DEVICE_SPANS="wait,c*")
    assert counts_of(folder) == ({"copy": 320, "wait": 320}, 0)


def test_a_stuck_kernel_shows_its_open_span_live_and_after_a_kill(tmp_path):
    folder, deadline = tmp_path / "job", time.monotonic() + 20
    command = [cuda_program("two_streams"), "stuck"]
    env = environment(RINGSIDE_DIR=folder, RINGSIDE_MEMORY="1M")
    with subprocess.Popen(command, env=env) as job:
        try:
            while not list(folder.glob("*/state-0")) or open_spans_of(folder) != STUCK:
                assert time.monotonic() < deadline
                time.sleep(0.1)
            time.sleep(1.5)
            assert open_spans_of(folder) == STUCK
        finally:
            job.kill()
    assert open_spans_of(folder) == STUCK
    assert counts_of(folder) == ({"all_reduce": 304, "copy": 312, "wait": 304, "reduce": 304}, 0)


@pytest.mark.parametrize(
    ("count", "pause_us", "most_us"), [(1, 0, 1500), (3000, 300, 20), (20, 150_000, 1500)]
)
def test_times_fall_within_the_hosts_own_bounds(tmp_path, count, pause_us, most_us):
    folder, printed = record(tmp_path, "device_cases", "bracket", count, pause_us)
    anchor = slices_of(folder, "range")[-1]["start"]
    bounds = [[int(word) for word in line.split()] for line in printed.splitlines()]
    starts = [one["start"] - anchor for one in slices_of(folder)]
    assert len(starts) == count
    error_ns = max(max(low - at, at - high, 0) for at, (low, high) in zip(starts, bounds))
    width_ns = sorted(high - low for low, high in bounds)[count // 2]
    print(f"{count} spans: at most {error_ns} ns outside bounds that are {width_ns} ns apart")
    assert error_ns < most_us * 1000


def test_every_span_of_a_flood_is_kept_or_counted(tmp_path):
    folder, _ = record(tmp_path, "device_cases", "flood", tmp_path / "rings", RINGSIDE_MEMORY="64K")
    counts, lost = counts_of(folder)
    assert lost > 0
    assert counts["inner"] + lost == 40_000
    assert open_spans_of(folder) == []


def test_a_steady_stream_from_every_multiprocessor_is_kept(tmp_path):
    assert counts_of(record(tmp_path, "device_cases", "steady")[0]) == ({"inner": 264_000}, 0)


def test_a_graph_records_at_each_replay(tmp_path):
    assert counts_of(record(tmp_path, "device_cases", "graph")[0]) == ({"inner": 90}, 0)


def test_opening_a_set_does_not_wait_for_the_gpu(tmp_path):
    assert counts_of(record(tmp_path, "device_cases", "busy")[0]) == ({"inner": 1}, 0)


def test_a_block_without_a_track_is_warned_of(tmp_path):
    folder, _ = record(tmp_path, "device_cases", "stray")
    assert counts_of(folder) == ({"inner": 2}, 0)
    assert "device-tracks" in warning_codes(report(folder))
