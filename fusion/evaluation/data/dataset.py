"""The cohort as plain arrays, which is what the inner loops take."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion.evaluation.outcomes import Outcome
from fusion.evaluation.robustness.feature_filter import IccFilter
from fusion.interfaces import Floats, Integers, Mask
from fusion.study import Level


@dataclass(frozen=True)
class FeatureMatrix:
    """One feature set. View `v` is the columns `edges[v]:edges[v + 1]`, and may have none.

    A category has a column for each of its levels, side by side and all under its name. They hold
    1 or 0, or the level's share in a mean of patches, and are all NaN where it is missing.
    """

    values: Floats
    edges: tuple[int, ...]
    names: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    levels: tuple[str, ...] = ()
    """Each column's level, or "" for a quantity. It is empty if the set has no category."""

    @cached_property
    def is_level(self) -> Mask:
        """Whether each column is a level of a category."""
        return np.array(self.levels) != "" if self.levels else np.zeros(self.edges[-1], bool)

    @cached_property
    def feature(self) -> Integers:
        """The number of each column's feature. The levels of a category share one."""
        first = ~self.is_level
        if self.levels:
            first[1:] |= np.array(self.names[1:]) != np.array(self.names[:-1])
            first[0] = True
        return np.cumsum(first, dtype=np.int64) - 1

    @cached_property
    def first_column(self) -> Integers:
        """The first column of each feature."""
        return starts(self.feature)

    @cached_property
    def categories(self) -> list[Integers]:
        """The columns of each category."""
        levels = np.flatnonzero(self.is_level)
        return np.split(levels, starts(self.feature[levels]))[1:]

    @cached_property
    def view(self) -> Integers:
        """The view of each column."""
        return np.repeat(np.arange(len(self.blocks)), np.diff(self.edges))

    @cached_property
    def blocks(self) -> list[slice]:
        return [slice(*pair) for pair in zip(self.edges, self.edges[1:], strict=False)]

    @cached_property
    def present(self) -> Mask:
        """Whether each row has any value of each view, as (views, rows)."""
        known = ~np.isnan(self.values)
        return np.array([known[:, block].any(axis=1) for block in self.blocks])


