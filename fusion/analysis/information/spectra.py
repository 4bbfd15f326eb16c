"""Computes the principal-component spectra of combined views from products that are made once.

The Gram matrix of views side by side is the sum of their own, so a subset costs one symmetric
eigenvalue problem, on its rows or its columns, whichever are fewer.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from fusion.interfaces import Floats

Weights = Mapping[int, float]
"""A factor on each view's variance, by the view's position. A copy of a view adds to its factor."""


def centre_columns(values: Floats, standardise: bool) -> Floats:
    """Centre the columns, fill missing values with their column's mean, and drop constant
    columns.
    """
    known = np.isfinite(values)
    values = np.where(known, values, 0.0)
    size = np.abs(values).max(axis=0)
    values -= values.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    values *= known
    spread = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
    varies = spread > 1e-12 * size
    return np.asarray(values[:, varies] / (spread[varies] if standardise else 1))


class Spectra:
    """Computes spectra of centred views of the same rows. Each has `length` components."""

    def __init__(self, views: Sequence[Floats], length: int) -> None:
        self.views, self.length, self.rows = list(views), length, len(views[0])
        self._grams: dict[int, Floats] = {}
        self._products: dict[tuple[int, int], Floats] = {}

    def variance(self, view: int) -> float:
        return float(np.einsum("ij,ij->", self.views[view], self.views[view]))

    def of(self, weights: Weights) -> Floats:
        """Return each component's share of the variance, largest first, or NaN if nothing
        varies.
        """
        if sum(self.views[view].shape[1] for view in weights) < self.rows:
            pairs = weights.items()
            matrix = np.block(
                [[self._product(i, j) * np.sqrt(v * w) for j, w in pairs] for i, v in pairs]
            )
        else:
            matrix = np.zeros((self.rows, self.rows))
            for view, weight in weights.items():
                matrix += weight * self._gram(view)
        if not np.trace(matrix):
            return np.full(self.length, np.nan)
        values = np.linalg.eigvalsh(matrix)[::-1][: self.length]
        values = values[values > 1e-13 * values[0]]
        return np.pad(values / values.sum(), (0, self.length - len(values)))

    def cka(self, one: int, other: int) -> float:
        """Return the linear centred kernel alignment, from the unbiased HSIC of Song et al. (2012).

        The plain estimate nears 1 for unrelated views with more columns than rows.
        """
        scale = self._hsic(one, one) * self._hsic(other, other)
        return float(np.clip(self._hsic(one, other) / scale**0.5, -1, 1)) if scale > 0 else np.nan

    def _hsic(self, one: int, other: int) -> float:
        """Return the unbiased HSIC of two views, up to a constant factor.

        The rows of a centred Gram matrix sum to 0, so the corrections need only its diagonal.
        """
        x, y, n = self.views[one], self.views[other], self.rows
        if x.shape[1] + y.shape[1] < n:
            whole = float(np.sum(self._product(one, other) ** 2))
        else:
            whole = float(np.vdot(self._gram(one), self._gram(other)))
        k, m = np.einsum("ij,ij->i", x, x), np.einsum("ij,ij->i", y, y)
        return float(whole - n / (n - 2) * (k @ m) + k.sum() * m.sum() / ((n - 1) * (n - 2)))

    def _gram(self, view: int) -> Floats:
        if view not in self._grams:
            self._grams[view] = self.views[view] @ self.views[view].T
        return self._grams[view]

    def _product(self, one: int, other: int) -> Floats:
        if one > other:
            return self._product(other, one).T
        if (one, other) not in self._products:
            self._products[one, other] = self.views[one].T @ self.views[other]
        return self._products[one, other]
