"""A damaged recording gives its intact part or a clear refusal, within a cap on memory and time."""

import csv
import io
import json
import os
import random
import re
import shutil
from collections import Counter

import pytest

from generated import generate
from support import BUILD, RINGSIDE, run, warning_codes
from tapes import job, play

MOST_BYTES, MOST_CPU_S = 512 << 20, 5
CALL = ("rank", "group", "seq", "op", "peer", "bytes")
# Of a slot: ticket and enqueue; size, counts, group, peer and site; kind and type; the parity.
CALL_BYTES = [*range(1, 16), *range(48, 74), 80, 81, 86, 87]
REMEDY = re.compile("copy the|upgrade|run any ringside command|give all nodes|ringside run -o")
SIGNS_OF_LOSS = {"damaged", "unreadable", "missing-ranks", "tail-missing"}


def capped(*command):
    """On two cores at most, as each thread takes address space."""
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    limits = ["prlimit", f"--as={MOST_BYTES}", f"--cpu={MOST_CPU_S}", "taskset", "-c", cores]
    result = run(*limits, *command, status=None)
    assert result.returncode >= 0, result
    return result


def verb(*arguments):
    """What it prints, or None after a refusal."""
    result = capped(RINGSIDE, *arguments)
    if result.returncode != 2:
        return result.stdout
    assert str(arguments[1]) in result.stderr and REMEDY.search(result.stderr), result.stderr
    return None


class Reading:
    def __init__(self, folder):
        self.report = json.loads(verb("report", folder, "--json") or "null")
        self.diagnosis = json.loads(verb("diagnose", folder, "--json") or "null")
        table = verb("export", folder, "--format", "csv", "-o", "-")
        rows = csv.DictReader(io.StringIO(table or ""))
        self.calls = Counter(tuple(row[key] for key in CALL) for row in rows)
        lines = capped(BUILD / "bin/ringside-watchdog", 10**9, folder).stdout.splitlines()
        self.snapshot = Counter((op[0], *op[2:7]) for op in csv.reader(lines[1:]))
        self.stragglers = {late["rank"] for late in (self.report or {}).get("stragglers", [])}
        assert (self.report is None) == (self.diagnosis is None) == (table is None)

    def messages(self, *codes):
        return [w["message"] for w in self.report["warnings"] if w["code"] in codes]

    def assert_is_part_of(self, whole):
        assert not self.calls - whole.calls and not self.snapshot - whole.snapshot
        if self.report is None:
            return
        if self.calls != whole.calls:
            assert warning_codes(self.report) & SIGNS_OF_LOSS
        assert all(map(REMEDY.search, self.messages(*SIGNS_OF_LOSS)))
        # A rank that left nothing is taken for dead if all others wait.
        read = {rank["rank"] for rank in self.report["ranks"]}
        assert set(self.diagnosis["culprits"]) & read <= set(whole.diagnosis["culprits"])


def many_logs(folder):
    for rank in range(2):
        script = f"rank={rank} growth=1 comms=1 rate=40000 ops=3000 finalize"
        job(folder, script, RANK=rank, WORLD_SIZE=2, RINGSIDE_DISK="128K")


def killed_in_a_hang(folder):
    """Leaves rings, with states that were taken during the hang."""
    for rank in range(2):
        script = f"rank={rank} growth=1 comms=1 ops={100 + rank} hang=2 sleep=900 signal=9"
        job(folder, script, status=-9, RANK=rank, WORLD_SIZE=2, RINGSIDE_MEMORY="64K")


