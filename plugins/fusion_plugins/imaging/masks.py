"""The extent and the connected parts of a mask."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask


def extent(mask: Mask) -> tuple[NDArray[Any], NDArray[Any]]:
    """Along each axis, the first index of a mask that is not empty, and one past its last."""
    axes = set(range(mask.ndim))
    filled = [np.flatnonzero(mask.any(tuple(axes - {axis}))) for axis in range(mask.ndim)]
    return np.array([each[0] for each in filled]), np.array([each[-1] + 1 for each in filled])


def without_islands(mask: Mask, least: float) -> Mask:
    """Less its connected parts of fewer pixels than `least`. Corners connect."""
    from scipy.ndimage import label

    parts, _ = label(mask, np.ones((3,) * mask.ndim, bool))
    return np.asarray(mask & (np.bincount(parts[mask], minlength=1) >= least)[parts])


def largest_part(plane: Mask, corners: bool) -> Mask:
    """The largest connected part of a 2D mask. With `corners`, they connect pixels too."""
    from scipy.ndimage import label

    parts, count = label(plane, np.ones((3, 3), bool) if corners else None)
    if count <= 1:
        return plane
    return np.asarray(parts == 1 + np.bincount(parts.ravel())[1:].argmax())


def filled(plane: Mask) -> Mask:
    """A 2D mask with its holes. One labelling is faster than scipy's repeated dilations."""
    from scipy.ndimage import label

    parts = label(np.pad(~plane, 1, constant_values=True))[0]
    return np.asarray(parts[1:-1, 1:-1] != parts[0, 0])
