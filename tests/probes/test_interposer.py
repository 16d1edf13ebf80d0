"""The interposer, between a job on NCCL's C interface and mocks of NCCL and CUDA's driver."""

import os
import platform
import random
import re
import shutil
import sys

import pytest

from hangs import verdict_of, watched
from nccl_jobs import (
    JOB,
    KERNEL_NS,
    MOCKS,
    assert_every_call,
    assert_kernels_are_timed,
    calls,
    every_call,
    margins_ns,
    ranks_of,
    record,
)
from support import BUILD, report, ringside, run, warning_codes
from tapes import rows_of

INTERPOSER = BUILD / "lib" / "libringside-interposer.so"
PRELOADED = INTERPOSER.parent / ("$PLATFORM" * (platform.machine() == "x86_64")) / INTERPOSER.name
MSCCL = MOCKS / "libmsccl.so.2"


def in_python(*loads):
    """Loads each extension privately, and runs a scenario in it."""
    lines = [
        f"assert not ctypes.CDLL('{MOCKS}/lib{library}-extension.so').run_scenario(b'{scenario}')"
        for library, scenario in loads
    ]
    return sys.executable, "-S", "-c", "\n".join(["import ctypes", *lines])


def versions(recording):
    return report(recording)["ranks"][0]["versions"]


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"JOB_LEAKS": 1},
        {"JOB_GROUPED_INIT": 1},
        {"NCCL_COMM_BLOCKING": 0},
        {"NCCL_COMM_BLOCKING": 0, "JOB_GROUPED_INIT": 1},
    ],
    ids=lambda variables: "+".join(variables) or "plain",
)
def test_calls_groups_and_ranks(tmp_path, variables):
    recording = record(tmp_path, JOB, "every_call", ranks=4, **variables)
    assert_every_call(recording)
    assert verdict_of(recording) == ("healthy", [])


def nested_calls(chance, depth=0):
    steps = chance.choices("rp(" if depth < 3 else "rp", k=chance.randint(0, 5) if depth else 20)
    return "".join(f"({nested_calls(chance, depth + 1)})" if s == "(" else s for s in steps)


@pytest.mark.parametrize("seed", range(4))
def test_any_nesting_of_groups_keeps_order_and_numbers(tmp_path, seed):
    script = nested_calls(random.Random(seed))
    recording = record(tmp_path, JOB, "scripted", JOB_SCRIPT=script, NCCL_COMM_BLOCKING=seed % 2)
    expected = [
        (op, script[: at + 1].count(step), "done")
        for at, step in enumerate(script)
        for op in {"r": ["all_reduce"], "p": ["send", "recv"]}.get(step, [])
    ]
    assert [(row["op"], row["seq"], row["state"]) for row in rows_of(recording, 1)] == expected


def test_times_are_the_gpus_on_the_hosts_clock(tmp_path):
    recording = record(tmp_path, JOB, "paced", ranks=1, JOB_SIZE=2)
    assert_kernels_are_timed(rows_of(recording))
    after_calls, before_waits = zip(*margins_ns(recording, 0), strict=True)
    assert min(after_calls) > -50_000 and min(before_waits) > -1_000_000


def test_a_hang_names_its_culprit(tmp_path):
    command = ["--hang-timeout", 1, "--kill-on-hang", "--", *ranks_of(JOB, "absent", ranks=4)]
    with watched(tmp_path, *command, MOCK_STUCK_AT=3) as job:
        job.wait_for("never called all_reduce #3")
        assert "Rank 2" in job.lines[-1]
        job.finish(124)
    assert verdict_of(tmp_path / "recording") == ("absent", [2])


def test_a_refusal_reaches_the_job_and_takes_no_number(tmp_path):
    rows = rows_of(record(tmp_path, JOB, "refused"), 0)
    assert [(row["state"], row["seq"]) for row in rows] == [("failed", None), ("done", 1)]


def test_a_capture_is_neither_spoilt_nor_counted(tmp_path):
    recording = record(tmp_path, JOB, "capture")
    assert [(row["seq"], row["state"]) for row in rows_of(recording, 0)] == [
        (seq, "done") for seq in (1, 2, 3)
    ]
    assert "replays-unseen" not in warning_codes(report(recording))


def test_one_thread_drives_two_devices(tmp_path):
    rows = rows_of(record(tmp_path, JOB, "two_devices", ranks=1))
    assert [(row["seq"], row["source"]) for row in rows] == [(1, "events")] * 2
    assert len({row["group"] for row in rows}) == 1


