"""Grows trees with the compiled kernels, and predicts with them."""

from typing import NamedTuple

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.models.trees._kernels import find_leaves, grow, sort_columns


class Trees(NamedTuple):
    """One or more grown trees, as a table of nodes whose first `number` rows are the roots."""

    number: int
    feature: Integers
    cut: Floats
    child: Integers
    """Each node's first child, which takes the values up to the cut. It is 0 for a leaf."""
    values: Floats
    """What each node predicts, as (nodes, outputs)."""
    shares: Floats
    """Each feature's share of a tree's fall in squared error, summed over the trees."""
    fall: float
    """The fall in the weighted squared error that all splits bring together."""

    def find_leaves(self, rows: Floats) -> Integers:
        """Return the node at which each row ends in each tree, as (trees, rows)."""
        return find_leaves(rows, self.number, self.feature, self.cut, self.child)

    def predict(self, rows: Floats) -> Floats:
        """Return each tree's prediction, as (trees, rows, outputs)."""
        return self.values[self.find_leaves(rows)]


class Grower:
    """Grows trees on one set of training rows, whose columns it sorts only once.

    A tree has at most `depth` levels and at least `leaf` rows in each leaf, and each of its
    splits tries `tried` features.
    """

    def __init__(self, X: Floats, depth: int | None, leaf: int, tried: int) -> None:
        self.rows = as_floats(X)
        if np.isnan(self.rows).any():
            raise ValueError("The compiled trees take no NaN. Fill the gaps first.")
        self._columns = as_floats(self.rows.T)
        self._order = sort_columns(self._columns)
        self._limits = depth or len(self.rows), leaf, tried

    def grow_tree(self, targets: Floats, weights: Floats, seed: int) -> Trees:
        """Grow one tree on weighted rows. Rows with a weight of 0 are left out."""
        data = self._columns, self._order, as_floats(targets), weights
        return Trees(1, *grow(*data, 1, *self._limits, False, False, seed))

    def grow_forest(self, targets: Floats, trees: int, random_cuts: bool, seed: int) -> Trees:
        """Grow trees that differ by their bootstrap samples, or else by their random cuts."""
        data = self._columns, self._order, as_floats(targets), np.ones(len(targets))
        return Trees(trees, *grow(*data, trees, *self._limits, not random_cuts, random_cuts, seed))


def as_floats(array: Floats) -> Floats:
    """Copy an array into the one layout for which the kernels are compiled."""
    return np.array(array, float, order="C")
