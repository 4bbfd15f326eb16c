"""Finds functions of the given features that no smooth curve of a single one can follow.

A threshold of age, or age in one sex only, may set the label and show in an added view. That view
then holds nothing new. Each such function is fitted as one index, which counts as a given feature.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fusion.evaluation.added_value.algebra import TINY, axes_of, unit_length, without
from fusion.evaluation.added_value.cohort import Contrast
from fusion.evaluation.added_value.given import ADDED_AXES
from fusion.evaluation.added_value.kernels import Kernel
from fusion.evaluation.added_value.terms import Block, most_terms, strongest
from fusion.interfaces import Floats, Integers

ROUNDS = 8
"""A later round builds on what an earlier one found, as for a threshold in one sex."""
SHORTLIST = 16
"""Each round offers this many steps, this many hinges and this many products."""
CUTS_APART = 20
"""Neighbouring cuts are alike, so all those of one feature count as this many tests."""
STRONG_FIT = 0.3
"""The share of a target's variance from which a fit counts as strong."""
ROWS_PER_COLUMN = 4
"""With this many rows for each given column, all of them are fitted without a penalty."""


def indices_of(
    added: Sequence[Block], scores: Floats, curves: Floats, contrast: Contrast
) -> Floats:
    """Return the indices that the label or the `added` views need, each with a variance of 1.

    `scores` are the given features in the contrast's rows, and `curves` their splines.
    """
    if not scores.size:
        return scores
    terms = curves.reshape(len(curves), -1)
    fits = [_fit_index(contrast.label, scores, terms, contrast, eager=False)]
    fits += [
        _fit_index(each, scores, terms, contrast, eager=True)
        for each in _directions_to_explain(added, contrast)
    ]
    found = unit_length(np.hstack(fits))
    return np.asarray(found[:, found.any(axis=0)] * np.sqrt(len(found)))


def unpenalised_terms(indices: Floats, linear: Kernel, contrast: Contrast) -> Floats:
    """Return axes for the indices, and for every given column if there are few.

    A penalty leaves a little of each column's effect, and a copy of their sum would collect it all.
    """
    is_narrow = linear.axes.shape[1] * ROWS_PER_COLUMN <= contrast.freedom
    return axes_of(unit_length(np.hstack([indices, linear.axes]) if is_narrow else indices))[0]


def _directions_to_explain(added: Sequence[Block], contrast: Contrast) -> list[Floats]:
    """Return the directions of the added views that could get credit for the label."""
    values = np.hstack([each.values for each in added])
    nearness = np.square(contrast.label.T @ unit_length(values)).sum(axis=0).round(9)
    nearest = values[:, np.argsort(-nearness, kind="stable")[:1]]
    directions = np.hstack([axes_of(values)[0][:, :ADDED_AXES], nearest])
    return [each[:, None] for each in directions.T if each.any()]


def _fit_index(
    target: Floats, scores: Floats, terms: Floats, contrast: Contrast, eager: bool
) -> Floats:
    """Return the fit of `target` by stepwise regression, or no column if one spline term will do.

    Each round offers steps, hinges and products of the features, and of the fit so far. An `eager`
    fit takes doubtful terms once it is strong: in an added view, too rough a fit gives false
    credit. In the label, too close a fit would hide what is added.
    """
    freedom, most, smooth = contrast.freedom, most_terms(contrast), terms.shape[1]
    merit, steps = partial(_minus_bic, target, freedom), _fit_steps(target, scores, contrast)
    axes = max(strongest(terms, target, terms[:, :0], freedom, most), steps, key=merit)
    terms = np.hstack([terms, steps])
    for _ in range(ROUNDS):
        left = without(axes, target)
        features = np.hstack([scores, unit_length(target - left) * np.sqrt(len(left))])
        factors = np.hstack([features, np.abs(scores), axes])
        cuts = _best_cuts(features, left, np.hstack([contrast.fixed, axes]))
        more = contrast.settle(np.hstack([*cuts, _best_products(factors, features, left)]))
        is_eager = eager and np.square(left).sum() < (1 - STRONG_FIT) * np.square(target).sum()
        tried = features.shape[1] * (2 if is_eager else factors.shape[1] + CUTS_APART)
        if not strongest(more, left, axes, freedom - axes.shape[1], 1, tried).size:
            break
        terms = np.hstack([terms, more])
        # Terms that are chosen afresh can drop an early, rough one. They can also fit worse.
        afresh = strongest(terms, target, terms[:, :0], freedom, most)
        further = strongest(terms, left, axes, freedom - axes.shape[1], most - axes.shape[1], tried)
        axes = max(afresh, np.hstack([axes, further]), key=merit)
    is_needed = terms.shape[1] > smooth or axes.shape[1] > 1
    return axes @ (axes.T @ target) if is_needed else target[:, :0]


