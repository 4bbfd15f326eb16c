"""Finds the level that separates signal from background, by ImageJ's method or Otsu's."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask

TOP = 255
MAD_TO_SD = 1.4826
"""The SD of normal noise, over its median absolute deviation."""


def signal_of(values: NDArray[Any], above: Literal["imagej", "otsu"] | float) -> Mask:
    """Return which values exceed the threshold. If all are equal, either method keeps them all."""
    if not isinstance(above, str):
        return values > np.float64(above)
    if not values.size or values.min() == values.max():
        return np.ones(values.shape, bool)
    whole, exact = values.dtype.kind != "f", values.dtype == np.uint8
    values = values.astype(float)
    low, high = (0, TOP) if exact else (values.min(), values.max())
    # ImageJ's own rounding: bytes stay as they are, and other types are scaled to bytes.
    scale = (TOP + whole) / (high - low + whole)
    levels = np.minimum((values - low) * scale + 0.5, TOP).astype(np.uint8)
    counts = np.bincount(levels, minlength=TOP + 1).astype(float)
    if above == "otsu":
        return np.asarray(levels > otsu_level(counts), dtype=bool)
    least = min(low + (imagej_level(counts) + 1) / TOP * (high - low), high)
    return values >= float(max(np.floor(least + 0.5), low + 1) if whole else least)


def otsu_level(counts: Floats) -> int:
    """Return the last level of the dark class that maximises the variance between the classes."""
    splits, share, dark, bright = _classes(counts)
    return int(splits[np.argmax(share * (1 - share) * (bright - dark) ** 2)])


def imagej_level(counts: Floats) -> int:
    """Return ImageJ's "Default" threshold: the level midway between the means below and above it.

    It leaves out the lowest and the highest level, and cuts down a peak that dwarfs all others.
    """
    second, first = np.sort(counts)[-2:]
    inner = counts.copy()
    if first > 2 * second:
        inner[counts.argmax()] = int(1.5 * second)
    inner[[0, -1]] = 0
    if np.count_nonzero(inner) < 2:
        return int(np.flatnonzero(counts)[[0, -1]].mean())
    splits, _, dark, bright = _classes(inner)
    midway = (dark + bright) / 2
    settled = (splits + 2 > midway) | (splits >= splits[-1] - 1)
    return min(int(midway[settled.argmax()] + 0.5), int(np.flatnonzero(counts)[-1]) - 1)


def _classes(counts: Floats) -> tuple[NDArray[np.intp], Floats, Floats, Floats]:
    """Return each level that splits the pixels, the share up to it, and the mean on either side."""
    used = np.flatnonzero(counts)
    splits = np.arange(used[0], used[-1])
    pixels, total = counts.cumsum(), (counts * np.arange(len(counts))).cumsum()
    bright = (total[-1] - total[splits]) / (pixels[-1] - pixels[splits])
    return splits, pixels[splits] / pixels[-1], total[splits] / pixels[splits], bright
