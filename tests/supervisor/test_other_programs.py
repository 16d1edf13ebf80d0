"""The job's other programs, and its secrets, must be none the worse for Ringside."""

import gzip
import os
import platform
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import DATA, RINGSIDE, environment, report, ringside, run
from tapes import job

SECRETS = {
    "NCCL_OFI_SESSION_KEY": "hush-1",
    "NCCL_TELEMETRY_URL": "https://user:hush-2@example.invalid/",
    "NCCL_TOPO_FILE": "https://user:hush-3@example.invalid/topology.xml",
    "NCCL_GIN_AUTH": "hush-4",
    "NCCL_DEBGU": "hush-5",
    "TORCH_NCCL_WEBHOOK": "hush-6",
    "RCCL_LICENSE": "hush-7",
    "MSCCL_STORE": "AccountKey=hush-8",
}
COUNTING = """
import signal, sys, time
count = []
signal.signal(signal.SIGTERM, lambda *_: count.append(1))
print(flush=True)
while not count:
    time.sleep(0.01)
time.sleep(0.5)
print(len(count))
"""


def all_that_is_shown(source, folder):
    texts = [ringside("report", source, "--html", folder / "page.html")]
    texts += [ringside(verb, source, "--json", status=None) for verb in ("report", "diagnose")]
    texts += [ringside("report", source), ringside("diff", source, DATA / "format-1", status=None)]
    for name in ("chrome", "perfetto", "prometheus"):
        ringside("export", source, "--format", name, "-o", folder / f"page.{name}")
    files = b"".join(path.read_bytes() for path in folder.glob("page.*"))
    return "".join(text.stdout + text.stderr for text in texts).encode() + files


def test_only_known_settings_keep_their_values(tmp_path):
    out = tmp_path / "out"
    for rank in range(2):
        variables = SECRETS | {"RCCL_LICENSE": f"hush-7{rank}", "TORCH_NCCL_BLOCKING_WAIT": 1}
        job(
            out,
            f"rank={rank} comms=1 ops=3",
            RANK=rank,
            WORLD_SIZE=2,
            NCCL_ALGO="Ring",
            **variables,
        )
    stored = b"".join(path.read_bytes() for path in out.glob("*/*"))
    assert b"hush" not in stored + all_that_is_shown(out, tmp_path)
    found = report(out)
    settings = found["ranks"][0]["settings"]
    assert {settings[name] for name in SECRETS} == {"(hidden)"}
    assert (settings["NCCL_ALGO"], settings["TORCH_NCCL_BLOCKING_WAIT"]) == ("Ring", "1")
    differing = [w["message"] for w in found["warnings"] if w["code"] == "settings-differ"]
    assert [message.split()[0] for message in differing] == ["RCCL_LICENSE"]
    assert "hush" not in ringside("doctor", "--json", env=SECRETS).stdout


def test_a_secret_in_an_old_recording_is_not_shown(tmp_path):
    old = DATA / "format-1-secret"
    assert b"hush" in b"".join(path.read_bytes() for path in old.glob("*/catalog"))
    assert b"hush" not in all_that_is_shown(old, tmp_path)
    assert report(old)["ranks"][0]["settings"]["NCCL_OFI_SESSION_KEY"] == "(hidden)"


def test_a_secret_in_a_log_is_not_shown(tmp_path):
    log = sorted(path for path in (DATA / "nccl_log").rglob("*.gz"))[0]
    lines = gzip.decompress(log.read_bytes()).decode().splitlines()
    prefix = next(line for line in lines if "NCCL INFO" in line).split("NCCL INFO")[0]
    lines.append(f"{prefix}NCCL INFO NCCL_OFI_SESSION_KEY set by environment to hush-1")
    (tmp_path / "job.log").write_text("\n".join(lines) + "\n")
    assert (
        report(tmp_path / "job.log")["ranks"][0]["settings"]["NCCL_OFI_SESSION_KEY"] == "(hidden)"
    )


@pytest.mark.parametrize("version", ["2.7", "3.6"])
def test_an_old_python_notices_nothing(tmp_path, version):
    found = sorted(Path.home().glob(f".pyenv/versions/{version}.*/bin/python"))
    python = found[0] if found else shutil.which(f"python{version}")
    if not python:
        pytest.skip(f"needs Python {version}")
    (tmp_path / "sitecustomize.py").write_text("print('theirs')\n")
    script = 'eval "$("$0" env)" && exec "$1" -B -c "print(1)"'
    for path, output in (("", "1\n"), (tmp_path, "theirs\n1\n")):
        result = run("sh", "-c", script, RINGSIDE, python, env={"PYTHONPATH": path}, cwd=tmp_path)
        assert (result.stdout, result.stderr) == (output, "")


def test_a_32_bit_program_notices_nothing(tmp_path):
    loader = Path("/lib/ld-linux.so.2")
    if platform.machine() != "x86_64" or not loader.exists():
        pytest.skip("needs the loader of 32-bit programs (libc6-i386)")
    source = 'void _start(void) { __asm__("int $0x80" : : "a"(1), "b"(7)); }'
    program = tmp_path / "program"
    run("cc", "-m32", "-nostdlib", "-pie", "-xc", "-", "-o", program, input=source)
    script = 'eval "$("$0" env)" && exec "$1"'
    assert run("sh", "-c", script, RINGSIDE, program, status=7, cwd=tmp_path).stderr == ""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(tmp_path, send):
    with subprocess.Popen(
        [RINGSIDE, "run", "-o", tmp_path, "--", sys.executable, "-c", COUNTING],
        env=environment(),
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGTERM)
        assert process.communicate(timeout=60)[0] == b"1\n"
