"""--gpu with no GPU: a stand-in for CUPTI replays real buffers, and misbehaves on request."""

import json
import sys
import textwrap
import time
from collections import Counter

import pytest

from support import BUILD, DATA, PLUGIN, ROOT, report, ringside, warning_codes
from timelines import covered, is_open, kernels, overlap_of, spans_of
from torch_jobs import python_with, recording_variables

FAKE = BUILD / "lib" / "libfake-cupti.so"
ENV = {"FAKE_CUPTI": FAKE, "RINGSIDE_CUPTI": FAKE, "PYTHONPATH": ROOT / "tests"}
PRELUDE = "import ctypes, os, signal, struct, sys, threading, time\nfrom fake_cuda import *\n"
KILL = "os.kill(os.getpid(), signal.SIGKILL)"
SPIN, WAIT = "spin(unsigned long long)", "wait_for(int volatile*)"


def record(folder, script, *options, env=None, status=0, python=sys.executable):
    command = [python, "-c", PRELUDE + textwrap.dedent(script)]
    options = options or ["--gpu"]
    return ringside(
        "run", "-o", folder, *options, "--", *command, env=ENV | (env or {}), status=status
    )


def message(folder, code):
    (found,) = (w["message"] for w in report(folder)["warnings"] if w["code"] == code)
    return found


@pytest.mark.parametrize("case", ["ddp", "experts"])
def test_a_real_job_has_torch_profilers_counts_and_its_timelines_overlap(case):
    theirs = json.loads((DATA / "cupti/torch-profiler.json").read_text())[case]
    found = report(DATA / "cupti" / case)
    for rank, row in enumerate(found["ranks"]):
        spans = spans_of(DATA / "cupti" / case, "kernel", "comm_kernel", rank=rank)
        assert Counter(span["name"] for span in spans) == theirs["kernels"]
        assert found["gpu"][rank]["copies"] == theirs["copies"]
        compute, comm = (
            [(s["ts"], s["ts"] + s["dur"]) for s in spans if ("nccl" in s["name"]) == is_comm]
            for is_comm in (False, True)
        )
        assert [row["compute_us"], row["comm_us"], row["overlap_us"]] == pytest.approx(
            [covered(compute), covered(comm), overlap_of(compute, comm)], abs=1
        )
    assert [step["step"] for step in found["step_overlap"]] == list(range(3, 11))
    (exposed,) = found["exposed"]
    assert exposed["ops"] == sum(row["comm_kernels"] for row in found["gpu"])
    assert exposed["exposed_us"] == pytest.approx(
        sum(row["exposed_us"] for row in found["ranks"]), rel=0.01
    )


@pytest.mark.parametrize("case", ["ddp", "experts"])
def test_a_real_jobs_buffers_decode_to_torch_profilers_counts(tmp_path, case):
    theirs = json.loads((DATA / "cupti/torch-profiler.json").read_text())[case]
    record(tmp_path, f"start(); replay('{case}.tape.gz')")
    spans = spans_of(tmp_path, "kernel", "comm_kernel")
    assert Counter(span["name"] for span in spans) == theirs["kernels"]
    assert report(tmp_path)["gpu"][0]["copies"] == theirs["copies"]


def test_real_copies_have_their_directions_and_sizes(tmp_path):
    record(
        tmp_path,
        "start(); replay('copies.tape.gz'); peer = record(PEER_COPY); peer[4] = 10; add(peer)",
    )
    assert [(span["name"], span["args"].get("bytes")) for span in spans_of(tmp_path, "copy")] == [
        ("memset", 8192),
        ("copy host to device", 4096),
        ("copy within device", 2048),
        ("copy device to host", 1024),
        ("copy peer to peer", None),
    ]
    assert not warning_codes(report(tmp_path))


@pytest.mark.parametrize(("ending", "status"), [("", 0), (f"time.sleep(1.2); {KILL}", 137)])
def test_a_real_stuck_kernel_is_open_and_those_behind_it_never_ran(tmp_path, ending, status):
    record(tmp_path, f"start(); replay('stuck.tape.gz'); {ending}", status=status)
    assert kernels(tmp_path) == {(SPIN, False): 99, (WAIT, False): 1, (WAIT, True): 1}
    assert spans_of(tmp_path, "kernel")[-1]["name"] == WAIT


