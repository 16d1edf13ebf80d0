"""PyTorch's Flight Recorder dumps: real ones, changed as users and other versions change them."""

import collections
import copy
import json
import os
import pickle
import random
import re
import shutil
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from generated import generate
from generated_faults import draw_cases
from hangs import diagnose, verdict_of
from support import DATA, export_csv, report, ringside, warning_codes
from tapes import CASES, TAPE_FAULTS

HEALTHY = ("healthy", [])
NCCL = dict.fromkeys(CASES, HEALTHY) | TAPE_FAULTS
GLOO = {
    "healthy/final": HEALTHY,
    "missing/live": ("absent", [2]),
    "missing/final": ("absent", [2]),
    "op/live": ("op-mismatch", [1]),
    "op/final": ("op-mismatch", [1]),
    "size/live": ("size-mismatch", [3]),
    "size/final": ("died", [3]),
    "subgroup/live": ("absent", [3]),
    "subgroup/final": ("absent", [3]),
}


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    for path in (DATA / "flight-recorder").iterdir():
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


def load(real, case):
    folder = (
        real / "gloo" / case / "pickle"
        if case in GLOO
        else real / "nccl" / case / "flight-recorder"
    )
    return {
        int(path.name.rsplit("_")[-1]): pickle.loads(path.read_bytes()) for path in folder.iterdir()
    }


def save(folder, dumps, name="trace_{}".format, protocol=2):
    for rank, dump in dumps.items():
        path = folder / name(rank)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(dump, protocol))
    return folder


def entries_of(dumps):
    return [entry for dump in dumps.values() for entry in dump["entries"]]


@pytest.mark.parametrize("case", NCCL)
def test_nccl_dumps_give_their_culprit(real, case):
    assert verdict_of(real / "nccl" / case) == NCCL[case]


@pytest.mark.parametrize("form", ["pickle", "json"])
@pytest.mark.parametrize("case", GLOO)
def test_gloo_dumps_give_their_culprit(real, case, form):
    assert verdict_of(real / "gloo" / case / form) == GLOO[case]


@pytest.mark.parametrize(
    ("case", "answer"), [("gpu_error", ("stalled", [12, 14])), ("lock_gil", ("absent", [9, 14]))]
)
def test_megatron_hangs_name_the_injected_ranks(shared, case, answer):
    assert verdict_of(shared / "data/public/flight_recorder" / f"nvrx_{case}_1st") == answer


@pytest.mark.parametrize("case", ["healthy", "every-op", "healthy/final"])
def test_a_healthy_job_with_a_dump_left_behind_blames_no_one(real, tmp_path, case):
    dumps = load(real, case)
    del dumps[2]
    found = diagnose(save(tmp_path, dumps))
    assert (found["verdict"], found["culprits"]) == ("unknown", [])
    assert "missing-ranks" in warning_codes(found)


def test_gloo_on_pytorch_2_16_which_records_ends_and_messages(real):
    assert verdict_of(real / "healthy") == HEALTHY
    assert verdict_of(real / "absent") == ("absent", [1])
    rows = [row for row in export_csv(real / "healthy") if row["rank"] == "1"]
    assert [int(row["bytes"]) for row in rows[:11]] == [24, 24, 24, 72, 72, 72, 72, 72, 24, 24, 0]


def test_dumps_of_a_job_that_is_getting_on_blame_no_one(real, tmp_path):
    dumps = load(real, "every-op")
    del dumps[2]["entries"][-1]
    for rank in (0, 1, 3):
        dumps[rank]["entries"][-1] |= {"state": "scheduled", "retired": False}
    assert verdict_of(save(tmp_path, dumps)) == HEALTHY


def test_a_gloo_subgroup_s_culprit_with_no_dump(real, tmp_path):
    dumps = load(real, "subgroup/live")
    del dumps[3]
    assert verdict_of(save(tmp_path, dumps)) == ("died", [3])


def test_operations_sizes_peers_and_sites(real):
    rows = [row for row in export_csv(real / "nccl/every-op") if row["rank"] == "1"]
    assert len(rows) == 27
    assert [(row["op"], row["seq"], row["peer"], row["bytes"]) for row in rows[-9:]] == [
        ("all_reduce", "15", "", "131072"),
        ("broadcast", "16", "", "262144"),
        ("reduce", "17", "", "262144"),
        ("all_gather", "18", "", "1048576"),
        ("reduce_scatter", "19", "", "1048576"),
        ("all_to_all", "20", "", "1048576"),
        ("send", "3", "2", "262144"),
        ("recv", "3", "0", "262144"),
        ("barrier", "21", "", "0"),
    ]
    assert "scenario.py:76" in ringside("report", real / "nccl/every-op", "--json").stdout


