"""Finds the hot and dead pixels that resampling must not smear.

Extractors keep such a pixel from stretching their grey levels, but they know it by its being alone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

APART = 3
"""A lone pixel lies beyond its eight neighbours by more than this many times their range."""
COUNTS = 4
"""Whole numbers that are this close together may differ by photon noise alone."""


def find_lone_pixels(
    pixels: NDArray[Any], is_whole: bool
) -> tuple[tuple[NDArray[Any], ...], NDArray[Any]]:
    """Return the indices of the lone pixels in each slice, and the level of their neighbours."""
    found, levels = [], []
    for number, plane in enumerate(pixels.reshape(-1, *pixels.shape[-2:])):
        padded = np.pad(plane.astype(np.result_type(plane.dtype, np.float32)), 1, mode="reflect")
        values, (low, high) = (
            padded[1:-1, 1:-1],
            (_around(padded, f) for f in (np.minimum, np.maximum)),
        )
        with np.errstate(invalid="ignore"):
            beyond = np.maximum(values - high, low - values)
            is_lone = beyond > np.maximum(APART * (high - low), COUNTS * is_whole)
        is_lone &= np.isfinite(values)
        found.append(np.flatnonzero(is_lone) + number * plane.size)
        levels.append((low[is_lone] + high[is_lone]) / 2)
    return np.unravel_index(np.concatenate(found), pixels.shape), np.concatenate(levels)


def _around(padded: NDArray[Any], extreme: np.ufunc) -> NDArray[Any]:
    """Return the minimum or maximum of the eight neighbours of each pixel inside the padding."""
    sides = extreme(padded[:, :-2], padded[:, 2:])
    rows = extreme(sides, padded[:, 1:-1])
    return np.asarray(extreme(sides[1:-1], extreme(rows[:-2], rows[2:])))
