"""Finds functions of the given features that no smooth curve of a single one can follow.

A threshold of age, or age in one sex only, may set the label and show in an added view. That view
then holds nothing new. Each such function is fitted as one index, which counts as a given feature.
"""

from collections.abc import Sequence

import numpy as np

from fusion.evaluation.added_value.algebra import TINY, axes_of, unit_length, without
from fusion.evaluation.added_value.cohort import Contrast
from fusion.evaluation.added_value.given import ADDED_AXES
from fusion.evaluation.added_value.kernels import Kernel
from fusion.evaluation.added_value.terms import Block, most_terms, strongest
from fusion.interfaces import Floats

ROUNDS = 3
"""A later round multiplies what an earlier one found, as for a threshold in one sex."""
SHORTLIST = 32
"""So many steps, and as many products, are fitted exactly in each round."""
ROWS_PER_COLUMN = 4
"""With so many rows for each given column, all of them are fitted without a penalty."""


def indices_of(
    added: Sequence[Block], scores: Floats, curves: Floats, contrast: Contrast
) -> Floats:
    """Return the indices that the label or the `added` views need, each with a variance of 1.

    `scores` are the given features in the contrast's rows, and `curves` their splines.
    """
    if not scores.size:
        return scores
    terms = curves.reshape(len(curves), -1)
    fits = [_fit(each, scores, terms, contrast) for each in _suspects(added, contrast)]
    found = unit_length(np.hstack(fits))
    return np.asarray(found[:, found.any(axis=0)] * np.sqrt(len(found)))


def sure_terms(indices: Floats, linear: Kernel, contrast: Contrast) -> Floats:
    """Return axes for the indices, and for every given column if there are few.

    A penalty leaves a little of each column's effect, and a copy of their sum would collect it all.
    """
    is_narrow = linear.axes.shape[1] * ROWS_PER_COLUMN <= contrast.freedom
    return axes_of(unit_length(np.hstack([indices, linear.axes]) if is_narrow else indices))[0]


def _suspects(added: Sequence[Block], contrast: Contrast) -> list[Floats]:
    """Return the label, and the directions of the added views that could get credit for it."""
    values = np.hstack([each.values for each in added])
    nearness = np.square(contrast.label.T @ unit_length(values)).sum(axis=0).round(9)
    nearest = values[:, np.argsort(-nearness, kind="stable")[:1]]
    directions = np.hstack([axes_of(values)[0][:, :ADDED_AXES], nearest])
    return [contrast.label, *(each[:, None] for each in directions.T if each.any())]


def _fit(target: Floats, scores: Floats, terms: Floats, contrast: Contrast) -> Floats:
    """Return the fit of `target` if a step or a product clearly improves it, or else no column."""
    freedom, most, smooth = contrast.freedom, most_terms(contrast), terms.shape[1]
    axes = strongest(terms, target, terms[:, :0], freedom, most)
    parents = np.hstack([scores, np.abs(scores)])
    for _ in range(ROUNDS):
        left, factors = without(axes, target), np.hstack([parents, axes])
        more = contrast.settle(np.hstack([_steps(scores, left), _products(factors, scores, left)]))
        tried = scores.shape[1] * (factors.shape[1] + len(scores) // 4)
        if not strongest(more, left, axes, freedom - axes.shape[1], 1, tried).size:
            break
        terms = np.hstack([terms, more])
        axes = strongest(terms, target, terms[:, :0], freedom, most)
    return axes @ (axes.T @ target) if terms.shape[1] > smooth else target[:, :0]


def _steps(scores: Floats, target: Floats) -> Floats:
    """Return the thresholds of single features that follow the centred `target` most closely."""
    order = np.argsort(scores, axis=0, kind="stable")
    cuts, below = np.take_along_axis(scores, order, 0), np.arange(1, len(scores))[:, None]
    sums = np.square(target[order].cumsum(axis=0)[:-1]).sum(axis=2)
    shares = sums / (below * below[::-1]) * (np.diff(cuts, axis=0) > TINY)
    row, feature = _shortlist(shares)
    return np.asarray(scores[:, feature] > cuts[row, feature] + TINY, float)


def _products(factors: Floats, scores: Floats, target: Floats) -> Floats:
    """Return the products of a factor and a feature that follow `target` most closely."""
    sums = np.square([(factors * each[:, None]).T @ scores for each in target.T]).sum(axis=0)
    first, second = _shortlist(sums / (np.square(factors).T @ np.square(scores) + TINY))
    return factors[:, first] * scores[:, second]


def _shortlist(shares: Floats) -> tuple[np.ndarray, ...]:
    relative = (shares / (shares.max(initial=0) or 1)).round(9)
    best = np.argsort(-relative, axis=None, kind="stable")[:SHORTLIST]
    return np.unravel_index(best, shares.shape)
