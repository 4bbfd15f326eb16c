"""Tells the body from the air around it, in scans whose intensities have no unit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask

AIR, OUTLIER = 0.1, 3
"""The foreground's limits, as multiples of the height of the scan's 99th percentile."""


def find_foreground(pixels: NDArray[Any]) -> Mask:
    """Return the pixels that are neither air nor outliers. The scanner's gain makes no difference.

    Otsu's threshold would split the tissue of a scan that was cropped to hold no air. Pixels of
    exactly 0 were blanked, as skull stripping does, and are never foreground.
    """
    measured = np.isfinite(pixels) & (pixels != 0)
    if not measured.any():
        return np.asarray(measured)
    lowest, high = np.percentile(pixels[measured], (1, 99), method="nearest").astype(float)
    zero = min(lowest, 0)
    # Rounding keeps a pixel that lies exactly at a limit on the same side at every gain.
    heights = ((pixels.astype(float) - zero) / (high - zero or 1)).astype(np.float32)
    return np.asarray(measured & (heights >= AIR) & (heights <= OUTLIER))
