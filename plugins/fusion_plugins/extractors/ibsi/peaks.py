"""Finds intensity peaks: the mean within a ball around a pixel of the region."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from fusion import Floats, Mask, Region
from fusion_plugins.imaging.masks import extent

FEATURES = ("Global", "Local")


def standard_radius(unit: str) -> float:
    """Return the radius of a ball of 1 cm³. A spacing without a unit is taken for millimetres."""
    return math.cbrt(3000 / (4 * math.pi)) * (1000 if unit == "µm" else 1)


def measure_peaks(region: Region, radius: float) -> dict[str, float]:
    """Return the highest mean around any pixel of the region, and around its brightest ones.

    The ball takes in every finite pixel of the image whose centre it holds, in the mask or not.
    """
    shape = np.array(region.mask.shape)
    reach = np.minimum(radius / np.array(region.spacing) + 1e-9, shape - 1).astype(int)
    start, stop = extent(region.mask)
    box = tuple(map(slice, np.maximum(start - reach, 0), np.minimum(stop + reach, shape)))
    pixels, mask = region.image[box].astype(float), region.mask[box]
    values, known = pixels[mask], np.isfinite(pixels)
    top = values.max()
    total = _sum_in_ball(mask, region.spacing, radius, reach.tolist())
    # Measured from the maximum, the means of a flat image have no rounding error.
    means = top + total(np.where(known, pixels - top, 0)) / total(known.astype(float)).round()
    return {"Global": means.max(), "Local": means[values == top].max()}


def _sum_in_ball(
    mask: Mask, spacing: Sequence[float], radius: float, reach: Sequence[int]
) -> Callable[[Floats], Floats]:
    """Return a function that sums an image over the ball around each pixel of the mask.

    It convolves by FFT, so the cost does not grow with the number of pixels in the ball.
    """
    from scipy import fft

    # The transform wraps round, so the ball must fit into the gap between the image's copies.
    start, stop = extent(mask)
    spans = np.maximum(stop, mask.shape - start) + reach
    size = [fft.next_fast_len(int(length), real=True) for length in np.maximum(spans, mask.shape)]
    squares = []
    for length, step, most in zip(size, spacing, reach, strict=True):
        apart = np.minimum(np.arange(length), length - np.arange(length))
        squares.append(np.where(apart <= most, np.square(apart * step), np.inf))
    ball = sum(np.ix_(*squares), np.zeros(())) <= radius * radius * (1 + 1e-9)
    weights = fft.rfftn(ball.astype(float)).real
    inside = tuple(map(slice, mask.shape))

    def total(image: Floats) -> Floats:
        return np.asarray(fft.irfftn(fft.rfftn(image, size) * weights, size)[inside][mask])

    return total
