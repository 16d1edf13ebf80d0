"""The recorder's promises: evidence outlives the job, limits hold, and the job comes to no harm."""

import os
import resource
import shutil
import signal
import stat

import pytest

from running_jobs import assert_numbered, bytes_in, counts, files_in, paused_job, resume
from support import report, ringside, run
from tapes import JOB, job, job_warnings, recording_into, rows_of


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_operations_in_flight_outlive_the_process(tmp_path, ending):
    job(tmp_path, f"comms=1 ops=3 hang=2 signal={ending}", status=-ending)
    states = [row["state"] for row in rows_of(tmp_path)]
    assert states == ["done"] * 3 + ["running", "queued", "queued"]


def test_a_stuck_operation_survives_a_wrapping_ring(tmp_path):
    script = "comms=1 hang forget comms=1 ops=200000 signal=9"
    job(tmp_path, script, status=-signal.SIGKILL, RINGSIDE_MEMORY="1M")
    assert [row["state"] for row in rows_of(tmp_path) if row["state"] != "done"] == ["running"]
    assert sum(counts(tmp_path)[0]) == 200_001


def test_a_lost_node_leaves_all_but_the_last_second(tmp_path):
    rings = tmp_path / "node"
    rings.mkdir()
    script = "comms=1 ops=500 hang=1 sleep=1500 signal=9"
    job(tmp_path / "out", script, status=-signal.SIGKILL, RINGSIDE_RING_DIR=rings)
    assert files_in(rings)
    shutil.rmtree(rings)
    states = [row["state"] for row in rows_of(tmp_path / "out")]
    assert states == ["done"] * 500 + ["running", "queued"]
    assert any("tail" in warning["code"] for warning in report(tmp_path / "out")["warnings"])


@pytest.mark.parametrize(("ending", "status"), [("signal=9", -signal.SIGKILL), ("finalize", 0)])
def test_a_node_local_ring_is_collected_and_removed(tmp_path, ending, status):
    rings = tmp_path / "node"
    rings.mkdir()
    job(tmp_path / "out", f"comms=1 ops=500 {ending}", status=status, RINGSIDE_RING_DIR=rings)
    assert counts(tmp_path / "out") == [(500, 0)]
    assert files_in(rings) == []
    assert counts(tmp_path / "out") == [(500, 0)]


@pytest.mark.parametrize("is_on_node", [False, True])
def test_an_old_ring_on_a_crashed_nodes_disk_does_not_hide_the_state(tmp_path, is_on_node):
    (tmp_path / "node").mkdir()
    variables = {"RINGSIDE_RING_DIR": tmp_path / "node"} if is_on_node else {}
    script = "comms=1 ops=3 pause ops=4 hang=0 sleep=1800 pause"
    with paused_job(tmp_path / "out", script, **variables) as process:
        ring = next(path for path in files_in(tmp_path) if path.name.endswith("ring"))
        written_back = ring.read_bytes()
        resume(process)
        assert process.stdout.readline() == "paused\n"
    ring.write_bytes(written_back)
    assert [row["state"] for row in rows_of(tmp_path / "out")] == ["done"] * 7 + ["running"]


def test_a_running_job_can_be_read(tmp_path):
    with paused_job(tmp_path, "comms=1 ops=7 hang pause"):
        assert [row["state"] for row in rows_of(tmp_path)] == ["done"] * 7 + ["running"]


def test_a_finished_recording_takes_at_most_32_bytes_an_operation(tmp_path):
    job(tmp_path, "comms=1 rate=50000 ops=30000 finalize")
    assert counts(tmp_path) == [(30_000, 0)]
    assert bytes_in(tmp_path) <= 32 * 30_000


@pytest.mark.parametrize(
    ("variables", "limit"), [({}, 16 << 20), ({"RINGSIDE_MEMORY": "1M"}, 1 << 20)]
)
def test_memory_is_bounded_and_losses_are_counted(tmp_path, variables, limit):
    with paused_job(tmp_path, "comms=1 growth=1 ops=150000 pause", **variables):
        assert 0 < sum(path.stat().st_size for path in tmp_path.rglob("ring")) <= limit
    rows = rows_of(tmp_path)
    assert counts(tmp_path) == [(len(rows), 150_000 - len(rows))]
    assert rows[-1]["seq"] == 150_000
    assert_numbered(rows)


