"""What pip installs, in clean environments outside the checkout."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, environment, ringside, run
from torch_jobs import LOOPBACK, python_with
from tutorial import follow_tutorial

pytestmark = pytest.mark.timeout(600)
# The routes differ in how the source arrives, so the compiler may hurry.
QUICKLY = {
    "SKBUILD_CMAKE_DEFINE": "CMAKE_C_FLAGS_RELWITHDEBINFO=-O0",
    "CMAKE_BUILD_PARALLEL_LEVEL": len(os.sched_getaffinity(0)),
}
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "-q")
JOB = """
import os, time, torch, torch.distributed as dist, ringside
rank = int(not os.fork())
dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
for _ in range(3):
    with ringside.range("work"):
        dist.all_reduce(torch.ones(4))
    ringside.step()
time.sleep(0.1)
assert [op.op for op in ringside.snapshot().operations] == ["all_reduce"] * 3
dist.destroy_process_group()
if not rank:
    assert os.wait()[1] == 0
"""
LOAD = "import ringside; j = ringside.load('job'); print(len(j.operations), j.diagnosis['verdict'])"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree, with changes that are not committed yet."""
    folder = tmp_path_factory.mktemp("source")
    listed = run("git", "-C", ROOT, "ls-files", "-zco", "--exclude-standard", status=None)
    if listed.returncode:
        pytest.skip("needs a git checkout")
    for name in filter(lambda name: (ROOT / name).is_file(), listed.stdout.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        run(*git, *words)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """`build` makes an sdist, and the wheel from that."""
    folder = tmp_path_factory.mktemp("dist")
    command = (sys.executable, "-m", "build", "--no-isolation", "-o", folder, source)
    run(*command, env=QUICKLY, timeout=500)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def prefix(wheel, tmp_path_factory):
    return install(wheel, tmp_path_factory.mktemp("venv"))


def install(what, folder):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(*PIP, "--python", folder / "bin/python", "install", what, env=QUICKLY, timeout=500)
    return folder


def assert_records_pytorch(prefix, folder):
    asking = "import sysconfig; print(sysconfig.get_path('purelib'))"
    borrowed = run(python_with("torch-latest"), "-c", asking).stdout
    (next(prefix.glob("lib/python*/site-packages")) / "torch.pth").write_text(borrowed)
    (folder / "job.py").write_text(JOB)
    options = {"env": LOOPBACK | {"PATH": f"{prefix}/bin:{os.environ['PATH']}"}, "cwd": folder}
    run("ringside", "run", "-o", "job", "python", "job.py", **options)
    found = json.loads(run("ringside", "report", "job", "--json", **options).stdout)
    assert [(rank["rank"], rank["ops"]) for rank in found["ranks"]] == [(0, 3), (1, 3)]
    assert (len(found["steps"]), found["warnings"]) == (3, [])
    assert run("python", "-c", LOAD, **options).stdout == "6 healthy\n"


def test_the_wheel_records_and_reports_pytorch(prefix, tmp_path):
    assert_records_pytorch(prefix, tmp_path)


def test_a_git_url_runs_the_tutorial(source, tmp_path):
    follow_tutorial(install(f"git+file://{source}", tmp_path / "venv") / "bin", tmp_path)


def assert_records_on_glibc_2_28(prefix, folder):
    """The sysroot that the wheel was built with has that glibc itself, and its loader."""
    tools = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "ringside/manylinux")
    glibc = next(tools.glob("*/sysroot/lib64"))
    loader = next(glibc.glob("ld-linux*"))
    old = (loader, "--library-path", glibc)
    assert "version 2.28" in run(*old, glibc / "libc.so.6").stdout
    libraries = prefix / "libexec/ringside"
    linking = f"-Wl,--disable-new-dtags,-rpath,{libraries}:{glibc},--dynamic-linker,{loader}"
    flags = (f"-I{prefix}/include", f"-L{libraries}", "-lringside", "-pthread", linking)
    run(next(tools.glob("bin/*-gnu-gcc")), ROOT / "tests/player/long_job.c", *flags, cwd=folder)
    run(prefix / "bin/ringside", "run", "-o", "old", "./a.out", 100, 10, 20, cwd=folder)
    found = json.loads(
        run(*old, prefix / "bin/ringside", "report", folder / "old", "--json").stdout
    )
    assert [rank["ops"] for rank in found["ranks"]] == [1000, 1000]
    assert [straggler["rank"] for straggler in found["stragglers"]] == [1]


