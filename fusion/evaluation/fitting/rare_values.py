"""Hides what too few training subjects hold, since a model's parameters would give it away."""

from dataclasses import replace

import numpy as np

from fusion.evaluation.data.dataset import FeatureMatrix, starts
from fusion.interfaces import Floats, Integers, Mask

FEWEST_SUBJECTS = 3
"""The mean and the SD of one or two values tell what those values are."""
FEWEST_MEASURED = 10
"""An equation may hold six numbers for a feature, and fewer values could be solved for."""


def hide_rare_values(features: FeatureMatrix, rows: Integers, subject: Integers) -> FeatureMatrix:
    """Make missing, in every row, what is rare in the training `rows`. `subject` covers all rows.

    A level is rare if fewer than `FEWEST_SUBJECTS` have it. A quantity is rare if fewer than that
    differ from its commonest value, or if it is measured in fewer than `FEWEST_MEASURED`. Where
    there are hardly that many subjects, it must be measured in all but one.
    """
    lowest, highest = extremes_by_subject(features.values[rows], subject[rows])
    is_level, quantities = features.is_level, _is_nearly_constant(highest)
    if len(highest) < len(rows):
        quantities &= _is_nearly_constant(lowest)
    quantities |= (~np.isnan(highest)).sum(axis=0) < min(FEWEST_MEASURED, len(highest) - 1)
    rare = np.where(is_level, (highest > 0).sum(axis=0) < FEWEST_SUBJECTS, quantities)
    if not rare.any():
        return features
    values = features.values * np.where(rare, np.where(is_level, 0, np.nan), 1)
    for levels in features.categories:
        values[np.ix_(~(values[:, levels] > 0).any(axis=1), levels)] = np.nan
    return replace(features, values=values)


def extremes_by_subject(values: Floats, subject: Integers) -> tuple[Floats, Floats]:
    """Return each subject's lowest and highest value of each column. `subject` is sorted."""
    if len(first := starts(subject)) == len(values):
        return values, values
    return np.fmin.reduceat(values, first), np.fmax.reduceat(values, first)


def _is_nearly_constant(values: Floats) -> Mask:
    """Return whether all but a few of each column's known values are equal, up to rounding."""
    ordered, known = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0)
    first = np.arange(FEWEST_SUBJECTS)[:, None]  # Such a run of equals starts at one of these.
    low, high = (
        np.take_along_axis(ordered, at.clip(0, len(values) - 1), axis=0)
        for at in (first, first + known - FEWEST_SUBJECTS)
    )
    return np.asarray((known <= FEWEST_SUBJECTS) | (high - low <= 1e-12 * np.abs(high)).any(axis=0))
