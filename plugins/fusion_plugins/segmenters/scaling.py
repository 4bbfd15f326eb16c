"""Brings channels of any numeric type to 0..1."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins import contrast

PERCENTILES = (0.01, 99.99)
"""They pass over hot pixels, and still find a structure that covers little of the image."""
SAMPLED = 2048
"""A longer axis is thinned, so that the range of a huge image needs little memory."""


def ranges_of(image: NDArray[Any]) -> Floats:
    """(channels, 2): the low and the high end of each channel's finite values."""
    down, across = (-(-length // SAMPLED) for length in image.shape[1:])
    found = np.zeros((len(image), 2))
    for ends, channel in zip(found, image[:, ::down, ::across], strict=True):
        values = channel[np.isfinite(channel)].astype(float)
        if values.size:
            ends[:] = np.percentile(values, PERCENTILES)
            if ends[0] == ends[1]:
                ends[:] = values.min(), values.max()
    return found


def scaled(image: NDArray[Any], ranges: Floats) -> NDArray[np.float32]:
    """(channels, y, x) between 0 and 1. Missing pixels are 0."""
    return np.array([contrast.scaled(x, ends) for x, ends in zip(image, ranges, strict=True)])
