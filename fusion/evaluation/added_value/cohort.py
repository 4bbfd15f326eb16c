"""Turns a dataset into the arrays that the test takes: one row for each label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion.evaluation.added_value.algebra import TINY, axes_of, unit_length, without
from fusion.evaluation.data.average_patches import subsample, surplus_rows
from fusion.evaluation.data.dataset import Dataset, starts
from fusion.evaluation.data.normal_scores import normal_scores
from fusion.evaluation.inference.permuted_labels import sites_of_units
from fusion.interfaces import Floats, Integers, Mask

FEWEST_DIMENSIONS = 4
MOST_UNITS = 2000
MOST_PATCHES = 8000
MOST_BLOCKS = 200
"""Above this many subjects, several share one sign."""


@dataclass(frozen=True)
class Contrast:
    """One way to compare labels: between subjects, or among the samples of each subject."""

    data: Dataset
    within: bool
    label: Floats
    """What `fixed` leaves of the label, as (rows of the contrast, outputs)."""
    fixed: Floats
    """Orthonormal axes for the sites, the acquisition and the gaps, which earn no credit."""

    @classmethod
    def of(cls, data: Dataset, within: bool, label: Floats, fixed: Floats) -> Contrast:
        """Build the contrast from a `label` and `fixed` terms for each row of `data`."""
        bare = cls(data, within, label, fixed)
        label, fixed = (bare.centre(bare.average(each)) for each in (label, fixed))
        axes = axes_of(unit_length(fixed))[0]
        return cls(data, within, without(axes, label), axes)

    def refitted(self, columns: Floats, penalties: Floats) -> Contrast | None:
        """Return the contrast with the outcome's `working_targets` for this model, if any."""
        columns = np.hstack([self.fixed, columns])
        penalties = np.concatenate([np.zeros(self.fixed.shape[1]), penalties])
        label = self.data.outcome.working_targets(self.data.truth, columns, penalties)
        return None if label is None else replace(self, label=self.settle(label))

    @property
    def freedom(self) -> int:
        """The number of dimensions in which the label can vary."""
        return int(len(self.label) - self.within * self.data.subjects - self.fixed.shape[1])

    @property
    def blocks(self) -> Integers:
        """The first row of each run of rows that is independent of the others."""
        subjects = self.data.subjects
        return starts(self._subject * min(subjects, MOST_BLOCKS) // subjects)

    @property
    def subjects(self) -> int:
        """The number of subjects whose labels differ from what the fixed terms give."""
        left = np.square(self.label).sum(axis=1)
        return int(np.count_nonzero(np.bincount(self._subject, left) > TINY))

    @property
    def _subject(self) -> Integers:
        data = self.data
        return data.subject[data.first_row] if self.within else np.arange(data.subjects)

    def average(self, values: Floats) -> Floats:
        """Take the patches' (rows, columns) to the means of the samples, or of the subjects.

        A missing value does not count, and the mean of none is 0.
        """
        data = self.data
        if len(starts(data.unit)) < data.rows or not np.isfinite(values).all():
            values = np.nan_to_num(self._of_units(values))
        if self.within or len(values) == data.subjects:
            return values
        subject = data.subject[data.first_row]
        return np.asarray(np.add.reduceat(values, starts(subject)) / np.bincount(subject)[:, None])

    def known(self, values: Floats) -> Floats:
        """Return the share of the samples behind each of `average` that have a value."""
        return self.average(np.where(np.isnan(values), np.nan, 1))

    def _of_units(self, values: Floats) -> Floats:
        data, known = self.data, ~np.isnan(values)
        sums, shares = (
            data.per_unit(np.arange(data.rows), each)[1]
            for each in (np.where(known, values, 0), known.astype(float))
        )
        return np.asarray(sums / np.where(shares > 0, shares, np.nan))

    def centre(self, values: Floats) -> Floats:
        """Subtract each subject's mean, if samples are compared within subjects."""
        if not self.within:
            return values
        sums = np.add.reduceat(values, starts(self._subject))
        return np.asarray(values - (sums / np.bincount(self._subject)[:, None])[self._subject])

    def settle(self, values: Floats) -> Floats:
        """Return what the fixed terms leave of values that have the contrast's rows."""
        return without(self.fixed, self.centre(values))

    def free(self, values: Floats) -> Floats:
        """Return what the fixed terms leave of the patches' values, in the contrast's rows."""
        return self.settle(self.average(values))


def _centred_scores(values: Floats) -> Floats:
    return centred(normal_scores(values, 0.5))


def centred(values: Floats) -> Floats:
    return np.asarray(values - np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0).clip(1))


