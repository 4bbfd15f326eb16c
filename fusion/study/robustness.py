"""The keys of `[robustness]`."""

from __future__ import annotations

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from fusion.study.base import Section, Several, Text
from fusion.study.entry_spec import EntrySpec

IccForm = Literal["ICC(1,1)", "ICC(2,1)", "ICC(3,1)"]
Repeated = str | dict[str, Several[str]] | None
SECOND_READER, RETEST, PERTURBATION = "second reader", "retest", "perturbation"


class Robustness(Section):
    """How samples were measured again, to tell how well their features agree."""

    second_reader: Repeated = None
    """Where other readers' work is. For a mask column give their columns, and for a view their
    columns or files: { mask = "mask_2", pet = "second_*" }. If each reader has rows of their own,
    give the column that tells them apart: "reader"."""
    retest: Repeated = None
    """Where repeat scans are, in the same forms: { ct = "ct_2" }, or "scan"."""
    perturbations: Several[EntrySpec] = []
    """Steps, each of which makes one changed copy of every sample, or "all" for the usual five."""
    original: Text | None = None
    """The value that marks the original rows. By default it is the one that most subjects have,
    and then the first in order."""
    per: str | None = None
    """A column, such as the region, each of whose values gets ICCs of its own."""
    subject_pattern: str | None = None
    """A regular expression for the part of the subject column that names the subject: "[^_]+"
    takes "P7" from "P7_scan2"."""
    form: IccForm | None = None
    """By default ICC(2,1) where all samples have the same readers, and otherwise ICC(1,1)."""
    min_icc: float | None = Field(default=None, gt=0, le=1)
    """In each training fold, drop the features whose ICC is lower. By default none is dropped."""
    lower_bound: bool = False
    """Hold the lower end of the ICC's 95% interval to `min_icc`, and not the ICC itself."""

    @property
    def sources(self) -> dict[str, str | dict[str, list[str]]]:
        """The repeats that the user supplies, by their source."""
        given = {SECOND_READER: self.second_reader, RETEST: self.retest}
        return {name: each for name, each in given.items() if each}

    @property
    def patterns(self) -> list[str]:
        """The columns and the files that hold repeats."""
        named = (each for each in self.sources.values() if isinstance(each, dict))
        return [pattern for each in named for patterns in each.values() for pattern in patterns]

    @field_validator("subject_pattern")
    @classmethod
    def _is_a_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f'give a regular expression, such as "[^_]+" ({error})') from None
        return pattern

    @model_validator(mode="after")
    def _has_repeats(self) -> Self:
        if not (self.sources or self.perturbations):
            raise ValueError(
                "say where the repeats are, with second_reader, retest or perturbations "
                "(--second-reader, --retest or --perturb)"
            )
        if isinstance(self.second_reader, str) and isinstance(self.retest, str):
            raise ValueError("only one column can mark the rows of repeats, so leave one out")
        if self.lower_bound and self.min_icc is None:
            raise ValueError("lower_bound needs a threshold, so give min_icc too")
        return self