def test_a_diagnosis_names_the_stuck_kernel(tmp_path):
    record(tmp_path, f"start(); replay('stuck.tape.gz'); time.sleep(1.5); {KILL}", status=137)
    found = json.loads(ringside("diagnose", tmp_path, "--json", status=None).stdout)
    (told,) = (item["message"] for item in found["evidence"] if item["kind"] == "kernel")
    assert told.startswith(f"rank 0: '{WAIT}' on stream 7 of GPU 0 had not finished")


def test_a_kernel_that_comes_unstuck_is_kept_once(tmp_path):
    record(tmp_path, "start(); replay('stuck.tape.gz'); time.sleep(1.2); cupti.fake_finish()")
    assert kernels(tmp_path) == {(SPIN, False): 102, (WAIT, False): 2}


def test_a_kill_keeps_what_was_flushed(tmp_path):
    record(tmp_path, f"start(); add(record(), 7); wait_for_flushes(1); {KILL}", status=137)
    assert kernels(tmp_path) == {("work", False): 7}


@pytest.mark.parametrize(("memory", "count"), [("8M", 200000), ("256K", 10000)])
def test_a_burst_far_larger_than_the_ring_loses_nothing(tmp_path, memory, count):
    record(tmp_path, f"start(); add(record(), {count})", "--gpu", "--memory", memory)
    found = report(tmp_path)
    assert found["gpu"][0]["kernels"] == count and not warning_codes(found)


def test_dropped_and_impossible_records_are_counted(tmp_path):
    script = """
        start()
        variable("fake_dropped").value = 40
        now = time.monotonic_ns()
        for times in (0, 0), (now, now - 1), (time.time_ns(),) * 2, (now, now):
            add(record(times=times))
        wait_for_flushes(1)
    """
    record(tmp_path, script)
    assert kernels(tmp_path) == {("work", False): 1}
    assert "43 kernels or copies" in message(tmp_path, "lost-gpu-events")


def test_names_are_demangled_however_long(tmp_path):
    long = "_ZN7cutlass13device_kernelI" + "N4cute5tupleIJiiEEE" * 200 + "EEvT_"
    names = ["_ZN2at4fillIfEEvPT_", long, "_Z", "triton_poi_0", "_Z20ncclDevKernel_AllRedv"]
    record(tmp_path, f"start(); [add(record(name=name.encode())) for name in {names}]")
    assert [
        (span["cat"], span["name"]) for span in spans_of(tmp_path, "kernel", "comm_kernel")
    ] == [
        ("kernel", "void at::fill<float>(float*)"),
        ("kernel", "cutlass::device_kernel<...>"),
        ("kernel", "_Z"),
        ("kernel", "triton_poi_0"),
        ("comm_kernel", "ncclDevKernel_AllRed()"),
    ]


def test_endless_range_names_leave_room_for_kernels(tmp_path):
    script = """
        start()
        entry = ctypes.CFUNCTYPE(ctypes.c_uint64)
        begin, end = (entry(cupti.fake_nvtx_entry(0, number)) for number in (5, 7))
        for number in range(70000):
            end(ctypes.c_uint64(begin(b"batch %d" % number)))
        add(record())
    """
    record(tmp_path, script, "--gpu", "--memory", "32M")
    assert kernels(tmp_path) == {("work", False): 1}
    assert "50000 names" in message(tmp_path, "lost-names")


