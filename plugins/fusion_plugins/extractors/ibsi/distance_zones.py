"""Counts zones by their grey level and their distance from the region's border (GLDZM).

After Thibault et al. (2014), doi:10.1109/TBME.2013.2284600, as IBSI adapts it to masks.
"""

import numpy as np
from numpy.typing import NDArray

from fusion import Integers, Mask
from fusion_plugins.extractors.texture.levels.grid import Cells
from fusion_plugins.imaging.compiled import kernel
from fusion_plugins.imaging.masks import extent

Depths = NDArray[np.int32]


def border_distances(mask: Mask, outline: Mask, by_slice: bool) -> Depths:
    """Return the fewest steps along the axes from each pixel of `mask` to one outside `outline`.

    The image's edge is a border too. With `by_slice`, no step leaves its slice.

    >>> square = np.ones((3, 3), bool)
    >>> border_distances(square, square, False).tolist()
    [1, 1, 1, 1, 2, 1, 1, 1, 1]
    """
    box = tuple(map(slice, *extent(outline)))
    inside = outline[box].reshape(-1, *outline[box].shape[-2:])
    depths = np.zeros([length + 2 for length in inside.shape], np.int32)
    depths[1:-1, 1:-1, 1:-1] = inside
    height, width = depths[0].shape
    _deepen(depths.ravel(), width, width if by_slice or mask.ndim == 2 else height * width)
    return np.asarray(depths[1:-1, 1:-1, 1:-1][mask[box].reshape(inside.shape)])


@kernel
def _deepen(depths: Depths, row: int, plane: int) -> None:
    """Turn a flat, padded mask into city-block distances, by one sweep in each direction."""
    for place in range(plane, len(depths) - plane):
        if depths[place]:
            depths[place] = 1 + min(depths[place - 1], depths[place - row], depths[place - plane])
    for place in range(len(depths) - plane - 1, plane - 1, -1):
        if depths[place]:
            beyond = 1 + min(depths[place + 1], depths[place + row], depths[place + plane])
            depths[place] = min(depths[place], beyond)


@kernel
def count_distance_zones(
    zones: NDArray[np.uint32], levels: Cells, depths: Depths, counts: Integers
) -> None:
    """Add to entry [i, j] the zones of level i whose outermost pixel is j from the border.

    `zones` and `depths` have each pixel's zone and its distance, and `levels` each zone's level.
    """
    unseen = counts.shape[1]
    least = np.full(len(levels), unseen, np.int32)
    for pixel in range(len(zones)):
        least[zones[pixel]] = min(least[zones[pixel]], depths[pixel])
    for zone in range(len(levels)):
        if least[zone] < unseen:
            counts[levels[zone], least[zone]] += 1
