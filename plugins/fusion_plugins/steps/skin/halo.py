"""Trims the dim halo that a filter of tubes adds to a vessel on a dark background."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask

EDGE = 1 / 3
"""The share of the nearby peak that a voxel must reach. A half would cut off faint branches."""
WALL = 1 / 2
"""The share of a cross-section's peak at the wall, which gives the full width at half maximum."""


def smooth_slices(slices: NDArray[Any], spacing: Sequence[float], sigma: float) -> NDArray[Any]:
    from scipy.ndimage import gaussian_filter

    return np.asarray(gaussian_filter(slices, [0, *(sigma / s for s in spacing[1:])], truncate=2))


def bright_cores(smooth: NDArray[Any], spacing: Sequence[float], reach: float) -> Mask:
    """Return which voxels reach the share `EDGE` of the brightest voxel within `reach`."""
    peak = smooth.copy()
    for axis, step in enumerate(spacing):
        along, left, shift = np.moveaxis(peak, axis, 0), round(reach / step), 1
        while left:  # Each round may triple the window.
            np.maximum(along[shift:], along[:-shift], out=along[shift:])
            np.maximum(along[:-shift], along[shift:], out=along[:-shift])
            left -= shift
            shift = min(3 * shift, left)
    peak *= EDGE
    return np.asarray(smooth >= peak)


def to_half_maximum(vessels: Mask, smooth: NDArray[Any], spacing: Sequence[float]) -> Mask:
    """Close gaps of one voxel that are brighter than `WALL`, and pare off what is dimmer."""
    from fusion_plugins.extractors.vessels.thinning import trim_dim_voxels

    vessels = vessels.copy()
    for axis in range(3):  # The filter leaves pinholes at junctions, and each would be a loop.
        mask, signal = np.moveaxis(vessels, axis, 0), np.moveaxis(smooth, axis, 0)
        gaps = mask[:-2] & ~mask[1:-1] & mask[2:]
        wall = WALL * np.maximum(signal[:-2][gaps], signal[2:][gaps])
        mask[1:-1][gaps] = signal[1:-1][gaps] >= wall
    return trim_dim_voxels(vessels, smooth, np.array(spacing), WALL)
