"""Callbacks late, doubled, out of order or with foreign pointers; see tests/player/chaos.c."""

from collections import Counter, defaultdict

import pytest

from running_jobs import files_in
from support import BUILD, report, ringside, run
from tapes import recording_into, rows_of

UNTIDY, BROKEN, FORGED = range(3)


def run_chaos(build, folder, version, level, seed, rounds):
    """Returns the operations that it made, and the rows of its recording."""
    program, node = BUILD / build / "bin" / "ringside-chaos", folder / "node"
    if not program.exists():
        pytest.skip(f"needs {program}, which 'make test' builds")
    node.mkdir(parents=True)
    # A small ring goes round often, so that stale handles meet slots that are in use again.
    memory = "64M" if level == UNTIDY else ["128K", "1M", "8M"][seed % 3]
    variables = {"RINGSIDE_NET": seed % 2, "RINGSIDE_MEMORY": memory, "RINGSIDE_RING_DIR": node}
    # Older sanitizer runtimes crash when addresses are randomised widely.
    prefix = ["setarch", "-R"] if not run("setarch", "-R", "true", status=None).returncode else []
    env = recording_into(folder / "out", RANK=0, **variables)
    result = run(*prefix, program, version, level, seed, rounds, env=env, timeout=600)
    assert result.stderr == ""
    assert files_in(node) == []
    made = Counter((kind, int(size)) for kind, size in map(str.split, result.stdout.splitlines()))
    return made, rows_of(folder / "out")


def assert_exact(made, rows, version):
    assert Counter((row["op"], row["bytes"]) for row in rows) == made
    lanes = defaultdict(list)
    for row in rows:
        lanes[row["group"], row["op"] in ("send", "recv") and row["op"]].append(row["seq"])
    assert all(sorted(seqs) == list(range(1, len(seqs) + 1)) for seqs in lanes.values())
    # Before interface 3 only transfers show an end; drifted counters spoil some GPU times.
    drifted = {row["group"] for row in rows if row["op"] == "all_to_all"}
    for row in rows:
        is_timed = version >= 3 and row["group"] not in drifted
        assert row["state"] == "done" or (row["state"] == "unverified" and not is_timed), row
        has_end = version >= 4 and is_timed and row["source"] != "first_thread"
        assert not has_end or row["start_ns"] <= row["end_ns"], row


def try_chaos(build, folder, version, level, seed, rounds):
    made, rows = run_chaos(build, folder, version, level, seed, rounds)
    if level == UNTIDY:
        assert_exact(made, rows, version)
    else:
        orderly = Counter({key: 1 for key in made if key[0] == "broadcast"})
        assert_exact(orderly, [row for row in rows if row["op"] == "broadcast"], version)
    report(folder / "out")
    assert ringside("diagnose", folder / "out", status=None).returncode in (0, 1, 3)
    return made.total()


@pytest.mark.parametrize("level", [UNTIDY, BROKEN, FORGED], ids=["untidy", "broken", "forged"])
@pytest.mark.parametrize("build", ["", "address", "thread"], ids=["plain", "address", "thread"])
def test_disorderly_callbacks(tmp_path, build, level, full, seed, figure):
    if build == "thread" and level == FORGED:
        pytest.skip("races on purpose")
    versions, seeds, rounds = range(1, 8), range(seed * 3, seed * 3 + 3), 60 if build else 300
    if not full:
        is_thorough = not build and level == UNTIDY
        versions, seeds, rounds = versions if is_thorough else [[7, 5, 3][level]], [seed], 12
    total = sum(
        try_chaos(build, tmp_path / f"{version}-{each}", version, level, each, rounds)
        for version in versions
        for each in seeds
    )
    figure(f"{total:,} operations through interfaces 1 to 7")
