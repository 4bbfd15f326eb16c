"""Tells whether a band's highest value comes from a faulty pixel, and not from the specimen."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

FEWEST_COUNTS = 16
"""A few photons may land in one pixel by chance."""
MOST_SHARE, MOST_COUNT = 0.001, 10
"""Hot pixels are at most this share of the band, or this many. More of them are a stain."""


def has_hot_pixels(pixels: NDArray[Any], highest: float, probed: NDArray[Any]) -> bool:
    """Whether a few lone pixels stand at least twice as high as anything else in the band.

    Optics spread even a point of the specimen over the pixels around it. `probed` is a sample of
    the band's values.
    """
    if len(probed) < 100:
        return False
    ranks = [len(probed) // 2, len(probed) * 99 // 100]
    middle, bright = np.partition(probed, ranks)[ranks].astype(float)
    height = highest - middle
    if height <= 3 * (bright - middle) or (pixels.dtype.kind != "f" and height < FEWEST_COUNTS):
        return False
    stands_out = pixels > middle + height / 2
    if np.count_nonzero(stands_out) > max(MOST_COUNT, MOST_SHARE * pixels.size):
        return False
    *slices, rows, columns = np.nonzero(stands_out[..., 1:-1, 1:-1])
    if not len(rows):
        return bool(stands_out.sum() == 1)  # It lies at the edge.
    sides = ((0, 1), (2, 1), (1, 0), (1, 2))
    around = np.mean([pixels[*slices, rows + down, columns + right] for down, right in sides], 0)
    return bool(np.median(around) <= max(bright, middle + height / 20))
