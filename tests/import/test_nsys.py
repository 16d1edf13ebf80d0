"""Nsight Systems' SQLite exports: a public one, and written ones."""

import csv
import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from support import export_csv, report, ringside, warning_codes

EPOCH_NS = 1_700_000_000_000_000_000
WORK = "start, end, globalPid, deviceId, streamId"
SCHEMA = f"""
    PRAGMA page_size = 512;
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    CREATE TABLE TARGET_INFO_SESSION_START_TIME (utcEpochNs);
    CREATE TABLE META_DATA_CAPTURE (name, value);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL ({WORK}, shortName, correlationId);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY ({WORK}, bytes, copyKind);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, correlationId, globalTid);
    CREATE TABLE NVTX_EVENTS (start, end, globalTid, eventType, text);
    INSERT INTO StringIds VALUES (1, 'gemm'), (2, 'ncclDevKernel_AllReduce_Sum_f32_RING_LL');
"""


def write_export(path, ranks, *, steps=12, epoch_ns=EPOCH_NS, variables=(), missed=None, sql=""):
    """In each step of 10 ms, rank 2 computes for 8 ms and the others for 2; all then all-reduce."""
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(SCHEMA + "BEGIN;")

        def add(table, *values):
            database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(values))})", values)

        add("TARGET_INFO_SESSION_START_TIME", epoch_ns)
        for variable in variables:
            add("META_DATA_CAPTURE", "PROCESS_0:ENVIRONMENT_VARIABLE", variable)
        for step, rank in ((step, rank) for step in range(steps) for rank in ranks):
            if (rank, step) == missed:
                continue
            start, process = step * 10_000_000, (1 << 48) | (100 + rank) << 24
            ready = start + (8_000_000 if rank == 2 else 2_000_000)
            add("CUPTI_ACTIVITY_KIND_KERNEL", start, ready, process, rank, 7, 1, 2 * step)
            end = start + 9_000_000
            add("CUPTI_ACTIVITY_KIND_KERNEL", ready, end, process, rank, 20, 2, 2 * step + 1)
            add("CUPTI_ACTIVITY_KIND_RUNTIME", start + 500, 2 * step + 1, process | 5)
            add("CUPTI_ACTIVITY_KIND_MEMCPY", end, end + 400_000, process, rank, 7, 4096, 2)
            add("NVTX_EVENTS", start, start + 900, process | 5, 59, f"forward, op_id = {step}")
        database.executescript(sql)
    return path


def stragglers(*paths):
    return [straggler["rank"] for straggler in report(*paths)["stragglers"]]


def test_kernels_copies_and_ranges(tmp_path):
    path = write_export(tmp_path / "odd ?#%41 name", range(4))
    first = report(path)["ranks"][0]
    assert (first["pid"], first["ops"]) == (100, 12)
    assert (first["comm_us"], first["compute_us"], first["idle_us"]) == (84_000, 24_000, 6_600)
    assert stragglers(path) == [2]
    row = export_csv(path)[0]
    assert (row["op"], row["bytes"], int(row["enqueue_ns"])) == ("all_reduce", "", EPOCH_NS + 500)
    trace = json.loads(ringside("export", path, "--format", "chrome", "-o", "/dev/stdout").stdout)
    assert {"gemm", "Memcpy DtoH", "forward"} <= {event["name"] for event in trace["traceEvents"]}
    assert "Verdict: healthy" in ringside("diagnose", path).stdout


def test_an_export_for_each_rank_with_clocks_apart(tmp_path):
    for rank in range(4):
        variables = [f'RANK="{rank}"', "SLURM_PROCID=0", 'NCCL_DEBUG="WARN"', "TOKEN=secret"]
        epoch_ns = EPOCH_NS + rank * 3_000_000_000
        write_export(
            tmp_path / f"{9 - rank}.sqlite", [rank], epoch_ns=epoch_ns, variables=variables
        )
    document = report(tmp_path)
    assert stragglers(tmp_path) == [2]
    assert [rank["settings"] for rank in document["ranks"]] == [{"NCCL_DEBUG": "WARN"}] * 4
    assert "rank-guessed" not in warning_codes(document)


def test_a_rank_whose_capture_began_later_is_matched_by_time(tmp_path):
    rows = export_csv(write_export(tmp_path / "job", range(3), missed=(0, 0)))
    assert len({row["group"] for row in rows}) == 1
    assert {(int(row["seq"]), int(row["end_ns"]) - EPOCH_NS) for row in rows} == {
        (step + 1, step * 10_000_000 + 9_000_000) for step in range(12)
    }


