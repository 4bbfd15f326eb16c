"""Trims the dim halo that a filter of tubes adds to a vessel on a dark background."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask

EDGE = 1 / 3
"""Of the nearby peak. A half would give truer widths, and part faint branches from bright ones."""


def bright_cores(slices: NDArray[Any], spacing: Sequence[float], sigmas: Sequence[float]) -> Mask:
    """The voxels that reach `EDGE` of the brightest within the largest sigma."""
    from scipy.ndimage import gaussian_filter

    smooth = gaussian_filter(slices, [0, *(min(sigmas) / 2 / s for s in spacing[1:])], truncate=2)
    peak = smooth.copy()
    for axis, step in enumerate(spacing):
        along, left, shift = np.moveaxis(peak, axis, 0), round(max(sigmas) / step), 1
        while left:  # Each round may triple the window.
            np.maximum(along[shift:], along[:-shift], out=along[shift:])
            np.maximum(along[:-shift], along[shift:], out=along[:-shift])
            left -= shift
            shift = min(3 * shift, left)
    peak *= EDGE
    return np.asarray(smooth >= peak)
