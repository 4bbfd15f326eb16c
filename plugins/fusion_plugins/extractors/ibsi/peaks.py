"""Finds intensity peaks: the mean within a ball around a pixel of the region."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers, Mask, Region
from fusion_plugins.imaging.compiled import frozen, kernel
from fusion_plugins.imaging.masks import extent

FEATURES = ("Global", "Local")
_ROUNDING = 1e-9
"""A pixel that lies this share of the radius outside the ball is taken to lie on it."""
_MOST_LINES = 512
"""A ball of more lines is summed by FFT, whose cost does not grow with their number."""


def standard_radius(unit: str) -> float:
    """Return the radius of a ball of 1 cm³. A spacing without a unit is taken for millimetres."""
    return math.cbrt(3000 / (4 * math.pi)) * (1000 if unit == "µm" else 1)


def measure_peaks(region: Region, radius: float) -> dict[str, float]:
    """Return the highest mean around any pixel of the region, and around its brightest ones."""
    return find_peaks(region.values, ball_means(region, radius))


def find_peaks(values: NDArray[Any], means: Floats) -> dict[str, float]:
    """Return `FEATURES` of the pixels that have these values, and these means around them."""
    return {"Global": means.max(), "Local": means[values == values.max()].max()}


def ball_means(region: Region, radius: float) -> Floats:
    """Return the mean within a ball around each pixel of the region.

    The ball takes in every finite pixel of the image whose centre it holds, in the mask or not.
    """
    shape = np.array(region.mask.shape)
    reach = np.minimum(radius / np.array(region.spacing) * (1 + _ROUNDING), shape - 1).astype(int)
    start, stop = extent(region.mask)
    box = tuple(map(slice, np.maximum(start - reach, 0), np.minimum(stop + reach, shape)))
    image, mask = region.image[box], region.mask[box]
    values, known = image[mask], np.isfinite(image)
    chords, top = _half_chords(region.spacing, radius, reach), float(values.max())
    # Measured from the maximum, the means of a flat image have no rounding error.
    rises = np.subtract(image, top, out=np.zeros(mask.shape), where=known, dtype=float)
    if radius >= math.hypot(*np.subtract(mask.shape, 1) * region.spacing):  # Each ball holds all.
        return np.full(len(values), top + rises.sum() / np.count_nonzero(known))
    return top + _sum_in_balls(rises, mask, chords) / _count_in_balls(known, mask, chords, reach)


def _half_chords(spacing: Sequence[float], radius: float, reach: Integers) -> Integers:
    """Return how many pixels the ball reaches along x on each (z, y) line, or -1 for none."""
    *others, last = spacing
    offsets = (np.arange(-most, most + 1) * step for most, step in zip(reach, others, strict=False))
    left = radius * radius * (1 + _ROUNDING) - sum(np.square(each) for each in np.ix_(*offsets))
    chords = np.minimum(np.sqrt(np.abs(left)) / last, reach[-1])
    return np.atleast_2d(np.where(left < 0, -1, chords).astype(np.int64))


def _count_in_balls(known: Mask, mask: Mask, chords: Integers, reach: Integers) -> Floats:
    """Return the number of known pixels in the ball around each pixel of the mask."""
    unsure = mask.copy()
    if known.all():
        unsure[tuple(map(slice, reach, mask.shape - reach))] = False
    counts = np.full(np.count_nonzero(mask), (2.0 * chords[chords >= 0] + 1).sum())
    if unsure.any():
        counts[unsure[mask]] = _sum_in_balls(known.astype(float), unsure, chords).round()
    return counts


def _sum_in_balls(image: Floats, mask: Mask, chords: Integers) -> Floats:
    """Return the sum of an image over the ball around each pixel of the mask."""
    image = np.ascontiguousarray(image).reshape(-1, *image.shape[-2:])
    mask = np.ascontiguousarray(mask).reshape(image.shape)
    if chords.size > _MOST_LINES:
        return _convolve(image, chords)[mask]
    sums = np.zeros(np.count_nonzero(mask))
    _add_lines(image, frozen(mask), chords, sums)
    return sums


def _convolve(image: Floats, chords: Integers) -> Floats:
    from scipy import fft

    ball = np.abs(np.arange(-chords.max(), chords.max() + 1)) <= chords[..., None]
    reach = np.array(ball.shape) // 2
    # What wraps round lands in the first `reach` pixels, which are cut off.
    size = [fft.next_fast_len(length, real=True) for length in (image.shape + reach).tolist()]
    spectrum = fft.rfftn(image, size)
    spectrum *= fft.rfftn(ball.astype(float), size)
    return np.asarray(fft.irfftn(spectrum, size)[tuple(map(slice, reach, image.shape + reach))])


@kernel
def _add_lines(image: Floats, mask: Mask, chords: Integers, sums: Floats) -> None:
    """Sum each of the ball's lines as the difference between two running sums along x."""
    depth, height, width = image.shape
    above, before = len(chords) // 2, chords.shape[1] // 2
    reach = chords[above, before]
    running = np.zeros((depth, height, width + 2 * reach + 1))
    for z in range(depth):
        for y in range(height):
            total = 0.0
            for x in range(width + reach):
                total += image[z, y, x] if x < width else 0.0
                running[z, y, x + reach + 1] = total
    line, done = np.zeros(width), 0
    for z in range(depth):
        for y in range(height):
            start, stop = width, 0
            for x in range(width):
                if mask[z, y, x]:
                    start, stop = min(start, x), x + 1
            for k in range(max(z - above, 0), min(z + above + 1, depth) if stop else 0):
                for j in range(max(y - before, 0), min(y + before + 1, height)):
                    chord = chords[k - z + above, j - y + before]
                    if chord >= 0:
                        ends = running[k, j, start + reach + chord + 1 :]
                        starts = running[k, j, start + reach - chord :]
                        for x in range(stop - start):
                            line[x] += ends[x] - starts[x]
            for x in range(stop - start):
                if mask[z, y, start + x]:
                    sums[done] = line[x]
                    done += 1
                line[x] = 0.0