def test_only_a_measured_duration_times_an_operation(real, tmp_path):
    assert {rank["comm_us"] for rank in report(real / "nccl/healthy")["ranks"]} == {None}
    dumps = load(real, "healthy")
    for entry in entries_of(dumps):
        entry["duration_ms"] = 1.25
    rows = export_csv(save(tmp_path, dumps))
    assert all(abs(int(row["end_ns"]) - int(row["start_ns"]) - 1.25e6) < 1e5 for row in rows)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_dumps_saved_again_from_python(real, tmp_path, protocol):
    dumps = load(real, "every-op")
    for dump in dumps.values():
        dump["note"] = [1.5, -(2**70), (), (1,), (1, 2, 3), (1, 2, 3, 4), "é" * 300]
        if protocol >= 4:
            dump["note"] += [b"bytes", {1}, frozenset({2})]
    assert export_csv(save(tmp_path, dumps, protocol=protocol)) == export_csv(
        real / "nccl/every-op"
    )


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_that_calls_is_refused_and_the_rest_are_used(real, tmp_path, protocol):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    dumps = load(real, "hang-size")
    dumps[0]["extra"] = Call()
    found = diagnose(save(tmp_path, dumps, protocol=protocol))
    assert found["culprits"] == [3] and "unreadable" in warning_codes(found)
    assert "GLOBAL at byte" in ringside("diagnose", tmp_path / "trace_0", status=2).stderr
    assert not (tmp_path / "ran").exists()


