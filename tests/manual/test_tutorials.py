"""Follows each tutorial as written, in an empty folder, and compares the output that it shows.

A `text` block shows what the block before it prints, with a line `...` for any part left out.
"""

import re
import shlex
from pathlib import Path

import pytest

import fusion
from tests.cli.conftest import cli  # noqa: F401
from tests.manual.pages import TUTORIALS, blocks, command_lines

DECIMAL = re.compile(r"[-+]?\d+\.\d+")
TOLERANCE = 0.03
"""Other versions of the libraries may round otherwise, and so pick another candidate in a fold."""
ADDITION = re.compile(r"# Add to the end of (\S+)\n")


def without_layout(text):
    """Lines wrap, and tables are ruled, to suit the terminal."""
    return " ".join(text.replace("─", "").split())


def shows(shown, printed):
    """Whether the parts of `shown` were printed in that order, with about the same decimals."""
    rest = without_layout(printed)
    for part in map(without_layout, re.split(r"^\.\.\.$", shown, flags=re.MULTILINE)):
        pattern = f"({DECIMAL.pattern})".join(map(re.escape, DECIMAL.split(part)))
        expected = pytest.approx([float(each) for each in DECIMAL.findall(part)], abs=TOLERANCE)
        found = re.search(pattern, rest)
        if not found or [float(each) for each in found.groups()] != expected:
            return False
        rest = rest[found.end() :]
    return True


@pytest.mark.parametrize(
    ("shown", "same"),
    [
        ("AUC 0.81 in 20 mice\n...\ngain +0.01", True),
        ("AUC 0.90 in 20 mice", False),
        ("AUC 0.80 in 21 mice", False),
        ("AUC 0.80 in 20 mice gain", False),
        ("gain\n...\nAUC", False),
    ],
)
def test_only_layout_and_rounding_may_differ(shown, same):
    assert shows(shown, "AUC  0.80 in\n 20 mice\nBest: p65\ngain -0.01") is same


def follow(page, command, capsys):
    """Yield each output that the page shows, beside what was printed."""
    names, printed = {}, ""
    for language, text in blocks(page):
        if language == "text":
            yield text, printed
        elif language == "python":
            exec(text, names)
            printed = capsys.readouterr().out
        elif language == "toml":
            with Path(ADDITION.match(text)[1]).open("a", encoding="utf-8") as study:
                study.write(text)
        else:
            lines = [shlex.split(line) for line in command_lines(text)]
            assert language == "sh" and {words[0] for words in lines} == {"fusion"}
            printed = "".join(command(shlex.join(words[1:])) for words in lines)


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted(TUTORIALS))
def test_a_tutorial_prints_what_it_shows(page, cli, capsys, monkeypatch):  # noqa: F811
    monkeypatch.setenv("COLUMNS", "84")
    monkeypatch.setattr(fusion.tasks, "WORTH_PROCESSES", float("inf"))
    outputs = list(follow(page, cli, capsys))
    assert outputs
    for shown, printed in outputs:
        assert shows(shown, printed), f"The page shows:\n{shown}\nThis was printed:\n{printed}"
