"""Quantises intensities to grey levels, with the bin edges of PyRadiomics."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion import InputError, Mask
from fusion_plugins.extractors.texture.levels.crop import Crop, box_of
from fusion_plugins.extractors.texture.levels.grid import Cells, Grid, layout
from fusion_plugins.extractors.texture.levels.settings import MOST_LEVELS, IntensityRange
from fusion_plugins.imaging.compiled import kernel

_ONE = np.float32(1)  # A plain 1 would widen float32 arithmetic in a kernel.
_FLAT_VALUES = 32
"""The most distinct intensities in a dark region that still counts as flat."""
_SINGLE_MOST = float(np.finfo(np.float32).max)
_SINGLE_LEAST = float(np.finfo(np.float32).smallest_normal)


class Bins(NamedTuple):
    """Equal bins, of which level k starts at `origin + (k - 1) * step`.

    The edges are computed in the type of those two numbers. Intensities beyond the bins go to the
    first or the last level.
    """

    origin: float | np.float32
    step: float | np.float32
    levels: int


def bins_by_count(crop: Crop, levels: int, limits: IntensityRange | None = None) -> Bins:
    """Return `levels` equal bins between `limits`, or else between the region's own extremes."""
    low, high = limits or (crop.low, crop.high)
    if not 2 <= levels <= MOST_LEVELS:
        raise InputError(f"{levels} grey levels cannot be used. Choose from 2 to {MOST_LEVELS}.")
    if math.isinf(high - low):
        raise InputError(
            f"The intensities from {low:g} to {high:g} are too far apart to put into bins. "
            "Mask out the extreme pixels, or give a narrower intensity range."
        )
    if low == high:
        low, high = low - 0.5, high + 0.5
    # NumPy's histogram, and so PyRadiomics, computes a float32 image's edges in float32.
    single = crop.single and not limits and _single_resolves(low, high, levels)
    if single or (crop.pixels.itemsize == 4 and _single_is_exact(low, high, levels)):
        origin = np.float32(low)
        return Bins(origin, (np.float32(high) - origin) / np.float32(levels), levels)
    return Bins(low, (high - low) / levels, levels)


def bins_by_width(crop: Crop, width: float, limits: IntensityRange | None = None) -> Bins:
    """Return bins at multiples of `width` that cover `limits`, or else the region's own
    extremes.
    """
    low, high = limits or (crop.low, crop.high)
    if not 0 < width < math.inf:
        raise InputError(f"The bin width {width:g} cannot be used. Give a positive number.")
    levels = MOST_LEVELS + 1
    if (high - low) / width <= MOST_LEVELS:
        single = crop.single and not limits and _single_resolves(low, low + width, 1)
        first, stride = (np.float32(low), np.float32(width)) if single else (low, float(width))
        start = first - first % stride
        origin, step = float(start), float(start + stride) - float(start)
        levels = _level(high, origin, step, MOST_LEVELS + 1)
    if levels > MOST_LEVELS or (levels == 1 and (limits or _swamps(width, crop))):
        outcome = "one grey level" if levels == 1 else f"more than {MOST_LEVELS} grey levels"
        raise InputError(
            f"The bin width {width:g} leaves {outcome} between the intensities {low:g} and "
            f"{high:g}. Use a width near {(high - low) / 32:.2g}, or a fixed number of bins."
        )
    return Bins(origin, step, levels)


def bins_from(crop: Crop, origin: float, width: float) -> Bins:
    """Return bins from `origin` up to the region's highest intensity, as IBSI's fixed bin size."""
    if not (crop.high - origin) / width < MOST_LEVELS:
        raise InputError(
            f"The bin width {width:g} leaves more than {MOST_LEVELS} grey levels between the bin "
            f"origin {origin:g} and the intensity {crop.high:g}. Check the unit of the image, or "
            "use wider bins or a fixed number of them."
        )
    return Bins(origin, width, _level(crop.high, origin, width, MOST_LEVELS))


