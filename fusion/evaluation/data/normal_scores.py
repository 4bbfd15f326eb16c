"""Normal scores, on which the tests that fit no model are made."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fusion.interfaces import Floats


def normal_scores(values: Floats, offset: float) -> Floats:
    """Return each column's ranks through the inverse normal. Ties share a rank, and NaN stays.

    The `offset` is taken from each rank: 0 gives van der Waerden's scores, and 0.5 gives rankits.
    """
    known = ~np.isnan(values)
    # SciPy's `rankdata` gives the same ranks, but importing it takes half a second.
    ranks = pd.DataFrame(values).rank().to_numpy().reshape(values.shape)
    ranks = np.ascontiguousarray(ranks)
    return np.asarray(ndtri((ranks - offset) / (known.sum(axis=0) + 1 - 2 * offset)))
