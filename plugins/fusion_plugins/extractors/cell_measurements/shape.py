"""Measures the size and the shape of each object, as scikit-image's `regionprops` defines them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.cell_measurements.pixel_lists import PixelLists
from fusion_plugins.extractors.geometry.boundary import boundary
from fusion_plugins.extractors.geometry.mesh import area_and_volume
from fusion_plugins.imaging.compiled import kernel

_AXES = {"diameter": 1, "major_axis": 1, "minor_axis": 1}
POWERS = {
    2: {"area": 2, "perimeter": 1, **_AXES, "eccentricity": 0, "solidity": 0, "circularity": 0},
    3: {"volume": 3, "surface": 2, **_AXES, "sphericity": 0},
}
"""The features in 2D and in 3D, each with the power of length that is its unit. Size is first."""


def measure_shape(lists: PixelLists, spacing: Sequence[float]) -> dict[str, Floats]:
    """Return the features of `POWERS`, with NaN for an object without pixels."""
    ndim, present = len(spacing), lists.sizes > 0
    size = lists.sizes * math.prod(spacing)
    covariances = np.nan_to_num(lists.covariances[:, -ndim:, -ndim:]) * np.outer(spacing, spacing)
    least, *_, most = np.linalg.eigvalsh(covariances).clip(min=0).T
    with np.errstate(divide="ignore", invalid="ignore"):
        if ndim == 2:
            box = np.zeros(lists.largest_box, np.uint8)
            perimeter = _perimeters(lists.starts, lists.in_box, lists.boxes, box, *spacing)
            convex = _convex_areas(lists.starts, lists.in_box, lists.boxes)
            values = [
                *(
                    size,
                    perimeter,
                    np.sqrt(4 * size / np.pi),
                    4 * np.sqrt(most),
                    4 * np.sqrt(least),
                ),
                np.sqrt(1 - np.where(most > 0, least / most, 1)),
                lists.sizes / convex,
                4 * np.pi * size / np.where(perimeter > 0, perimeter, np.nan) ** 2,
            ]
        else:
            surface, enclosed = _meshes(lists, np.array(spacing, float))
            values = [
                *(
                    size,
                    surface,
                    np.cbrt(6 * size / np.pi),
                    np.sqrt(20 * most),
                    np.sqrt(20 * least),
                ),
                np.cbrt(36 * np.pi * enclosed**2) / surface,
            ]
    return dict(zip(POWERS[ndim], np.where(present, values, np.nan), strict=True))


def _meshes(lists: PixelLists, spacing: Floats) -> Floats:
    """Return the area and the volume of each object's mesh of marching cubes, as (2, objects)."""
    found = np.full((len(lists.boxes), 2), np.nan)
    for each in np.flatnonzero(lists.sizes):
        box = np.zeros(lists.boxes[each], bool)
        box.put(lists.in_box[lists.starts[each] : lists.starts[each + 1]], True)
        found[each] = area_and_volume(boundary(box).cubes, spacing)
    return found.T


@kernel
def _perimeters(
    starts: Integers,
    in_box: Integers,
    boxes: Integers,
    box: NDArray[np.uint8],
    dy: float,
    dx: float,
) -> Floats:
    """Return the length of the line through the centres of each object's border pixels.

    Each border pixel adds a length that depends on how many others touch its sides and its corners
    (Benkrid et al. 2000). `box` is empty working space.
    """
    out, diagonal = np.zeros(len(boxes)), math.hypot(dy, dx)
    for each in range(len(boxes)):
        places, w = in_box[starts[each] : starts[each + 1]], boxes[each, 2]
        for at in places:
            box[at] = 1
        for at in places:  # The second bit marks the border.
            box[at] = 3 - 2 * (box[at - 1] & box[at + 1] & box[at - w] & box[at + w] & 1)
        for at in places:
            if box[at] == 3:
                across = (box[at - 1] >> 1) + (box[at + 1] >> 1)
                down = (box[at - w] >> 1) + (box[at + w] >> 1)
                sides, corners = across + down, 0
                for step in (-w - 1, -w + 1, w - 1, w + 1):
                    corners += box[at + step] >> 1
                if sides in (2, 3) and corners < 3:
                    out[each] += (across * dx + down * dy) / sides
                elif (sides == 0 and corners == 2) or (sides == 1 and corners == 3):
                    out[each] += diagonal
                elif sides == 1 and corners in (1, 2):
                    out[each] += (across * dx + down * dy + diagonal) / 2
        for at in places:
            box[at] = 0
    return out


@kernel
def _convex_areas(starts: Integers, in_box: Integers, boxes: Integers) -> Integers:
    """Count the pixel centres in the convex hull of the middles of each object's pixel sides."""
    out = np.zeros(len(boxes), np.int64)
    for each in range(len(boxes)):
        height, width = boxes[each, 1], boxes[each, 2]
        # In half pixels, how far the object reaches to the left and to the right at each height.
        reach = np.full((2, 2 * height), -4 * width)
        own = in_box[starts[each] : starts[each + 1]]
        for at in range(len(own)):
            if 0 < at < len(own) - 1 and own[at + 1] - own[at - 1] == 2:
                continue
            y, x = divmod(own[at], width)
            for side, signed in enumerate((-2 * x, 2 * x)):
                for half in (-1, 0, 1):
                    row = 2 * y + half
                    reach[side, row] = max(reach[side, row], signed + 1 - abs(half))
        if len(own):
            out[each] = (
                height - 2 + _sum_hull(reach[0], -4 * width) + _sum_hull(reach[1], -4 * width)
            )
    return out


@kernel
def _sum_hull(reach: Integers, absent: int) -> int:
    """Add up, over the rows of pixels, the last whole pixel under the upper hull of `reach`."""
    hull, count = np.empty(len(reach), np.int64), 0
    for row in range(len(reach)):
        if reach[row] != absent:
            while count > 1:
                a, b = hull[count - 2], hull[count - 1]
                if (reach[b] - reach[a]) * (row - a) > (reach[row] - reach[a]) * (b - a):
                    break
                count -= 1
            hull[count], count = row, count + 1
    total = 0
    for corner in range(count - 1):
        a, b = hull[corner], hull[corner + 1]
        for row in range(a + a % 2, b, 2):
            total += (reach[a] * (b - row) + reach[b] * (row - a)) // (2 * (b - a))
    return total