def test_a_frameworks_call_is_joined_not_doubled(tmp_path):
    rows = rows_of(record(tmp_path, JOB, "framework"), 1)
    assert [(row["group"], row["seq"], row["op"], row["bytes"]) for row in rows] == [
        ("model", 1, "barrier", 99),
        ("model", 2, "all_to_all", 99),
        ("model", 3, "all_gather", 99),
        ("model", 4, "all_reduce", 1024),
    ]
    assert {(row["state"], row["source"]) for row in rows} == {("done", "events")}
    assert rows[2]["end_ns"] - rows[2]["start_ns"] > 1.98 * KERNEL_NS


@pytest.mark.parametrize("blocking", [0, 1])
def test_it_lies_dormant_where_the_plugin_is_told_the_stream(tmp_path, blocking):
    recording = record(tmp_path, JOB, "capture", MOCK_VERSION=22809, NCCL_COMM_BLOCKING=blocking)
    assert [(row["group"], row["seq"]) for row in rows_of(recording, 0)] == [
        ("0x1", n) for n in (1, 2, 3)
    ]
    assert "nccl_profiler_interface" in versions(recording)


@pytest.mark.parametrize(
    ("flags", "prefix"),
    [(["--interpose", "on"], []), ([], ["env", "NCCL_PROFILER_PLUGIN=none"])],
    ids=["forced", "plugin-off"],
)
def test_it_can_stand_in_for_the_plugin(tmp_path, flags, prefix):
    recording = record(
        tmp_path, *prefix, JOB, "every_call", ranks=4, flags=flags, MOCK_VERSION=22703
    )
    assert_every_call(recording)
    assert versions(recording)["nccl"] == "2.27.3"
    assert "nccl_profiler_interface" not in versions(recording)


@pytest.mark.parametrize("inherited", [{}, {"LD_PRELOAD": INTERPOSER}])
def test_off_is_off(tmp_path, inherited):
    recording = record(tmp_path, JOB, "every_call", flags=["--interpose", "off"], **inherited)
    assert not list(recording.glob("*"))
    assert "LD_PRELOAD" not in ringside("env", "--interpose", "off").stdout


def test_an_nccl_that_python_loads_privately(tmp_path):
    assert_every_call(record(tmp_path, *in_python(("nccl", "every_call")), ranks=4))


def test_each_extension_reaches_its_own_library(tmp_path):
    command = in_python(("nccl", "capture"), ("msccl", "msccl"), ("nccl", "refused"))
    assert [call[0] for call in calls(record(tmp_path, *command, ranks=1, JOB_SIZE=2), 0)] == [
        *["all_reduce"] * 3,
        *["all_to_all"] * 2,
        *[""] * 2,
        "send",
        "all_reduce",
    ]


def test_msccl_preloaded_by_the_user_is_recorded_though_it_starts_the_plugin(tmp_path):
    recording = record(tmp_path, JOB, "msccl", LD_PRELOAD=MSCCL)
    rows = rows_of(recording, 1)
    assert [(row["op"], row["bytes"], row["algorithm"], row["state"]) for row in rows] == [
        ("all_to_all", 80, "", "done"),
        ("all_to_all", 24, "", "done"),
        ("", 44, "MSCCL", "done"),
        ("", 48, "MSCCL", "done"),
    ]
    assert verdict_of(recording) == ("healthy", [])


def test_nccls_newest_calls(tmp_path):
    recording = record(tmp_path, JOB, "newest_calls", ranks=3, LD_PRELOAD=MSCCL)
    assert calls(recording, 1) == [
        ("all_to_all", 12, None, 1),
        ("gather", 24, None, 2),
        ("scatter", 36, None, 3),
        ("all_gather", 2, None, 1),
        ("all_reduce", 5, None, 1),
    ]
    assert len({row["group"] for row in rows_of(recording)}) == 3


def test_mscclpp_gives_its_own_version(tmp_path):
    front = MOCKS / "libmscclpp_nccl.so.2"
    recording = record(tmp_path, JOB, "every_call", ranks=4, LD_PRELOAD=front)
    assert_every_call(recording)
    assert versions(recording)["mscclpp"] == "0.9.0" and "nccl" not in versions(recording)


