"""Sorts intensities, by counting them where that is faster."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion_plugins.imaging.compiled import kernel

FEWEST_COUNTED = 2**13


def sort_whole_numbers(values: NDArray[np.floating[Any]], low: float, high: float) -> None:
    """Sort values in place that are whole numbers from `low` to `high`."""
    if values.itemsize == 4 and len(values) >= max(FEWEST_COUNTED, 4 * (high - low)):
        _sort_by_counting(values, int(low), int(high))
    else:
        values.sort()


@kernel
def _sort_by_counting(values: NDArray[np.floating[Any]], low: int, high: int) -> None:
    counts = np.zeros(high - low + 1, np.int64)
    for place in range(len(values)):
        counts[np.uint64(np.int64(values[place]) - low)] += 1
    done = np.uint64(0)
    for step in range(len(counts)):
        end = done + np.uint64(counts[step])
        for place in range(done, end):
            values[place] = low + step
        done = end
