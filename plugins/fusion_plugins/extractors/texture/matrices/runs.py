"""Counts runs: unbroken lines of pixels with one grey level."""

import numpy as np

from fusion import Integers
from fusion_plugins.extractors.texture.levels.grid import (
    Cells,
    Grid,
    Offsets,
    Places,
    inside,
    shifts,
)
from fusion_plugins.imaging.compiled import kernel


def run_lengths(grid: Grid, offsets: Offsets) -> Integers:
    """Return a run-length matrix for each offset: (offsets, levels + 1, longest side + 1).

    Entry [i, j] counts the runs of level i and length j; row and column 0 are zero. Along an
    offset that the box is too thin for, every pixel is a run of length 1.
    """
    counts = np.zeros((len(offsets), grid.levels + 1, max(grid.layout.shape) + 1), np.int64)
    places = inside(grid.cells)
    for step, matrix in zip(shifts(grid.layout, offsets).tolist(), counts, strict=True):
        count_reached(grid.cells, places, step, matrix)
        end_runs(matrix)
    return counts


@kernel
def count_reached(cells: Cells, places: Places, step: int, reached: Integers) -> None:
    """Add to entry [i, j] the runs of level i with j pixels or more.

    Each pixel counts the length of its run so far, so the loop has no branch to mispredict.
    """
    back, lengths = np.uint64(abs(step)), np.empty(len(cells), np.uint32)
    for index in range(len(places)):
        place = places[index]
        level = cells[place]
        goes_on = np.uint32((cells[place - back] == level) & (step != 0))
        length = np.uint32(lengths[place - back] * goes_on + np.uint32(1))
        lengths[place] = length
        reached[level, length] += 1


@kernel
def end_runs(counts: Integers) -> int:
    """Turn the counts of `count_reached` into those of exact lengths, and return the longest."""
    longest = 0
    for level in range(1, len(counts)):
        length = 1
        while length + 1 < counts.shape[1] and counts[level, length + 1]:
            counts[level, length] -= counts[level, length + 1]
            length += 1
        longest = max(longest, length)
    return longest


@kernel
def spans(cells: Cells, box: Integers, offset: Integers, step: int) -> bool:
    """Whether any line along `offset` meets the region twice. `box` is `Layout.numbers`."""
    if step == 0:
        return False
    margin, plane, row = box[3], box[4], box[5]
    for first in range(len(cells)):
        place = first
        if not cells[place]:
            continue
        z, rest = divmod(place - margin, plane)
        y, x = divmod(rest, row)
        while True:
            z, y, x, place = z + offset[0], y + offset[1], x + offset[2], place + step
            if not (0 <= z < box[0] and 0 <= y < box[1] and 0 <= x < box[2]):
                break
            if cells[place]:
                return True
    return False
