"""Codes a feature set's categories with the levels that the training rows have."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fusion.evaluation.data.dataset import FeatureMatrix, starts
from fusion.interfaces import Floats, Integers, Mask

LEAST_VARIANCE = 0.18
"""The variance of two levels with shares of 10% and 90%. A category with less is scaled as if it
had this much, so no two levels lie more than 3.3 apart. Plain standardising would put a subject
with a level of its own at the square root of the number of subjects."""


@dataclass(frozen=True)
class LevelCoding:
    """Turns a feature set's columns into a fold's. Quantities pass through unchanged.

    A category has a column for each level in training, or just one for two levels. Its columns are
    scaled together, so that their variances sum to 1, like that of one standardised quantity.
    """

    columns: Integers
    """The set's columns that the fold has."""
    category: Integers
    """For each of those, the number of its category, or -1 for a quantity."""
    blocks: list[slice]
    """The fold's columns of each view."""
    seen: list[Integers]
    """For each category, the set's columns of the levels that the training rows have."""
    scales: list[float]
    """The factor on each category's columns."""
    blanked: Integers | None = None
    """A view that a filter has emptied keeps one of the set's columns, which is set to NaN."""

    @property
    def changes_nothing(self) -> bool:
        return not self.seen and self.blanked is None

    def without(self, dropped: Mask) -> "LevelCoding":
        """Leave out some of the set's quantities. A view that loses them all is missing."""
        kept = ~dropped[self.columns]
        emptied = [b.start for b in self.blocks if b.start < b.stop and not kept[b].any()]
        kept[emptied] = True
        before = np.concatenate([[0], kept.cumsum()]).tolist()
        return replace(
            self,
            columns=self.columns[kept],
            category=self.category[kept],
            blocks=[slice(before[each.start], before[each.stop]) for each in self.blocks],
            blanked=self.columns[emptied],
        )

    @property
    def is_level(self) -> Mask:
        return self.category >= 0

    def __call__(self, values: Floats) -> Floats:
        """Return the rows in the fold's columns. A level that training lacks is NaN."""
        if self.changes_nothing:
            return values
        values = values.copy()
        if self.blanked is not None:
            values[:, self.blanked] = np.nan
        for levels, scale in zip(self.seen, self.scales, strict=True):
            values[:, levels] = _shares(values[:, levels]) * scale
        return values.take(self.columns, axis=1)

    def present(self, coded: Floats) -> Mask:
        """Return whether each coded row has any value of each view, as (views, rows)."""
        missing = np.isnan(coded)
        return np.array([~missing[:, block].all(axis=1) for block in self.blocks])


def fit_level_coding(features: FeatureMatrix, train_rows: Integers) -> LevelCoding:
    """Learn each category's levels and scale from the training rows."""
    kept, seen, scales = ~features.is_level, [], []
    for levels in features.categories:
        train = features.values[np.ix_(train_rows, levels)]
        train = train[~np.isnan(train[:, 0])]
        has = (train > 0).any(axis=0)
        seen.append(own := levels[has] if has.any() else levels[:1])
        variance = max(train.var(axis=0).sum() if len(train) else 0, LEAST_VARIANCE)
        kept[own if len(own) > 2 else own[-1]] = True
        scales.append(variance**-0.5 if len(own) > 2 else (variance / 2) ** -0.5)
    columns = np.flatnonzero(kept)
    blocks = [slice(*pair) for pair in pairwise(columns.searchsorted(features.edges).tolist())]
    category = np.where(features.is_level, features.feature, -1)[columns]
    return LevelCoding(columns, category, blocks, seen, scales)


def number_features(category: Integers) -> Integers:
    """Number the features of a fold's columns from 0. A category's columns lie side by side."""
    first = category < 0
    first[starts(category)] = True
    return np.asarray(first.cumsum() - 1)


def _shares(levels: Floats) -> Floats:
    """Rescale each row to a sum of 1, since a mean of patches may include an unseen level."""
    total = levels.sum(axis=1, keepdims=True)
    return np.asarray(levels / np.where(total > 0, total, np.nan))
