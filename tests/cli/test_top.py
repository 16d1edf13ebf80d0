"""`ringside top`, printed once and on a pseudo-terminal."""

import fcntl
import os
import random
import re
import select
import signal
import struct
import termios
import time
from contextlib import contextmanager

import pyte
import pytest

from generated import generate
from hangs import PATIENCE_S, diagnose, wait_until
from live_jobs import HOSTILE, resume, scripted, started
from support import RINGSIDE, report, ringside

ENTER, LEAVE = b"\x1b[?1049h", b"\x1b[?7h\x1b[?25h\x1b[?1049l"


class Terminal:
    def __init__(self, columns, rows):
        self.master, self.slave = os.openpty()
        self.usual_modes = self.modes()
        self.screen = pyte.Screen(columns, rows)
        self.stream = pyte.ByteStream(self.screen)
        self.received = b""
        self.resize(columns, rows)

    def modes(self):
        return termios.tcgetattr(self.slave)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self.screen.reset()
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline, self.text()
            if select.select([self.master], [], [], 0.05)[0]:
                chunk = os.read(self.master, 1 << 16)
                self.received += chunk
                self.stream.feed(chunk)

    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def shows(self, pattern):
        self.until(lambda: re.search(pattern, self.text(), re.M))

    def is_restored(self):
        return self.received.rfind(LEAVE) > self.received.rfind(ENTER) >= 0 and (
            self.modes() == self.usual_modes
        )


@contextmanager
def on_terminal(*command, columns=120, rows=24, **variables):
    terminal = Terminal(columns, rows)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.slave)
    env = {"TERM": "xterm", "NO_COLOR": ""} | variables
    try:
        with started("setsid", "--ctty", *command, env=env, **streams) as terminal.process:
            yield terminal
    finally:
        os.close(terminal.master)
        os.close(terminal.slave)


def top(folder, every=0.1, **options):
    return on_terminal(RINGSIDE, "top", folder, "--every", every, **options)


def rows_of(text):
    return [re.split(r"  +", line) for line in text.split("\n\n")[1].splitlines()[1:]]


def expand(ranges):
    runs = [[int(end) for end in run.split("-")] for run in ranges.split(",")]
    return [rank for run in runs for rank in range(run[0], run[-1] + 1)]


