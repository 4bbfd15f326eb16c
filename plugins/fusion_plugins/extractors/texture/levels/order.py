"""Sorts intensities, by counting them where that is faster."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_plugins.imaging.compiled import frozen, kernel

FEWEST_COUNTED = 2**13


def in_order(values: NDArray[np.floating[Any]], is_whole: bool) -> NDArray[np.floating[Any]]:
    """Return a sorted copy of finite values. `is_whole` says that they are whole numbers."""
    if is_whole and values.itemsize == 4 and len(values) >= FEWEST_COUNTED:
        low, high = int(values.min()), int(values.max())
        if high - low < len(values):
            return _by_counting(frozen(values), low, high)
    return np.sort(values)


@kernel
def _by_counting(values: NDArray[np.floating[Any]], low: int, high: int) -> NDArray[np.float32]:
    counts, ordered = np.zeros(high - low + 1, np.int64), np.empty(len(values), np.float32)
    for place in range(len(values)):
        counts[np.uint64(np.int64(values[place]) - low)] += 1
    done = 0
    for step in range(len(counts)):
        equal = ordered[done : done + counts[step]]
        for place in range(len(equal)):
            equal[place] = low + step
        done += counts[step]
    return ordered
