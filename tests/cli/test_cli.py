"""The parser and the help that all verbs share."""

import re

import pytest

from support import RINGSIDE, ringside, run


def test_every_verb_has_help_with_an_example():
    verbs = re.findall(r"^  (\w+)  ", ringside("--help").stdout, re.MULTILINE)
    assert {"run", "env", "report", "export"} <= set(verbs)
    for verb in verbs:
        text = ringside(verb, "--help").stdout
        assert re.search(rf"Usage: ringside {verb}\s", text)
        assert "Examples:" in text
        assert text == ringside("help", verb).stdout


def test_version():
    assert re.fullmatch(r"ringside \d+\.\d+\.\d+\n", ringside("--version").stdout)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "Usage"),
        (["dance"], "no verb 'dance'"),
        (["completion"], "needs one of bash|zsh|fish"),
        (["run"], "needs a COMMAND"),
        (["run", "--"], "needs a COMMAND"),
        (["run", "--disk", "lots", "true"], "--disk takes a size"),
        (["report"], "needs a PATH"),
        (["env", "extra"], "only options"),
        (["env", "--networks"], "no option --networks"),
        (["env", "--net=1"], "takes no value"),
        (["env", "-o"], "needs a value"),
        (["env", "--output="], "needs a value"),
        (["env", "--kernel-events", "o"], "auto|on|off"),
        *[
            (["env", "--memory", size], "a size")
            for size in ("0", "-1", "8X", "8MM", "9" * 11 + "G")
        ],
    ],
)
def test_wrong_usage_exits_2_and_says_why(words, complaint):
    result = ringside(*words, status=2)
    assert complaint in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("reprot", "report"),
        ("RUN", "run"),
        ("diag", "diagnose"),
        ("diagnosis", "diagnose"),
        ("help exprot", "export"),
        ("version", "--version"),
        ("--hlep", "--help"),
        ("report x --jsno", "--json"),
        ("report x -json", "--json"),
        ("run --hang_timeout=5 true", "--hang-timeout"),
        ("export x --format perfeto", "perfetto"),
        ("env --interpose of", "off"),
        ("completion bahs", "bash"),
        ("dance", None),
        ("_pac", None),
        ("report x -z", None),
        ("export x --format xml", None),
    ],
)
def test_a_slip_gets_a_suggestion(typed, meant):
    said = ringside(*typed.split(), status=2).stderr
    assert re.findall(r"did you mean '(.*)'\?", said) == ([meant] if meant else [])


@pytest.mark.parametrize("words", [["-o", "/a"], ["-o/a"], ["--output", "/a"], ["--output=/a"]])
def test_spellings_of_an_option(words):
    assert "export RINGSIDE_DIR=/a\n" in ringside("env", *words).stdout


def test_a_message_cannot_drive_the_terminal():
    assert "\x1b" not in ringside("report", "\x1b[2Jabsent", status=2).stderr


def test_output_that_cannot_be_written_is_an_error():
    result = run("sh", "-c", '"$0" env >/dev/full', RINGSIDE, status=2)
    assert "standard output" in result.stderr
