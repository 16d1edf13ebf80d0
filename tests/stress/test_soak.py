"""A long job at full speed: nothing grows, and each operation is either kept or counted as lost."""

import os

from running_jobs import advance, bytes_in, finish, paused_job, resident_bytes
from support import BUILD, report, warning_codes

SOAK = BUILD / "bin" / "ringside-soak"
RING_BYTES = 8 << 20


def footprint(pid, folder):
    """Resident bytes, descriptors, threads and bytes on disk."""
    descriptors, threads = (len(os.listdir(f"/proc/{pid}/{part}")) for part in ("fd", "task"))
    return resident_bytes(pid), descriptors, threads, bytes_in(folder)


def test_soak(tmp_path, full, figure):
    rounds, each, disk = (1000, 1_000_000, 32 << 20) if full else (20, 100_000, 1 << 20)
    with paused_job(tmp_path, f"{rounds} {each}", [SOAK], RINGSIDE_DISK=disk) as process:
        samples = []
        for _ in range(rounds - 1):
            advance(process)
            samples.append(footprint(process.pid, tmp_path))
        assert finish(process) == []
    resident, descriptors, threads, stored = zip(*samples[rounds // 10 :], strict=True)
    document = report(tmp_path)
    (rank,) = document["ranks"]
    figure(
        f"{rank['ops']:,} kept + {rank['lost']:,} counted as lost; after the first tenth, "
        f"resident {resident[0] >> 10:,} KiB, then at most {max(resident) >> 10:,}; "
        f"at most {max(descriptors)} descriptors, {max(threads)} threads "
        f"and {max(stored) / 2**20:.1f} MiB on disk"
    )
    assert rank["ops"] + rank["lost"] == rounds * each
    assert sum(row["count"] for row in document["collectives"]) == rank["ops"] > disk / 64
    assert not any("damaged" in code for code in warning_codes(document))
    # The buffer for the state grows with the ring's backlog, up to a bound.
    assert max(resident) - resident[0] < 2 << 20
    # The writer's four, and the sampler's claim on its node and the file that it is reading.
    assert max(descriptors) <= 3 + 4 + 2
    assert set(threads) == {4}
    assert max(stored) <= disk + RING_BYTES + (1 << 20)
