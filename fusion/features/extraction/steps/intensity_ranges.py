"""Finds a channel's intensity range, which is shared by a cohort and ignores the labels."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion.interfaces import Range, Region

TAIL = 0.1
"""The percentage of a sample's pixels at each end that may fall outside, as hot pixels do."""
MOST_VALUES = 2**18


def extent(region: Region) -> Range | None:
    """Return the range that one region would need, or None if the region is empty."""
    return extent_of(region.values)


def thinned(values: NDArray[Any], most: int) -> NDArray[Any]:
    if values.size <= most:
        return values
    return values[np.random.default_rng(0).integers(values.size, size=most)]


def extent_of(values: NDArray[Any]) -> Range | None:
    if not values.size:
        return None
    if values.dtype in (bool, np.uint8):
        return 0.0, 1.0 if values.dtype == bool else 255.0
    values = thinned(values, MOST_VALUES)
    low, high = np.percentile(values.astype(float), (TAIL, 100 - TAIL))
    return (float(low), float(high)) if low < high else (float(values.min()), float(values.max()))


def spanning(extents: Iterable[Sequence[float] | None]) -> Range:
    """Return a range around all `extents`, rounded outward so that new samples seldom move it.

    >>> spanning([(120, 3900), (40, 4095)]) (0.0, 4500.0)
    """
    known = [each for each in extents if each] or [(0.0, 1.0)]
    low, high = min(each[0] for each in known), max(each[1] for each in known)
    if (low, high) == (0, 255):
        return 0.0, 255.0
    if low == high:
        high = low + max(abs(low), 1)
    step = 10.0 ** math.floor(math.log10(high - low)) / 2
    low, high = math.floor(low / step) * step, math.ceil(high / step) * step
    return float(f"{low:.15g}"), float(f"{high:.15g}")