def test_ranges_nest_by_domain_and_outlive_a_kill(tmp_path):
    script = f"""
        domain = nvtx(12, b"NCCL", has_domain=True, result=ctypes.c_uint64)
        text = nvtx(10, domain, b"registered", has_domain=True, result=ctypes.c_uint64)
        assert nvtx(9, b"before CUDA") == 0
        start()
        assert nvtx(9, b"plain") == 1
        assert nvtx(4, domain, struct.pack("<HH28xi4xQ", 3, 48, 3, text), has_domain=True) == 0
        assert [nvtx(11), nvtx(11), nvtx(11)] == [1, 0, -1]
        nvtx(7, nvtx(6, "wide", result=ctypes.c_uint64))
        {KILL}
    """
    record(tmp_path, script, status=137)
    assert [(span["name"], is_open(span)) for span in spans_of(tmp_path, "nvtx")] == [
        ("plain", False),
        ("registered", True),
        ("wide", False),
    ]


def test_a_window_of_steps(tmp_path):
    script = """
        start()
        for number in range(6):
            nvtx(9, b"step %d" % number), add(record(name=b"step %d" % number)), nvtx(11), step()
    """
    record(tmp_path, script, "--gpu-steps", "2-3")
    for kind in "kernel", "nvtx":
        assert [span["name"] for span in spans_of(tmp_path, kind)] == ["step 2", "step 3"]


def test_a_window_of_seconds(tmp_path):
    script = """
        start()
        began = time.monotonic()
        while (passed := time.monotonic() - began) < 1.4:
            add(record(name=b"%f" % passed)), time.sleep(0.005)
    """
    record(tmp_path, script, "--gpu-delay", "0.3", "--gpu-duration", ".4s")
    passed = [float(span["name"]) for span in spans_of(tmp_path, "kernel")]
    assert 0.25 < passed[0] < passed[-1] < 1.3


@pytest.mark.parametrize(
    "option", ["delay=-1", "delay=1m", "duration=0", "steps=3-2", "steps=a", "steps=1-2-"]
)
def test_a_bad_window_is_refused(option):
    assert (
        f"--gpu-{option.split('=')[0]} takes" in ringside("env", f"--gpu-{option}", status=2).stderr
    )


def test_only_processes_with_a_context_record_through_forks_and_execs(tmp_path):
    script = f"""
        def rank(number):
            os.environ.update(RANK=str(number), WORLD_SIZE="2")
            work = "start(); add(record(), %d); os.waitpid(os.fork() or sys.exit(nvtx(9, b'x')), 0)"
            os.execv(sys.executable, [sys.executable, "-c", {PRELUDE!r} + work % (number + 3)])

        cupti.fake_start_cuda()
        for child in [os.fork() or rank(number) for number in range(2)]:
            assert os.waitpid(child, 0)[1] == 0
    """
    assert "warning" not in record(tmp_path, script).stderr
    assert [(row["rank"], row["kernels"]) for row in report(tmp_path)["gpu"]] == [(0, 3), (1, 4)]
    assert len(list(tmp_path.glob("*/catalog"))) == 2


@pytest.mark.parametrize(("version", "copies"), [(26, 1), (130001, 1), (130200, 2)])
def test_peer_copies_end_with_the_first_graph_where_cupti_would_crash_it(tmp_path, version, copies):
    script = "start(), add(record(PEER_COPY)), make_graph(), add(record(PEER_COPY)), add(record())"
    record(tmp_path, script, env={"FAKE_CUPTI_VERSION": version})
    found = report(tmp_path)
    assert (found["gpu"][0]["kernels"], found["gpu"][0]["copies"]) == (1, copies)
    assert warning_codes(found) == ({"peer-copies-unseen"} if copies == 1 else set())


def test_a_window_that_opens_after_a_graph_has_no_peer_copies(tmp_path):
    script = "start(), make_graph(), step(), add(record(PEER_COPY)), add(record())"
    record(tmp_path, script, "--gpu-steps", "1-")
    found = report(tmp_path)
    assert (found["gpu"][0]["kernels"], found["gpu"][0]["copies"]) == (1, 0)
    assert warning_codes(found) == {"peer-copies-unseen"}


def test_exit_with_a_thread_that_never_stops_copying(tmp_path):
    script = """
        start()
        copy = bytes(record(COPY))
        threading.Thread(target=cupti.fake_add_for_ever, args=[copy], daemon=True).start()
        time.sleep(0.3), add(record(), 5)
    """
    record(tmp_path, script)
    found = report(tmp_path)
    assert found["gpu"][0]["kernels"] == 5 and found["gpu"][0]["copies"]
    assert not warning_codes(found)


