"""NCCL_DEBUG's output: a real job whose rank 1 was killed, public logs, and written ones."""

import csv
import gzip
import json
import random

import pytest

from support import DATA, export_csv, report, ringside, warning_codes

REAL = DATA / "nccl_log"
WARNING = "NCCL warned 5 times on ranks 0,2,3: socketProgress: Connection closed by remote peer"
PREFIXES = [
    "[default{rank}]:",
    "[rank{rank}]: ",
    " {rank}: ",
    "[1,{rank}]<stdout>:",
    "2026-03-01T10:00:00.123456789Z stdout F ",
    "\x1b[36m(Worker pid=9, ip=10.0.0.{rank})\x1b[0m ",
    "Epoch 1:  7%|#   | 3/40 [00:01<00:09]\r",
]


def real_logs():
    return [gzip.decompress(p.read_bytes()).decode().splitlines() for p in sorted(REAL.iterdir())]


def interleave(logs, seed=0):
    turns = [rank for rank, lines in enumerate(logs) for _ in lines]
    random.Random(seed).shuffle(turns)
    rests = [iter(lines) for lines in logs]
    return [next(rests[rank]) for rank in turns]


def write(path, lines):
    path.write_text("".join(line + "\n" for line in lines))
    return path


def rank_log(rank, calls, size=4, comm_id="0xabc", ends=False):
    """`calls` are pairs of a function and a count of float32."""
    who = f"comm 0x5{rank}0 rank {rank} nranks {size} cudaDev 0 busId 60"
    texts = ["cudaDriverVersion 12040", f"{who}{comm_id and ' commId '}{comm_id} - Init COMPLETE"]
    texts += [
        f"{function}: opCount 0 sendbuff 0x7 recvbuff 0x9 count {count} datatype 7 op 0 root 0 "
        f"comm 0x5{rank}0 [nranks={size}] stream 0x1"
        for function, count in calls
    ]
    texts += [f"{who} - Destroy COMPLETE"] * ends
    return [f"node{rank}:77:77 [0] NCCL INFO {text}" for text in texts]


def diagnosis(*paths):
    return json.loads(ringside("diagnose", *paths, "--json", status=None).stdout)


def nccl_warnings(document):
    return [each["message"] for each in document["warnings"] if each["code"] == "nccl-warning"]


def test_versions_settings_transports_and_warnings():
    document = report(REAL)
    for number, rank in enumerate(document["ranks"]):
        assert (rank["rank"], rank["host"], rank["ops"]) == (number, "vm", 0)
        assert rank["versions"] == {"nccl": "2.28.9+cuda13.0", "cuda_driver": "13.0"}
        assert rank["settings"]["NCCL_IB_DISABLE"] == "1"
        assert rank["settings"]["NCCL_HOSTID"] == f"node{number}"
        assert (rank["network"], rank["transports"]) == ("Socket", ["NET/Socket"])
    for verb in ("report", "diagnose"):
        assert WARNING in ringside(verb, REAL, status=None).stderr
    assert "Transports: NET/Socket" in ringside("report", REAL).stdout
    assert nccl_warnings(diagnosis(REAL))[0].startswith(WARNING)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_interleaved_ranks_behind_a_launchers_prefix(tmp_path, prefix):
    logs = [[prefix.format(rank=n) + line for line in log] for n, log in enumerate(real_logs())]
    document = report(write(tmp_path / "job.txt", interleave(logs)))
    assert document["ranks"] == report(REAL)["ranks"]
    assert nccl_warnings(document)[0].startswith(WARNING)


def test_output_stuck_to_lines_json_strings_and_second_copies(tmp_path):
    chance = random.Random(1)
    lines = interleave(real_logs())
    stuck = [chance.choice(["", "", "", "loss 0.25", "sum  -1"]) + line for line in lines]
    wrapped = [json.dumps({"log": line + "\n", "stream": "stdout"}) for line in lines]
    expected = report(REAL)["ranks"]
    assert report(write(tmp_path / "stuck", stuck))["ranks"] == expected
    assert report(write(tmp_path / "returns", ["\r".join(lines)]))["ranks"] == expected
    assert report(write(tmp_path / "wrapped", wrapped), REAL)["ranks"] == expected


def test_lines_after_megabytes_among_unrelated_files(tmp_path):
    write(tmp_path / "slurm-1.out", ["step 1 loss 0.5"] * 300_000 + interleave(real_logs()))
    write(tmp_path / "notes.txt", ["Set NCCL_DEBUG=INFO to see NCCL INFO lines."])
    document = report(tmp_path)
    assert document["ranks"] == report(REAL)["ranks"]
    assert "unreadable" not in warning_codes(document)
    assert "format is unknown" in ringside("report", tmp_path / "notes.txt", status=2).stderr


