"""The verdict and the culprit of real faults: NCCL's from tapes, Gloo's from jobs that run here."""

import os
import pickle
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from hangs import diagnose, is_running, under_torchrun, verdict_of, wait_until, watched
from support import PLAYER, ringside, run
from tapes import CASES, TAPE_FAULTS, TAPES, job, play
from torch_jobs import LOOPBACK, VERSIONS, Launcher, python_with

# By the functions of faults.py.
GLOO_FAULTS = {
    "absent": ("absent", [2]),
    "absent_in_subgroup": ("absent", [3]),
    "absent_sender": ("absent", [1]),
    "never_joins": ("absent", [3]),
    "op_mismatch": ("op-mismatch", [1]),
    "size_mismatch": ("size-mismatch", [3]),
    "deadlock": ("deadlock", [0]),
    "died": ("died", [1]),
    "died_and_ended": ("died", [1]),
    "stalled": ("stalled", [2]),
    "timed_out": ("absent", [2]),
    "healthy": ("interrupted", []),
}
HANG_S = 4


def kill_all(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def ready_pids(folder, count):
    wait_until(lambda: sum(bool(path.read_text()) for path in folder.glob("ready-*")) == count)
    return [int(path.read_text().split()[0]) for path in sorted(folder.glob("ready-*"))]


@pytest.mark.parametrize("case", CASES)
def test_tapes(tmp_path, case):
    play(case, tmp_path)
    assert verdict_of(tmp_path) == TAPE_FAULTS.get(case, ("healthy", []))


def test_tapes_while_they_hang(tmp_path):
    def watch(case):
        (tmp_path / case).mkdir()
        command = ["--hang-timeout", 1.5, "--kill-on-hang", PLAYER]
        command += ["--killed", 1] * (case == "rank-killed")
        with watched(tmp_path / case, *command, TAPES / case, RINGSIDE_KERNEL_EVENTS="on") as live:
            said = live.finish(124)
        return re.findall(r"Verdict: (\S+)", said), re.search(r"(?m)^Rank (\d)", said)[1]

    with ThreadPoolExecutor(len(TAPE_FAULTS)) as pool:
        assert dict(zip(TAPE_FAULTS, pool.map(watch, TAPE_FAULTS))) == {
            case: ([verdict], str(culprit)) for case, (verdict, [culprit]) in TAPE_FAULTS.items()
        }


@pytest.fixture(scope="module")
def gloo(tmp_path_factory):
    """Plants all faults at once, then kills every process. Gives the folder and live verdicts."""
    folder = tmp_path_factory.mktemp("gloo")
    with Launcher(python_with(VERSIONS[0]), folder) as launcher:
        started = launcher.start(
            "faults:plant_side_by_side", folder, *GLOO_FAULTS, ranks=4 * len(GLOO_FAULTS)
        )
        try:
            for name in GLOO_FAULTS:
                ready_pids(folder / name, 4)
            time.sleep(HANG_S)
            live = {name: verdict_of(folder / name / "recording") for name in GLOO_FAULTS}
        finally:
            kill_all([*filter(is_running, started.pids), launcher.server.pid])
    wait_until(lambda: not any(map(is_running, started.pids)))
    return folder, live


@pytest.mark.parametrize("name", GLOO_FAULTS)
def test_gloo_faults_live(gloo, name):
    assert gloo[1][name] == (("healthy", []) if name == "healthy" else GLOO_FAULTS[name])


@pytest.mark.parametrize("name", GLOO_FAULTS)
def test_gloo_faults_after_sigkill(gloo, name):
    # With no wrapper to witness its end, a stopped process leaves what a dead one does.
    expected = ("died", [2]) if name == "stalled" else GLOO_FAULTS[name]
    assert verdict_of(gloo[0] / name / "recording") == expected


def test_the_answer_names_the_call_site_and_the_victims(gloo):
    recording = gloo[0] / "absent_in_subgroup" / "recording"
    assert diagnose(recording)["blocked"] == [0, 1, 2]
    assert "faults.py:" in ringside("diagnose", recording, status=1).stdout.splitlines()[0]


def kill_one_rank(folder, python):
    with watched(folder, *under_torchrun(python, "healthy", 3), **LOOPBACK) as live:
        pids = ready_pids(folder, 3)
        time.sleep(1)
        kill_all(pids[1:2])
        return live.finish(1), folder / "recording"


def hang_then_kill_all(folder, python):
    command = ["--hang-timeout", 3, *under_torchrun(python, "absent", 3)]
    with watched(folder, *command, **LOOPBACK) as live:
        pids = ready_pids(folder, 3)
        live.wait_for("never called all_reduce")
        live.wait_for("What to try")
        launcher = int(Path(f"/proc/{pids[0]}/stat").read_text().rsplit(")", 1)[1].split()[1])
        kill_all([live.process.pid, launcher, *pids])
        wait_until(lambda: not any(map(is_running, pids)))
        return "".join(live.lines), folder / "recording"


@pytest.fixture(scope="module")
def torchrun(tmp_path_factory):
    python, plots = python_with(VERSIONS[0]), (kill_one_rank, hang_then_kill_all)
    with ThreadPoolExecutor() as pool:
        yield {p: pool.submit(p, tmp_path_factory.mktemp("torchrun"), python) for p in plots}


def test_torchrun_ends_the_others_and_the_killed_rank_is_named(torchrun):
    said, recording = torchrun[kill_one_rank].result()
    assert verdict_of(recording) == ("died", [1])
    assert "Verdict: died" in said


def test_a_hang_outlives_the_kill_of_ranks_launcher_and_wrapper(torchrun):
    assert verdict_of(torchrun[hang_then_kill_all].result()[1]) == ("absent", [2])


def test_a_live_hang_shows_the_culprits_stack(torchrun):
    said, _ = torchrun[hang_then_kill_all].result()
    assert re.search(r"Stacks.*rank 2.*read_a_slow_file \(faults.py:", said, re.DOTALL)


def test_a_tie_with_no_past_shows_both_sides(tmp_path):
    for rank in range(2):
        script = f"rank={rank} comms=1 elements={256 << rank} hang signal=9"
        job(tmp_path, script, RANK=rank, WORLD_SIZE=2, status=-9)
    found = diagnose(tmp_path)
    assert (found["verdict"], found["culprits"], found["tie"]) == ("size-mismatch", [0, 1], True)
    assert re.search("2048 bytes.*1024 bytes", found["answer"])


def test_thousands_of_ranks_fit_one_screen(tmp_path):
    job(tmp_path, "size=4096 comms=1 ops=3 hang sleep=1500 signal=9", status=-9)
    lines = ringside("diagnose", tmp_path, status=None).stdout.splitlines()
    assert "1-4095" in "".join(lines)
    assert sum(len(line) // 100 + 1 for line in lines) <= 24


@pytest.fixture(scope="module")
def torchfrtrace():
    """Runs PyTorch's analyzer on each folder in one process, and gives what it said of each."""

    def analyze(*folders):
        script = """
import sys
from torch.distributed.flight_recorder.fr_trace import main
for folder in sys.argv[1:]:
    print("@@", file=sys.stderr, flush=True)
    main([folder])
"""
        return run(python_with(VERSIONS[0]), "-c", script, *folders).stderr.split("@@")[1:]

    return analyze


def blamed_by_torchfrtrace(said):
    """The rank in its first finding.

    It compares with whichever dump it read first, so if that is the culprit's, it lists the rest.
    """
    finding = re.search(r"missing ranks: .*|Culprit rank .*", said)
    if not finding:
        return None
    ranks = set(re.findall(r"(?:\{|Culprit rank )(\d+)", finding[0]))
    return ",".join(set("0123") - ranks if len(ranks) == 3 else ranks)


def test_torchfrtrace_names_the_culprit_in_our_dumps(tmp_path, gloo, torchfrtrace):
    expected = {"healthy": None, "every-op": None, "slow-grid": None, "hang-missing": "2"}
    expected |= {"hang-after-alltoall": "1", "hang-op": "1", "hang-size": "3", "rank-killed": "1"}
    recordings = {case: tmp_path / case for case in expected}
    for case, folder in recordings.items():
        play(case, folder)
    for name, culprit in {"absent": "2", "op_mismatch": "1"}.items():
        expected[name], recordings[name] = culprit, gloo[0] / name / "recording"
    dumps = [tmp_path / f"dumps-{name}" for name in recordings]
    for recording, folder in zip(recordings.values(), dumps):
        ringside("export", recording, "--format", "flight-recorder", "-o", folder)
    said = dict(zip(expected, torchfrtrace(*dumps)))
    assert {name: blamed_by_torchfrtrace(text) for name, text in said.items()} == expected, said
    assert "faults.py:" in said["absent"]


def test_dumps_leave_out_what_another_member_has_lost(tmp_path):
    script = "comms=1 rate=40000 ops=40000 finalize"
    job(tmp_path / "in", script, RANK=0, RINGSIDE_DISK="64K")
    job(tmp_path / "in", f"rank=1 {script}", RANK=1)
    ringside("export", tmp_path / "in", "--format", "flight-recorder", "-o", tmp_path / "out")
    dumps = [pickle.loads((tmp_path / f"out/trace_{rank}").read_bytes()) for rank in (0, 1)]
    kept = [[entry["collective_seq_id"] for entry in dump["entries"]] for dump in dumps]
    assert kept[0] == kept[1]
    assert 0 < len(kept[0]) < 40000


def test_dumps_need_a_folder_of_their_own(tmp_path):
    play("healthy", tmp_path / "in")
    export = ["export", tmp_path / "in", "--format", "flight-recorder", "-o"]
    assert "folder" in ringside(*export, "-", status=2).stderr
    (tmp_path / "trace_4").touch()
    assert "another job" in ringside(*export, tmp_path, status=2).stderr
