"""Draws the settings of simulated jobs that go wrong."""

import itertools
import os
import random

FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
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


def draw_cases(count, *faults, least_ranks=2, **settings):
    """The first cases with one of these faults, or with any, under other settings."""
    cases = (
        case | settings
        for case in map(draw_case, itertools.count(FIRST_SEED))
        if (not faults or case["fault"] in faults)
        and case["tensor"] * case["pipeline"] * case["data"] >= least_ranks
    )
    return list(itertools.islice(cases, count))