@pytest.fixture(scope="module")
def large_hang(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    return folder, generate(folder, data=200, steps=4, fault="absent")["culprits"][0]


def test_it_follows_a_job_from_before_its_start_through_a_stall_to_its_end(tmp_path):
    folder = tmp_path / "job"
    with top(folder) as terminal:
        terminal.shows(r"(?s)Waiting for the job.*:\s")
        folder.mkdir()
        terminal.shows(r"nothing\s+has\s+been\s+recorded")
        with scripted(folder, "ops=3 pause hang pause", "ops=3 pause") as ranks:
            terminal.shows(r"^Running +2 ranks(.*\n)+1 .* outside +after all_reduce #3 .* 1 KiB")
            resume(ranks[0])
            terminal.shows(r"^Stalled for 1\.\d+ s, verdict: absent")
            terminal.shows(r"^Rank 1 .* never called all_reduce #4")
            terminal.shows(r"^1 .* culprit\n0 .* running +all_reduce #4 +1\.\d+ s .* blocked")
            ranks[1].send_signal(signal.SIGSTOP)
            terminal.shows(r"^1 .* stopped ")
        terminal.shows(r"^Ended, verdict: (.*\n)+0 .* vanished ")


def test_many_ranks_fold_scroll_and_follow_the_size(large_hang):
    folder, culprit = large_hang
    with top(folder, every=60) as terminal:
        terminal.shows(rf"^rank .* group .*\n{culprit} .* culprit\n0-.* 25 hosts .* blocked")
        terminal.type("f")
        terminal.shows(r"rows 1-\d+ of 200")
        for keys, shown in [
            ("\x1b[B", "rows 2-"),
            ("\x1bOQ\x1b[6~", r"rows \d\d-"),
            ("G", "^199 "),
        ]:
            terminal.type(keys)
            terminal.shows(shown)
        terminal.resize(50, 40)
        terminal.shows(r"^rank +state +operation +age.*\n(.*\n){25,}199 .*\nq quit.*\Z")
        for columns, rows in [(1, 1), (7, 3), (300, 2), (70, 210)]:
            terminal.resize(columns, rows)
            terminal.shows(r"\A[Eq]")
        terminal.shows(rf"^{culprit} .* culprit\n(.* blocked\n){{199}}")


@pytest.mark.parametrize("how", ["q", "\x03", "\x1c", signal.SIGTERM])
def test_leaving_restores_the_terminal(tmp_path, how):
    with top(tmp_path) as terminal:
        terminal.shows("Waiting")
        assert terminal.modes() != terminal.usual_modes
        (terminal.type if isinstance(how, str) else terminal.process.send_signal)(how)
        terminal.until(terminal.is_restored)
        assert terminal.process.wait() == 0


def test_ctrl_z_gives_the_terminal_back_until_fg(tmp_path):
    script = f"'{RINGSIDE}' top '{tmp_path}'; echo suspended; read line; fg"
    with on_terminal("sh", "-mc", script) as terminal:
        terminal.shows("Waiting")
        terminal.type("\x1a")
        terminal.until(lambda: b"suspended" in terminal.received)
        assert terminal.is_restored()
        terminal.screen.reset()
        terminal.type("\n")
        terminal.shows("Waiting")
        terminal.type("q")
        terminal.until(terminal.is_restored)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_names_stay_text_and_colour_is_optional(tmp_path, no_colour):
    with (
        scripted(tmp_path / HOSTILE, "ops=3 pause", NCCL_HOSTID=HOSTILE),
        top(tmp_path / HOSTILE, columns=250, NO_COLOR=no_colour) as terminal,
    ):
        terminal.shows(r'^0 +a"b\\\?\?\[2J.* after all_reduce #3')
        terminal.shows(r'a"b\\\?\?\[2J\?\]0;x\?\?\?\ufffd字(.*\n)+q quit')
    codes = set(re.findall(r"\x1b(?:\[[\d;?]*)?(.)", terminal.received.decode()))
    assert codes == set("hlHK" if no_colour else "hlHKm")
    assert not re.search(r"[\x00-\x1a\x1c-\x1f\x7f-\x9f\u202e]", terminal.received.decode())


def test_a_dumb_terminal_gets_one_plain_print(large_hang):
    with top(large_hang[0], TERM="dumb") as terminal:
        terminal.shows("blocked")
        assert terminal.process.wait() == 0 and b"\x1b" not in terminal.received


def test_printed_once_it_agrees_with_the_report(tmp_path):
    generate(tmp_path, data=4, steps=20, straggler="loader")
    text, whole = ringside("top", tmp_path).stdout, report(tmp_path)
    first = rows_of(text)[0]
    assert whole["findings"][0] in text and text.startswith("Ended, verdict: healthy")
    assert (int(first[0]), first[-1]) == (whole["stragglers"][0]["rank"], "20.0 ms late")
    rate = float(re.search(r"(\S+) steps/s", text)[1])
    assert rate == pytest.approx(1e6 / whole["step_time"]["p50_us"], rel=0.05)


@pytest.mark.parametrize("seed", range(8))
def test_folded_rows_hold_every_rank_once_and_the_culprits_first(tmp_path, seed):
    fault = random.Random(seed).choice(["absent", "died-inside", "op-mismatch", "deadlock"])
    generate(tmp_path, seed=seed, data=10, tensor=4, fault=fault, wrap=["off", "on"][seed % 2])
    text, answer = ringside("top", tmp_path).stdout, diagnose(tmp_path)
    rows = rows_of(text)
    counts = [re.search(r"\((\d+) in all", row[0]) for row in rows]
    sizes = [int(n[1]) if n else len(expand(row[0])) for n, row in zip(counts, rows, strict=True)]
    assert sum(sizes) == 40 and len(rows) < 16
    assert answer["answer"] in text and expand(rows[0][0]) == answer["culprits"]


def test_a_hang_after_more_operations_than_are_kept_is_judged_alike(tmp_path):
    many = "rate=200000 ops=50000"
    with scripted(tmp_path, f"{many} hang pause", f"{many} pause") as ranks:
        assert [rank.stdout.readline() for rank in ranks] == [b"paused\n"] * 2
        wait_until(lambda: "never called all_reduce #50001" in ringside("top", tmp_path).stdout)
        assert diagnose(tmp_path)["answer"] in ringside("top", tmp_path).stdout


def test_ranks_with_no_data_share_a_row(tmp_path):
    generate(tmp_path, data=16)
    text = ringside("top", *tmp_path.glob("node0-*")).stdout
    assert rows_of(text)[-1][:3] == ["8-15", "-", "no data"]


def test_nothing_to_print_is_an_error(tmp_path):
    assert "nothing has been recorded" in ringside("top", tmp_path, status=2).stderr
    assert "typo" in ringside("top", tmp_path / "typo", status=2).stderr
    assert "--every takes" in ringside("top", tmp_path, "--every", "0", status=2).stderr