def test_disk_is_bounded_and_the_oldest_go_first(tmp_path):
    job(tmp_path, "comms=1 growth=1 rate=100000 ops=120000 finalize", RINGSIDE_DISK="512K")
    assert bytes_in(tmp_path) <= 512 << 10
    rows = rows_of(tmp_path)
    assert 5_000 < len(rows) < 120_000
    assert counts(tmp_path) == [(len(rows), 120_000 - len(rows))]
    assert [row["seq"] for row in rows] == list(range(120_001 - len(rows), 120_001))
    assert_numbered(rows)


@pytest.mark.parametrize("name", ["RINGSIDE_MEMORY", "RINGSIDE_DISK", "RINGSIDE_KERNEL_EVENTS"])
@pytest.mark.parametrize("value", ["plenty", "-1", "99999999999999999999G"])
def test_a_bad_setting_is_named(tmp_path, name, value):
    result = job(tmp_path, "comms=1 ops=5 finalize", **{name: value})
    assert any(name in line for line in job_warnings(result))
    assert counts(tmp_path) == [(5, 0)]


def test_a_folder_that_cannot_be_made_costs_one_warning(tmp_path):
    (tmp_path / "file").touch()
    result = job(tmp_path / "file" / "out", "comms=3 ops=1000 finalize comms=1 ops=1 exit=7", 7)
    assert [str(tmp_path) in line for line in job_warnings(result)] == [True]


