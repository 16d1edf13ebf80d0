"""A job's output alone: real failures under torchrun, however they are kept, and written lines."""

import json
import random
import re
import subprocess

import pytest

from support import ROOT, environment, ringside, warning_codes
from torch_jobs import LOOPBACK, VERSIONS, python_with

EXPECTED = {
    "raises": ("died", "exception"),
    "killed": ("died", "signal"),
    "sleeps": ("absent", "unknown"),
    "mismatch": ("op-mismatch", "branch"),
    "restarts": ("died", "exception"),
}
# Each gives what a launcher of one torchrun for each node makes of a line.
PREFIXES = {
    "srun": "0: {}",
    "mpirun": "[1,0]<stderr>:{}",
    "pdsh": "node7: {}",
    "kubectl": "[pod/trainer-0/main] 2026-03-01T10:00:00.123456789Z {}",
    "colours": "\x1b[1;31m{}\x1b[0m",
    "progress": "Epoch 1:  7%|#   | 3/40 [00:01<00:09]\r{}",
    "windows": "{}\r",
}


def diagnosis(*paths, **options):
    return json.loads(ringside("diagnose", *paths, "--json", status=None, **options).stdout)


def judged(lines):
    found = diagnosis("-", input="".join(line + "\n" for line in lines))
    return found["verdict"], found["culprits"]


@pytest.fixture(scope="module", params=[(v, f) for v in VERSIONS for f in EXPECTED], ids="-".join)
def failure(request, tmp_path_factory):
    version, fault = request.param
    return fault, output_of(version, fault, tmp_path_factory.mktemp("log"))


def output_of(version, fault, folder):
    command = [python_with(version), "-m", "torch.distributed.run", "--nproc-per-node=3"]
    command += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command += [f"--max-restarts={int(fault == 'restarts')}", ROOT / "tests/torchrun_job.py"]
    debug = "DETAIL" if fault == "mismatch" else "OFF"
    path = folder / "slurm-1234.out"
    with path.open("w") as log:
        status = subprocess.call(
            [*command, fault, folder / "store"],
            env=environment(**LOOPBACK, TORCH_DISTRIBUTED_DEBUG=debug),
            stdout=log,
            stderr=log,
            timeout=240,
        )
    assert (status == 0) == (fault == "healthy"), path.read_text()
    return path


def test_a_real_failure_however_its_log_is_kept(failure):
    fault, path = failure
    found, lines = diagnosis(path), path.read_text().split("\n")
    answer = (EXPECTED[fault][0], [1])
    assert (found["verdict"], found["culprits"]) == answer, path.read_text()
    assert found["cause"]["kind"] == EXPECTED[fault][1]
    assert ("earlier-failures" in warning_codes(found)) == (fault == "restarts")

    quotes = [item for item in found["evidence"] if item["kind"] == "line"]
    assert 0 < len(quotes) < 12 and {item["file"] for item in quotes} == {str(path)}
    for item in quotes:
        word = max(re.findall(r"\w+", item["message"].split(": ", 1)[1])[:-1], key=len)
        assert word in lines[item["line"] - 1], item
    text = ringside("diagnose", path, status=1).stdout
    assert "\x1b" not in text
    assert ("ValueError: bad sample" in text) == (fault in ("raises", "restarts"))

    for name, prefix in PREFIXES.items():
        assert judged(prefix.format(line) for line in lines) == answer, name
    # The first failure of the job that restarts is rank 2's.
    for cut in range(1, len(lines)):
        assert judged(lines[:cut])[1] in ([], [1], [2] * (fault == "restarts")), lines[:cut]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_healthy_jobs_log_gives_no_fault_wherever_it_is_cut(version, tmp_path):
    lines = output_of(version, "healthy", tmp_path).read_text().splitlines()
    assert any("Traceback" in line for line in lines)
    for cut in range(1, len(lines) + 1):
        assert judged(lines[:cut]) == ("unknown", []), lines[:cut]


def test_a_log_that_tells_nothing_says_how_to_record_the_next_run(tmp_path):
    (tmp_path / "job.out").write_text("step 1 loss 0.5\n" * 20)
    assert "ringside run" in ringside("diagnose", tmp_path / "job.out", status=3).stdout


def timeout(rank, in_group=None, op="ALLREDUCE", seq=91):
    return (
        f"[rank{rank}]:[E301 10:00:00.1 ProcessGroupNCCL.cpp:632] "
        f"[Rank {rank if in_group is None else in_group}] "
        f"Watchdog caught collective operation timeout: WorkNCCL(SeqNum={seq}, OpType={op}, "
        "NumelIn=1024, NumelOut=1024, Timeout(ms)=600000) ran for 600031 milliseconds before "
        "timing out."
    )


