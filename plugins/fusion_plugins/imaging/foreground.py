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
    values = pixels[measured].astype(np.result_type(pixels.dtype, np.float32), copy=False)
    lowest, high = (_nearest_quantile(values, share) for share in (0.01, 0.99))
    zero = min(lowest, 0)
    heights = standardise(pixels, zero, high - zero or 1)
    return np.asarray(measured & (heights >= AIR) & (heights <= OUTLIER))


def standardise(pixels: NDArray[Any], centre: float, scale: float) -> NDArray[np.float32]:
    """Return `(pixels - centre) / scale`, computed in double precision and rounded to single.

    The rounding absorbs errors that differ from gain to gain, so a pixel that lies exactly at a
    limit stays on the same side of it.
    """
    result = np.empty_like(pixels, np.float32)
    np.divide(np.subtract(pixels, centre, dtype=float), scale, out=result)
    return result


def _nearest_quantile(values: NDArray[Any], share: float) -> float:
    """Reorder `values` to find a quantile. Unlike `np.quantile`, this uses vector instructions."""
    rank = round((len(values) - 1) * share)
    values.partition(rank)
    return float(values[rank])