@pytest.mark.parametrize("comm_id", ["0xabc", ""])
@pytest.mark.parametrize(
    ("last_calls", "verdict"),
    [([("Broadcast", 256)], "op-mismatch"), ([("AllReduce", 8)], "size-mismatch")],
)
def test_calls_name_the_culprit_of_the_last_launch(tmp_path, comm_id, last_calls, verdict):
    calls = [("AllGather", 64)] + [("AllReduce", 256)] * 5
    earlier = [rank_log(rank, calls, comm_id=comm_id and "0xfff") for rank in range(4)]
    logs = [rank_log(r, calls[:-1] + last_calls if r == 2 else calls, 4, comm_id) for r in range(4)]
    document = diagnosis(write(tmp_path / "log", interleave(earlier) + interleave(logs)))
    assert (document["verdict"], document["culprits"], document["attempt"]) == (verdict, [2], 1)


def test_a_rank_whose_calls_end_first_is_not_absent(tmp_path):
    logs = [rank_log(rank, [("AllReduce", 256)] * (5 if rank == 2 else 6)) for rank in range(4)]
    document = diagnosis(write(tmp_path / "log", interleave(logs)))
    assert (document["verdict"], document["culprits"]) == ("unknown", [])


@pytest.mark.parametrize(("ends", "verdict"), [(True, "healthy"), (False, "unknown")])
def test_only_a_destroyed_communicator_shows_that_calls_finished(tmp_path, ends, verdict):
    logs = [rank_log(rank, [("AllGather", 64), ("Reduce", 3)], ends=ends) for rank in range(4)]
    path = write(tmp_path / "log", ["2026-03-01T10:00:01.5Z " + line for line in interleave(logs)])
    assert diagnosis(path)["verdict"] == verdict
    assert [(r["op"], r["bytes"], r["peer"], r["enqueue_ns"]) for r in export_csv(path)[:2]] == [
        ("all_gather", "1024", "", "1772359201500000000"),
        ("reduce", "12", "", "1772359201500000000"),
    ]


def test_a_line_torn_anywhere_blames_nobody(tmp_path):
    logs = [rank_log(r, [("AllReduce", n) for n in (1, 20, 300)], ends=True) for r in range(4)]
    torn, intruder = logs[1][3], logs[3].pop(0)
    for cut in range(1, len(torn), 3):
        lines = logs[0] + logs[1][:3] + [torn[:cut] + intruder, torn[cut:]] + logs[1][4:]
        document = diagnosis(write(tmp_path / "log", lines + logs[2] + logs[3]))
        assert document["culprits"] == [], torn[:cut]


def test_beside_another_format_logs_add_facts_and_no_operations(tmp_path):
    logs = [rank_log(rank, [("AllReduce", 1)]) for rank in range(4)]
    logs[3].append("node3:77:78 [0] misc/ibvwrap.cc:9 NCCL WARN Call to ibv_reg_mr failed")
    document = report(DATA / "inspector", write(tmp_path / "log", interleave(logs)))
    assert [(r["ops"], r["versions"]) for r in document["ranks"]] == [
        (46, {"cuda_driver": "12.4"})
    ] * 4
    assert nccl_warnings(document) == [
        "NCCL warned on rank 3: Call to ibv_reg_mr failed (misc/ibvwrap.cc:9)"
    ]
    ranks = report(DATA / "inspector", REAL)["ranks"]
    assert [rank["settings"]["NCCL_HOSTID"] for rank in ranks] == [f"node{n}" for n in range(4)]


def test_public_logs_give_their_independent_figures(shared):
    public = shared / "data" / "public"
    with (public / "expected.tsv").open() as file:
        rows = [r for r in csv.DictReader(file, delimiter="\t") if "nccl_debug" in r["file"]]
    assert rows
    for name in {row["file"] for row in rows}:
        expected = {row["metric"]: row["value"] for row in rows if row["file"] == name}
        document = report(public / name)
        ranks = document["ranks"]
        assert len(ranks) == int(expected["nranks"])
        assert {rank["versions"]["nccl"] for rank in ranks} == {expected["nccl_version"]}
        assert {rank["channels"] for rank in ranks} == {int(expected["coll_channels"])}
        assert sum(rank["ops"] for rank in ranks) == int(expected["coll_opcount_lines"])
        assert len(nccl_warnings(document)) == int(expected["warn_lines"])
        for row in document["collectives"]:
            assert f"tuning_lines:{row['algorithm']}/{row['protocol']}" in expected
