"""Changes brightness and contrast. Each function returns a new float32 image from 0 to 1."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import Range

Unit: TypeAlias = NDArray[np.float32]
"""Pixels from 0 to 1."""


def scaled(image: NDArray[Any], limits: Range | None = None) -> Unit:
    """Scale `limits`, or else the finite pixels' range, to 0..1. NaN and constant images become 0.

    >>> scaled(np.array([2, 4, 10])).tolist()
    [0.0, 0.25, 1.0]
    """
    if limits is None:
        finite = image[np.isfinite(image)] if image.dtype.kind == "f" else image
        limits = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
    low, high = map(float, limits)
    if high <= low:
        return np.zeros(image.shape, np.float32)
    pixels = np.subtract(image, low, dtype=np.result_type(image, np.float32))
    pixels /= high - low
    return np.asarray(np.fmin(np.fmax(pixels, 0, out=pixels), 1, out=pixels), np.float32)


def gamma(image: Unit, exponent: float) -> Unit:
    """Apply a power law. An exponent below 1 brightens dim pixels."""
    return np.asarray(np.power(image, exponent, dtype=np.float32))


def stretched(image: Unit, threshold: float) -> Unit:
    """Set the pixels up to `threshold` to 0, and spread the rest over 0..1.

    >>> stretched(np.array([0.25, 0.75, 1]), 0.5).tolist()
    [0.0, 0.5, 1.0]
    """
    return scaled(image, (threshold, 1))


def clahe(image: Unit, clip_limit: float = 0.01) -> Unit:
    """Apply contrast-limited adaptive histogram equalisation to a (y, x) image, in 8 x 8 tiles."""
    from skimage.exposure import equalize_adapthist

    if image.min() == image.max():
        return image.astype(np.float32)
    return np.asarray(equalize_adapthist(image, clip_limit=clip_limit), np.float32)
