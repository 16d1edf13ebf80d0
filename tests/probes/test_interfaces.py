"""Every version of NCCL's plugin interface, network steps, and a plugin chained behind ours."""

import json

import pytest

from support import BUILD, PLUGIN, report, ringside, run
from tapes import (
    RANKS,
    job,
    job_warnings,
    operations,
    play,
    read_tape,
    rows_of,
)

VERSIONS = range(1, 8)
KERNEL_EVENTS = 0x40


def spy(version):
    return BUILD / "lib" / f"libspy-v{version}.so"


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("case", ["healthy", "every-op", "slow-grid", "hang-missing"])
def test_each_interface_gives_the_same_operations(tmp_path, case, version):
    play(case, tmp_path, "--interface", version)
    rows = rows_of(tmp_path)
    for rank in RANKS:
        mine = [row for row in rows if row["rank"] == rank]
        ops = operations(case, rank)
        assert [(r["op"], r["seq"], r["bytes"]) for r in mine] == [
            (op.kind, op.seq, op.bytes) for op in ops
        ]
        for op, row in zip(ops, mine):
            assert (row["state"] == "done") == (op.network_end_ns is not None), row
            assert row["algorithm"].upper() == op.fields.get("algo", row["algorithm"].upper())
    assert len({row["group"] for row in rows}) == (4 if case == "slow-grid" else 1)


@pytest.mark.parametrize("version", VERSIONS)
def test_gpu_times_need_interface_4(tmp_path, version):
    play("graph", tmp_path, "--interface", version)
    sources = {row["source"] for row in rows_of(tmp_path)}
    assert sources == {"kernel"} if version >= 4 else sources <= {"proxy", "host"}


@pytest.mark.parametrize("version", VERSIONS)
def test_grouped_calls_stay_apart(tmp_path, version):
    job(tmp_path, f"interface={version} comms=1 elements=10 group=40 finalize")
    assert sorted(row["bytes"] for row in rows_of(tmp_path)) == [4 * n for n in range(10, 50)]


@pytest.mark.parametrize("version", [6, 7])
def test_copy_engine_collectives(tmp_path, version):
    job(tmp_path, f"interface={version} size=8 comms=1 ops=1 copy-engine=3 ops=1 finalize")
    rows = rows_of(tmp_path)
    assert [(row["op"], row["seq"], row["bytes"]) for row in rows] == [
        ("all_reduce", 1, 1024),
        *(("all_gather", seq, 8192) for seq in (2, 3, 4)),
        ("all_reduce", 5, 1024),
    ]
    assert not {row["state"] for row in rows} & {"called", "queued", "running"}


def test_without_kernel_events_the_proxy_gives_the_times(tmp_path):
    play("healthy", tmp_path, RINGSIDE_KERNEL_EVENTS="off")
    rows = rows_of(tmp_path, rank=0)
    assert len(rows) == 50
    for op, row in zip(operations("healthy", 0), rows):
        assert (row["state"], row["source"]) == ("done", "proxy")
        assert abs(row["end_ns"] - op.network_end_ns) < 500_000


@pytest.mark.parametrize(("version", "release"), [(3, 22602), (4, 22707), (7, 23102)])
def test_kernel_events_stay_off_where_they_fail_or_slow_a_job(tmp_path, version, release):
    result = job(
        tmp_path,
        f"interface={version} comms=3 mask ops=5 finalize",
        RINGSIDE_KERNEL_EVENTS="auto",
        FAKE_NCCL_VERSION=release,
    )
    assert not int(result.stdout) & KERNEL_EVENTS
    assert len(job_warnings(result)) == 1
    assert [(row["state"], row["end_ns"]) for row in rows_of(tmp_path)] == [
        ("unverified", None)
    ] * 5


def test_net_adds_every_wait_of_every_step(tmp_path):
    def slices(name, **variables):
        play("graph", tmp_path / name, **variables)
        trace = tmp_path / f"{name}.json"
        ringside("export", tmp_path / name, "--format", "chrome", "-o", trace)
        events = json.loads(trace.read_text())["traceEvents"]
        return sum(event["ph"] in "XBb" for event in events)

    lines = [line for rank in RANKS for _, _, line in read_tape("graph", rank)]
    steps = sum(line.get("type") == "ProxyStep" for line in lines)
    # A step has three waits; one that took no time need not be shown.
    assert steps <= slices("net", RINGSIDE_NET=1) - slices("plain") <= 3 * steps
    assert [rank["ops"] for rank in report(tmp_path / "net")["ranks"]] == [11] * 4


@pytest.mark.parametrize("mask", [0x2, 0x46, 0xFDF])
@pytest.mark.parametrize(
    ("ours", "theirs"), [*((v, v) for v in VERSIONS), *((7, v) for v in range(1, 7)), (4, 2)]
)
def test_a_chained_plugin_sees_what_it_would_see_alone(tmp_path, ours, theirs, mask):
    def log(name, version, **variables):
        flags = ("--interface", version)
        play("every-op", tmp_path, *flags, SPY_LOG=tmp_path / name, SPY_MASK=mask, **variables)
        lines = (tmp_path / f"{name}.0").read_text().splitlines()
        # New versions of NCCL no longer count a transfer's steps for old plugins.
        return [line for line in lines if ours == theirs or not line.startswith("state 8 ")]

    alone = log("alone", theirs, NCCL_PROFILER_PLUGIN=spy(theirs))
    assert len(alone) > 50
    assert log("chained", ours, RINGSIDE_NEXT_PLUGIN=spy(theirs)) == alone
    assert len(rows_of(tmp_path)) == 4 * 27


@pytest.mark.parametrize("path", ["/nonexistent/libplugin.so", "libm.so.6"])
def test_a_chained_plugin_that_does_not_load_costs_one_warning(tmp_path, path):
    result = job(tmp_path, "comms=2 ops=6 finalize", RINGSIDE_NEXT_PLUGIN=path)
    assert [path in line for line in job_warnings(result)] == [True]
    assert len(rows_of(tmp_path)) == 6


def test_chaining_to_ourselves_records_once(tmp_path):
    job(tmp_path, "comms=1 ops=6 finalize", RINGSIDE_NEXT_PLUGIN=PLUGIN)
    assert len(rows_of(tmp_path)) == 6


def test_the_plugin_exports_each_interface_and_no_newer():
    symbols = run("nm", "-D", "--defined-only", PLUGIN).stdout.split()
    found = {symbol.split("@")[0] for symbol in symbols if symbol.startswith("ncclProfiler")}
    assert found == {f"ncclProfiler_v{version}" for version in VERSIONS}
