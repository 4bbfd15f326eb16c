"""Each view in the forms that the test needs: as features, as a kernel, and as curves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fusion.evaluation.added_value.algebra import (
    SHORTEST,
    axes_of,
    chance_of_share,
    sums_of_squares,
    unit_length,
    without,
)
from fusion.evaluation.added_value.cohort import Contrast, centred
from fusion.interfaces import Floats, Integers

MOST_CURVES = 128
"""Only a given feature that carries the label can make its copy look useful, so few need curves."""
LEADING_AXES = 4
ROWS_FOR_KNOTS = (25, 80, 300)
"""A curve gains a pair of knots at each of these numbers of rows."""
ROWS_PER_TERM = 6
MOST_TERMS = 30
CLEAR = 0.05
"""A term is clear if chance gives one as good, among all that were tried, less often than this."""
LITTLE_LEFT = 0.01
"""Below this share of a term's sum of squares, subtraction would lose too many digits."""


@dataclass(frozen=True)
class Block:
    """One view in one contrast."""

    values: Floats
    """Its features less the fixed terms, scaled so that every view weighs the same."""
    folded: Floats
    """The same for the features' absolute values, which show an effect that is not monotone."""
    known: Floats
    """The share of each of those values that was measured."""
    axes: Floats
    """The principal axes of `values`."""
    squares: Floats
    """Their sums of squares."""
    near: Floats
    """The patches' scores for those of its features and leading axes that lie nearest the label."""
    nearness: Floats
    """The share of the label that each of those explains, straight and folded."""

    @classmethod
    def of(cls, view: Floats, contrast: Contrast) -> Block:
        values, folded = (_weighed(contrast.free(each)) for each in (view, centred(np.abs(view))))
        axes, squares = axes_of(values)
        leading = np.nan_to_num(view) @ (values.T @ axes[:, : LEADING_AXES * (len(squares) > 1)])
        leading /= leading.std(axis=0)
        leading[np.isnan(view).all(axis=1)] = np.nan
        scores = np.hstack([leading, view])
        label = contrast.label / np.linalg.norm(contrast.label)
        straight, bent = (unit_length(contrast.free(each)) for each in (scores, np.abs(scores)))
        nearness = (np.square(label.T @ straight) + np.square(label.T @ bent)).sum(axis=0)
        kept, known = _nearest(nearness), contrast.known(view)
        return cls(values, folded, known, axes, squares, scores[:, kept], nearness[kept])


def features_near(blocks: Sequence[Block]) -> Floats:
    """Return the patches' scores for the features of these views that lie nearest the label."""
    kept = _nearest(np.concatenate([each.nearness for each in blocks]))
    return np.hstack([each.near for each in blocks])[:, kept]


def curves_of(scores: Floats, contrast: Contrast, free: Callable[[Floats], Floats]) -> Floats:
    """Return a linear spline for each feature, as (rows, features, terms), made `free`.

    The first two terms are the feature and its absolute value. Patches are bent before they are
    averaged, so a spread among a subject's patches counts as given too.
    """
    pairs = sum(contrast.freedom >= rows for rows in ROWS_FOR_KNOTS)
    terms = [scores, np.abs(scores)]
    for knot in ndtri(0.5 + np.arange(1, pairs + 1) / (2 * pairs + 2)):
        terms += [scores.clip(-knot, knot), np.abs(scores).clip(None, knot)]
    # Each term's rows lie together in memory, since the terms are later picked one by one.
    curves = np.empty((scores.shape[1], len(terms), len(contrast.label)))
    for at, term in enumerate(terms):
        curves[:, at] = free(term).T
    return curves.transpose(2, 0, 1)


def most_terms(contrast: Contrast) -> int:
    return min(contrast.freedom // ROWS_PER_TERM, MOST_TERMS)


def strongest(
    terms: Floats,
    target: Floats,
    beside: Floats,
    freedom: int,
    most: int,
    tried: int = 0,
    squares: Floats | None = None,
) -> Floats:
    """Return axes for the terms that clearly explain `target`, chosen one after another.

    They are orthogonal to the axes `beside`, which `freedom` already allows for. If the terms are
    a shortlist, `tried` is the number that they were taken from. Pass `squares` if the terms'
    sums of squares are at hand.
    """
    squares = sums_of_squares(terms) if squares is None else squares
    remainders, target = _Remainders(terms, squares, beside), without(beside, target)
    axes, outputs = terms[:, :0], len(axes_of(target)[1])
    while axes.shape[1] < most and remainders.any() and (total := np.square(target).sum()) > 1e-9:
        shares = remainders.explained(target) / total
        at = int(shares.round(12).argmax())
        left = (freedom - axes.shape[1]) * outputs
        if chance_of_share(shares[at], outputs, left) * (tried or terms.shape[1]) > CLEAR:
            break
        axis = remainders.direction(at)
        axes, target = np.hstack([axes, axis]), without(axis, target)
        if axes.shape[1] < most:
            remainders.remove(axis)
    return axes


class _Remainders:
    """What is left of many terms beside a growing set of orthonormal axes.

    Rewriting every term for each axis is slow, so only their squared lengths are kept up. As in a
    pivoted QR decomposition, a term of which little is left is computed in full.
    """

    def __init__(self, terms: Floats, squares: Floats, axes: Floats) -> None:
        self._terms, self._axes = terms, axes[:, :0]
        self._whole = self._squares = squares
        self._is_left = np.ones(terms.shape[1], bool)
        self._remove(axes, SHORTEST**2)

    def any(self) -> bool:
        return bool(self._is_left.any())

    def remove(self, axis: Floats) -> None:
        """Take a further axis out of the terms, and drop those that lay along it."""
        self._remove(axis, SHORTEST**2 * self._squares)

    def explained(self, target: Floats) -> Floats:
        """Return the sum of squares that each remainder explains of a target beside the axes."""
        products = self._terms.T @ target
        products[self._short] = self._in_full.T @ target
        squares = np.where(self._is_left, self._squares, np.inf)
        return np.asarray(np.square(products).sum(axis=1) / squares)

    def direction(self, at: int) -> Floats:
        """Return one remainder, as a column of length 1."""
        column = without(self._axes, without(self._axes, self._terms[:, [at]]))
        return np.asarray(column / np.linalg.norm(column))

    def _remove(self, axes: Floats, least: Floats | float) -> None:
        self._axes = np.hstack([self._axes, axes])
        self._squares = self._squares - sums_of_squares(axes.T @ self._terms)
        self._short = np.flatnonzero(self._is_left & (self._squares < LITTLE_LEFT * self._whole))
        self._in_full = without(self._axes, self._terms[:, self._short])
        self._squares[self._short] = sums_of_squares(self._in_full)
        self._is_left &= self._squares > least


def _weighed(values: Floats) -> Floats:
    values = values * unit_length(values).any(axis=0)
    return np.asarray(values / (np.sqrt(np.square(values).sum() / len(values)) or 1.0))


def _nearest(nearness: Floats) -> Integers:
    return np.sort(np.argsort(-nearness.round(12), kind="stable")[:MOST_CURVES])