def torchrun_ends(first_pid, ranks, failed):
    who = "W0301 10:01:00.100000 50 torch/distributed/elastic/multiprocessing/api.py:897]"
    lines = [
        f"{who} Sending process {first_pid + local} closing signal SIGTERM"
        for local in range(ranks)
        if local != failed
    ]
    pid = first_pid + failed
    return [*lines, f"E{who[1:]} failed (exitcode: -6) local_rank: {failed} (pid: {pid}) of binary"]


@pytest.mark.parametrize("seed", range(20))
def test_the_rank_that_never_timed_out_is_absent(seed):
    chance = random.Random(seed)
    size = chance.randint(3, 8)
    culprit = chance.randrange(size)
    others = chance.sample([rank for rank in range(size) if rank != culprit], size - 1)
    lines = [*map(timeout, others), *torchrun_ends(100, size, others[0])]
    assert judged(lines) == ("absent", [culprit])
    for cut in range(1, len(lines)):
        assert judged(lines[:cut])[1] in ([], [culprit]), lines[:cut]


def test_when_all_timed_out_in_one_call_nobody_is_named():
    lines = [*map(timeout, range(4)), *torchrun_ends(100, 4, 0)]
    assert judged(lines) == ("stalled", [])


def test_the_rank_that_timed_out_in_another_kind_of_call_is_named():
    lines = [timeout(rank, op="BROADCAST" if rank == 2 else "ALLREDUCE") for rank in range(4)]
    assert judged([*lines, *torchrun_ends(100, 4, 0)]) == ("op-mismatch", [2])


def traceback(prefix, error):
    lines = ["Traceback (most recent call last):", '  File "train.py", line 9, in step', "    f()"]
    return [prefix + line for line in [*lines, error]]


LOST_PEER = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:1"


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.", "gpu-memory"),
        ("RuntimeError: CUDA error: device-side assert triggered", "gpu-fault"),
        ("KeyError: 'label'", "exception"),
    ],
)
@pytest.mark.parametrize("prefix", ["[rank{}]: ", "{}: ", "[1,{}]<stderr>:"])
def test_the_real_error_is_the_cause_even_if_its_victims_spoke_first(prefix, error, cause):
    lines = [*traceback(prefix.format(0), LOST_PEER), *traceback(prefix.format(2), error)]
    lines += traceback(prefix.format(1), LOST_PEER)
    lines += [f"srun: error: n1: task {task}: Exited with exit code 1" for task in (0, 2, 1)]
    found = diagnosis("-", input="\n".join(lines))
    assert (found["verdict"], found["culprits"], found["cause"]["kind"]) == ("died", [2], cause)
    assert "train.py:9" in found["answer"]


@pytest.mark.parametrize("prefix", ["", "1: ", "[1,1]<stderr>:"])
def test_an_error_that_was_caught_and_printed_blames_nobody(prefix):
    caught = [*traceback(prefix, "OSError: cannot identify image file"), f"{prefix}step 8 loss 0.4"]
    assert judged(caught) == ("unknown", [])
    died = traceback("[rank2]: ", "KeyError: 'label'") + traceback("[rank0]: ", LOST_PEER)
    assert judged(caught + died) == ("died", [2])


def test_an_exception_group_is_a_ranks_own_error():
    lines = ["+ Exception Group Traceback (most recent call last):"]
    lines += ['|   File "train.py", line 4, in load', "|     await tasks"]
    lines += ["| ExceptionGroup: unhandled (1 sub-exception)", "+-+--- 1 ---", "  | ValueError: a"]
    lines = [f"[rank2]:   {line}" for line in lines] + traceback("[rank0]: ", LOST_PEER)
    found = diagnosis("-", input="\n".join(lines))
    assert found["culprits"] == [2] and "ExceptionGroup: unhandled" in found["answer"]
    assert "train.py:4" in found["answer"]


@pytest.mark.parametrize("odd_line", [9, 31])
def test_ranks_that_time_out_in_different_places_are_told_apart(odd_line):
    error = "RuntimeError: Timed out waiting 20000ms for recv operation to complete"
    text = "\n".join(line for rank in (2, 0, 1, 3) for line in traceback(f"[rank{rank}]: ", error))
    text = text.replace(
        '[rank1]:   File "train.py", line 9', f'[rank1]:   File "train.py", line {odd_line}'
    )
    found = diagnosis("-", input="\n".join([text, *torchrun_ends(100, 4, 0)]))
    assert (found["verdict"], found["culprits"]) == ("stalled", [])
    groups = [stack["ranks"] for stack in found["stacks"]]
    assert groups == ([[0, 1, 2, 3]] if odd_line == 9 else [[1], [0, 2, 3]])
    assert ("rank 1 in step (train.py:31)" in found["answer"]) == (odd_line == 31)


