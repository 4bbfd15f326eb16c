"""The compiled loops for normal scores, which are (features, rows), and for their kernels."""

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel, summing_kernel

ROUNDING = 1e-12
"""Standardised values this close together are tied, and one this close to 0 is missing."""


@kernel
def count_known(columns: Floats) -> Integers:
    """Return how many rows have a value of each feature."""
    known = np.zeros(len(columns), np.int64)
    for feature in range(len(columns)):
        for row in range(columns.shape[1]):
            known[feature] += abs(columns[feature, row]) > ROUNDING
    return known


@kernel
def score_ranks(
    columns: Floats, order: Integers, tables: Floats, table_of: Integers
) -> tuple[Floats, Floats, Floats, Integers]:
    """Give each value the normal score of its rank. Tied values share their mean rank.

    `tables[table_of[feature], k]` is the score of the rank k / 2. Return the scores, with NaN for
    a missing value; each feature's distinct values; the scores of those; and how many there are.
    """
    features, rows = columns.shape
    scores = np.full((features, rows), np.nan)
    knots, knot_scores = np.empty((features, rows)), np.empty((features, rows))
    counts, known = np.zeros(features, np.int64), np.empty(rows, np.int64)
    for feature in range(features):
        column, table, size = columns[feature], tables[table_of[feature]], 0
        for row in order[feature]:
            known[size] = row
            size += abs(column[row]) > ROUNDING
        first = count = 0
        for last in range(size):
            value = column[known[last]]
            if last + 1 < size and column[known[last + 1]] - value <= ROUNDING:
                continue
            score = table[first + last + 2]
            scores[feature, known[last]] = score
            while first < last:
                scores[feature, known[first]] = score
                first += 1
            knots[feature, count], knot_scores[feature, count] = value, score
            first, count = last + 1, count + 1
        counts[feature] = count
    return scores, knots, knot_scores, counts


@kernel
def interpolate_scores(
    columns: Floats, knots: Floats, knot_scores: Floats, counts: Integers
) -> Floats:
    """Score new values between the training values around them, or as the nearest one outside."""
    features, rows = columns.shape
    scores, lows = np.full((features, rows), np.nan), np.empty(rows, np.uint64)
    for feature in range(features):
        left = counts[feature] - 1
        if left < 1:
            continue
        column, values, known = columns[feature], knots[feature], knot_scores[feature]
        lows[:] = 0
        while left > 1:  # All rows are bisected in step, so that none waits for a comparison.
            half = np.uint64(left // 2)
            for row in range(rows):
                lows[row] += half * np.uint64(values[lows[row] + half] <= column[row])
            left -= left // 2
        for row in range(rows):
            low, high = lows[row], lows[row] + np.uint64(1)
            share = min(max((column[row] - values[low]) / (values[high] - values[low]), 0.0), 1.0)
            if abs(column[row]) > ROUNDING:
                scores[feature, row] = known[low] + share * (known[high] - known[low])
    return scores


@summing_kernel
def measure_terms(scores: Floats) -> Floats:
    """Return the mean and 1 / SD of each feature's scores, and then of their absolute values.

    The result is (features, 4). A term that does not vary gets 0 in place of 1 / SD.
    """
    moments = np.zeros((len(scores), 4))
    for feature in range(len(scores)):
        count = total = absolute = squares = 0.0
        for row in range(scores.shape[1]):
            is_known = scores[feature, row] == scores[feature, row]
            score = scores[feature, row] if is_known else 0.0
            count, total = count + is_known, total + score
            absolute, squares = absolute + abs(score), squares + score * score
        for at, summed in enumerate((total, absolute)):
            mean = summed / max(count, 1.0)
            variance = squares / max(count, 1.0) - mean * mean
            moments[feature, 2 * at] = mean
            moments[feature, 2 * at + 1] = variance**-0.5 if variance > 1e-9 else 0.0
    return moments


@kernel
def standardise_terms(scores: Floats, moments: Floats) -> Floats:
    """Return the standardised scores, and below them their absolute values. Missing ones are 0."""
    features, rows = scores.shape
    terms = np.empty((2 * features, rows))
    for feature in range(features):
        mean, factor, mean_size, size_factor = moments[feature]
        for row in range(rows):
            score = scores[feature, row]
            is_known = score == score
            terms[feature, row] = (score - mean) * factor if is_known else 0.0
            terms[features + feature, row] = (
                (abs(score) - mean_size) * size_factor if is_known else 0.0
            )
    return terms


@summing_kernel
def add_gaussian(products: Floats, training_norms: Floats, symmetric: int) -> Floats:
    """Return each member's linear plus Gaussian kernel, from products laid out as a view's.

    Both are scaled by the mean of the `training_norms`, which are (members, training rows). The
    first `symmetric` rows are the training rows. Theirs are filled only from the diagonal onward,
    which is all that `solve` reads.
    """
    members, rows, width = products.shape
    kernels = np.empty((members, rows, width - 1))
    for member in range(members):
        norms = training_norms[member]
        factor = 1 / max(norms.mean(), 1e-300)
        for row in range(rows):
            first, own = row if row < symmetric else 0, products[member, row, width - 1]
            inner, out = products[member, row, first:], kernels[member, row, first:]
            others = norms[first:]
            for at in range(len(out)):
                exponent = (inner[at] - (own + others[at]) / 2) * factor
                out[at] = inner[at] * factor + _exp(exponent)
    return kernels


@summing_kernel
def _exp(value: float) -> float:
    """Return exp of a value up to 0, to 1e-14. Unlike the library's, this can be vectorised."""
    x = (value if value > -40 else -40.0) * (1 / 64)
    square = x * x
    low = 1 + x + square * (1 / 2 + x * (1 / 6))
    high = 1 / 24 + x * (1 / 120) + square * (1 / 720 + x * (1 / 5040) + square * (1 / 40320))
    total = low + square * square * high
    for _ in range(6):
        total *= total
    return total
