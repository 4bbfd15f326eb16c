"""Drops the features that disagree with their repeats among the training subjects of a fold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fusion.evaluation.robustness.icc import Icc, intraclass_correlation
from fusion.interfaces import Floats, Mask
from fusion.study.robustness import IccForm

FEWEST_TO_FILTER = 5
"""A feature that fewer training subjects have a repeat of is not judged, and stays."""


@dataclass(frozen=True)
class RepeatedFeatures:
    """The samples that one source, such as a second reader, has measured again."""

    source: str
    group: str
    """The samples' value in the column `per`, or ""."""
    form: IccForm
    subjects: NDArray[np.str_]
    """The subject of each sample."""
    values: Floats
    """As (occasions, samples, features), with the originals first."""

    def of_subjects(self, names: NDArray[np.str_]) -> RepeatedFeatures:
        kept = np.isin(self.subjects, names)
        return replace(self, subjects=self.subjects[kept], values=self.values[:, kept])

    def icc(self, bounded: bool = True) -> Icc:
        subject = np.unique(self.subjects, return_inverse=True)[1]
        return intraclass_correlation(self.values, self.form, subject, bounded)


@dataclass(frozen=True)
class IccFilter:
    """A threshold that a feature must reach in every source that repeats it. It needs no labels."""

    threshold: float
    lower_bound: bool
    features: NDArray[np.str_]
    """The name of each feature of the `repeats`."""
    repeats: Sequence[RepeatedFeatures]
    unlabelled: NDArray[np.str_]
    """The subjects who have repeats and no label. No fold holds them out, so they count in all."""

    def criteria(self, subjects: NDArray[np.str_]) -> Iterator[Floats]:
        """Yield each source's ICCs, or their lower bounds. With too few subjects they are NaN."""
        subjects = np.concatenate([subjects, self.unlabelled])
        for each in self.repeats:
            icc = each.of_subjects(subjects).icc(self.lower_bound)
            yield np.where(icc.subjects < FEWEST_TO_FILTER, np.nan, icc.low)

    def dropped(self, subjects: NDArray[np.str_], features: Sequence[str]) -> Mask:
        """Return which of the named features fail among these subjects."""
        fails = np.any([each < self.threshold for each in self.criteria(subjects)], axis=0)
        failing = set(self.features[fails].tolist())
        return np.array([name in failing for name in features], bool)

    def renamed(self, subjects: NDArray[np.str_], names: NDArray[np.str_]) -> IccFilter:
        """Return the filter without any other labelled subjects, and with these under new names."""
        numbered = [f" unlabelled {at}" for at in range(len(self.unlabelled))]
        subjects = np.concatenate([subjects, self.unlabelled])
        new = dict(zip(subjects.tolist(), [*names.tolist(), *numbered], strict=True))
        repeats = [
            replace(each, subjects=np.array([new[name] for name in each.subjects], str))
            for each in (source.of_subjects(subjects) for source in self.repeats)
        ]
        return replace(self, repeats=repeats, unlabelled=np.array(numbered, str))