START = b"\x80\x02}(X\x07\x00\x00\x00entries"


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        *(
            (bytes([opcode]) + bytes(8), "names or calls")
            for opcode in b"PQRbcio\x81\x82\x83\x84\x92\x93"
        ),
        (b"](" * 100_000, "limit of 256"),
        (b"X\xff\xff\xff\x7f", "limit of 64 MiB"),
        (b"]r\xff\xff\xff\x7f", "damaged"),
        (b"h\x05", "damaged"),
        (b"](}q\x00(" + b"N" * 200_000 + b"u" + b"h\x00" * 100_000 + b"eu.", "references expand"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_what_is_no_plain_dump_is_refused_with_the_cause(tmp_path, rest, cause):
    (tmp_path / "trace_0").write_bytes(START + rest)
    assert cause in ringside("diagnose", tmp_path, status=2).stderr


@pytest.mark.parametrize("form", ["pickle", "json"])
def test_a_dump_that_is_cut_short_never_makes_its_rank_the_culprit(real, tmp_path, form):
    shutil.copytree(real / "gloo/op/live" / form, tmp_path, dirs_exist_ok=True)
    path = next(tmp_path.glob("trace_0*"))
    whole = path.read_bytes()
    for share in range(11, 20):
        path.write_bytes(whole[: len(whole) * share // 20])
        found = diagnose(tmp_path)
        assert found["culprits"] == [1] and "truncated" in warning_codes(found)
        assert 0 < report(tmp_path)["ranks"][0]["ops"] <= 12


def test_a_cut_or_older_dump_is_not_taken_for_an_absence(real, tmp_path):
    dumps = load(real, "hang-missing")
    path = save(tmp_path / "cut", dumps) / "trace_0"
    path.write_bytes(path.read_bytes()[:-300])
    del dumps[0]["entries"][-3:]
    for folder in (tmp_path / "cut", save(tmp_path / "older", dumps)):
        assert verdict_of(folder) == ("absent", [2])
    dumps = load(real, "healthy")
    del dumps[0]["entries"][-3:]
    found = diagnose(save(tmp_path / "healthy", dumps))
    assert not found["culprits"] and "dumps-outdated" in warning_codes(found)


@pytest.mark.parametrize(
    "name",
    [
        "run_1/{}.pkl".format,
        "job7/node0/rank{}_v2.dump".format,
        "rank_{}/dump".format,
        "{}/attempt0/fr".format,
        lambda rank: f"{'abcd'[rank] * 3}-{rank}",
        lambda rank: f"trace_{rank}_pid{4100 - rank}_1790000000",
        lambda rank: f"node{rank // 2}/rank{rank}_local_rank_{rank % 2}",
    ],
)
@pytest.mark.parametrize("case", ["hang-missing", "missing/live"])
def test_the_rank_is_found_in_the_path(real, tmp_path, case, name):
    found = diagnose(save(tmp_path, load(real, case), name))
    assert found["culprits"] == [2] and "rank-guessed" not in warning_codes(found)


def test_the_content_overrules_the_name_and_a_guess_is_told(real, tmp_path):
    by_groups = save(tmp_path / "a", load(real, "hang-cascade"), lambda rank: f"trace_{3 - rank}")
    assert verdict_of(by_groups) == ("absent", [3])
    by_messages = save(tmp_path / "b", load(real, "every-op"), "dcba".__getitem__)
    assert export_csv(by_messages) == export_csv(real / "nccl/every-op")
    found = diagnose(save(tmp_path / "c", load(real, "hang-missing"), "abcd".__getitem__))
    assert found["culprits"] == [2] and "rank-guessed" in warning_codes(found)


def test_the_latest_of_a_rank_s_dumps_is_used(real, tmp_path):
    found = diagnose(real / "gloo/size")
    assert (found["verdict"], found["culprits"]) == ("size-mismatch", [3])
    assert "dumps-unused" in warning_codes(found)
    dumps = load(real, "hang-missing")
    save(tmp_path / "a", dumps)
    save(
        tmp_path / "b",
        {rank: dump | {"entries": dump["entries"][:2]} for rank, dump in dumps.items()},
    )
    assert verdict_of(tmp_path) == ("absent", [2])


def test_a_dump_left_by_an_earlier_job_is_not_mixed_in(real, tmp_path):
    dumps = load(real, "rank-killed") | {1: load(real, "healthy")[1]}
    assert verdict_of(save(tmp_path, dumps)) == ("died", [1])


@pytest.mark.parametrize("case", ["every-op", "hang-cascade", "hang-size", "subgroup/live"])
def test_rings_that_wrapped_at_different_places(real, tmp_path, case):
    draw = random.Random(case)
    for _ in range(4):
        dumps = load(real, case)
        lost = {rank: draw.randint(1, len(dump["entries"]) - 4) for rank, dump in dumps.items()}
        for rank, dump in dumps.items():
            del dump["entries"][: lost[rank]]
        assert verdict_of(save(tmp_path, dumps)) == (NCCL | GLOO)[case]
        assert {rank["rank"]: rank["lost"] for rank in report(tmp_path)["ranks"]} == lost


@pytest.mark.parametrize("case", ["every-op", "hang-cascade", "hang-missing", "hang-order"])
def test_dumps_of_only_the_active_calls(real, tmp_path, case):
    dumps = load(real, case)
    for dump in dumps.values():
        dump["entries"] = [entry for entry in dump["entries"] if not entry["retired"]]
    assert verdict_of(save(tmp_path, dumps)) == NCCL[case]


def test_a_hang_in_coalesced_messages(real, tmp_path):
    for first in (0, 12):
        dumps = load(real, "every-op")
        for rank, dump in dumps.items():
            dump["entries"] = dump["entries"][first : {0: None, 2: -4}.get(rank, -1)]
            for entry in dump["entries"]:
                entry["retired"] = entry["state"] == "completed"
            if rank != 2:
                dump["entries"][-1] |= {"state": "scheduled", "retired": False}
        assert verdict_of(save(tmp_path, dumps)) == ("absent", [2])


def test_coalesced_collectives_are_one_operation(real, tmp_path):
    dumps = load(real, "hang-missing")
    for dump in dumps.values():
        member = {"profiling_name": "nccl:_broadcast_oop", "state": "scheduled", "retired": False}
        changes = [member, member, {"profiling_name": "nccl:coalesced"}]
        batches = [entry | change for entry in dump["entries"] for change in changes]
        dump["entries"] = [entry | {"record_id": number} for number, entry in enumerate(batches)]
    assert verdict_of(save(tmp_path, dumps)) == ("absent", [2])
    sizes = [int(row["bytes"]) for row in export_csv(real / "nccl/hang-missing")]
    assert [int(row["bytes"]) for row in export_csv(tmp_path)] == [2 * size for size in sizes]


@pytest.mark.parametrize("title", ["xccl:{}", "my-backend:{}", "{}", "hccl:fused_magic"])
def test_unknown_backends_and_operations(real, tmp_path, title):
    dumps = load(real, "hang-cascade")
    for entry in entries_of(dumps):
        entry["profiling_name"] = title.format(entry["profiling_name"].split(":")[1])
    assert verdict_of(save(tmp_path, dumps)) == ("absent", [3])


def test_the_first_formats(real, tmp_path):
    dumps = load(real, "hang-missing")
    for entry in entries_of(dumps):
        entry["seq_id"] = entry.pop("collective_seq_id")
        entry["time_created_us"] = entry.pop("time_created_ns") // 1000
        for key in ("process_group", "p2p_seq_id", "op_id", "input_dtypes", "output_dtypes"):
            del entry[key]
    bare = {rank: dump["entries"] for rank, dump in dumps.items()}
    tabled = {
        rank: {"version": "1.4", "pg_config": {0: [0, 1, 2, 3]}, "entries": entries}
        for rank, entries in bare.items()
    }
    assert verdict_of(save(tmp_path / "bare", bare)) == ("absent", [2])
    assert verdict_of(save(tmp_path / "tabled", tabled)) == ("absent", [2])


@pytest.mark.parametrize("first", [0, 5])
def test_messages_that_drew_on_the_collectives_counter(real, tmp_path, first):
    """Only ranks 0 and 1 exchange messages, so their counts run ahead."""
    dumps = load(real, "every-op")
    for rank, dump in dumps.items():
        kept, ahead = [], 0
        for entry in copy.deepcopy(dump["entries"]):
            name = entry["profiling_name"]
            if entry["is_p2p"] or "coalesced" in name:
                if rank > 1:
                    continue
                ahead += "send" in name
                if name[-1].isdigit():
                    entry["profiling_name"] = f"{name[:-1]}{1 - rank}"
            entry["collective_seq_id"] += ahead
            kept.append(entry | {"record_id": len(kept)})
        dump |= {"version": "2.4", "entries": kept[2 * first :]}
    assert verdict_of(save(tmp_path, dumps)) == HEALTHY


def test_json_in_any_order_and_dress(real, tmp_path):
    for rank, dump in load(real, "every-op").items():
        text = json.dumps(dict(reversed(dump.items())), indent=2).replace("\n", "\r\n")
        (tmp_path / f"trace_{rank}.json").write_text(text, encoding="utf-8-sig")
    assert export_csv(tmp_path) == export_csv(real / "nccl/every-op")


@pytest.mark.parametrize("spelling", [r"\1.0", r'"\1"'])
def test_numbers_that_another_tool_spelled(real, tmp_path, spelling):
    for path in (real / "gloo/size/live/json").iterdir():
        text = re.sub(r"(?<=[:,[])(\d+)(?=[],}])", spelling, path.read_text())
        (tmp_path / path.name).write_text(text)
    assert export_csv(tmp_path) == export_csv(real / "gloo/size/live/json")


def read_back(case):
    with tempfile.TemporaryDirectory() as folder:
        truth = generate(f"{folder}/job", **case)
        ringside("export", f"{folder}/job", "--format", "flight-recorder", "-o", f"{folder}/dumps")
        # A rank that dies writes no dump.
        for rank in truth["culprits"] if truth["verdict"] == "died" else []:
            os.unlink(f"{folder}/dumps/trace_{rank}")
        found = diagnose(f"{folder}/dumps")
    named = set(found["culprits"])
    if found["tie"] and named >= set(truth["culprits"]):
        return "tie"
    if not named <= set(truth["faulty"]):
        return "innocent blamed"
    if (found["verdict"], named) == (truth["verdict"], set(truth["culprits"])):
        return "right"
    return "weaker" if named else "unnamed"


def test_exported_dumps_of_generated_jobs_never_blame_an_innocent_rank():
    faults = "none", "absent", "died-inside", "died-between", "op-mismatch", "deadlock"
    faults += "size-mismatch", "size-mismatch-late", "link", "gpu"
    cases = draw_cases(int(os.environ.get("CASES", "100")), *faults, least_ranks=3)
    seeds = collections.defaultdict(list)
    with ThreadPoolExecutor(2) as pool:
        for case, outcome in zip(cases, pool.map(read_back, cases)):
            seeds[outcome].append((case["seed"], case["fault"]))
    print(
        {outcome: len(found) if outcome == "right" else found for outcome, found in seeds.items()}
    )
    assert seeds["innocent blamed"] == []
    assert len(seeds["right"]) >= 0.75 * len(cases)
