from html.parser import HTMLParser

import numpy as np
import pytest

import fusion
from fusion.report.page import write_report


class Page(HTMLParser):
    """A written report: its tags, its figures, and the text under each element id."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.sections, self.section = [], {"head": ""}, "head"
        self.feed((folder / "report.html").read_text(encoding="utf-8"))
        self.figures = {file.stem: file.read_bytes() for file in folder.glob("figures/*.svg")}

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self.section = dict(attrs).get("id", "first" if tag == "header" else self.section)

    def handle_data(self, data):
        text = f"{self.sections.get(self.section, '')} {data}"
        self.sections[self.section] = " ".join(text.split())


@pytest.fixture
def report(tmp_path_factory):
    def write(record):
        folder = tmp_path_factory.mktemp("report")
        write_report(record, folder)
        return Page(folder)

    return write


@pytest.fixture(scope="session")
def compare():
    """Compare a simulated cohort whose first view has the most signal."""

    def run(views=("ct", "pet"), classes=("no", "yes"), count=24, rows=1, edit=None, **settings):
        rng = np.random.default_rng(0)
        subject = np.repeat(np.arange(count), rows)
        target = np.arange(count) % len(classes) if classes else rng.normal(size=count)
        arrays = {
            name: (rng.normal(size=(count, 3)) + target[:, None] / (1 + at))[subject]
            + rng.normal(scale=0.2, size=(len(subject), 3))
            for at, name in enumerate(views)
        }
        labels = (np.array(classes, object)[target] if classes else target)[subject]
        if edit:
            edit(arrays, labels)
        quick = {"models": ["ridge"], "folds": 3, "repeats": 2, "permutations": 0, "jobs": 1}
        return fusion.compare(arrays, labels, subject, **quick | settings)

    return run
