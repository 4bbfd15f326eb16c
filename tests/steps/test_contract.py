"""The contract covers what a step finds and shows."""

from dataclasses import replace

import pytest

import fusion
from fusion.testing import check


class Finding(fusion.Step):
    fault: str = ""

    def apply(self, sample):
        earlier = {} if self.fault == "forgets" else sample.findings
        name = "sample" if self.fault == "name" else "count"
        return replace(sample, findings={**earlier, name: "two" if self.fault == "text" else 2})

    def explain(self, examples):
        if self.fault == "writes":
            examples["example"][0].masks.clear()
        draw = (lambda figure: 1 / 0) if self.fault == "draws" else None
        return [fusion.Exhibit("name", "Title", "Caption.", draw=draw)]


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("forgets", "keeps earlier steps' findings"),
        ("name", "names its findings"),
        ("text", "each finding as a number"),
        ("writes", "leaves its input untouched"),
        ("draws", "exhibits that can be shown"),
    ],
)
def test_fault_is_named(fault, rule):
    with pytest.raises(AssertionError, match=rule):
        check(Finding(fault=fault))
