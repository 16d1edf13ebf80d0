"""The exports, as their readers see them."""

import csv
import io
import json
import resource
import subprocess
from collections import Counter

import pytest

import trace_processor
from support import BUILD, export_csv, ringside
from tapes import play

HOSTILE = '=1+1,"q"\\\n\033[2J</script>\ufffd\u202e\u00e9\u202c'
TIMELINES = ["perfetto", "chrome"]


def load(name, trace):
    """Checks what holds for every timeline, and returns the tables with times since 1970."""
    base = json.loads(trace)["baseTimeNanoseconds"] if name == "chrome" else 0
    prefix = "args" if name == "chrome" else "debug"

    def detail(key, table="s"):
        return f"extract_arg({table}.arg_set_id, '{prefix}.{key}')"

    tables = trace_processor.query(
        trace,
        errors="select name, value from stats where value > 0 and severity != 'info'",
        processes="select name from process where pid > 0 order by pid",
        ops=f"""select p.pid - 1, s.name, {detail("seq")}, s.ts + {base}, s.dur, s.depth,
                       {detail("in_flight")}
                from slice s join thread_track t on s.track_id = t.id
                join thread using (utid) join process p using (upid)
                where s.category = 'operation'""",
        spans=f"""select s.name, s.category, s.dur, s.depth,
                         coalesce({detail("bytes")}, {detail("step")}, 0)
                  from slice s where s.category != 'operation'""",
        escapes="""select c.id from slice c join slice p on c.parent_id = p.id
                   where c.ts < p.ts or c.ts + c.dur > p.ts + p.dur""",
        flows=f"""select {detail("seq", "a")}, {detail("seq", "b")}, a.track_id, b.track_id,
                         {detail("group", "a")} = {detail("group", "b")}
                  from flow join slice a on slice_out = a.id join slice b on slice_in = b.id""",
    )
    assert tables["errors"] == tables["escapes"] == []
    assert {depth for *_, depth, _ in tables["ops"]} == {0}
    for seq, next_seq, track, next_track, same_group in tables["flows"]:
        assert seq == next_seq and track != next_track and same_group
    return tables


def finished(tables):
    return Counter(op[:5] for op in tables["ops"] if op[4] and not op[6])


def finished_in_csv(rows):
    return Counter(
        (int(row["rank"]), f"nccl:{row['op']}", int(row["seq"]), start, end - start)
        for row in rows
        if row["start_ns"] and row["end_ns"]
        for start, end in [(int(row["start_ns"]), int(row["end_ns"]))]
        if end > start
    )


def tangle(name):
    return subprocess.check_output([BUILD / "tests" / "timeline_test", name])


@pytest.mark.parametrize("name", TIMELINES)
def test_a_tangled_model_loads_whole(name):
    rows = list(csv.DictReader(io.StringIO(tangle("csv").decode())))
    tables = load(name, tangle(name))
    assert tables["processes"] == [(f"rank {rank} ({HOSTILE})",) for rank in range(3)]
    assert len(tables["ops"]) == len(rows) == 600
    assert finished(tables) == finished_in_csv(rows)
    assert Counter(flow[0] for flow in tables["flows"]) == {
        seq: 2 for seq in range(1, 201) if seq % 50 != 1
    }
    in_flight = [start + length for *_, start, length, _, marked in tables["ops"] if marked]
    assert in_flight == [1790000000123456789 + 400400] * 9

    spans = tables["spans"]
    assert set(Counter(category for _, category, *_ in spans).values()) == {90}
    assert all(text == HOSTILE and length == true for text, _, length, _, true in spans)
    assert any(depth for _, category, _, depth, _ in spans if category == "range")
    assert not any(depth for _, category, _, depth, _ in spans if category == "kernel")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("every-op")
    play("every-op", folder)
    return folder


@pytest.mark.parametrize("name", TIMELINES)
def test_a_real_job_loads_whole(name, recording, tmp_path):
    ringside("export", recording, "--format", name, "-o", tmp_path / "trace")
    rows = export_csv(recording)
    tables = load(name, (tmp_path / "trace").read_bytes())
    assert len(tables["processes"]) == 4
    assert len(tables["ops"]) == len(rows)
    assert finished(tables) == finished_in_csv(rows)

    timed = [row for row in rows if row["start_ns"] and row["end_ns"]]
    ends = {"send": ("rank", "peer"), "recv": ("peer", "rank")}
    instances = {
        (row["group"], row["seq"], *(row[end] for end in ends.get(row["op"], ()))) for row in timed
    }
    assert len(tables["flows"]) == len(timed) - len(instances) > 0


def test_csv_has_the_agreed_columns_first(recording):
    columns = "rank,attempt,backend,group,seq,op,peer,bytes,enqueue_ns,start_ns,end_ns"
    command = ("export", recording, "--format", "csv", "-o", "-")
    assert ringside(*command).stdout.startswith(columns + "\n")
    assert ringside(*command, "--wide").stdout.startswith(columns + ",dtype,")
    for row in export_csv(recording):
        assert bool(row["peer"]) == (row["op"] in ("send", "recv"))


def test_a_failed_write_keeps_the_old_file(recording, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    old = tmp_path / "old.csv"
    old.write_text("precious")
    result = ringside("export", recording, "--format", "csv", "-o", old, status=2, preexec_fn=limit)
    assert f"cannot write {old}" in result.stderr and "ulimit" in result.stderr
    assert old.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [old]


def test_a_link_is_followed_and_a_private_file_stays_private(recording, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    ringside("export", recording, "--format", "csv", "-o", link)
    assert link.is_symlink() and target.read_text().startswith("rank,")
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("--format csv -o absent/file", "create its folder"),
        ("--format csv -o .", "not a folder"),
        ("--format chrome --wide -o file", "--wide does not apply"),
        ("--format xml -o file", "perfetto"),
    ],
)
def test_mistakes_are_explained(words, remedy, recording, tmp_path):
    assert remedy in ringside("export", recording, *words.split(), status=2, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
