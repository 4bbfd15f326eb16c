"""Weighs each term of a view by the probability that it is one of the few that matter."""

import numpy as np
from scipy.special import expit

from fusion import Floats, Integers

U_SHAPE_ODDS = 0.5
"""The prior odds of a U-shaped effect against a monotonic one."""


class Evidence:
    """The training labels, reduced to one row for each subject and label.

    A subject's patches are not independent, so they are averaged before a term is judged.
    """

    def __init__(self, targets: Floats, subjects: Integers) -> None:
        order = np.lexsort((*targets.T, subjects))
        keys = np.column_stack([subjects, targets])[order]
        first = np.flatnonzero(np.r_[True, (keys[1:] != keys[:-1]).any(axis=1)])
        self._groups = (order, first) if len(first) < len(order) else None
        labels = targets if self._groups is None else targets[order[first]]
        basis, spread, _ = np.linalg.svd(labels - labels.mean(axis=0), full_matrices=False)
        self._basis = basis[:, spread > 1e-9 * np.abs(labels).max()]
        self.nbytes = self._basis.nbytes + 2 * order.nbytes

    def log_bayes_factors(self, terms: Floats) -> Floats:
        """Return half of each term's chi-square, less its degrees of freedom beyond one."""
        if self._groups is not None:
            order, first = self._groups
            terms = np.add.reduceat(terms[:, order], first, axis=1)
            terms /= np.diff(first, append=len(order))
            terms -= terms.mean(axis=1, keepdims=True)
        explained = np.square(terms @ self._basis).sum(axis=1)
        share = explained / np.maximum(np.einsum("ij,ij->i", terms, terms), 1e-9)
        rows, freedom = self._basis.shape
        return np.asarray((rows * share - freedom + 1) / 2)


def inclusion_probabilities(terms: Floats, features: int, evidence: Evidence) -> Floats:
    """Return each term's posterior probability, where about one of the `features` should matter."""
    odds = np.repeat([1, U_SHAPE_ODDS], len(terms) // 2) / features
    return np.asarray(expit(evidence.log_bayes_factors(terms) + np.log(odds)))
