"""Tests whether whitened features follow a whitened label, with subjects as the units.

Each subject has a score for each feature: the sum over its rows of feature times label. If the
features add nothing, a subject's scores could as well have had the opposite sign. That holds
whatever their variance, so subjects may differ in their patches, cells and noise. The distribution
over all flips of the signs is taken from its moments, so no random numbers are drawn.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.special import chdtrc, ndtr

from fusion.evaluation.added_value.algebra import TINY, chance_of_share
from fusion.interfaces import Floats, Integers

SMALLEST_P = 1e-100
WEIGHTS = (1.0, 3.0, 2.0)
"""The weights of a signal in all the added views, in one of them, and in one feature."""
MOST_VIEWS_APART = 12


def flip_test(label: Floats, views: Sequence[Floats], fixed: Floats, blocks: Integers) -> float:
    """Return the p-value that the `views` do not follow the label.

    Both are free of the orthonormal axes `fixed`. `blocks` has the first row of each subject.
    """

    def products(features: Floats) -> Floats:
        scores = (_scores(features, each, blocks) for each in label.T)
        return np.asarray(sum(each @ each.T for each in scores))

    squares = np.add.reduceat(np.square(label).sum(axis=1), blocks)
    views = [each for each in views if np.abs(each).max(initial=0) > TINY]
    if not views or squares.sum() < TINY:
        return 1.0
    length = np.diag(squares) - products(fixed)
    if 1 < len(views) <= MOST_VIEWS_APART:
        kernels = [products(each) for each in views]
        together = _quadratic(reduce(np.add, kernels), length)
        apart = combine([_quadratic(each, length) for each in kernels])
    else:
        together = apart = _quadratic(products(np.hstack(views)), length)
    single = combine([combine(_by_feature(label, each, fixed, blocks)) for each in views])
    subjects = int((squares > TINY * squares.max()).sum())
    return max(combine([together, apart, single], WEIGHTS), smallest_p(subjects))


def smallest_p(subjects: int) -> float:
    """Return the p-value of a pattern that all of so many subjects share."""
    return float(0.5 ** (subjects - 1))


def combine(p_values: Sequence[float] | Floats, weights: Sequence[float] | None = None) -> float:
    """Join dependent p-values by the Cauchy combination (doi:10.1080/01621459.2018.1554485).

    They are capped, since one near 1 would cancel any other.
    """
    if not len(p_values):
        return 1.0
    quantiles = 1 / np.tan(np.pi * np.asarray(p_values).clip(SMALLEST_P, 0.9))
    mean = quantiles.mean() if weights is None else np.dot(quantiles, weights) / sum(weights)
    return float(np.arctan2(1, mean) / np.pi)


def _scores(features: Floats, label: Floats, blocks: Integers) -> Floats:
    """Return each block's sums of feature times label."""
    products = features * label[:, None]
    return products if len(blocks) == len(label) else np.add.reduceat(products, blocks)


def _quadratic(kernel: Floats, length: Floats) -> float:
    """Return how often flipped signs s give a ratio s'Ks / s'Ls as large as the true signs do.

    `length` is the label's sum of squares once the fixed terms are taken out again. Without it,
    the dependence that they put among the residuals would pass for signal in a wide view.
    """
    form = kernel - length * (kernel.sum() / length.sum())
    np.fill_diagonal(form, 0)
    spread = np.sqrt(2 * np.vdot(form, form))
    if spread <= TINY * np.trace(kernel):
        return 1.0
    form /= spread
    z, skew = form.sum(), 8 * np.vdot(form @ form.T, form)
    if skew < 1e-3:
        return float(ndtr(-z))
    freedom = 8 / skew**2  # That of the chi-squared distribution with this skew.
    return float(chdtrc(freedom, max(freedom + z * np.sqrt(2 * freedom), 0)))


def _by_feature(label: Floats, features: Floats, fixed: Floats, blocks: Integers) -> Floats:
    """Return the p-value of a t test of the subjects' scores, for each output and feature."""
    room = np.sqrt(np.maximum(1 - np.square(fixed).sum(axis=1), TINY))
    found = []
    for each in label.T:
        scores = _scores(features, each / room, blocks)
        spread = np.square(scores).sum(axis=0)
        varies = spread > TINY * spread.max()
        share = np.square(each @ features)[varies] / spread[varies] / len(blocks)
        found.append(chance_of_share(share, 1, len(blocks)))
    return np.concatenate(found)
