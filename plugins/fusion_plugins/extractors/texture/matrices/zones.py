"""Counts zones: connected pixels with one grey level."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from fusion import Integers
from fusion_plugins.extractors.texture.levels.grid import Cells, Offsets, Places
from fusion_plugins.imaging.compiled import frozen, kernel

_ROOT = np.uint32(2**31)
"""A flag that is added to a zone's size in its first cell, to tell it from a cell's index."""


@cache
def links(offsets: Offsets) -> NDArray[np.uint64]:
    """Return a table of which earlier neighbours a pixel must be joined to.

    The table is indexed by the set of equal neighbours, as bits. It holds one neighbour from each
    group that touch each other, because the scan has already joined each group. They are packed in
    four bits each, as 1 + the offset's index.
    """
    sets = np.arange(2 ** len(offsets), dtype=np.uint64)
    apart = np.abs(np.array(offsets)[:, None] - np.array(offsets)).max(axis=2)
    around = np.zeros_like(sets)
    for index, row in enumerate(apart):
        around[sets >> index & 1 > 0] |= sum(1 << int(other) for other in np.flatnonzero(row < 2))
    packed, left = np.zeros_like(sets), sets.copy()
    # The farthest of a group is taken, since the scan need not wait for it to be labelled.
    for index in reversed(range(len(offsets))):
        group = left & (1 << index)
        packed = np.where(group, packed << 4 | index + 1, packed)
        while ((grown := around[group] & left) != group).any():
            group = grown
        left ^= group
    return frozen(packed)


@kernel
def join_zones(
    places: Places,
    steps: Integers,
    alike: NDArray[np.uint16],
    joins: NDArray[np.uint64],
    parents: NDArray[np.uint32],
) -> None:
    """Point each pixel to an earlier one of its zone, or to itself if it is the first.

    `alike` comes from `count_neighbours`, and `joins` from `links`.
    """
    backs = np.zeros(16, np.uint32)
    for index in range(len(steps)):
        backs[index + 1] = steps[index]
    digit, width = np.uint64(15), np.uint64(4)
    for index in range(len(places)):
        place = places[index]
        left = joins[alike[place]]
        parents[place] = place
        own = parents[parents[place - backs[left & digit]]]
        left >>= width
        while left:
            other = parents[parents[place - backs[left & digit]]]
            left >>= width
            # Climb from whichever is later, hanging it under the other (Rem's algorithm).
            while own != other:
                later, own = max(own, other), min(own, other)
                other = parents[later]
                parents[later] = min(own, other)
                other = own if other == later else other
        parents[place] = own


@kernel
def count_zones(
    cells: Cells, places: Places, levels: int, parents: NDArray[np.uint32]
) -> tuple[Integers, Integers]:
    """Return the count of zones by level (row) and size (column), and each column's size.

    Sizes up to the root of the pixel count are their own column. The few larger ones follow.
    This uses up `parents`, which comes from `join_zones`.
    """
    roots, zones = np.empty(len(places) + 1, np.uint32), np.uint64(0)
    for index in range(len(places)):
        place = places[index]
        parent = parents[place]
        is_first = parent == place
        parents[place] = _ROOT
        # An earlier pixel is by now either the first of its zone, or points straight to that.
        above = parents[parent]
        root = parent if above >= _ROOT else above
        parents[place] = _ROOT if is_first else root
        parents[root] += np.uint32(1)
        roots[zones] = place
        zones += np.uint64(is_first)
    small = int(math.sqrt(len(places))) + 1
    counts, sizes = np.zeros((levels + 1, 2 * small), np.int64), np.zeros(2 * small, np.int64)
    for size in range(small):
        sizes[size] = size
    used = small
    for index in range(np.int64(zones)):
        place = roots[index]
        column = int(parents[place] - _ROOT)
        if column >= small:
            sizes[used], column = column, small
            while sizes[column] != sizes[used]:
                column += 1
            used += column == used
        counts[cells[place], np.uint64(column)] += 1
    return counts, sizes[:used]
