"""Recognises the straight-edged areas of one value that rotating and stitching leave in an image.

Each function takes `flat`, which is true for the (y, x) pixels that have that value.
"""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion.interfaces import Mask

BLOCK = 8
"""The side of the smallest missing tile, in pixels. It is a power of two."""
STRAIGHT = 7
"""The outline of missing tiles runs straight for at least this many pixels, on average."""
CLEAN = 0.8
"""At least this share of the pixels just outside padding have another value."""
VARIED = 0.2
"""At least this share of the pixels around missing tiles differ from their neighbour."""
SHORTEST_SIDE = 12
"""In a shorter side, a straight edge cannot be told from a cell's round one."""


def find_blocks(flat: Mask, pixels: NDArray[Any]) -> Mask | None:
    """Return the flat areas if they consist of upright rectangles in an image that varies."""
    blocks = _open_by_square(flat)
    down, across = blocks[1:] != blocks[:-1], blocks[:, 1:] != blocks[:, :-1]
    outline = int(np.count_nonzero(down) + np.count_nonzero(across))
    turns = int(np.count_nonzero(down[:, 1:] != down[:, :-1]))
    if outline < max(2 * BLOCK, STRAIGHT * turns):
        return None
    beside, beneath = np.zeros((2, *flat.shape), bool)
    beneath[1:] |= down
    beneath[:-1] |= down
    beside[:, 1:] |= across
    beside[:, :-1] |= across
    beneath &= ~blocks
    beside &= ~blocks
    # Pixels are compared along the edge, since all of them differ across it.
    changes = np.count_nonzero(beneath[:, 1:] & (pixels[:, 1:] != pixels[:, :-1]))
    changes += np.count_nonzero(beside[1:] & (pixels[1:] != pixels[:-1]))
    is_clean = (~flat[beside | beneath]).mean() >= CLEAN
    return blocks if is_clean and changes >= VARIED * outline else None


def _open_by_square(flat: Mask) -> Mask:
    """Keep what squares of the side `BLOCK` cover. Shifts do that far sooner than a filter does."""
    covered, steps = flat, [2**n for n in range(BLOCK.bit_length() - 1)]
    if min(flat.shape) < BLOCK:
        return np.zeros_like(flat)
    for step in steps:
        covered = covered[step:] & covered[:-step]
        covered = covered[:, step:] & covered[:, :-step]
    opened = np.zeros_like(flat)
    opened[: covered.shape[0], : covered.shape[1]] = covered
    for step in steps:
        opened[step:] = opened[step:] | opened[:-step]
        opened[:, step:] = opened[:, step:] | opened[:, :-step]
    return opened


def find_turned_corners(flat: Mask) -> Mask | None:
    """Return the four corners if each is a flat triangle, as they are around a rotated image.

    The pixels along a triangle's long side are included, since interpolation mixed them with it.
    """
    if not flat[[0, 0, -1, -1], [0, -1, 0, -1]].all() or flat.all():
        return None
    rows, columns = (np.flatnonzero(~flat.all(axis=axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    corners = np.ones_like(flat)
    corners[box] = False
    for down, across in product((1, -1), repeat=2):
        if (triangle := _find_triangle(flat[box][::down, ::across])) is None:
            return None
        corners[box][::down, ::across][: triangle.shape[0], : triangle.shape[1]] |= triangle
    return corners


def _find_triangle(flat: Mask) -> Mask | None:
    """Return the flat triangle in the first corner, in an array just large enough for it."""
    # How far each row is flat from its start. Where the triangle ends, that is least.
    widths = flat.argmin(axis=1)
    height = int(widths.argmin())
    if max(height, widths[0]) < SHORTEST_SIDE or min(height, widths[0]) < 2:
        return None
    slope, start = np.polyfit(np.arange(height), widths[:height], 1)
    if slope >= 0:
        return None
    y, x = np.ogrid[: min(height + 2, len(flat)), : min(widths[0] + 2, flat.shape[1])]
    beyond = (x + 0.5 - start - slope * y) / np.hypot(1, slope)
    near = flat[: beyond.shape[0], : beyond.shape[1]]
    errors = (widths[:height] - start - slope * np.arange(height)) / np.hypot(1, slope)
    outside = near[(beyond > 1) & (beyond < 3)]
    if np.quantile(np.abs(errors), 0.9) > 0.75 or not outside.size or (~outside).mean() < CLEAN:
        return None
    return np.asarray(beyond < 1.5)
