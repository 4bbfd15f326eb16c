"""Counts zones: connected pixels with one grey level."""

import math
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import Integers
from fusion_plugins.extractors.texture.levels.grid import Cells, Offsets
from fusion_plugins.extractors.texture.levels.lanes import LANES, filled_blocks
from fusion_plugins.imaging.compiled import frozen, kernel

Labels: TypeAlias = NDArray[np.uint32]
_NOTED = 256
"""The number of pairs of touching parts that are joined at a time."""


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
def label_zones(
    cells: Cells,
    margin: int,
    steps: Integers,
    alike: NDArray[np.uint16],
    joins: NDArray[np.uint64],
    labels: Labels,
) -> tuple[Labels, Labels, Cells]:
    """Number the parts of zones, and return the zone, the size and the level of each part.

    A pixel without an equal neighbour before it starts a part. A zone has the number of its first
    part, which is given the size of the whole, and the others 0. `alike` comes from
    `count_neighbours`, and `joins` from `links`. `labels`, from `ring_for`, gets each pixel's part.
    """
    backs, ring = np.zeros(16, np.uint64), np.uint64(len(labels) - 1)
    for index in range(len(steps)):
        backs[index + 1] = steps[index]
    starts, most = filled_blocks(cells, margin), 1
    for cell in range(len(cells)):
        most += (cells[cell] != 0) & (alike[cell] == 0)
    zones, sizes = np.empty(most, np.uint32), np.zeros(most, np.uint32)
    for part in range(most):
        zones[part] = part
    levels = np.empty(most, np.uint16)
    # Parts that touch are noted and joined later, so that the scan has few branches to mispredict.
    touching = np.empty((_NOTED + LANES * len(steps) + 1, 2), np.uint32)
    digit, width, parts, noted = np.uint64(15), np.uint64(4), np.uint64(0), np.uint64(0)
    for start in starts:
        for lane in range(LANES):
            place = np.uint64(start + lane)
            level = cells[place]
            if level:
                left = joins[alike[place]]
                levels[parts] = level
                labels[place & ring] = parts
                parts += np.uint64(left == np.uint64(0))
                own = labels[(place - backs[left & digit]) & ring]
                labels[place & ring] = own
                sizes[own] += np.uint32(1)
                while True:
                    left >>= width
                    other = labels[(place - backs[left & digit]) & ring]
                    touching[noted, 0], touching[noted, 1] = own, other
                    noted += np.uint64(own != other)
                    if left <= digit:
                        break
        if noted > _NOTED or start == starts[-1]:
            _join_parts(touching, int(noted), zones)
            noted = np.uint64(0)
    for part in range(np.int64(parts)):
        first, size = zones[zones[part]], sizes[part]
        zones[part], sizes[part] = first, 0
        sizes[first] += size
    count = np.int64(parts)
    return zones[:count], sizes[:count], levels[:count]


@kernel
def _join_parts(touching: Labels, count: int, zones: Labels) -> None:
    """Join pairs of parts. Each part points to an earlier one of its zone, or to itself."""
    for index in range(count):
        own, other = zones[touching[index, 0]], zones[touching[index, 1]]
        own, other = zones[own], zones[other]
        # Climb from whichever is later, hanging it under the other (Rem's algorithm).
        while own != other:
            later, own = max(own, other), min(own, other)
            other = zones[later]
            zones[later] = min(own, other)
            other = own if other == later else other
        zones[touching[index, 0]] = zones[touching[index, 1]] = own


@kernel
def ring_for(cells: int) -> Labels:
    """Return working space for `label_zones` that remembers this many cells: `margin` or more."""
    size = 1
    while size <= cells:
        size *= 2
    return np.empty(size, np.uint32)


@kernel
def count_zones(sizes: Labels, levels: Cells, top: int, pixels: int) -> tuple[Integers, Integers]:
    """Return the count of zones by level (row) and size (column), and each column's size.

    `sizes` and `levels` come from `label_zones`. Sizes up to the root of the number of `pixels` are
    their own column, and the few larger ones follow.
    """
    small = int(math.sqrt(pixels)) + 1
    counts, columns = np.zeros((top + 1, 2 * small), np.int64), np.zeros(2 * small, np.int64)
    for size in range(small):
        columns[size] = size
    used = small
    for part in range(len(sizes)):
        column = int(sizes[part])
        if column >= small:
            columns[used], column = column, small
            while columns[column] != columns[used]:
                column += 1
            used += column == used
        counts[levels[part], np.uint64(column)] += 1
    for level in range(top + 1):
        counts[level, 0] = 0
    return counts, columns[:used]
