"""Scores that compare a subject only with others of its site or acquisition group."""

from collections.abc import Callable

import numpy as np

from fusion.interfaces import Floats, Integers

Scorer = Callable[[Floats, Floats], Floats]
"""Takes the truth and the (candidates, units, outputs) predictions, and scores each candidate."""

FEWEST_COMPARISONS = 3


def centre_within(values: Floats, groups: Integers) -> Floats:
    """Subtract each group's mean from (units, columns) values. NaN stays, and does not count."""
    known = ~np.isnan(values)
    lowest = np.full((groups.max() + 1, values.shape[1]), np.inf)
    np.fmin.at(lowest, groups, values)
    values = values - lowest[groups]  # Equal values then become exactly 0.
    sums, counts = np.zeros((2, *lowest.shape))
    np.add.at(sums, groups, np.where(known, values, 0))
    np.add.at(counts, groups, known)
    return np.asarray(values - (sums / np.maximum(counts, 1))[groups])


def average_over_groups(
    score: Scorer, truth: Floats, predicted: Floats, groups: Integers, weights: Floats | None = None
) -> Floats:
    """Score each group by itself, and return the weighted mean.

    By default a group is weighed by how much its labels vary, as in the Mantel-Haenszel test.
    """
    if weights is None:
        squares = np.square(centre_within(truth, groups)).sum(axis=1)
        weights = np.asarray(np.bincount(groups, squares), np.float64)
    total, weight = np.zeros((2, len(predicted)))
    for group in np.flatnonzero(weights):
        values = score(truth[groups == group], predicted[:, groups == group])
        total += weights[group] * np.nan_to_num(values)
        weight += weights[group] * ~np.isnan(values)
    return np.asarray(total / np.where(weight > 0, weight, np.nan))


def score_deviations(score: Scorer, truth: Floats, predicted: Floats, groups: Integers) -> Floats:
    """Score how far each unit lies from its group's mean, in truth and in prediction."""
    sizes = np.bincount(groups)[groups]
    if len(groups) - len(np.unique(groups)) < FEWEST_COMPARISONS:
        return np.full(len(predicted), np.nan)
    kept = sizes > 1
    both = np.concatenate([truth[None], predicted])[:, kept]
    deviations = centre_within(np.hstack(list(both)), groups[kept])
    # A mean of few units lies too close to each of them.
    deviations *= np.sqrt(sizes[kept] / (sizes[kept] - 1))[:, None]
    both = np.array(np.split(deviations, len(both), axis=1))
    return score(both[0], both[1:])
