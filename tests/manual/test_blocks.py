"""Runs each page's blocks in order, in one folder of simulated files."""

import re
import shlex
import tomllib
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path

import pytest
import tomli_w

import fusion
from fusion import registry
from fusion.api import run
from fusion.cli.options import entries
from tests.cli.conftest import cli  # noqa: F401
from tests.manual.folders import FOLDERS, arrays, clinic
from tests.manual.pages import GENERATED, PAGES, TUTORIALS, blocks, command_lines
from tests.manual.reductions import (
    ELSEWHERE,
    FEWER_SPLITS,
    LONGEST_LIST,
    SMALL_DEMOS,
    SUBSTITUTIONS,
)
from tests.segmentation.conftest import midway  # noqa: F401

NAMED_BY = {"--extractor": fusion.Extractor, "--segmenter": fusion.Segmenter}
LISTS = {
    "strategies": fusion.Strategy,
    "models": fusion.Model,
    "selectors": fusion.Selector,
    "metrics": fusion.Metric,
}


class Reader:
    """Follows one page, and notes which of its reductions were needed."""

    def __init__(self, page, command):
        self.command = command
        self.substitutions, self.elsewhere = SUBSTITUTIONS.get(page, []), ELSEWHERE.get(page, [])
        self.unused = {each[0] for each in (*self.substitutions, *self.elsewhere)}
        self.names = {"__name__": "__main__", **arrays()}
        file = Path("study.toml")
        self.study = tomllib.loads(file.read_text("utf-8")) if file.exists() else {}

    def is_elsewhere(self, text):
        starts = {start for start, *_ in self.elsewhere if text.startswith(start)}
        self.unused -= starts
        return bool(starts)

    def reduced(self, text):
        for pattern, replacement, _ in self.substitutions:
            text, count = re.subn(pattern, replacement, text)
            self.unused -= {pattern} if count else set()
        return text

    def follow(self, language, text):
        if language == "sh" or not self.is_elsewhere(text):
            runners = {"sh": self.sh, "python": self.python, "toml": self.toml, "csv": self.csv}
            assert language in runners, f"Name this block's language, or list it:\n{text}"
            runners[language](text)

    def sh(self, text):
        for line in command_lines(text):
            if self.is_elsewhere(line):
                continue
            for option, value in pairwise(shlex.split(line)):  # Before any is substituted.
                if option in NAMED_BY:
                    [settings] = entries([value])
                    fusion.create(NAMED_BY[option], settings.pop("use"), **settings)
            program, command, *rest = shlex.split(self.reduced(line))
            assert program == "fusion" and "--scheduler" not in rest, f"List this command: {line}"
            if command == "compare":
                rest += [f"--{key}={value}" for key, value in FEWER_SPLITS.items()]
            self.command(shlex.join([command, *rest]))

    def python(self, text):
        exec(self.reduced(text), self.names)

    def toml(self, text):
        """A block without [cohort] replaces sections of the last one with it, or of study.toml."""
        given = tomllib.loads(self.reduced(text))
        if "cohort" in given:
            self.study = given
        values = self.study | given
        study = fusion.Study.checked(values)
        for key, interface in LISTS.items():
            for use in getattr(study.compare, key):
                use.create(interface)
        for use in chain(*study.features.values()):
            use.create(fusion.Extractor)
        sets = dict(islice(values.get("features", {}).items(), LONGEST_LIST))
        compare = {
            key: value[:LONGEST_LIST] if isinstance(value, list) else value
            for key, value in values.get("compare", {}).items()
        }
        reduced = values | {"features": sets, "compare": compare | FEWER_SPLITS}
        Path("study.toml").write_text(tomli_w.dumps(reduced))
        if given.keys() & {"cohort", "compare", "information", "robustness"}:
            fusion.run("study.toml")
        else:
            assert fusion.feature_table("study.toml").notnull().any()

    def csv(self, text):
        """An example of a manifest has the columns of one that the page's commands read."""
        header, *rows = (line.split(",") for line in text.splitlines())
        assert all(len(row) == len(header) for row in rows)
        headers = [file.read_text("utf-8").partition("\n")[0] for file in Path().glob("*.csv")]
        assert any(set(header) <= set(each.split(",")) for each in headers)


# The examples in the generated reference are docstrings, which tests/api runs as doctests.
# test_tutorials.py runs the tutorials.
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p) and p not in GENERATED | TUTORIALS])
def test_every_block_runs(page, cli, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(fusion.tasks, "WORTH_PROCESSES", float("inf"))
    monkeypatch.setattr(fusion, "compare", partial(fusion.compare, **FEWER_SPLITS))
    monkeypatch.setattr(run, "create", partial(registry.create, **SMALL_DEMOS))
    FOLDERS.get(page, clinic)()
    reader = Reader(page, cli)
    for language, text in blocks(page):
        reader.follow(language, text)
    assert not reader.unused, "These reductions match nothing on the page."
