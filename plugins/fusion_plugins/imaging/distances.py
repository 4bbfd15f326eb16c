"""Grows and shrinks masks by true distances, on grids whose pixels need not be square."""

from collections.abc import Sequence

import numpy as np

from fusion import Integers, Mask
from fusion_plugins.imaging.masks import extent

ROUNDING = 1 + 1e-5
"""A 32-bit header may state 1 mm as 1.0000001, and five such pixels still lie within 5 mm."""


def pixels_within(distance: float, spacing: Sequence[float]) -> list[int]:
    """Return how many pixels a distance spans along each axis."""
    return [int(distance * ROUNDING / size) for size in spacing]


def box_around(mask: Mask, margins: Sequence[int]) -> tuple[slice, ...]:
    """Return the box of a non-empty mask, widened by `margins` as far as the image reaches."""
    ends = zip(*extent(mask), margins, mask.shape, strict=True)
    return tuple(slice(int(max(a - m, 0)), int(min(b + m, n))) for a, b, m, n in ends)


def grow(mask: Mask, spacing: Sequence[float], distance: float) -> Mask:
    """Add the pixels whose centres lie within `distance` of the centre of one of the mask's.

    >>> grow(np.array([[0, 0, 1, 0, 0]], bool), (1, 2), 3).astype(int).tolist()
    [[0, 1, 1, 1, 0]]
    """
    from scipy.ndimage import distance_transform_edt

    grown = np.zeros(mask.shape, bool)
    if mask.any():
        box = box_around(mask, pixels_within(distance, spacing))
        grown[box] = distance_transform_edt(~mask[box], spacing) <= distance * ROUNDING
    return grown


def shrink(mask: Mask, spacing: Sequence[float], distance: float) -> Mask:
    """Remove the pixels within `distance` of one outside the mask. The image's edge is no border.

    >>> shrink(np.array([[1, 1, 1, 1, 0]], bool), (1, 2), 3).astype(int).tolist()
    [[1, 1, 1, 0, 0]]
    """
    shrunk = np.zeros(mask.shape, bool)
    if mask.any():
        box = box_around(mask, [1] * mask.ndim)
        shrunk[box] = ~grow(~mask[box], spacing, distance)
    return shrunk


def nearest_objects(objects: Integers, inside: Mask, spacing: Sequence[float]) -> Integers:
    """Give every pixel the number that `objects` has at the nearest pixel `inside` them."""
    from scipy.ndimage import distance_transform_edt

    nearest = distance_transform_edt(~inside, spacing, return_distances=False, return_indices=True)
    return np.asarray(objects[tuple(nearest)])
