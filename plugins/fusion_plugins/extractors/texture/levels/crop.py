"""Brings any region into the one form that kernels read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion import Mask, Region
from fusion_plugins.imaging.compiled import frozen, kernel


class Crop(NamedTuple):
    """A region cut to its mask's box, as read-only, contiguous (z, y, x) arrays."""

    pixels: NDArray[np.floating[Any]]
    """The pixels, in float32 if that loses nothing and else float64. Outside the mask may
    be NaN.
    """
    mask: NDArray[np.uint8]
    low: float
    high: float
    single: bool
    """Whether the image itself is float32."""


def crop(region: Region) -> Crop:
    """Cut out a region that is not empty. A 2D region becomes one slice."""
    mask, box = box_of(region.mask)
    image, mask = region.image.reshape(mask.shape)[box], frozen(np.ascontiguousarray(mask[box]))
    pixels = frozen(floats(image))
    low, high = _extremes(pixels, mask)
    return Crop(pixels, mask, low, high, image.dtype.type is np.float32)


def as_line(values: NDArray[np.floating[Any]], region: Region) -> Crop:
    """Return a region's `floats` as one row, which spares all work on the rest of its box."""
    mask = frozen(np.ones((1, 1, len(values)), np.uint8))
    low, high = float(values.min()), float(values.max())
    return Crop(frozen(values[None, None]), mask, low, high, region.image.dtype.type is np.float32)


def box_of(mask: Mask) -> tuple[NDArray[np.uint8], tuple[slice, ...]]:
    """Return a mask that is not empty as read-only, contiguous (z, y, x) bytes, and its box."""
    whole = frozen(np.ascontiguousarray(mask).view(np.uint8))
    whole = whole[None] if whole.ndim == 2 else whole
    z0, z1, y0, y1, x0, x1 = _box(whole)
    return whole, (slice(z0, z1), slice(y0, y1), slice(x0, x1))


def floats(array: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """Return a contiguous array, in float32 if that loses nothing and otherwise in float64."""
    single = array.itemsize <= 2 or array.dtype.type is np.float32
    if not single and array.dtype.kind in "iu":
        single = array.min() >= -(2**24) and array.max() <= 2**24
    converted: NDArray[Any] = np.ascontiguousarray(array, np.float32 if single else np.float64)
    return converted if converted.flags.aligned else converted.copy()


# Both kernels accumulate column by column, which the compiler turns into vector instructions.


@kernel
def _box(mask: NDArray[np.uint8]) -> tuple[int, int, int, int, int, int]:
    depth, height, width = mask.shape
    z0, z1, y0, y1, x0, x1 = depth, 0, height, 0, width, 0
    columns = np.zeros(width, np.uint8)
    for z in range(depth):
        for y in range(height):
            filled = np.uint8(0)
            for x in range(width):
                columns[x] |= mask[z, y, x]
                filled = np.uint8(filled | mask[z, y, x])
            if filled:
                z0, z1, y0, y1 = min(z0, z), z + 1, min(y0, y), max(y1, y + 1)
    for x in range(width):
        if columns[x]:
            x0, x1 = min(x0, x), x + 1
    return z0, z1, y0, y1, x0, x1


@kernel
def _extremes(pixels: NDArray[np.floating[Any]], mask: NDArray[np.uint8]) -> tuple[float, float]:
    depth, height, width = mask.shape
    lows, highs = np.empty(width, pixels.dtype), np.empty(width, pixels.dtype)
    for x in range(width):
        lows[x], highs[x] = np.inf, -np.inf
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                value, inside = pixels[z, y, x], mask[z, y, x] != 0
                least, most = lows[x], highs[x]
                lows[x] = value if inside & (value < least) else least
                highs[x] = value if inside & (value > most) else most
    low, high = np.inf, -np.inf
    for x in range(width):
        low, high = min(low, lows[x]), max(high, highs[x])
    return low, high
