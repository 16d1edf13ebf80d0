"""NCCL Inspector's logs: a real job whose rank 2 sleeps before each step, and written ones."""

import gzip
import json
import random
from itertools import chain

import pytest

from support import DATA, export_csv, report, ringside, warning_codes

REAL = DATA / "inspector"
EPOCH_US = 1_700_000_000_000_000


def real_logs():
    return [
        [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
        for path in sorted(REAL.iterdir())
    ]


def write(folder, logs, **style):
    for number, records in enumerate(logs):
        text = "".join(json.dumps(record, **style) + "\n" for record in records)
        (folder / f"{number}.log").write_text(text)
    return folder


def shifted(value, by_us):
    if isinstance(value, list):
        return [shifted(item, by_us) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: item + by_us
        if key.endswith(("_ts", "timestamp_us")) and isinstance(item, int)
        else shifted(item, by_us)
        for key, item in value.items()
    }


def plain(logs):
    for record in chain(*logs):
        del record["coll_perf"]["event_trace_ts"], record["coll_perf"]["event_trace_sn"]
    return logs


def line(pid, index, size, function, number, at_us, comm="0xa", peer=None):
    prefix = "coll" if peer is None else "p2p"
    fields = {"": function, "_sn": number, "_msg_size_bytes": 8192, "_exec_time_us": 100}
    fields |= {"_timing_source": "kernel_gpu"} | ({} if peer is None else {"_peer": peer})
    return {
        "header": {"id": comm, "rank": index, "n_ranks": size},
        "metadata": {"hostname": "node", "pid": pid, "dump_timestamp_us": EPOCH_US + at_us},
        f"{prefix}_perf": {prefix + key: value for key, value in fields.items()},
    }


def stragglers(document):
    return [straggler["rank"] for straggler in document["stragglers"]]


def test_verbose_logs_blame_the_sleeper_and_keep_every_duration():
    assert stragglers(report(REAL)) == [2]
    rows = export_csv(REAL)
    for records in real_logs():
        own = [row for row in rows if int(row["rank"]) == records[0]["header"]["rank"]]
        assert [int(row["seq"]) for row in own] == list(range(1, 47))
        assert [(int(r["bytes"]), int(r["end_ns"]) - int(r["start_ns"])) for r in own] == [
            (r["coll_perf"]["coll_msg_size_bytes"], r["coll_perf"]["coll_exec_time_us"] * 1000)
            for r in records
        ]


@pytest.mark.parametrize("is_plain", [False, True])
@pytest.mark.parametrize("has_own_hosts", [False, True])
def test_shifted_clocks_change_nothing(tmp_path, is_plain, has_own_hosts):
    shifts_us = [0, 7_000_000, -3_500_000, 1_250_000]
    logs = [shifted(log, shifts_us[log[0]["header"]["rank"]]) for log in real_logs()]
    for record in chain(*logs) if has_own_hosts else []:
        record["metadata"]["hostname"] = f"node{record['header']['rank']}"
    document = report(write(tmp_path, plain(logs) if is_plain else logs))
    assert stragglers(document) == [2]
    offsets_us = [rank["clock_offset_us"] for rank in document["ranks"]]
    assert offsets_us == pytest.approx(shifts_us, abs=10_000)
    assert ("times-approximate" in warning_codes(document)) == is_plain


def test_plain_logs_written_only_at_the_end(tmp_path):
    logs = plain(real_logs())
    for place, records in enumerate(logs):
        for number, record in enumerate(records):
            record["metadata"]["dump_timestamp_us"] = EPOCH_US + 30_000 * place + number
    document = report(write(tmp_path, logs))
    # These ranks shared a GPU, and so did not end together: ranks 1 and 3 seem a little late.
    assert stragglers(document)[0] == 2
    assert {rank["rank"]: rank["comm_us"] for rank in document["ranks"]} == {
        log[0]["header"]["rank"]: sum(r["coll_perf"]["coll_exec_time_us"] for r in log)
        for log in logs
    }


@pytest.mark.parametrize("seed", range(4))
def test_operations_match_whatever_each_rank_left_out(tmp_path, seed):
    chance = random.Random(seed)
    logs = [[record for record in log if chance.random() > 0.15] for log in real_logs()]
    true_seqs = {(row["rank"], row["end_ns"]): int(row["seq"]) for row in export_csv(REAL)}
    rows = export_csv(write(tmp_path, logs))
    pairs = sorted({(true_seqs[row["rank"], row["end_ns"]], int(row["seq"])) for row in rows})
    assert [seq for _, seq in pairs] == list(range(1, len(pairs) + 1))
    assert "ops-unlogged" in warning_codes(report(tmp_path))
    assert "only operations that finished" in " ".join(
        ringside("diagnose", tmp_path).stdout.split()
    )


def test_key_order_and_indentation_change_nothing(tmp_path):
    assert export_csv(write(tmp_path, real_logs(), indent=2, sort_keys=True)) == export_csv(REAL)


def test_lines_gathered_into_one_array_change_nothing(tmp_path):
    assert export_csv(write(tmp_path, [[list(chain(*real_logs()))]])) == export_csv(REAL)


def test_a_cut_log_gives_its_whole_lines(tmp_path):
    path = write(tmp_path, real_logs()) / "0.log"
    path.write_text(path.read_text()[:-200])
    document = report(tmp_path)
    assert sorted(rank["ops"] for rank in document["ranks"]) == [45, 46, 46, 46]
    assert "truncated" in warning_codes(document)


def test_one_process_with_two_gpus_with_shares_and_messages(tmp_path):
    records = [line(7, index, 2, "AllGather", 0, 1000) for index in (1, 0)]
    records += [line(7, 0, 2, "Send", number, 2000 * number, peer=1) for number in (1, 2, 4)]
    records += [line(7, 1, 2, "Recv", number, 2000 * number, peer=0) for number in (1, 2)]
    rows = export_csv(write(tmp_path, [records]))
    assert [(row["rank"], row["op"], row["seq"], row["peer"], row["bytes"]) for row in rows] == [
        ("0", "all_gather", "1", "", "16384"),
        ("0", "send", "1", "1", "8192"),
        ("0", "send", "2", "1", "8192"),
        ("0", "send", "", "1", "8192"),
        ("1", "all_gather", "1", "", "16384"),
        ("1", "recv", "1", "0", "8192"),
        ("1", "recv", "2", "0", "8192"),
    ]


def test_a_grid_with_no_group_of_all_is_numbered_by_process(tmp_path):
    logs = [
        [
            line(100 + rank, rank % 2, 2, "AllReduce", 0, 1000, comm=f"0xa{rank // 2}"),
            line(100 + rank, rank // 2, 2, "AllReduce", 0, 2000, comm=f"0xb{rank % 2}"),
        ]
        for rank in (3, 1, 0, 2)
    ]
    document = report(write(tmp_path, logs))
    assert [rank["pid"] for rank in document["ranks"]] == [100, 101, 102, 103]
    assert "rank-guessed" in warning_codes(document)
