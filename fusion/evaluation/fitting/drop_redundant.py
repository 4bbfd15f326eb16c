"""Drops features that say nothing, or nothing new, without looking at the labels."""

import numpy as np

from fusion.interfaces import Floats, Integers

MOST_ALIKE = 0.95
MOST_CORRELATED = 0.9


def cleanse_columns(train: Floats) -> Integers:
    """Return the positions of the columns that are neither constant nor redundant.

    A column is constant, or nearly so, if one value fills over 95% of its rows: unlike a threshold
    on the variance, that does not depend on its scale. Of columns that are duplicates, or correlate
    beyond 0.9 in either direction, the first stays.
    """
    rows = len(train)
    if rows < 2:
        return np.empty(0, np.int64)
    # A value that fills most rows is the median.
    alike = (train == np.median(train, axis=0)).sum(axis=0)
    varying = np.flatnonzero(alike <= MOST_ALIKE * rows)
    units = np.ascontiguousarray(train[:, varying].T)
    units -= units.mean(axis=1, keepdims=True)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    kept: list[int] = []
    for column, unit in zip(varying.tolist(), units, strict=True):
        if np.abs(units[: len(kept)] @ unit).max(initial=0) <= MOST_CORRELATED:
            units[len(kept)] = unit
            kept.append(column)
    return np.array(kept, np.int64)