def prepare(data: Dataset) -> tuple[list[Floats], list[Contrast]]:
    """Return the cross-validated subjects' views, and the contrasts among their labels.

    A view holds its varying features of every feature set, as normal scores for each patch.
    """
    data = data.filtered().take(data.is_cross_validated[data.subject] & ~data.augmented)
    data = _bounded(replace(data, level=data.label_level))
    views = [_view(data, at) for at in range(len(data.views))]
    label, fixed = _label(data)[data.unit], _fixed_terms(data, views)
    ways = (False, True) if len(data.truth) > data.subjects else (False,)
    contrasts = [Contrast.of(data, within, label, fixed) for within in ways]
    return views, [c for c in contrasts if c.subjects > 1 and c.freedom >= FEWEST_DIMENSIONS]


def _view(data: Dataset, at: int) -> Floats:
    values = np.hstack([each.values[:, each.blocks[at]] for each in data.sets.values()])
    present = np.any([each.present[at] for each in data.sets.values()], axis=0)
    values[surplus_rows(data, np.asarray(present), 0)] = np.nan
    # Patches are ranked before they are averaged: the rank of a mean of skewed values would show
    # how many patches it had.
    scores = _centred_scores(values)
    scores = scores[:, np.nansum(np.square(scores), axis=0) > TINY]
    return np.asarray(scores / np.sqrt(np.nanmean(np.square(scores), axis=0)))


def _label(data: Dataset) -> Floats:
    """Return the numbers to explain for each unit. Stages count as one quantity."""
    outcome, targets = data.outcome.permutation_scores(data.truth)
    if outcome.ordered:
        targets = outcome.label_numbers(targets)[:, None]
    return _centred_scores(targets) if targets.shape[1] == 1 else targets


def _fixed_terms(data: Dataset, views: Sequence[Floats]) -> Floats:
    groups = sites_of_units(data) if data.unit_group is None else data.unit_group
    terms = [groups[data.unit, None] == np.unique(groups)]
    terms += [np.where(np.isnan(each).all(axis=1, keepdims=True), np.nan, 1) for each in views]
    return np.hstack([*terms, *([] if data.trends is None else [data.trends])]).astype(float)


def _bounded(data: Dataset) -> Dataset:
    """Thin a large cohort at random, sparing rare classes and subjects with few samples."""
    if len(data.truth) > MOST_UNITS:
        outcome, subject = data.outcome, data.subject[data.first_row]
        kind = outcome.label_numbers(data.truth) if outcome.classes else 0 * subject
        few = data.subjects <= MOST_UNITS // 4
        cells = np.unique(np.column_stack([kind, subject * few]), axis=0, return_inverse=True)[1]
        data = data.take(_thinned(cells, MOST_UNITS)[data.unit])
    return data.take(_thinned(data.unit, MOST_PATCHES)) if data.rows > MOST_PATCHES else data


def _thinned(cell: Integers, total: int) -> Mask:
    """Keep about `total` items, by cutting the largest cells to a common size."""
    counts = np.sort(np.bincount(cell))
    most = np.max((total - (counts.cumsum() - counts)) // np.arange(len(counts), 0, -1))
    order, kept = np.argsort(cell, kind="stable"), np.zeros(len(cell), bool)
    kept[order[subsample(cell[order], max(int(most), 1), 0)]] = True
    return kept
