"""The manual page and the completion scripts, in the real man, bash, zsh and fish."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from support import BUILD, RINGSIDE, environment, ringside, run

SHARE = BUILD / "share"
PAGE = SHARE / "man/man1/ringside.1"
# Each shell's command, and what makes it list the matches at a tab and print DONE at Ctrl-T.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        "source <(ringside completion bash); bind 'set show-all-if-ambiguous on';"
        "bind 'set page-completions off'; bind -x '\"\\C-t\": echo DO\"\"NE'",
    ),
    "zsh": (
        ["zsh", "-fi"],
        f"fpath=({SHARE}/zsh/site-functions $fpath); autoload compinit; compinit -uD; LISTMAX=0;"
        "unsetopt list_ambiguous; f() { echo DO''NE }; zle -N f; bindkey -e '^T' f",
    ),
}


def help_by_verb():
    verbs = re.findall(r"^  (\w+)  ", ringside("--help").stdout, re.MULTILINE)
    return {verb: ringside(verb, "--help").stdout for verb in verbs}


def options_in(text):
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.MULTILINE)


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def test_the_page_says_all_that_the_help_does():
    needs("groff")
    assert run("groff", "-man", "-ww", "-z", "-Tutf8", PAGE).stderr == ""
    page = " ".join(run("man", "-l", PAGE, env={"MANWIDTH": 2000}).stdout.split())
    for text in help_by_verb().values():
        for line in text.splitlines():
            words = " ".join(line.removeprefix("Usage:").split())
            assert words in page or words in ("Options:", "Examples:") or "--help" in words


class Terminal:
    def __init__(self, shell, folder):
        command, setup = SHELLS[shell]
        self.master, slave = pty.openpty()
        env = environment(PATH=f"{RINGSIDE.parent}:/usr/bin:/bin", TERM="dumb", HOME=folder)
        streams = {"stdin": slave, "stdout": slave, "stderr": slave}
        self.process = subprocess.Popen(["setsid", "-c", *command], env=env, cwd=folder, **streams)
        os.close(slave)
        self.type(f"stty rows 200 cols 200; {setup}; echo DO''NE\n")

    def type(self, keys):
        os.write(self.master, keys.encode())
        shown = b""
        while b"DONE" not in shown:
            assert select.select([self.master], [], [], 30)[0], shown
            shown += os.read(self.master, 65536)
        return shown.decode()

    def complete(self, line):
        return self.type(f"{line}\t\x15\x14")

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)


@pytest.fixture(scope="module", params=["bash", "zsh", "fish"])
def complete(request, tmp_path_factory):
    """Gives the words that a shell shows when a tab is pressed after a line."""
    needs(request.param)
    folder = tmp_path_factory.mktemp("shell")
    (folder / "job_folder").mkdir()
    (folder / "job_file").touch()

    def in_fish(line):
        script = f"source {SHARE}/fish/*/ringside.fish; complete -C '{line}'"
        env = {"PATH": f"{RINGSIDE.parent}:/usr/bin:/bin", "HOME": folder}
        return re.sub(r"\t.*", "", run("fish", "-N", "-c", script, env=env, cwd=folder).stdout)

    terminal = None if request.param == "fish" else Terminal(request.param, folder)
    shown = terminal.complete if terminal else in_fish
    yield lambda line: set(re.findall(r"[\w-]+", shown(line)))
    if terminal:
        terminal.close()


def test_every_verb_and_option_is_offered(complete):
    texts = help_by_verb()
    assert set(texts) <= complete("ringside ")
    for verb, text in texts.items():
        assert set(options_in(text)) <= complete(f"ringside {verb} --")


@pytest.mark.parametrize(
    ("line", "offered", "withheld"),
    [
        ("ringside help diag", "diagnose", "job_file"),
        ("ringside completion ", "zsh", "job_file"),
        ("ringside export x --format ", "perfetto", "job_file"),
        ("ringside export x --format=perf", "perfetto", "chrome"),
        ("ringside report --json job", "job_file", "--all"),
        ("ringside report --from=1s job", "job_folder", "--all"),
        ("ringside report --ranks ", "--ranks", "job_file"),
        ("ringside run -o job", "job_folder", "job_file"),
        ("ringside run -o out -- whoam", "whoami", "job_file"),
        ("ringside run -- unheard-of job", "job_file", "--net"),
        ("ringside run -- unheard-of --ne", "", "--net"),
    ],
)
def test_values_and_operands(complete, line, offered, withheld):
    words = complete(line) | set(line.split()) | {""}
    assert offered in words and withheld not in words