MAKERS = {
    "many-logs": many_logs,
    "rings": killed_in_a_hang,
    "real-nccl": lambda folder: play("slow-grid", folder),
    "straggler": lambda folder: generate(folder, data=4, per_host=2, straggler="loader"),
    "absent": lambda folder: generate(folder, tensor=2, data=2, fault="absent"),
}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Gives a fresh copy of a recording, and its reading."""
    made = {}

    def copy(name):
        if name not in made:
            folder = tmp_path_factory.mktemp(name)
            MAKERS[name](folder / "whole")
            made[name] = folder, Reading(folder / "whole")
        folder, whole = made[name]
        shutil.rmtree(folder / "copy", ignore_errors=True)
        return shutil.copytree(folder / "whole", folder / "copy"), whole

    return copy


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


def swap(one, other):
    content = one.read_bytes()
    one.write_bytes(other.read_bytes())
    other.write_bytes(content)


def cut(path, chance):
    os.truncate(path, chance.randrange(path.stat().st_size))


def flipped(path, chance):
    """Of a ring only its header and geometry: its slots have tests of their own."""
    content = path.read_bytes()
    at = chance.randrange(80 if path.name == "ring" else len(content))
    overwrite(path, at, bytes([content[at] ^ 1 << chance.randrange(8)]))


def missing(path, _):
    path.unlink()


def swapped(path, chance):
    swap(path, chance.choice(sorted(set(path.parent.iterdir()) - {path})))


def doubled(path, chance):
    shutil.copy(chance.choice(sorted(set(path.parent.iterdir()) - {path})), path)


def newer(path, _):
    overwrite(path, 8, b"\x7f")


def swollen(path, chance):
    os.truncate(path, chance.choice([MOST_BYTES + 1, 1 << 36]))


def a_pipe(path, _):
    path.unlink()
    os.mkfifo(path)


HARMS = [cut, flipped, missing, swapped, doubled, newer, swollen, a_pipe]


@pytest.mark.parametrize("name", MAKERS)
def test_any_harm_to_a_file(recordings, name, full, seed, figure):
    outcomes = Counter()
    for turn in range(200 if full else 4):
        folder, whole = recordings(name)
        chance = random.Random(f"{seed} {name} {turn}")
        harm, path = chance.choice(HARMS), chance.choice(sorted(folder.glob("*/*")))
        print(turn, harm.__name__, path)
        harm(path, chance)
        found = Reading(folder)
        found.assert_is_part_of(whole)
        # Those ranks ran one after the other, so the second truly is late.
        assert name in ("many-logs", "rings") or found.stragglers <= whole.stragglers
        outcomes["whole" if found.calls == whole.calls else "in part, with a warning"] += 1
    figure(", ".join(f"{count} read {outcome}" for outcome, count in outcomes.items()))


@pytest.mark.parametrize("harm", [cut, missing, newer])
@pytest.mark.parametrize("file", ["catalog", "log-000001", "state-*"])
def test_the_warning_names_the_file(recordings, file, harm, seed):
    folder, whole = recordings("many-logs")
    (path,) = min(folder.iterdir()).glob(file)
    harm(path, random.Random(seed))
    found = Reading(folder)
    found.assert_is_part_of(whole)
    (message,) = found.messages("damaged", "unreadable")
    assert message.startswith((f"{path}: ", f"{path.parent}/{file}: "))
    assert "copy the whole folder again" in message
    if file.startswith("log"):
        assert sum(rank["ops"] + rank["lost"] for rank in found.report["ranks"]) == 6000


@pytest.mark.parametrize("file", ["catalog", "ring", "log-000001", "state-*"])
def test_a_file_of_another_process_is_not_used(recordings, file):
    folder, whole = recordings("rings" if file == "ring" else "many-logs")
    own, foreign = sorted(folder.glob(f"*/{file}"))
    shutil.copy(foreign, own)
    found = Reading(folder)
    found.assert_is_part_of(whole)
    assert found.messages("damaged", "unreadable")[0].startswith(f"{own.parent}/{file}: ")


@pytest.mark.parametrize(
    "offset", [8, 48, 56, 64, 80], ids=["time", "bytes", "seq", "group", "kind"]
)
def test_a_flip_in_a_hung_operation_shows_against_the_state(recordings, offset):
    folder, whole = recordings("rings")
    ring = min(folder.glob("*/ring"))
    content = ring.read_bytes()
    slot = next(at for at in range(4096, len(content), 128) if content[at] & 0x1C)
    overwrite(ring, slot + offset, bytes([content[slot + offset] ^ 2]))
    found = Reading(folder)
    assert found.calls == whole.calls and found.snapshot == whole.snapshot
    assert found.messages("damaged")[0].startswith(f"{ring}: ")


def test_a_flip_in_a_call_that_only_the_ring_holds(tmp_path, full, seed):
    job(
        tmp_path,
        "growth=1 comms=1 sleep=50 ops=5 hang=2 signal=9",
        status=-9,
        RINGSIDE_MEMORY="64K",
    )
    (ring,), whole = tmp_path.glob("*/ring"), Reading(tmp_path)
    content = ring.read_bytes()
    slots = [at for at in range(4096, 4096 + 32768, 128) if content[at] & 1 and content[at + 87]]
    assert len(slots) >= 7
    chance = random.Random(seed)
    for offset in CALL_BYTES if full else chance.sample(CALL_BYTES, 6):
        at = chance.choice(slots) + offset
        ring.write_bytes(content)
        overwrite(ring, at, bytes([content[at] ^ 1 << chance.randrange(8)]))
        found = Reading(tmp_path)
        found.assert_is_part_of(whole)
        assert found.messages("damaged")[0].startswith(f"{ring}: ")


def test_a_newer_recording_is_refused_by_all(recordings):
    folder, _ = recordings("rings")
    for path in folder.glob("*/*"):
        newer(path, None)
    found = Reading(folder)
    assert found.report is None and not found.snapshot
    assert "newer Ringside" in capped(RINGSIDE, "report", folder).stderr