@pytest.mark.parametrize(
    "launcher",
    [
        "mpirun.openmpi --allow-run-as-root --oversubscribe -n 4 -x LD_PRELOAD={}",
        "mpirun.mpich -launcher fork -hosts 127.0.0.1 -n 4 -genv LD_PRELOAD {}",
        "mpirun.mpich -launcher fork -hosts 127.0.0.1 -n 4 env A=b LD_PRELOAD={}",
    ],
    ids=["open-mpi", "mpich", "env"],
)
def test_a_launchers_preload_does_not_replace_ours(tmp_path, launcher):
    words = launcher.format(MSCCL).split()
    if not shutil.which(words[0]):
        pytest.skip(f"needs {words[0]}")
    env = {"JOB_SIZE": 4, "OMPI_MCA_oob_tcp_if_include": "lo"}
    ringside("run", "-o", "recording", "--", *words, JOB, "every_call", cwd=tmp_path, env=env)
    assert calls(tmp_path / "recording", 3) == every_call(3)
    assert versions(tmp_path / "recording")["nccl"] == "2.23.4"


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ("--export=ALL,LD_PRELOAD=a,B=c", "--export=ALL,LD_PRELOAD={}:a,B=c"),
        ("-x LD_PRELOAD train", "-x LD_PRELOAD train"),
        ("train LD_PRELOAD=a", "train LD_PRELOAD=a"),
        ("--export=MY_LD_PRELOAD=a", "--export=MY_LD_PRELOAD=a"),
    ],
)
def test_only_preloads_are_changed_in_a_command(tmp_path, given, passed):
    (tmp_path / "srun").symlink_to(shutil.which("echo"))
    said = ringside("run", "--", "./srun", *given.split(), cwd=tmp_path).stdout
    assert said.strip() == passed.format(PRELOADED)


def test_a_preload_hidden_in_a_script_gets_the_corrected_setting(tmp_path):
    script = f"LD_PRELOAD={MSCCL} MOCK_VERSION=21800 {JOB} msccl"
    said = ringside("run", "--", "sh", "-c", script, cwd=tmp_path).stderr
    assert "nothing was recorded" in said and f"LD_PRELOAD={PRELOADED}:" in said


@pytest.mark.parametrize("preload", [f"{MSCCL}", f"{MSCCL}:$LD_PRELOAD"], ids=["lost", "late"])
def test_a_job_that_loads_the_recorder_gets_it_too(tmp_path, preload):
    script = f"LD_PRELOAD={preload} {JOB} framework"
    said = ringside("run", "--", "sh", "-c", script, cwd=tmp_path).stderr
    assert f"set LD_PRELOAD={INTERPOSER}:{MSCCL}" in said


def test_doctor_knows_of_it():
    said = ringside("doctor", env={"LD_PRELOAD": MOCKS / "libmscclpp_nccl.so.2"}).stdout
    assert str(INTERPOSER) in said and "stands in for it" in said
    assert "no-interposer" in ringside("doctor", env={"RINGSIDE_INTERPOSE": "off"}).stderr


@pytest.mark.parametrize(
    ("preload", "answer"), [("", "weak 0, dlsym 0"), (MSCCL, "weak 1, dlsym 1")]
)
def test_probes_for_a_function_get_the_truth(tmp_path, preload, answer):
    record(tmp_path, JOB, "probe", ranks=1, LD_PRELOAD=preload)
    assert (tmp_path / "output-0").read_text().strip() == answer


def test_other_programs_see_no_nccl_and_load_no_recorder(tmp_path):
    script = (
        "import ctypes; print(hasattr(ctypes.CDLL(None), 'ncclAllReduce'));"
        "print(open('/proc/self/maps').read())"
    )
    said = ringside("run", "--", sys.executable, "-S", "-c", script, cwd=tmp_path).stdout
    assert said.startswith("False") and INTERPOSER.name in said and "nccl-profiler" not in said


def test_a_sanitized_program_still_starts(tmp_path):
    compiler = os.environ.get("CC", "cc")
    run(compiler, "-fsanitize=address", "-xc", "-", input="int main(){}", cwd=tmp_path)
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    ringside("run", "--", "setarch", "-R", "./a.out", cwd=tmp_path, env=env)


def test_an_old_c_library_can_load_it():
    needs = re.findall(r"GLIBC_2\.(\d+)", run("objdump", "-p", INTERPOSER).stdout)
    assert max(map(int, needs)) <= 17
