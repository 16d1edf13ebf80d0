"""`ringside diagnose` on simulated jobs. To see one case, run this file with SEED and FOLDER."""

import collections
import json
import os
import random
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from generated import flags, generate
from support import ringside

CASES = 1000
GLOO_FAULTS = [
    "none",
    "interrupted",
    "absent",
    "absent",
    "died-inside",
    "died-between",
    "op-mismatch",
    "size-mismatch",
    "size-mismatch-late",
    "deadlock",
]
FAULTS = {
    "gloo": [*GLOO_FAULTS, "joining"],
    "plugin": [*GLOO_FAULTS, "link", "gpu"],
    "nccl": [*GLOO_FAULTS, "link", "gpu", "joining", "first-call"],
}
# Faults in which two parties can disagree with nothing to say which of them is wrong.
SYMMETRIC = {"op-mismatch", "size-mismatch", "size-mismatch-late", "deadlock"}


def draw_shape(draw):
    most = draw.choices([8, 32, 128, 512], [50, 40, 8, 2])[0]
    while True:
        tensor, pipeline = draw.choice([1, 2, 4, 8]), draw.choice([1, 1, 2, 3, 4, 8])
        data = draw.choice([1, 2, 3, 4, 5, 8, 16, 64])
        if most / 4 <= tensor * pipeline * data <= most:
            return {"tensor": tensor, "pipeline": pipeline, "data": data}


def draw_case(seed):
    draw = random.Random(seed)
    case = draw_shape(draw)
    ranks = case["tensor"] * case["pipeline"] * case["data"]
    style = draw.choice(["nccl", "nccl", "gloo", "plugin"])
    fault = draw.choice(FAULTS[style])

    def sometimes(share):
        return "on" if draw.random() < share else "off"

    case |= {
        "seed": seed,
        "style": style,
        "fault": fault,
        "per_host": draw.choice([n for n in (1, 2, 4, 8) if fault != "link" or n < ranks]),
        "steps": draw.randint(4, 8),
        "layers": draw.randint(1, 3),
        "microbatches": draw.randint(1, 6),
        "all_to_all": sometimes(0.3),
        "wrap": sometimes(0.2),
        "restarted": sometimes(0.1),
        "hang_ms": draw.choice([4000, 10000, 600000]),
        "witness": draw.choice(["status", "status", "time", "none"]),
        "aftermath": draw.choice(["killed", "timeout"]),
    }
    if style != "gloo":
        case["overlap"] = sometimes(0.5)
        case["sync_every"] = draw.choice([1, 1, 2, 3])
        case["streams"] = draw.choice(["shared", "per-group", "unknown"])
    if fault == "absent" and draw.random() < 0.3:
        case["culprits"] = draw.randint(1, min(4, ranks // 2))
    if fault.startswith("died") and draw.random() < 0.5:
        case["aftermath"] = draw.choice(["launcher", "errors"] if style == "gloo" else ["launcher"])
        # Without exit statuses, ranks that end within a heartbeat look killed together.
        case["witness"] = "status" if case["aftermath"] == "launcher" else case["witness"]
    if ranks >= 8 and draw.random() < 0.08:
        case["unrecorded"] = "bystander"
    if draw.random() < 0.5:
        case |= {"offset_ms": draw.choice([50, 10000]), "drift_ppm": 100}
    return case


def is_fair_tie(case, truth, named):
    """Both ends of a link, or a job's only two ranks that disagree."""
    if case["fault"] == "link":
        return named == set(truth["culprits"])
    return case["fault"] in SYMMETRIC and truth["ranks"] == 2


def judge(case, truth, found):
    named = set(found["culprits"])
    if found["verdict"] == "unknown" and not named:
        return "unknown"
    if found["verdict"] == truth["verdict"] and found["tie"]:
        kind = "link" if case["fault"] == "link" else "tie"
        return kind if is_fair_tie(case, truth, named) else "needless tie"
    if not named <= set(truth["faulty"]):
        return "innocent blamed"
    if found["verdict"] != truth["verdict"]:
        return "wrong verdict"
    return "right" if named >= set(truth["culprits"]) else "culprit missed"


def try_case(seed):
    case = draw_case(seed)
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.path.isdir("/dev/shm") else None) as job:
        truth = generate(job, **case)
        found = json.loads(ringside("diagnose", job, "--json", status=None).stdout)
    return judge(case, truth, found)


def test_random_jobs_name_their_culprit_and_never_an_innocent_rank(record_property):
    seeds = collections.defaultdict(list)
    with ThreadPoolExecutor(2) as pool:
        for seed, outcome in enumerate(pool.map(try_case, range(CASES))):
            seeds[outcome].append(seed)
    counts = {outcome: len(found) for outcome, found in seeds.items()}
    record_property("outcomes", counts)
    print(counts)
    unknown = seeds.pop("unknown", [])
    assert {key: seeds[key] for key in seeds.keys() - {"right", "link", "tie"}} == {}
    assert len(unknown) <= CASES // 100, unknown


if __name__ == "__main__":
    chosen = draw_case(int(sys.argv[1]))
    print(*flags(chosen))
    print(generate(sys.argv[2], **chosen) | {"clock_offsets_us": ...})
    print(ringside("diagnose", sys.argv[2], status=None).stdout)
