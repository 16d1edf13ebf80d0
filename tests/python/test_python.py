"""ringside.load(), with the real pyarrow, pandas, Polars and DuckDB."""

import copy
import csv
import ctypes
import gc
import io
import itertools
import json
import os
import shutil
import sys

import duckdb
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

import support
from generated import generate
from support import BUILD, DATA, PLUGIN, report, run
from tapes import play

sys.path.insert(0, str(BUILD / "python"))
import ringside

READERS = {
    "pyarrow": lambda table: pyarrow.table(table).to_pylist(),
    "pandas": lambda table: (
        pyarrow.table(table).to_pandas(types_mapper=pandas.ArrowDtype).to_dict("records")
    ),
    "polars": lambda table: polars.DataFrame(table).to_dicts(),
    "duckdb": lambda given: duckdb.sql("from given").to_arrow_table().to_pylist(),
}
ODD_NAME = b"t\xffp \xc3\xa9\xed\xa0\x80"


def wide_csv(path):
    text = support.ringside("export", path, "--format", "csv", "--wide", "-o", "-").stdout
    return [list(row.items()) for row in csv.DictReader(io.StringIO(text))]


def as_csv(rows):
    def field(value):
        return "" if value is None else str(int(value) if isinstance(value, bool) else value)

    return [[(name, field(value)) for name, value in row.items()] for row in rows]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    for tape in ("every-op", "hang-cascade", "graph"):
        play(tape, folder / tape)
    return folder


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    folder = tmp_path_factory.mktemp("big") / "job"
    generate(folder, data=8, steps=2100)
    return folder


@pytest.fixture(scope="module")
def oddly_named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    script = f"""
import ctypes, sys
sys.path.append({str(PLUGIN.parent / "ringside/site")!r})
import ringside
from ringside_probe.recorder import GroupInfo, OpInfo, api
api.ringside_set_rank(0, 1)
info = GroupInfo(ctypes.sizeof(GroupInfo), b"own", {ODD_NAME}, rank_count=1)
group = api.ringside_group_open(info)
for kind in (1, 2):
    op = api.ringside_op_begin(OpInfo(ctypes.sizeof(OpInfo), group, 2**40, b"a.py:1", kind, 11))
    if kind == 1:
        api.ringside_op_end(op, 0)
print([[(op.op, op.state) for op in ringside.snapshot(latest=n).operations] for n in (0, 5)])
"""
    env = {"RINGSIDE_DIR": folder, "PYTHONPATH": BUILD / "python"}
    return folder, run(sys.executable, "-c", script, env=env).stdout


def test_the_report_and_the_diagnosis_are_the_programs(jobs):
    job = ringside.load(jobs / "hang-cascade")
    assert job.report == report(jobs / "hang-cascade")
    said = support.ringside("diagnose", jobs / "hang-cascade", "--json", status=1).stdout
    assert job.diagnosis == json.loads(said)
    assert "ranks=4" in repr(job)


@pytest.mark.parametrize("reader", READERS)
def test_the_operations_are_those_of_the_csv(jobs, oddly_named, reader):
    for path in (*jobs.iterdir(), oddly_named[0]):
        rows = READERS[reader](ringside.load(path).operations)
        assert rows and as_csv(rows) == wide_csv(path)


@pytest.mark.parametrize("reader", READERS)
def test_a_job_may_have_no_operations(reader):
    assert READERS[reader](ringside.load(DATA / "nccl_log").operations) == []


def test_unknowns_are_null_and_text_is_valid(oddly_named):
    operations = ringside.load(oddly_named[0]).operations
    table = pyarrow.table(operations)
    table.validate(full=True)
    assert table["group"].to_pylist() == ["t\ufffdp é" + "\ufffd" * 3] * 2
    assert [table[name].null_count for name in ("end_ns", "peer", "algorithm")] == [1, 2, 2]
    frame = pandas.DataFrame.from_arrow(operations)
    assert list(frame["bytes"]) == [2**40] * 2 and list(frame["end_ns"].isna()) == [False, True]


def test_batches_outlive_the_job_and_its_folder(big, tmp_path):
    shutil.copytree(big, tmp_path / "big")
    job = ringside.load(tmp_path / "big")
    expected = polars.read_csv(
        support.ringside("export", tmp_path / "big", "--format", "csv", "-o", "-").stdout.encode()
    )
    assert len(copy.copy(job.operations)) == len(expected) > 2**16
    stream = pyarrow.RecordBatchReader.from_stream(job.operations)
    never_read = job.operations.__arrow_c_stream__()
    del job, never_read
    gc.collect()
    shutil.rmtree(tmp_path / "big")
    batches = list(stream)
    del stream
    assert len(batches) > 1
    found = polars.DataFrame(pyarrow.Table.from_batches(batches))
    for name in ("rank", "op", "seq", "end_ns"):
        assert found[name].to_list() == expected[name].to_list()


