"""The parser and the help that all verbs share."""

import re

import pytest

from support import RINGSIDE, ringside, run


def test_every_verb_has_help_with_an_example():
    verbs = re.findall(r"^  (\w+)  ", ringside("--help").stdout, re.MULTILINE)
    assert {"run", "env", "report", "export"} <= set(verbs)
    for verb in verbs:
        text = ringside(verb, "--help").stdout
        assert f"Usage: ringside {verb} " in text
        assert "Examples:" in text
        assert text == ringside("help", verb).stdout


def test_version():
    assert re.fullmatch(r"ringside \d+\.\d+\.\d+\n", ringside("--version").stdout)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ([], "Usage"),
        (["dance"], "no verb 'dance'"),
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


@pytest.mark.parametrize("words", [["-o", "/a"], ["-o/a"], ["--output", "/a"], ["--output=/a"]])
def test_spellings_of_an_option(words):
    assert "export RINGSIDE_DIR=/a\n" in ringside("env", *words).stdout


def test_a_message_cannot_drive_the_terminal():
    assert "\x1b" not in ringside("report", "\x1b[2Jabsent", status=2).stderr


def test_output_that_cannot_be_written_is_an_error():
    result = run("sh", "-c", '"$0" env >/dev/full', RINGSIDE, status=2)
    assert "standard output" in result.stderr