def test_compressed_and_cut_exports(tmp_path):
    whole = write_export(tmp_path / "job", range(2), steps=100)
    (tmp_path / "packed").write_bytes(gzip.compress(whole.read_bytes()))
    assert export_csv(tmp_path / "packed") == export_csv(whole)
    (tmp_path / "cut").write_bytes(whole.read_bytes()[:20_001])
    document = report(tmp_path / "cut")
    assert 0 < document["ranks"][0]["ops"] < 100
    assert "truncated" in warning_codes(document)


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_packed_export_needs_no_disk(tmp_path, journal):
    whole = write_export(tmp_path / "job", range(2), steps=100)
    with closing(sqlite3.connect(whole)) as database:
        database.execute(f"PRAGMA journal_mode = {journal}")
    (tmp_path / "packed").write_bytes(gzip.compress(whole.read_bytes()))
    found = ringside("report", tmp_path / "packed", "--json", env={"TMPDIR": "/nowhere"})
    assert json.loads(found.stdout)["ranks"] == report(whole)["ranks"]
    (tmp_path / "cut").write_bytes(gzip.compress(whole.read_bytes()[:20_001]))
    assert "truncated" in warning_codes(report(tmp_path / "cut"))
    (tmp_path / "cut").write_bytes(gzip.compress(whole.read_bytes()[:16]))
    assert "export it again" in ringside("report", tmp_path / "cut", status=2).stderr


def test_no_gpu_activity_and_other_databases(tmp_path):
    error = ringside("report", write_export(tmp_path / "idle", []), status=2).stderr
    assert "no GPU activity" in error
    assert "--trace=cuda" in error
    with closing(sqlite3.connect(tmp_path / "other")) as database:
        database.execute("CREATE TABLE runs (loss)")
    assert "format is unknown" in ringside("report", tmp_path / "other", status=2).stderr


def test_nothing_in_an_export_is_computed(tmp_path):
    sql = """
        DROP TABLE NVTX_EVENTS;
        CREATE VIEW NVTX_EVENTS AS WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT 1 FROM n)
            SELECT start FROM n WHERE start = 2;
        ALTER TABLE CUPTI_ACTIVITY_KIND_MEMCPY DROP COLUMN bytes;
        ALTER TABLE CUPTI_ACTIVITY_KIND_MEMCPY ADD COLUMN bytes AS (length(hex(zeroblob(3e7))));
    """
    path = write_export(tmp_path / "job", range(2), steps=300, sql=sql)
    assert "600 operations" in ringside("report", path, timeout=10).stdout


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.nsys-rep", "?"),
        ("a.qdrep", "\0"),
        ("a.qdstrm", "\0"),
        ("a", "NVIDIA Tegra Profiler Report"),
    ],
)
def test_a_report_gets_the_export_command_until_it_is_exported(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    error = ringside("report", tmp_path, status=2).stderr
    assert f"nsys export --type sqlite -o {tmp_path}/a.sqlite {tmp_path}/a" in error
    write_export(tmp_path / "a.sqlite", [0])
    assert "unreadable" not in warning_codes(report(tmp_path))


def test_a_machine_without_sqlite_is_told(tmp_path):
    path = write_export(tmp_path / "job", [0])
    (tmp_path / "libsqlite3.so.0").write_text("no library")
    env = {"LD_LIBRARY_PATH": tmp_path}
    assert "install SQLite" in ringside("report", path, env=env, status=2).stderr
    assert "no-sqlite" in warning_codes(json.loads(ringside("doctor", "--json", env=env).stdout))


def test_the_public_export_gives_its_independent_figures(shared):
    public = shared / "data" / "public"
    with (public / "expected.tsv").open() as file:
        rows = [r for r in csv.DictReader(file, delimiter="\t") if "nsys" in r["file"]]
    ranks = report(public / rows[0]["file"])["ranks"]
    keys = {"comm_kernels": "ops"} | {key: key for key in ("comm_us", "compute_us", "overlap_us")}
    checked = [row for row in rows if row["metric"] in keys]
    assert len(checked) == 8
    for row in checked:
        rank = ranks[int(row["rank"].removeprefix("device"))]
        assert rank[keys[row["metric"]]] == pytest.approx(float(row["value"]), abs=0.001)
    # Each rank's first kernel was launched before the capture began.
    calls = [(row["op"], row["group"]) for row in export_csv(public / rows[0]["file"])]
    assert calls == ([("", "stream 7")] + [("all_to_all", "stream 7")] * 32) * 2
