"""Replaces each feature by its normal score, so that no outlier or heavy tail can sway a model."""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from fusion import Floats
from fusion_plugins.models.ranks import _kernels


class NormalScores:
    """The inverse normal of each feature's ranks among the training rows (van der Waerden).

    It takes features as a fold holds them: standardised, with 0 for a missing value. Each feature
    gives two terms, both standardised. One is its score, and the other is the score's absolute
    value, which shows an effect that is U-shaped. Terms are laid out as (2 x features, rows), with
    the scores first, and a missing value is 0 in both.
    """

    def __init__(self, train: Floats) -> None:
        columns = _by_feature(train)
        sizes, table_of = np.unique(_kernels.count_known(columns), return_inverse=True)
        tables = np.zeros((len(sizes), 2 * len(train) + 1))
        for table, size in zip(tables, sizes.tolist(), strict=True):
            table[: 2 * size + 1] = _scores_of_half_ranks(size)
        ranked = _kernels.score_ranks(columns, columns.argsort(), tables, table_of)
        scores, self._knots = ranked[0], ranked[1:]
        self._moments = _kernels.measure_terms(scores)
        self.training_terms = _kernels.standardise_terms(scores, self._moments)
        self.varies = self._moments[:, 1] > 0

    def terms(self, rows: Floats) -> Floats:
        """Return the terms of other rows."""
        scores = _kernels.interpolate_scores(_by_feature(rows), *self._knots)
        return _kernels.standardise_terms(scores, self._moments)


@lru_cache(256)
def _scores_of_half_ranks(rows: int) -> Floats:
    return np.asarray(ndtri(np.arange(2 * rows + 1) / (2 * rows + 2)))


def _by_feature(rows: Floats) -> Floats:
    return np.array(rows.T, float, order="C")