def test_streams_give_their_memory_back(jobs):
    class Usage(ctypes.Structure):
        _fields_ = (("before", ctypes.c_size_t * 7), ("used", ctypes.c_size_t * 3))

    usage = ctypes.CDLL(None).mallinfo2
    usage.restype = Usage
    operations = ringside.load(jobs / "every-op").operations
    used = []
    for _ in range(4):
        for _ in range(500):
            pyarrow.table(operations)
            operations.__arrow_c_stream__()
            operations.__arrow_c_schema__()
        used.append(usage().used[0])
    # A leak shows in every round, and Python's own growth in few.
    assert min(later - earlier for earlier, later in itertools.pairwise(used)) < 500 * 16


def test_paths_may_be_several_relative_or_odd(jobs, tmp_path, monkeypatch):
    first, *others = sorted((jobs / "every-op").iterdir())
    name = os.fsdecode(b"--json \xff")
    shutil.copytree(first, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    job = ringside.load(name, *others)
    monkeypatch.chdir("/")
    assert len(job.operations) == len(wide_csv(jobs / "every-op"))


@pytest.mark.parametrize("name", ["absent", "empty", "noise"])
def test_errors_carry_the_programs_message(tmp_path, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "noise").write_bytes(bytes(range(256)))
    with pytest.raises(ringside.Error) as caught:
        ringside.load(tmp_path / name)
    said = support.ringside("report", tmp_path / name, status=2).stderr
    assert said == f"ringside: {caught.value}\n"


def test_running_out_of_memory_is_an_exception(big):
    script = """
import resource, subprocess, functools, ringside
limit = functools.partial(resource.setrlimit, resource.RLIMIT_DATA, (2**21, 2**21))
subprocess.Popen = functools.partial(subprocess.Popen, preexec_fn=limit)
try:
    ringside.load(".")
except ringside.Error as error:
    print(error)
"""
    result = run(sys.executable, "-c", script, env={"PYTHONPATH": BUILD / "python"}, cwd=big)
    assert "memory" in result.stdout


def test_parquet_holds_each_job_once(jobs, tmp_path):
    names = {"every-op": "a/b=c é", "hang-cascade": "hang"}
    for tape in [*names, *names]:
        path = ringside.load(jobs / tape).write_parquet(tmp_path, names[tape])
        assert as_csv(pyarrow.parquet.ParquetFile(path).read().to_pylist()) == wide_csv(jobs / tape)
    expected = {name: len(wide_csv(jobs / tape)) for tape, name in names.items()}
    query = f"select job, count(*) from '{tmp_path}/*/*.parquet' group by job"
    assert dict(duckdb.sql(query).fetchall()) == expected
    assert dict(pandas.read_parquet(tmp_path)["job"].value_counts()) == expected
    assert len(list(tmp_path.glob("*/*"))) == 2


def test_parquet_says_what_is_amiss(jobs, tmp_path, monkeypatch):
    job = ringside.load(jobs / "graph")
    (tmp_path / "job=a/operations.parquet").mkdir(parents=True)
    with pytest.raises(ringside.Error, match=r"cannot write .*job=a"):
        job.write_parquet(tmp_path, "a")
    assert len(list(tmp_path.glob("*/*"))) == 1
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match="pip install pyarrow"):
        job.write_parquet(tmp_path, "b")


def test_a_snapshot_of_this_process(oddly_named):
    in_flight = [("all_gather", "queued")]
    assert oddly_named[1] == f"{[in_flight, [('all_reduce', 'done'), *in_flight]]}\n"


@pytest.mark.parametrize("tape", ["every-op", "hang-cascade"])
def test_a_snapshot_of_a_folder_agrees_with_its_table(jobs, tape):
    keys = ("rank", "backend", "group", "seq", "op", "dtype", "bytes", "state")
    taken = ringside.snapshot(jobs / tape, latest=10**6)
    rows = pyarrow.table(ringside.load(jobs / tape).operations).to_pylist()
    assert sorted(str([getattr(op, key) for key in keys]) for op in taken.operations) == sorted(
        str([row[key] for key in keys]) for row in rows
    )
    with pytest.raises(ringside.Error, match="No such file"):
        ringside.snapshot(jobs / "absent")