def test_a_sigterm_to_one_rank_alone_is_its_death():
    ends = [line.replace("exitcode: -6", "exitcode: -15") for line in torchrun_ends(100, 4, 3)]
    lines = [*traceback("[rank1]: ", LOST_PEER), *ends]
    assert judged(lines) == ("died", [3])
    cancel = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-03-01T10:01:00 ***"
    for all_were_told in [cancel, *lines], [*lines, cancel], lines[:4] + ends[-1:]:
        assert judged(all_were_told)[1] == []


@pytest.mark.parametrize(
    "error",
    [
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate more than 1EB memory.",
        "RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink",
        "RuntimeError: DDP expects same model across all ranks, but Rank 1 has 291 params, while "
        "rank 0 has inconsistent 0 params.",
    ],
)
def test_an_error_that_a_peers_fault_can_cause_blames_nobody(error):
    victim = traceback("[rank1]: ", error)
    alone = diagnosis("-", input="\n".join([*victim, *torchrun_ends(100, 4, 1)]))
    assert not alone["culprits"] and alone["answer"].startswith("Rank 1 raised")
    culprit = traceback("[rank3]: ", "RuntimeError: CUDA error: uncorrectable ECC error")
    assert judged([*victim, *culprit]) == ("died", [3])


def test_a_time_limit_blames_nobody():
    lines = [
        "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 2026-03-01T10:00:00 DUE TO TIME LIMIT ***",
        *traceback("[rank1]: ", LOST_PEER),
        "srun: error: n1: tasks 0-3: Terminated",
    ]
    found = diagnosis("-", input="\n".join(lines))
    assert (found["culprits"], found["cause"]["kind"]) == ([], "scheduler")


def test_the_kernels_and_slurms_lines_give_the_cause():
    killed = "srun: error: n2: task 5: Out Of Memory"
    lines = ["slurmstepd: error: Detected 1 oom_kill event in StepId=12.0.", killed]
    lines += [*traceback("[rank0]: ", LOST_PEER), "srun: error: n2: tasks 4,6-7: Terminated"]
    found = diagnosis("-", input="\n".join(lines))
    assert (found["culprits"], found["cause"]["kind"]) == ([5], "host-memory")


def test_one_file_for_each_rank(tmp_path):
    for rank in range(4):
        error = "ValueError: no" if rank == 3 else LOST_PEER
        (tmp_path / f"rank{rank}.log").write_text("\n".join(traceback("", error)) + "\n")
    found = diagnosis(tmp_path)
    assert (found["verdict"], found["culprits"]) == ("died", [3])
    assert found["evidence"][0]["file"] == str(tmp_path / "rank3.log")


def test_escape_codes_and_markup_stay_text(tmp_path):
    error = "ValueError: \x1b]0;title\x07\x1b[2J\x9b31m<script>alert(1)</script>"
    log = tmp_path / "job.out"
    log.write_text("\n".join(traceback("[rank1]: ", error) + traceback("[rank0]: ", LOST_PEER)))
    result = ringside("diagnose", log, status=1)
    assert "alert(1)" in result.stdout
    assert not set(result.stdout + result.stderr) & set("\x1b\x07\x9b")


def test_a_line_past_the_limit_is_refused_and_the_rest_is_read(tmp_path):
    log = tmp_path / "job.out"
    lines = traceback("[rank1]: ", "ValueError: no") + traceback("[rank0]: ", LOST_PEER)
    log.write_text("\n".join(["x" * (17 << 20), *lines]))
    found = diagnosis(log)
    assert found["culprits"] == [1] and "line-too-long" in warning_codes(found)


@pytest.mark.parametrize("folder", ["logs", "gpu-logs"])
def test_the_logs_with_known_answers(shared, folder):
    command = [shared / "tools/score", ringside("--version").args[0], shared / "cases" / folder]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout


def test_one_line_of_a_mismatch_names_nobody_while_more_ranks_may_follow():
    call = "Rank {} is running collective: CollectiveFingerPrint(SequenceNumber=4, OpType={})"
    line = "[rank1]: RuntimeError: Detected mismatch between collectives on ranks. {}, but {}."
    lines = [line.format(call.format(1, "BROADCAST"), call.format(0, "ALLREDUCE"))]
    assert judged(lines) == ("op-mismatch", [])
