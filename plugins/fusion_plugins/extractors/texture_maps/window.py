"""Lists the pixels of a window and its pairs of neighbours, and numbers its grey levels."""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import Integers
from fusion_plugins.extractors.texture.levels.grid import Cells, directions
from fusion_plugins.imaging.compiled import frozen, kernel

Indices: TypeAlias = NDArray[np.uint32]
"""Unsigned, so that a kernel need not test them for counting from the end."""


class Pairs(NamedTuple):
    """The pairs of neighbours in a window, by direction. Pixels are numbered in reading order."""

    pixels: Indices
    """Each pair's earlier and later pixel, as (pairs, 2)."""
    starts: Indices
    """Where each direction's pairs start, and where the last one's end."""


@lru_cache(8)
def pairs_of(shape: tuple[int, ...]) -> Pairs:
    """Return the pairs of a window of (z, y, x) pixels, in each direction that has any."""
    numbers = np.arange(np.prod(shape), dtype=np.uint32).reshape(shape)
    parts, lengths = [], [0]
    for offset in directions(3):
        earlier, later = (
            numbers[
                tuple(slice(max(-s, 0), n - max(s, 0)) for s, n in zip(way, shape, strict=True))
            ]
            for way in (np.array(offset), -np.array(offset))
        )
        parts.append(np.column_stack([earlier.ravel(), later.ravel()]))
        lengths += [earlier.size] if earlier.size else []
    return Pairs(frozen(np.concatenate(parts)), frozen(np.cumsum(lengths, dtype=np.uint32)))


class Ranked(NamedTuple):
    """Windows whose grey levels are numbered from 1, each window by itself.

    A window holds few of the region's levels, so its matrices have a row for each rank.
    """

    ranks: Indices
    """Each pixel's rank, or 0 outside the mask, as (windows, pixels)."""
    levels: Integers
    """Each rank's grey level, as (windows, ranks). Column 0 holds the window's number of ranks."""


def rank_windows(cells: Cells, corners: Indices, shifts: Indices, top: int) -> Ranked:
    """Rank the levels, of 1 to `top`, that lie at `shifts` from each of `corners` in `cells`."""
    ranks = np.empty((len(corners), len(shifts)), np.uint32)
    levels = np.empty((len(corners), min(top, len(shifts)) + 2), np.int64)
    _rank(cells, corners, shifts, np.zeros(top + 1, np.uint32), ranks, levels)
    return Ranked(ranks, levels)


@kernel
def _rank(
    cells: Cells,
    corners: Indices,
    shifts: Indices,
    rank_of: Indices,
    ranks: Indices,
    levels: Integers,
) -> None:
    for window in range(len(corners)):
        low, high = len(rank_of), 0
        for pixel in range(len(shifts)):
            level = cells[corners[window] + shifts[pixel]]
            ranks[window, pixel], rank_of[level] = level, 1
            low, high = min(low, level if level else low), max(high, level)
        rank_of[0] = present = 0
        for each in range(low, high + 1):
            levels[window, present + 1] = each
            present += rank_of[each]
            rank_of[each] = present
        levels[window, 0] = present
        for pixel in range(len(shifts)):
            ranks[window, pixel] = rank_of[ranks[window, pixel]]
        for each in range(low, high + 1):
            rank_of[each] = 0
