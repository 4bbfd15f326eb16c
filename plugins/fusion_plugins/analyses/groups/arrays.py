"""Small operations on the values of features, which several tests share."""

import numpy as np

from fusion import Floats, Integers, Mask

_ROUNDING = 1e-12


def number_combinations(*keys: Integers | Floats) -> Integers:
    """Number the distinct combinations of the keys from 0, in sorted order."""
    return np.unique(np.column_stack(keys), axis=0, return_inverse=True)[1]


def starts(numbers: Integers) -> Integers:
    """Return the positions at which a run of equal numbers begins."""
    return np.flatnonzero(np.diff(numbers, prepend=np.nan))


def varies(values: Floats) -> Mask:
    """Return for each column whether its known values differ by more than rounding."""
    low, high = (each.reduce(values, axis=0, initial=np.nan) for each in (np.fmin, np.fmax))
    return np.asarray(high - low > _ROUNDING * np.fmax(abs(low), abs(high)))


def z_scores(values: Floats) -> Floats:
    """Standardise each column. A constant column becomes NaN."""
    scores, usable = np.full(values.shape, np.nan), varies(values)
    kept = values[:, usable] / np.nanmax(abs(values[:, usable]), axis=0)
    scores[:, usable] = (kept - np.nanmean(kept, axis=0)) / np.nanstd(kept, axis=0, ddof=1)
    return scores
