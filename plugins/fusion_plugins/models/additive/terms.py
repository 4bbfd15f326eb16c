"""Turns a view's features into bounded terms, from moments alone and without any rank."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fusion import Equation, Factor, Floats, Mask, known_moments, winsorised_moments
from fusion_plugins.models.ranks.weights import Evidence, inclusion_probabilities
from fusion_plugins.models.smoothers.matrices import solve

FILLED = 1e-12
"""A standardised value this close to 0 is missing."""
WIDTH = 2
"""A feature is divided by this many of its robust SDs before the tanh."""
SHAPES: tuple[Literal["tanh", "tanh2"], ...] = ("tanh", "tanh2")


class BoundedView:
    """One view's standardised terms, and the weight that each of two members gives them.

    A feature has two terms: its tanh, and the square of that, which shows a U-shaped effect. The
    even member takes the first ones alike. The sparse one takes all, by their evidence. A feature
    of two values, such as a level of a category, stays as it is.
    """

    def __init__(self, train: Floats, evidence: Evidence) -> None:
        known = np.abs(train) > FILLED
        self._centre, spread = winsorised_moments(train, known)
        self._scale = WIDTH * np.maximum(spread, 1e-9)
        low, high = train.min(axis=0), train.max(axis=0)
        self._is_plain = ((train == low) | (train == high) | ~known).all(axis=0)
        terms, both = self._unscaled(train), np.tile(known, 2)
        self._offset, deviation = known_moments(terms, both)
        varies = (deviation > 1e-5) & np.r_[np.ones(len(low), bool), ~self._is_plain]
        self._factor = varies / np.where(varies, deviation, 1)
        plain = np.flatnonzero(self._is_plain)
        self._offset[plain], self._factor[plain] = 0, varies[plain]
        self.train = (terms - self._offset) * self._factor * both
        features = max(int(varies[: len(low)].sum()), 1)
        even = np.repeat([1 / features, 0], len(low))
        self.weights = np.array([even, inclusion_probabilities(self.train.T, features, evidence)])
        """(members, terms)"""
        self.sizes = self.weights @ np.square(self.train).mean(axis=0)
        """The mean of each member's kernel on its diagonal."""
        self.nbytes = self.train.nbytes

    def terms(self, rows: Floats) -> Floats:
        """Return the (rows, terms) of other rows."""
        known = np.tile(np.abs(rows) > FILLED, 2)
        return np.asarray((self._unscaled(rows) - self._offset) * self._factor * known)

    def kernels(self, held_out: Floats) -> Floats:
        """Return each member's inner products of the training and then the `held_out` rows."""
        count, terms = len(self.train), np.vstack([self.train, self.terms(held_out)])
        found = np.empty((len(self.weights), len(terms), count))
        for kernel, weights in zip(found, self.weights, strict=True):
            scaled = terms.compress(weights > 0, axis=1) * np.sqrt(weights[weights > 0])
            train = scaled[:count]
            kernel[:count], kernel[count:] = train @ train.T, scaled[count:] @ train.T
        return found

    def equation(self, weights: Floats, columns: Sequence[int]) -> tuple[list[Factor], Floats]:
        """Return the factors of the terms that vary, with their weights before standardising."""
        factors = [
            Factor(column)
            if self._is_plain[at]
            else Factor(column, shape, self._centre[at], self._scale[at], offsets[at])
            for shape, offsets in zip(SHAPES, self._offset.reshape(2, -1), strict=True)
            for at, column in enumerate(columns)
        ]
        kept = np.flatnonzero(self._factor)
        return [factors[at] for at in kept], (weights * self._factor[:, None])[kept]

    def _unscaled(self, rows: Floats) -> Floats:
        bent = np.where(self._is_plain, rows, np.tanh((rows - self._centre) / self._scale))
        return np.hstack([bent, bent * bent])


def fit_weights(
    views: Sequence[BoundedView], penalties: Sequence[float], centred: Floats
) -> Floats:
    """Return the mean of the members' ridge weights, as (terms of all views, outputs)."""
    train = np.hstack([view.train for view in views])
    members = np.hstack([view.weights for view in views]) / total_sizes(views)[:, None]
    total = np.zeros((train.shape[1], centred.shape[1]))
    scatter = train.T @ train if train.shape[1] <= len(train) else None
    for weights, penalty in zip(members, penalties, strict=True):
        used = np.flatnonzero(weights)
        root = np.sqrt(weights[used])[:, None]
        if scatter is None:
            scaled = train.take(used, 1) * root.T
            total[used] += root * (scaled.T @ solve(scaled @ scaled.T, penalty, centred))
        elif len(used):
            system = scatter.take(used, 0).take(used, 1) * root * root.T
            total[used] += root * solve(system, penalty, root * (train.T @ centred)[used])
    return total / len(penalties)


def total_sizes(views: Sequence[BoundedView]) -> Floats:
    """Return what each member's summed kernel is divided by, so that its diagonal averages 1."""
    return np.asarray(np.maximum(np.sum([view.sizes for view in views], axis=0), 1e-300))


def equation_of(
    views: Sequence[BoundedView], columns: Sequence[Mask], weights: Floats, mean: Floats
) -> Equation:
    """Return the equation of `fit_weights`. `columns` says where each view's features lie."""
    parts = np.split(weights, np.cumsum([view.train.shape[1] for view in views])[:-1])
    found = [
        view.equation(part, np.flatnonzero(own).tolist())
        for view, part, own in zip(views, parts, columns, strict=True)
    ]
    terms = [(factor,) for factors, _ in found for factor in factors]
    return Equation(terms, np.vstack([part for _, part in found]), mean)
