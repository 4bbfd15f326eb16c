"""Tells by its pixels whether an image is plainly a mask."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

FLAT = 0.9
"""In a label image, at least this share of neighbouring marked pixels have the same label."""
CONNECTED = 0.5
"""In a mask, at least this share of marked pixels touch another. Single photons do not."""
GLANCED_ROWS = 16
GLANCED_PAIRS = 64
"""This many pairs in a few rows are enough to tell intensities, which spares a look at the rest."""


class Content(IntEnum):
    """An image holds the highest content of any of its parts."""

    BLANK = 0
    BINARY = 1
    LABELS = 2
    INTENSITIES = 3


def content_of(pixels: NDArray[Any]) -> Content:
    """A mask has flat areas of whole numbers on a background of 0."""
    glance = pixels[..., :: pixels.shape[-2] // GLANCED_ROWS + 1, :]
    glance = glance[:: len(glance) // GLANCED_ROWS + 1] if glance.ndim > 2 else glance
    pairs, equal = _marked_pairs(glance)
    if pairs >= GLANCED_PAIRS and equal < pairs / 2:
        return Content.INTENSITIES
    marked = pixels[(pixels != 0) & np.isfinite(pixels)]
    if not marked.size or (marked.size == pixels.size and marked.min() == marked.max()):
        return Content.BLANK
    if marked.size == pixels.size or marked.min() < 0 or (marked.astype(float) % 1).any():
        return Content.INTENSITIES
    pairs, equal = np.add(_marked_pairs(pixels), _marked_pairs(pixels.swapaxes(-1, -2)))
    if equal < FLAT * pairs or equal < CONNECTED * marked.size:
        return Content.INTENSITIES
    return Content.BINARY if marked.min() == marked.max() else Content.LABELS


def _marked_pairs(pixels: NDArray[Any]) -> tuple[int, int]:
    """Count the neighbours in a row that are both marked, and those of them that are equal."""
    marked = (pixels != 0) & np.isfinite(pixels)
    both = marked[..., 1:] & marked[..., :-1]
    equal = both & (pixels[..., 1:] == pixels[..., :-1])
    return int(np.count_nonzero(both)), int(np.count_nonzero(equal))