@pytest.mark.parametrize("limit", [0, 4096, 1100 << 10])
def test_a_file_size_limit_costs_at_most_one_warning(tmp_path, limit):
    result = run(
        JOB,
        *("comms=1", "growth=977", "rate=200000", "ops=150000", "finalize"),
        env=recording_into(tmp_path, RINGSIDE_MEMORY="1M"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    # Under a limit that the ring fits, smaller files may do.
    assert len(job_warnings(result)) == 1 or sum(counts(tmp_path)[0]) == 150_000


def test_a_stalled_folder_costs_one_warning(tmp_path):
    """Opening a FIFO that nobody reads blocks for good, as on a file server that has gone."""
    rings, out = tmp_path / "node", tmp_path / "out"
    rings.mkdir()
    script = "comms=1 ops=1 sleep=700 pause growth=977 rate=50000 ops=50000 finalize"
    with paused_job(out, script, RINGSIDE_RING_DIR=rings, RINGSIDE_DISK="128K") as process:
        (folder,) = (path for path in out.iterdir() if path.is_dir())
        for name in ["state-0", "state-1", *(f"log-{number}" for number in range(64))]:
            os.mkfifo(tmp_path / "fifo")
            os.replace(tmp_path / "fifo", folder / name)
        _, errors = process.communicate("\n", timeout=60)
    assert process.returncode == 0
    assert errors.count("ringside: ") == 1


def test_a_forked_child_leaves_its_parents_recording_alone(tmp_path):
    job(tmp_path, "comms=1 growth=1 ops=5 fork=3 elements=9 ops=50 finalize ops=5 signal=9", -9)
    rows = rows_of(tmp_path)
    assert [(row["seq"], row["state"]) for row in rows] == [(n, "done") for n in range(1, 11)]
    assert_numbered(rows)


@pytest.mark.parametrize(
    "script",
    [
        "comms=1 ops=5 fork=5 forget rank=1 id=0x5700 comms=1 ops=7",
        "comms=1 ops=5 exec rank=1 comms=1 ops=7",
    ],
    ids=["fork", "exec"],
)
def test_a_new_process_image_records_for_itself(tmp_path, script):
    job(tmp_path, script)
    assert counts(tmp_path) == [(5, 0), (7, 0)]


def test_restarts_are_attempts(tmp_path):
    for attempt in range(3):
        for rank in range(2):
            script = f"id={attempt + 1} rank={rank} comms=1 ops={attempt + 2} signal=9"
            job(tmp_path, script, -9, RANK=rank, WORLD_SIZE=2, TORCHELASTIC_RESTART_COUNT=attempt)
    assert sorted((row["attempt"], row["rank"], row["seq"]) for row in rows_of(tmp_path)) == [
        (attempt, rank, seq + 1)
        for attempt in range(3)
        for rank in range(2)
        for seq in range(attempt + 2)
    ]


@pytest.mark.parametrize(
    "variables",
    [
        {"RANK": 5, "WORLD_SIZE": 8},
        {"SLURM_PROCID": 5, "SLURM_NTASKS": 8},
        {"OMPI_COMM_WORLD_RANK": 5, "OMPI_COMM_WORLD_SIZE": 8},
        {"PMI_RANK": 5, "PMI_SIZE": 8},
        {"PMIX_RANK": 5},
        {"RANK": 5, "WORLD_SIZE": 8, "SLURM_PROCID": 1, "SLURM_NTASKS": 2},
        {"OMPI_COMM_WORLD_RANK": 5, "OMPI_COMM_WORLD_SIZE": 8, "SLURM_PROCID": 0},
    ],
    ids="+".join,
)
def test_the_innermost_launcher_gives_the_rank(tmp_path, variables):
    job(tmp_path, "size=2 rank=1 comms=1 ops=1", **variables)
    assert [rank["rank"] for rank in report(tmp_path)["ranks"]] == [5]


def test_with_no_launcher_the_largest_communicator_gives_the_rank(tmp_path):
    for rank in (2, 0, 3, 1):
        pair = f"id={10 + rank // 2} size=2 rank={rank % 2} comms=1 ops={rank} forget"
        job(tmp_path, f"{pair} id=1 size=4 rank={rank} comms=1 ops=1")
    assert counts(tmp_path) == [(rank + 1, 0) for rank in range(4)]


def test_each_gpu_of_a_process_is_a_rank_with_its_own_timer(tmp_path):
    gpus = " ".join(f"id=1 rank={i} gpu-ahead={7000 * i - 9000} comms=1" for i in range(4))
    job(tmp_path, f"size=4 {gpus} threads=4 rate=2000 ops=200 finalize")
    assert counts(tmp_path) == [(200, 0)] * 4
    for row in rows_of(tmp_path):
        assert row["source"] == "kernel"
        assert abs(row["start_ns"] - row["enqueue_ns"]) < 3e9  # the timers are 7 s apart


def test_threads_lose_nothing(tmp_path):
    job(tmp_path, "comms=16 growth=1 threads=16 rate=3000 ops=1000 finalize", RANK=0)
    rows = rows_of(tmp_path)
    assert len({(row["group"], row["seq"]) for row in rows}) == len(rows) == 16_000
    assert {row["state"] for row in rows} == {"done"}
    assert_numbered(rows)


def test_short_lived_threads_do_not_use_up_the_recorder(tmp_path):
    job(tmp_path, "comms=100 threads=100" + " ops=2" * 10 + " finalize", RANK=0)
    assert counts(tmp_path) == [(2000, 0)]


def test_files_are_private_whatever_the_umask(tmp_path):
    out = tmp_path / "out"
    run(
        JOB,
        "comms=1",
        "ops=9",
        "sleep=300",
        "signal=9",
        env=recording_into(out),
        status=-9,
        umask=0,
    )
    assert files_in(out)
    for path in [out, *out.rglob("*")]:
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path


def test_folders_above_the_output_are_made_as_mkdir_would(tmp_path):
    run(JOB, "comms=1", env=recording_into(f"{tmp_path}/a/b/"), umask=0o002)
    ringside("run", "-o", f"{tmp_path}/c/d/", "--", "true", umask=0o002)
    modes = [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("a", "a/b", "c", "c/d")]
    assert modes == [0o775, 0o700] * 2


def test_only_nccls_settings_are_stored(tmp_path):
    secrets = {"HF_TOKEN": "hush-one", "MY_NCCL_KEY": "hush-two", "SLURM_JWT": "hush-three"}
    job(tmp_path, "comms=1 ops=9 signal=9", -9, NCCL_ALGO="Ring,Tree", **secrets)
    stored = b"".join(path.read_bytes() for path in files_in(tmp_path))
    assert b"Ring,Tree" in stored
    assert b"hush" not in stored
