"""Inputs as people keep them: packed, compressed, piped, copied, renamed and out of reach."""

import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import subprocess
import tarfile
import zipfile

import pytest

from kineto_traces import all_reduce, document, event, launch, step
from support import DATA, RINGSIDE, environment, report, ringside, warning_codes

TRACES = DATA / "kineto" / "healthy"


def answer(*paths):
    found = report(*paths)
    return [found[key] for key in ("ranks", "collectives", "stragglers")]


def diagnosis(*paths):
    return json.loads(ringside("diagnose", *paths, "--json", status=None).stdout)


def tar_of(name, content):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def trace(rank, size=2, names_rank=True):
    events = [step(0), *all_reduce(100, 400, rank)]
    if not names_rank:
        return json.dumps({"traceEvents": [step(0), *launch(100, 400 + rank)]})
    about = {"backend": "nccl", "rank": rank, "world_size": size}
    return json.dumps(document(rank, events) | {"distributedInfo": about})


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize(
    "folder", [TRACES, DATA / "nccl_log", DATA / "format-1"], ids=os.path.basename
)
def test_an_archive_reads_as_its_folder_with_nothing_unpacked(tmp_path, folder, kind):
    archive = shutil.make_archive(tmp_path / "job", kind, folder.parent, folder.name)
    found = json.loads(ringside("report", archive, "--json", env={"TMPDIR": "/nowhere"}).stdout)
    assert [found[key] for key in ("ranks", "collectives", "stragglers")] == answer(folder)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    "pack",
    [bytes, lzma.compress, bz2.compress, gzip.compress, lambda content: tar_of("a", content)],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-8-sig"])
def test_a_file_or_a_pipe_of_any_packing(tmp_path, pack, encoding):
    (tmp_path / "plain").write_text(trace(0, 1))
    content = pack(trace(0, 1).encode(encoding))
    (tmp_path / "packed").write_bytes(content)
    assert answer(tmp_path / "packed") == answer(tmp_path / "plain")
    command = [RINGSIDE, "report", "-", "--json"]
    piped = subprocess.run(
        command, input=content, env=environment(), capture_output=True, check=True
    )
    assert json.loads(piped.stdout)["ranks"] == answer(tmp_path / "plain")[0]


def test_archives_nest_up_to_a_limit(tmp_path):
    content, path = trace(0, 1).encode(), tmp_path / "job.tar"
    for depth in range(1, 7):
        content = tar_of("inner.tar" if depth > 1 else "trace.json", content)
        path.write_bytes(content)
        result = ringside("report", path, status=0 if depth <= 4 else 2)
        assert depth <= 4 or ("job.tar" in result.stderr and "deep" in result.stderr)


def test_an_archive_that_expands_past_the_limit_is_refused(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "job.zip", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("job.log", "w") as member,
    ):
        for _ in range(300):
            member.write(b"a" * (1 << 20))
    result = ringside("diagnose", tmp_path / "job.zip", status=None)
    assert result.returncode in (2, 3) and "job.zip" in result.stderr and "500" in result.stderr


def test_an_archive_that_is_cut_short_says_so(tmp_path):
    archive = tmp_path / "job.tar.gz"
    shutil.make_archive(tmp_path / "job", "gztar", TRACES)
    archive.write_bytes(archive.read_bytes()[: archive.stat().st_size * 3 // 4])
    assert warning_codes(report(archive)) & {"truncated", "unreadable"}


def test_a_folder_that_cannot_be_read_is_named(tmp_path):
    for rank in range(2):
        (tmp_path / f"node{rank}").mkdir()
        (tmp_path / f"node{rank}/trace.json").write_text(trace(rank))
    (tmp_path / "node1").chmod(0)
    # Root reads any folder, unless it gives up that right.
    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    result = subprocess.run(
        [*plain, RINGSIDE, "report", tmp_path], capture_output=True, text=True, check=True
    )
    (tmp_path / "node1").chmod(0o700)
    assert "node1" in result.stderr and "Permission denied" in result.stderr


def test_one_trace_of_four_clears_nobody(tmp_path):
    traces = sorted(TRACES.iterdir())
    assert len(traces) > 1
    assert diagnosis(traces[0])["verdict"] == "unknown"
    assert report(TRACES)["all_clear"] and not report(traces[0])["all_clear"]


def test_a_trace_beside_its_own_copy_counts_once(tmp_path):
    for rank in range(2):
        (tmp_path / f"{rank}.json").write_text(trace(rank))
    expected = answer(tmp_path)
    (tmp_path / "0.json.gz").write_bytes(gzip.compress(trace(0).encode()))
    (tmp_path / "1 (1).json").write_text(trace(1))
    assert answer(tmp_path) == expected
    assert "copy-unused" in warning_codes(report(tmp_path))


@pytest.mark.parametrize(
    ("name", "rank"),
    [
        ("trace (1).json", 0),
        ("rank5_local_rank1.json", 5),
        ("local_rank1_rank5.json", 5),
        ("node2_rank-7.pt.trace.json", 7),
    ],
)
def test_a_rank_in_a_name_yields_to_the_content(tmp_path, name, rank):
    path = tmp_path / name
    path.write_text(trace(0, names_rank=False))
    assert [each["rank"] for each in report(path)["ranks"]] == [rank]
    path.write_text(trace(1))
    assert [each["rank"] for each in report(path)["ranks"]] == [1]


@pytest.mark.parametrize(
    "name",
    [
        "void deep_ep::intranode::dispatch<8, 768>(int4*)",
        "void nvshmemi_proxy_rma_entrypoint(void*)",
        "void vllm::cross_device_reduce_1stage<__nv_bfloat16, 8>(vllm::RankData*)",
    ],
)
def test_other_libraries_kernels_communicate_and_copies_have_a_column(tmp_path, name):
    events = [
        event("kernel", "gemm", 0, 100, stream=1),
        event("kernel", name, 60, 100, stream=2),
        event("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", 200, 30, stream=1),
    ]
    (tmp_path / "trace.json").write_text(json.dumps({"traceEvents": events}))
    rank = report(tmp_path)["ranks"][0]
    times = [rank[f"{kind}_us"] for kind in ("compute", "comm", "overlap", "copy", "idle")]
    assert times == [100, 100, 40, 30, 40]