@dataclass(frozen=True)
class Dataset:
    """A cohort's features and labels, in rows that are sorted by subject and then by sample.

    A unit is what gets one prediction: a subject, a sample or a patch, as `level` says.
    """

    outcome: Outcome
    views: tuple[str, ...]
    sets: Mapping[str, FeatureMatrix]
    level: Level
    subject_names: NDArray[np.str_]
    site_names: NDArray[np.str_]
    """The names of the sites. It is empty where there is no site column."""
    # One value for each row:
    targets: Floats
    """The truth of each row, laid out as the outcome defines it."""
    subject: Integers
    sample: Integers
    site: Integers
    sample_name: NDArray[np.str_]
    patch_name: NDArray[np.str_]
    augmented: Mask
    external: Mask
    train_only: Mask
    table_row: Integers | None = None
    """Each row's place in the feature table that the dataset was prepared from."""
    group: Integers | None = None
    """Each row's acquisition group, where subjects are compared only with others of their group."""
    trends: Floats | None = None
    """Quantities of the acquisition, as (rows, quantities), that earn no credit in the p-value."""
    training_group: Integers | None = None
    """Each row's acquisition group, where models must be kept from learning the groups."""
    icc_filter: IccFilter | None = None
    """What tells each fold which features to drop, from the repeats of its training subjects."""
    are_cells: bool = False
    """Whether the rows are the single cells of images."""

    def dropped(self, feature_set: str, training: Mask) -> Mask:
        """Return which columns the ICC filter drops, where these subjects are those in training."""
        features = self.sets[feature_set]
        if self.icc_filter is None:
            return np.zeros(features.edges[-1], bool)
        return self.icc_filter.dropped(self.subject_names[training], features.names)

    def filtered(self) -> Dataset:
        """Return the dataset with no values of the features that fail among all training subjects.

        The filter reads no label, so this is for the tests that hold nobody out.
        """
        if self.icc_filter is None:
            return self
        sets = {}
        for name, features in self.sets.items():
            values = np.where(self.dropped(name, ~self.is_external), np.nan, features.values)
            sets[name] = replace(features, values=values)
        return replace(self, sets=sets, icc_filter=None)

    def take(self, rows: NDArray[Any]) -> Dataset:
        """Return these rows alone, with subjects and samples numbered afresh."""
        kept, subject = np.unique(self.subject[rows], return_inverse=True)
        flags = ("augmented", "external", "train_only")
        names = ("table_row", "group", "trends", "training_group")
        optional = (name for name in names if getattr(self, name) is not None)
        per_row = ("targets", "site", "sample_name", "patch_name", *flags, *optional)
        return replace(
            self,
            sets={name: replace(f, values=f.values[rows]) for name, f in self.sets.items()},
            subject_names=self.subject_names[kept],
            subject=subject,
            sample=np.unique(self.sample[rows], return_inverse=True)[1],
            **{name: getattr(self, name)[rows] for name in per_row},
        )

    @property
    def rows(self) -> int:
        return len(self.subject)

    @property
    def subjects(self) -> int:
        return len(self.subject_names)

    @cached_property
    def ungrouped(self) -> Dataset:
        """This dataset, scored without regard to acquisition groups."""
        return self if self.group is None else replace(self, group=None)

    @cached_property
    def label_level(self) -> Level:
        """The coarsest level at which each unit has one label."""
        same_subject = self.subject[1:] == self.subject[:-1]
        changes = (self.targets[1:] != self.targets[:-1]).any(axis=1)
        return "sample" if (same_subject & changes).any() else "subject"

    @cached_property
    def unit(self) -> Integers:
        levels = {"subject": self.subject, "sample": self.sample, "patch": np.arange(self.rows)}
        return levels[self.level]

    @cached_property
    def first_row(self) -> Integers:
        """The first row of each unit."""
        return starts(self.unit)

    @cached_property
    def unit_group(self) -> Integers | None:
        """The acquisition group of each unit, if there are groups."""
        return None if self.group is None else np.maximum.reduceat(self.group, self.first_row)

    @cached_property
    def truth(self) -> Floats:
        """The truth of each unit, which metrics score against."""
        return self.targets[self.first_row]

    @cached_property
    def weight(self) -> Floats:
        """A row's share of its unit: patches average into samples, and samples into subjects."""
        weight = (~self.augmented).astype(float)
        if self.level != "patch":
            for group in (self.sample, self.unit):
                np.divide(weight, np.bincount(group, weight)[group], out=weight, where=weight > 0)
        return weight

    @cached_property
    def holds(self) -> Mask:
        """Whether each subject has a sample of each class, as (subjects, classes)."""
        return self.outcome.membership(self.targets, self.subject)

    @property
    def class_counts(self) -> dict[str, int]:
        """The number of subjects in each class. It is empty for an outcome without classes."""
        return dict(zip(self.outcome.classes, self.holds.sum(axis=0).tolist(), strict=False))

    @cached_property
    def stratum(self) -> Floats:
        """A number for each subject. Folds spread subjects with close numbers evenly."""
        return self.outcome.positions(self.targets, self.subject)

    @cached_property
    def is_external(self) -> Mask:
        """Whether each subject belongs to the external test set."""
        return self.external[starts(self.subject)]

    @cached_property
    def is_cross_validated(self) -> Mask:
        """Whether cross-validation holds each subject out in turn."""
        return ~self.is_external & ~self.train_only[starts(self.subject)]

    def per_unit(self, rows: Integers, values: Floats) -> tuple[Integers, Floats]:
        """Return the units of `rows`, and their means of `values` (..., rows, outputs)."""
        first = starts(self.unit[rows])
        if len(first) < len(rows):
            values = np.add.reduceat(values * self.weight[rows, None], first, axis=-2)
        return self.unit[rows[first]], values


def starts(numbers: Integers) -> Integers:
    """Return where each run of equal numbers begins."""
    begins = np.ones(len(numbers), bool)
    np.not_equal(numbers[1:], numbers[:-1], out=begins[1:])
    return begins.nonzero()[0]