def quantise(crop: Crop, bins: Bins, reach: int = 1) -> Grid:
    """Return a region's grey levels, padded for offsets of up to `reach` pixels along each axis."""
    places = layout(crop.mask.shape, reach)
    cells = np.zeros(places.size, np.uint16)
    _fill(cells[places.margin :], places.plane, places.row, crop.pixels, crop.mask, *bins)
    return Grid(cells, bins.levels, places)


def spread_over(line: Grid, mask: Mask) -> Grid:
    """Return the grey levels of a region's values, which `as_line` has listed, in their places."""
    whole, box = box_of(mask)
    places = layout(tuple(span.stop - span.start for span in box), 1)
    cells = np.zeros(places.size, np.uint16)
    corner = tuple(span.start for span in box)
    _spread(
        cells[places.margin :], places.plane, places.row, line.cells, whole, corner, places.shape
    )
    return Grid(cells, line.levels, places)


def _swamps(width: float, crop: Crop) -> bool:
    """Whether one grey level comes from a width on the wrong scale, not from a flat region."""
    if width <= max(abs(crop.low), abs(crop.high)):
        return False
    return len(np.unique(crop.pixels[crop.mask > 0])) > _FLAT_VALUES


def _single_resolves(low: float, high: float, levels: int) -> bool:
    """Whether float32 can hold this many distinct edges between `low` and `high`."""
    largest = max(abs(low), abs(high))
    finest = max(math.ulp(largest) * 2**29, _SINGLE_LEAST)
    return max(largest, high - low) <= _SINGLE_MOST and (high - low) / levels >= finest


def _single_is_exact(low: float, high: float, levels: int) -> bool:
    """Whether float32, which is twice as fast, gives the very same edges as float64."""
    whole = low % 1 == high % 1 == 0
    return whole and levels.bit_count() == 1 and (abs(low) + abs(high)) * levels <= 2**24


@kernel
def _level(value: Any, origin: Any, step: Any, levels: int) -> int:
    below = np.floor((value - origin) / step)
    above = below + _ONE
    # The division may round across an edge, so the value is compared with the edges themselves.
    level = above + _ONE if value >= above * step + origin else above
    level = below if value < below * step + origin else level
    level = level if level > _ONE else _ONE
    top = np.float32(levels)
    return np.int32(level if level < top else top)  # type: ignore[return-value]


@kernel
def _fill(
    cells: Cells,
    plane: int,
    row: int,
    pixels: NDArray[np.floating[Any]],
    mask: NDArray[np.uint8],
    origin: float | np.float32,
    step: float | np.float32,
    levels: int,
) -> None:
    depth, height, width = mask.shape
    for z in range(depth):
        for y in range(height):
            line = cells[z * plane + y * row :]
            for x in range(width):
                level = _level(pixels[z, y, x], origin, step, levels)
                line[x] = level if mask[z, y, x] else 0


@kernel
def _spread(
    cells: Cells,
    plane: int,
    row: int,
    levels: Cells,
    mask: NDArray[np.uint8],
    corner: tuple[int, ...],
    shape: tuple[int, ...],
) -> None:
    # Slices of each row would cost more than its pixels. Unsigned indices need no check of sign.
    taken, width, left = np.uint64(0), np.uint64(shape[2]), np.uint64(corner[2])
    for z in range(shape[0]):
        for y in range(shape[1]):
            at_z, at_y = np.uint64(corner[0] + z), np.uint64(corner[1] + y)
            start = np.uint64(z * plane + y * row)
            first, end, count = np.uint32(width), np.uint32(0), np.uint32(0)
            for x in range(width):
                is_in = mask[at_z, at_y, left + x] != 0
                first = min(first, np.uint32(x) if is_in else np.uint32(width))
                end = max(end, np.uint32(x + np.uint64(1)) if is_in else np.uint32(0))
                count = np.uint32(count + np.uint32(is_in))
            if first + count == end:  # Most rows have no gap, and are copied in one piece.
                for step in range(np.uint64(count)):
                    cells[start + first + step] = levels[taken + step]
                taken += count
            else:
                for x in range(np.uint64(first), np.uint64(end)):
                    if mask[at_z, at_y, left + x]:
                        cells[start + x] = levels[taken]
                        taken += np.uint64(1)
