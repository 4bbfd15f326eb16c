"""Keeps hot and dead pixels from stretching a region's grey levels.

A pixel is stray if it is both isolated and far beyond the range of the others. Whatever the optics
imaged spreads to the neighbouring pixels, so a true peak is not isolated, however bright it is.
Only the neighbours within a slice count, because a camera's hot pixel recurs in every slice.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Extractor, Floats, Region
from fusion_plugins.extractors.texture.levels.crop import Crop, crop
from fusion_plugins.extractors.texture.levels.settings import IntensityRange
from fusion_plugins.imaging.compiled import kernel

FEWEST_PIXELS = 16
"""A smaller region has too few pixels to show what its range is."""
FEW, FEW_SHARE = 8, 0.005
"""More isolated pixels than this number and this share are the region's texture."""
FAR, FAR_SHARE = 3, 0.03
"""This larger share is allowed of pixels that lie this many times the others' range beyond it."""
COUNTS = 4
"""Whole numbers that are this close together may differ by photon noise alone."""
_PLATEAU, _SHOULDER, _HALO = 0.5, 0.2, 0.05
"""A pixel is not isolated if these shares of its height are reached by two of its neighbours, by
most of its sides, or by all four sides while they outshine every pixel beyond them."""


class GreyLevels(Extractor):
    """The base of extractors that spread grey levels over a region's own range."""

    repair_stray_pixels: bool = True
    """Before binning, give a hot or dead pixel the median of its neighbours. Statistics of the
    intensities, such as the maximum, still see it. It is off by default in `fusion.extract`, and
    does nothing if `intensity_range` is given."""

    def published_settings(self) -> Mapping[str, bool]:
        return {"repair_stray_pixels": False}

    def repaired(self, region: Region, limits: IntensityRange | None) -> Region:
        """Return the region to take grey levels from. It is `region` if nothing needs repair."""
        return repair(region) if self.repair_stray_pixels and not limits else region


def repair(region: Region) -> Region:
    """Return a copy of the region with its stray pixels repaired, or itself if it has none."""
    box = crop(region)
    limits = _range_without_strays(box)
    if limits is None:
        return region
    inside = box.mask.view(bool)
    most = int(max(FEW, FEW_SHARE * np.count_nonzero(inside)))
    sound = inside & (box.pixels >= limits[0]) & (box.pixels <= limits[1])
    # A pixel on the mask's border may be the tip of a structure outside, so it must be far out.
    span = limits[1] - limits[0]
    beyond = np.maximum(box.pixels - limits[1], limits[0] - box.pixels)[inside & ~sound]
    if span and 2 * np.count_nonzero(beyond > FAR * span) > len(beyond):
        most = max(most, int(FAR_SHARE * np.count_nonzero(inside)))
    for z, y, x in np.argwhere(inside & ~sound)[: most + 1]:
        is_far = not limits[0] - span <= box.pixels[z, y, x] <= limits[1] + span
        sound[z, y, x] = not is_far and not inside[_around(z, y, x)].all()
    strays = np.argwhere(inside & ~sound)
    if not 0 < len(strays) <= most:
        return region
    pixels = box.pixels.copy()
    for z, y, x in strays:
        near = _around(z, y, x)
        values = np.sort(pixels[near][sound[near]] if sound[near].any() else pixels[sound])
        pixels[z, y, x] = values[len(values) // 2]
    image = region.image.copy()
    image[region.mask] = pixels[inside]
    return replace(region, image=image)


def _around(z: int, y: int, x: int) -> tuple[int, slice, slice]:
    return z, slice(max(y - 1, 0), y + 2), slice(max(x - 1, 0), x + 2)


def _range_without_strays(box: Crop) -> tuple[float, float] | None:
    """Return the range of the pixels that are not stray, or None if that is all of them."""
    low, high = (
        -_highest_joined(box.pixels, box.mask, -1.0),
        _highest_joined(box.pixels, box.mask, 1.0),
    )
    count = np.count_nonzero(box.mask)
    if count < FEWEST_PIXELS or low > high or min(box.mask.shape[1:]) < 3:
        return None
    # The extremes of few pixels lie further apart by chance.
    share = 0.15 + 2 / math.sqrt(count)
    gap = share * (high - low)
    if box.low % 1 == box.high % 1 == low % 1 == high % 1 == 0:
        gap = max(gap, COUNTS)
    if low - box.low <= gap and box.high - high <= gap:
        return None
    values = box.pixels[box.mask.view(bool)].astype(float)
    # The longer side of a skewed histogram has the wider gaps.
    middle = float(np.median(values))
    below, above = (max(gap, 2 * share * side) for side in (middle - low, high - middle))
    limits = -_end_of_tail(-values, -low, below), _end_of_tail(values, high, above)
    return None if limits == (box.low, box.high) else limits


def _end_of_tail(values: Floats, start: float, gap: float) -> float:
    """Follow the values above `start` until a gap, and return the last one before it.

    The longer the tail already is, the wider the gap must be, as noise has a long tail too.
    """
    end = start
    for value in np.unique(values[values > start]).tolist():
        if value - end > max(gap, 3 * (end - start)):
            break
        end = value
    return end


@kernel
def _highest_joined(
    pixels: NDArray[np.floating[Any]], mask: NDArray[np.uint8], sign: float
) -> float:
    """Return the highest value, times `sign`, among the pixels that are not isolated."""
    depth, height, width = mask.shape
    highest, rings = -np.inf, np.empty((3, 8))
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                value = sign * pixels[z, y, x]
                if (value > highest) & (mask[z, y, x] != 0) and _is_joined(
                    pixels[z], mask[z], y, x, sign, rings
                ):
                    highest = value
    return highest


@kernel
def _is_joined(
    pixels: NDArray[np.floating[Any]],
    mask: NDArray[np.uint8],
    y: int,
    x: int,
    sign: float,
    rings: Floats,
) -> bool:
    """Whether a pixel's neighbours share in its height above the pixels that lie two steps away.

    `rings` is room for the sorted values of the four sides, the eight neighbours and those beyond.
    """
    height, width = mask.shape
    sides = near = far = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            for steps in range(1, 3 if dy or dx else 1):
                v, u = y + steps * dy, x + steps * dx
                if not (0 <= v < height and 0 <= u < width and mask[v, u]):
                    continue
                if steps == 2:
                    far = _insert(rings[2], far, sign * pixels[v, u])
                    continue
                near = _insert(rings[1], near, sign * pixels[v, u])
                if not (dy and dx):
                    sides = _insert(rings[0], sides, sign * pixels[v, u])
    if near < 2:
        return False
    ground = rings[2, (far - 1) // 2] if far else rings[1, 0]
    rise = sign * pixels[y, x] - ground
    if rise <= 0 or rings[1, near - 2] - ground >= _PLATEAU * rise:
        return True
    if sides == 4 and far and rings[0, 0] > max(rings[2, far - 1], ground + _HALO * rise):
        return True
    return sides > 1 and bool(rings[0, (sides - 1) // 2] - ground >= _SHOULDER * rise)


@kernel
def _insert(ordered: Floats, count: int, value: float) -> int:
    """Insert a value among the first `count`, which are sorted, and return their new number."""
    place = count
    while place and ordered[place - 1] > value:
        ordered[place] = ordered[place - 1]
        place -= 1
    ordered[place] = value
    return count + 1
