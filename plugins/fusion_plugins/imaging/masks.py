"""Finds the extent of a mask, and removes its small parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask, connected_parts


def extent(mask: Mask) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the first index of a non-empty mask along each axis, and one past its last."""
    axes = set(range(mask.ndim))
    filled = [np.flatnonzero(mask.any(tuple(axes - {axis}))) for axis in range(mask.ndim)]
    return np.array([each[0] for each in filled]), np.array([each[-1] + 1 for each in filled])


def without_islands(mask: Mask, least: float) -> Mask:
    """Remove the connected parts with fewer than `least` pixels. Pixels connect at corners too."""
    parts = connected_parts(mask)
    return np.asarray(mask & (np.bincount(parts[mask], minlength=1) >= least)[parts])


def largest_part(plane: Mask, corners: bool) -> Mask:
    """Return the largest connected part of a 2D mask. With `corners`, pixels connect there too."""
    from scipy.ndimage import label

    parts, count = label(plane, np.ones((3, 3), bool) if corners else None)
    if count <= 1:
        return plane
    return np.asarray(parts == 1 + np.bincount(parts.ravel())[1:].argmax())


def filled(plane: Mask) -> Mask:
    """Fill the holes of a 2D mask. One labelling is faster than SciPy's repeated dilations."""
    from scipy.ndimage import label

    parts = label(np.pad(~plane, 1, constant_values=True))[0]
    return np.asarray(parts[1:-1, 1:-1] != parts[0, 0])
