"""Finds a stain's cells by their local contrast, where one threshold does not suit the image."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask
from fusion_plugins.imaging.thresholds import MAD_TO_SD, signal_of

FAINTEST = 0.15
"""A cell stands above its surroundings by at least this share of a usual cell's height."""
CLEARANCE = 2.5
"""It also does by this many times a single pixel's noise, and the glow of those surroundings."""
BRIGHT = 0.6
"""Wide areas are stained if they reach this share of a usual cell's height. Others only glow."""


def stained_cells(image: NDArray[Any], signal: Mask, inside: Mask, window: Sequence[int]) -> Mask:
    """Add dim and packed cells to a threshold's `signal`, and take autofluorescence out of it.

    The `window` is in pixels, and wider than a cell. A channel without any signal stays empty.
    """
    from scipy.ndimage import gaussian_filter, maximum_filter, white_tophat

    background = inside & ~signal
    if image.dtype == bool or not signal.any() or not background.any():
        return signal
    pixels = np.where(inside, image, np.median(image[background])).astype(np.float32)
    smooth = gaussian_filter(pixels, 1)
    height = white_tophat(smooth, tuple(window))
    peaks = height[inside][signal_of(height[inside], "otsu")]
    if not peaks.size:
        return signal
    usual, glow = np.median(peaks), smooth - height
    glow -= np.percentile(glow[inside], 5)
    noise = MAD_TO_SD * np.median(np.abs(pixels - smooth)[inside])
    least = np.maximum(CLEARANCE * np.maximum(glow, noise), FAINTEST * usual)
    # Each cell ends at half of its own height.
    cells = height > np.maximum(maximum_filter(height, 7) / 2, least)
    dark = min(np.median(smooth[background]), np.percentile(smooth[inside], 20))
    return np.asarray(inside & (cells | (signal & (smooth - dark > BRIGHT * usual))))
