"""`ringside diagnose` on simulated jobs. To see one case, run this file with SEED and FOLDER."""

import collections
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from generated import flags, generate
from generated_faults import draw_case, draw_cases
from hangs import diagnose
from support import ringside


def judge(case, truth, found):
    named = set(found["culprits"])
    if found["verdict"] == "unknown" and not named:
        return "unknown"
    if found["verdict"] == truth["verdict"] and found["tie"] and named >= set(truth["culprits"]):
        # The two ends of a broken link are both what was planted.
        if case["fault"] == "link" and named == set(truth["culprits"]):
            return "link"
        return "tie of two" if truth["ranks"] == 2 else "tie with a bystander"
    if not named <= set(truth["faulty"]):
        return "innocent blamed"
    if found["verdict"] != truth["verdict"]:
        return "wrong verdict"
    return "right" if named >= set(truth["culprits"]) else "culprit missed"


def try_case(case):
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as job:
        truth = generate(job, **case)
        return judge(case, truth, diagnose(job))


def outcomes(cases):
    """The seeds of each outcome."""
    seeds = collections.defaultdict(list)
    with ThreadPoolExecutor(2) as pool:
        for case, outcome in zip(cases, pool.map(try_case, cases)):
            seeds[outcome].append(case["seed"])
    print({outcome: len(found) for outcome, found in sorted(seeds.items())})
    return seeds


def all_but(seeds, *allowed):
    return {outcome: found for outcome, found in seeds.items() if outcome not in allowed}


def test_random_jobs_name_their_culprit_and_never_an_innocent_rank():
    seeds = outcomes(draw_cases(1000))
    assert all_but(seeds, "right", "link", "tie of two", "unknown") == {}
    assert len(seeds["right"]) + len(seeds["link"]) >= 990


def test_no_verdict_rests_on_clocks_that_nothing_aligns():
    cases = draw_cases(60, "joining", "first-call", offset_ms=3_600_000, per_host=1)
    assert all_but(outcomes([*cases, draw_case(180) | {"offset_ms": 10000}]), "right") == {}


def test_a_death_is_found_on_clocks_that_nothing_aligns():
    settings = {"fault": "died-between", "tensor": 2, "pipeline": 4, "data": 1, "steps": 4}
    settings |= {"per_host": 1, "wrap": "on", "offset_ms": 3_600_000, "witness": "none"}
    cases = [settings | {"seed": seed, "microbatches": 2} for seed in range(30)]
    assert all_but(outcomes(cases), "right") == {}


@pytest.mark.parametrize(
    ("witness", "least_named", "most_unnoticed"), [("time", 45, 3), ("none", 0, 17)]
)
def test_a_death_that_the_launcher_follows_with_no_exit_status(
    tmp_path, witness, least_named, most_unnoticed
):
    """Heartbeats alone cannot say who went first, but must still show that somebody did."""
    verdicts = collections.Counter()
    for case in draw_cases(
        100, "died-inside", "died-between", aftermath="launcher", witness=witness
    ):
        folder = tmp_path / str(case["seed"])
        truth, found = generate(folder, **case), diagnose(folder)
        verdicts[found["verdict"]] += 1
        if found["verdict"] == "died":
            assert found["culprits"] == truth["culprits"], case
        else:
            # A launcher that acts within a few milliseconds leaves just what a kill of all does.
            assert found["verdict"] in ("unknown", "interrupted") and not found["culprits"], case
            assert "launcher" in " ".join([found["answer"], *found["advice"]]), case
    assert verdicts["died"] >= least_named and verdicts["interrupted"] <= most_unnoticed


def test_a_bystander_without_a_recording_is_not_blamed():
    lacking = {"unrecorded": "bystander"}
    cases = [
        draw_case(seed) | lacking
        for seed in (100292, 100793, 101028, 100575, 107586, 306583, 500178)
    ]
    seeds = outcomes(cases + draw_cases(200, least_ranks=4, **lacking))
    assert all_but(seeds, "right", "link", "unknown", "culprit missed") == {}
    assert len(seeds["right"]) > 160


def test_a_deadlock_is_not_judged_by_ranks_outside_the_cycle():
    assert all_but(outcomes([draw_case(300585), draw_case(304287)]), "right") == {}


def test_a_link_names_its_channel_peer_and_wait_and_only_ends_that_may_be_at_fault(tmp_path):
    settings = {"fault": "link", "data": 4, "per_host": 1}
    ends = generate(tmp_path / "wire", **settings)["culprits"]
    generate(tmp_path / "flush", flush="on", **settings)
    wire, flush = diagnose(tmp_path / "wire"), diagnose(tmp_path / "flush")
    link = wire["evidence"][0]
    assert (link["channel"], link["wait"]) == (0, "send_wait")
    assert sorted([*link["ranks"], link["peer"]]) == ends == wire["culprits"]
    assert wire["tie"]
    assert (flush["culprits"], flush["tie"]) == ([link["peer"]], False)


def test_two_ranks_that_disagree_are_both_shown(tmp_path):
    truth = generate(tmp_path, fault="size-mismatch", data=2)
    found = diagnose(tmp_path)
    sides = [item for item in found["evidence"] if item["kind"] == "side"]
    assert sorted(side["ranks"] for side in sides[:2]) == [[0], [1]]
    assert re.match(r"rank \d called \w+ #\d+ with \d+ bytes", sides[0]["message"])
    assert (found["culprits"], found["tie"]) == (truth["culprits"], False)


if __name__ == "__main__":
    chosen = draw_case(int(sys.argv[1]))
    print(*flags(chosen))
    print(generate(sys.argv[2], **chosen) | {"clock_offsets_us": ...})
    print(ringside("diagnose", sys.argv[2], status=None).stdout)