def test_the_portable_wheel_needs_only_an_old_glibc_and_runs_the_tutorial(
    request, source, tmp_path
):
    if not request.config.getoption("full") or not shutil.which("micromamba"):
        pytest.skip("runs in 'make stress', and needs micromamba")
    wheel = run(source / "scripts/wheel", tmp_path, timeout=900).stdout.strip()
    prefix = install(wheel, tmp_path / "venv")
    binaries = [prefix / "bin/ringside", *prefix.rglob("lib*ringside*.so")]
    versions = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "-V", *binaries, status=None).stdout)
    assert max(map(int, versions)) <= 28
    libraries = re.findall(r"lib(?:z|zstd|archive)\.so\S* => (\S+)", run("ldd", binaries[0]).stdout)
    assert len(libraries) == 3 and all(path.startswith(str(prefix)) for path in libraries)
    assert_records_on_glibc_2_28(prefix, tmp_path)
    follow_tutorial(prefix / "bin", tmp_path)


def test_one_wheel_serves_every_python_and_needs_little(wheel, prefix):
    version = ringside("--version").stdout.split()[1]
    assert wheel.name.startswith(f"ringside_profiler-{version}-py3-none-linux_")
    with zipfile.ZipFile(wheel) as archive:
        assert "ringside/py.typed" in archive.namelist()
        metadata = archive.read(f"ringside_profiler-{version}.dist-info/METADATA").decode()
    assert all("extra ==" in line for line in re.findall("Requires-Dist.*", metadata))
    binaries = [prefix / "bin/ringside", *prefix.rglob("lib*ringside*.so")]
    needed = re.findall(r"NEEDED.*\[lib(\w+)", run("readelf", "-d", *binaries, status=None).stdout)
    assert set(needed) - {"m", "dl", "pthread", "rt"} == {"c", "z", "zstd", "archive"}


def test_the_command_is_the_program_itself(prefix, tmp_path):
    program = prefix / "bin/ringside"
    assert program.read_bytes().startswith(b"\x7fELF")
    run(program, "run", "sh", "-c", "exit 7", status=7, cwd=tmp_path)
    command = [program, "run", "sh", "-c", "echo; exec sleep 60"]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, cwd=tmp_path) as job:
        job.stdout.readline()
        job.terminate()
    assert job.returncode == 128 + signal.SIGTERM


def test_the_manual_and_the_headers_come_along(prefix, tmp_path):
    found = run(
        "env", "-u", "MANPATH", "man", "-w", "ringside", env={"PATH": f"{prefix}/bin:/usr/bin"}
    )
    assert found.stdout.startswith(str(prefix))
    assert (
        len([path for path in (prefix / "share").rglob("*ringside*") if path.stat().st_size]) == 4
    )
    libraries = prefix / "libexec/ringside"
    program = "#include <ringside/ringside.h>\nint main(void) { return !ringside_recording(); }"
    flags = (f"-I{prefix}/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lringside")
    run("cc", "-xc", "-", *flags, input=program, cwd=tmp_path)
    run(prefix / "bin/ringside", "run", "./a.out", cwd=tmp_path)


def test_a_target_folder_is_a_whole_installation(wheel, tmp_path):
    run(*PIP, "install", "--target", tmp_path / "target", wheel)
    script = "import ringside; ringside.step(); print(len(ringside.load('job').report['ranks']))"
    command = ("target/bin/ringside", "run", "-o", "job", sys.executable, "-c", script)
    assert run(*command, env={"PYTHONPATH": tmp_path / "target"}, cwd=tmp_path).stdout == "1\n"
