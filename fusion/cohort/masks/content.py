"""Tells by its pixels whether an image is plainly a mask."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.masks.objects import parts_of_reused_labels

FLAT = 0.9
"""In a label image, at least this share of neighbouring marked pixels have the same label."""
CONNECTED = 0.25
"""A mask's pixels touch more often than by chance, by at least this share of what is possible."""
SMALL = 8
"""Where the background is not 0, as in ilastik's masks, no label is further from 0 than this."""
SMALLEST, LARGEST_SMALL = 12, 2000
"""The range of the mean size, in pixels, of objects whose borders may keep them from being flat."""
WHITE = 255
GLANCED_ROWS = 16
GLANCED_PAIRS = 64
"""This many pairs in a few rows are enough to recognise intensities without reading the rest."""


class Content(IntEnum):
    """What an image's pixels hold. An image counts as the highest content of any of its parts."""

    BLANK = 0
    BINARY = 1
    LABELS = 2
    INTENSITIES = 3


def content_of(pixels: NDArray[Any]) -> Content:
    """Classify pixels as blank, a binary mask, labels or intensities.

    A mask has flat areas of whole numbers on a flat background.
    """
    glance = pixels[..., :: pixels.shape[-2] // GLANCED_ROWS + 1, :]
    glance = glance[:: len(glance) // GLANCED_ROWS + 1] if glance.ndim > 2 else glance
    pairs, equal = _marked_pairs(glance, (glance != 0) & np.isfinite(glance))
    varies = pairs >= GLANCED_PAIRS and equal < pairs / 2
    content = Content.INTENSITIES if varies else _exact_content(pixels)
    if content == Content.INTENSITIES and _is_blurred_mask(glance) and _is_blurred_mask(pixels):
        # It is not called BINARY, since a saturated image may look like this too.
        return Content.LABELS
    return content


def _exact_content(pixels: NDArray[Any]) -> Content:
    pixels = np.where(np.isfinite(pixels), pixels, 0) if pixels.dtype.kind == "f" else pixels
    low, high = float(pixels.min()), float(pixels.max())
    if low == high:
        return Content.BLANK
    if low != 0 and max(-low, high) > SMALL:
        return Content.INTENSITIES
    marked = pixels != low
    # Single photons do not touch, and noise touches by chance. Each pixel starts two pairs.
    pairs, equal = _pairs_along_both(pixels, marked)
    rarer = marked if marked.mean() <= 0.5 else ~marked
    touching = equal if rarer is marked else _pairs_along_both(pixels, rarer)[1]
    chance = rarer.mean()
    is_connected = touching / (2 * rarer.sum()) >= chance + CONNECTED * (1 - chance)
    if equal < FLAT * pairs or not is_connected:
        is_crowded = low == 0 and 2 * equal > pairs and _are_small_objects(pixels, high)
        return Content.LABELS if is_crowded else Content.INTENSITIES
    values, counts = np.unique(pixels[marked], return_counts=True)
    if (values.astype(float) % 1).any() or low % 1:
        return Content.INTENSITIES
    if len(values) == 1:
        return Content.BINARY
    # A dim, smooth image also has flat areas, but they differ by one, whereas labels jump.
    steps = np.abs(np.subtract(pixels[..., 1:], pixels[..., :-1], dtype=np.float32))
    if len(values) > 2 and np.count_nonzero(steps > 1) < (1 - FLAT) * np.count_nonzero(steps):
        return Content.INTENSITIES
    # A white or an offset background is flat too, so the rest has to be flat without it.
    pairs, equal = _pairs_along_both(pixels, marked & (pixels != values[counts.argmax()]))
    return Content.LABELS if equal >= FLAT * pairs else Content.INTENSITIES


def _are_small_objects(pixels: NDArray[Any], highest: float) -> bool:
    """Whether each of many values marks one object. Small cells in a tissue are not flat enough.

    In an enlarged or a smooth image, each value turns up in many places.
    """
    values = pixels[pixels != 0]
    if len(values) > LARGEST_SMALL * highest or (values.dtype.kind == "f" and (values % 1).any()):
        return False
    # A smooth ramp has one band for each value too, but its neighbours differ by one.
    steps = np.abs(np.subtract(pixels[..., 1:], pixels[..., :-1], dtype=np.float32))
    if np.count_nonzero(steps > 1) < (1 - FLAT) * np.count_nonzero(steps):
        return False
    count = len(np.unique(values))
    is_many = count > SMALL and len(values) >= SMALLEST * count
    return is_many and parts_of_reused_labels(pixels.astype(np.int64)) is None


def is_label_image(pixels: NDArray[Any]) -> bool:
    """Tell whether an image holds the numbers of several objects, and not intensities.

    Parameters
    ----------
    pixels : ndarray
        One channel, as (y, x) or (z, y, x).

    Returns
    -------
    bool
        True for flat areas of whole numbers on a flat background. A binary mask gives False.
    """
    return content_of(pixels) == Content.LABELS and not _is_blurred_mask(pixels)


def _is_blurred_mask(pixels: NDArray[Any]) -> bool:
    """Whether the pixels are white on black, apart from edges that were smoothed or saved
    as JPEG.
    """
    if pixels.dtype != np.uint8 or pixels.max() < WHITE:
        return False
    inside = pixels > WHITE // 2
    area, edges = np.count_nonzero(inside), np.count_nonzero(inside[..., 1:] != inside[..., :-1])
    grey = np.count_nonzero((pixels > 0.2 * WHITE) & (pixels < 0.8 * WHITE))
    black, white = np.count_nonzero(pixels == 0), np.count_nonzero(pixels > 0.95 * WHITE)
    is_flat = 2 * black > pixels.size - area and 3 * white > 2 * area
    return bool(is_flat and grey <= 2 * edges <= area)


def _pairs_along_both(pixels: NDArray[Any], marked: NDArray[np.bool_]) -> tuple[int, int]:
    """Count pairs as `_marked_pairs` does, along both the rows and the columns."""
    rows = _marked_pairs(pixels, marked)
    columns = _marked_pairs(pixels.swapaxes(-1, -2), marked.swapaxes(-1, -2))
    return rows[0] + columns[0], rows[1] + columns[1]


def _marked_pairs(pixels: NDArray[Any], marked: NDArray[np.bool_]) -> tuple[int, int]:
    """Count the neighbours in a row that are both marked, and those of them that are equal."""
    both = marked[..., 1:] & marked[..., :-1]
    equal = both & (pixels[..., 1:] == pixels[..., :-1])
    return int(np.count_nonzero(both)), int(np.count_nonzero(equal))