def test_exit_does_not_wait_for_a_cupti_that_hangs(tmp_path):
    began = time.monotonic()
    script = "start(); add(record()); variable('fake_flush_hangs').value = 1; sys.exit(3)"
    assert "last kernels may be missing" in record(tmp_path, script, status=3).stderr
    assert time.monotonic() - began < 20


@pytest.mark.parametrize(
    ("change", "options", "reason"),
    [
        ("os.environ['FAKE_CUPTI_SUBSCRIBE'] = '39'", [], "another profiler or a debugger holds"),
        ("os.environ['FAKE_CUPTI_SUBSCRIBE'] = '15'", [], "newer than the driver"),
        ("os.environ['FAKE_CUPTI_ENABLE'] = '35'", [], "could not trace"),
        ("os.environ['FAKE_CUPTI_VERSION'] = '140000'", [], "not the CUPTI of CUDA 12 or 13"),
        ("os.environ['RINGSIDE_CUPTI'] = 'libc.so.6'", [], "not the CUPTI of CUDA 12 or 13"),
        ("os.environ['RINGSIDE_CUPTI'] = '/no/cupti.so'", [], "/no/cupti.so cannot be loaded"),
        ("del os.environ['CUDA_INJECTION64_PATH']", [], "did not reach it"),
        ("os.environ['CUDA_INJECTION64_PATH'] = '/no/nsys.so'", [], "profiler (/no/nsys.so)"),
        ("start = int", [], "never started CUDA"),
        ("add = id", [], "finished no kernel"),
        ("", ["--gpu-steps", "5"], "window never opened"),
    ],
)
def test_no_events_has_its_reason(tmp_path, change, options, reason):
    result = record(tmp_path, f"{change}\nstart(); add(record()); step()", *options)
    assert reason in message(tmp_path, "no-gpu-events") and reason in result.stderr
    assert not report(tmp_path)["gpu"]


def test_the_jobs_own_cupti_is_used(tmp_path):
    own = tmp_path / "libcupti.so.13"
    own.write_bytes(FAKE.read_bytes())
    record(
        tmp_path / "out", "start(); add(record())", env={"FAKE_CUPTI": own, "RINGSIDE_CUPTI": ""}
    )
    assert kernels(tmp_path / "out") == {("work", False): 1}


def test_another_profilers_variable_is_left_alone(tmp_path):
    assert "CUDA_INJECTION64_PATH" not in recording_variables(tmp_path)
    assert recording_variables(tmp_path, "--gpu")["CUDA_INJECTION64_PATH"] == str(PLUGIN)
    assert "CUDA_INJ" not in ringside("env", "--gpu", env={"CUDA_INJECTION64_PATH": "n.so"}).stdout


@pytest.mark.parametrize(("version", "codes"), [(130001, set()), (17, {"no-cupti"})])
def test_doctor_judges_cupti_as_the_probe_does(version, codes):
    env = {"RINGSIDE_CUPTI": FAKE, "FAKE_CUPTI_VERSION": version}
    found = json.loads(ringside("doctor", "--json", env=env, status=None).stdout)
    assert warning_codes(found) & {"no-cupti"} == codes


def test_whichever_of_us_and_torch_profiler_comes_first_keeps_cupti(tmp_path):
    script = """
        import torch

        def profile():
            profiler = torch.autograd.profiler.profile()
            profiler.kineto_activities.add(torch.profiler.ProfilerActivity.CUDA)
            torch.autograd.profiler._prepare_profiler = lambda *_, **__: None
            profiler._prepare_trace()

        if child := os.fork():
            os.waitpid(child, 0), start(), add(record()), profile()
        else:
            profile(), start(), add(record())
    """
    said = record(tmp_path, script, python=python_with("torch-latest")).stderr
    assert said.index("torch.profiler started first") < said.index("will get no GPU events")
    assert kernels(tmp_path) == {("work", False): 1}
    assert "cupti-taken" in warning_codes(report(tmp_path))