def _fit_steps(target: Floats, scores: Floats, contrast: Contrast) -> Floats:
    """Return axes for a fit by steps alone. Curves that were fitted first would blur a step."""
    axes, tried = target[:, :0], scores.shape[1] * CUTS_APART
    for used in range(most_terms(contrast)):
        steps, _ = _best_cuts(scores, without(axes, target), np.hstack([contrast.fixed, axes]))
        axis = strongest(contrast.settle(steps), target, axes, contrast.freedom - used, 1, tried)
        if not axis.size:
            break
        axes = np.hstack([axes, axis])
    return axes


def _minus_bic(target: Floats, freedom: int, axes: Floats) -> float:
    """Return minus the Bayesian information criterion of a fit."""
    left = np.square(without(axes, target)).sum() / np.square(target).sum()
    return float(np.round(-freedom * np.log(left + TINY) - axes.shape[1] * np.log(freedom), 6))


def _best_cuts(features: Floats, target: Floats, beside: Floats) -> tuple[Floats, Floats]:
    """Return the steps and the hinges that explain most of `target` beside the axes `beside`.

    Running sums over each feature's sorted rows try every place for the cut at once.
    """
    order = np.argsort(features.round(9), axis=0, kind="stable")
    ordered, below = np.take_along_axis(features, order, 0), np.arange(1, len(features))[:, None]
    cuts, widths = ordered[1:], np.diff(ordered, axis=0)

    def squared_products(column: Floats) -> Floats:
        steps = column[order].cumsum(axis=0)[:-1]
        return np.square([steps, (steps * widths).cumsum(axis=0)])

    sums, squares = (each.cumsum(axis=0)[:-1] for each in (ordered, np.square(ordered)))
    lengths = np.array([below + 0 * cuts, below * cuts**2 - 2 * cuts * sums + squares])
    lengths -= sum(map(squared_products, beside.T))
    is_cut = (widths > 1e-6) & (lengths > 1e-6)
    shares = sum(map(squared_products, target.T)) / np.where(is_cut, lengths, np.inf)
    found = []
    for kind in shares:
        rows = _relative(kind).argmax(axis=0)
        (best,) = _shortlist(kind.max(axis=0))
        found.append((cuts[rows[best], best] - features[:, best]).clip(0))
    return np.asarray(found[0] > 1e-7, float), found[1]


def _best_products(factors: Floats, scores: Floats, target: Floats) -> Floats:
    """Return the products of a factor and a feature that follow `target` most closely."""
    sums = np.square([(factors * each[:, None]).T @ scores for each in target.T]).sum(axis=0)
    first, second = _shortlist(sums / (np.square(factors).T @ np.square(scores) + TINY))
    return factors[:, first] * scores[:, second]


def _relative(shares: Floats) -> Floats:
    """Scale and round, so that rounding errors do not choose among equals."""
    return np.asarray(shares / (shares.max(initial=0) or 1)).round(9)


def _shortlist(shares: Floats) -> tuple[Integers, ...]:
    best = np.argsort(-_relative(shares), axis=None, kind="stable")[:SHORTLIST]
    return np.unravel_index(best, shares.shape)
