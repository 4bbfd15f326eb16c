"""Normal scores, on which the tests that fit no model are made."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from fusion.interfaces import Floats


def normal_scores(values: Floats, offset: float) -> Floats:
    """Return each column's ranks through the inverse normal. Ties share a rank, and NaN stays.

    The `offset` is taken from each rank: 0 gives van der Waerden's scores, and 0.5 gives rankits.
    """
    known = ~np.isnan(values)
    ranks = np.where(known, rankdata(np.where(known, values, np.inf), axis=0), np.nan)
    return np.asarray(ndtri((ranks - offset) / (known.sum(axis=0) + 1 - 2 * offset)))
