"""Counts the pairs and the runs of several directions in one pass, with one increment for both.

Along a direction, a pixel either follows one of another level and so starts a run, or it goes on
with a run. So each level has a row of tallies for each direction: first by the level of the pixel
before it, and then, if that is its own, by the length that its run has reached.
"""

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.texture.formulas.pair_features import fold
from fusion_plugins.extractors.texture.levels.grid import Cells
from fusion_plugins.extractors.texture.levels.lanes import (
    LANES,
    count_along,
    equal,
    filled_blocks,
    load,
    repeat,
    smaller,
    store,
)
from fusion_plugins.extractors.texture.matrices.cooccurrence import BLOCK_COUNTS
from fusion_plugins.imaging.compiled import kernel

LONGEST = 255
"""The most lengths of runs that get a tally. With more, a column's number could exceed 16 bits."""
_IN_VOLUMES = 13
"""The number of directions in 3D."""
Tallies = NDArray[np.uint32]


@kernel
def steps_at_once(top: int, longest: int) -> int:
    """Return how many directions to tally at once, so that the tallies stay small."""
    return max(1, BLOCK_COUNTS // ((top + 1) * (top + 1 + longest)))


@kernel
def tally_pairs_and_runs(
    cells: Cells, margin: int, steps: Integers, top: int, longest: int
) -> Tallies:
    """Return the tallies as (top + 1, steps, top + 1 + longest). No step may be negative.

    Column j up to `top` counts the pixels that follow another level j. Column `top + k` counts
    those that are the k-th of their run, from k = 2. Longer runs than `longest` are tallied as that
    long, and have to be counted again. A step of 0 stands for no neighbour.
    """
    width = top + 1 + longest
    tallies = np.zeros((top + 1, len(steps), width), np.uint32)
    rows = tallies.reshape(top + 1, -1)
    # Each direction keeps the lengths of the runs in a ring that reaches back one step. The ring's
    # first block is repeated after its end, so that 16 lengths can be read from anywhere.
    ring = 2 * LANES
    while ring < margin + 2 * LANES:
        ring *= 2
    # The odd block keeps the rings from competing for the same lines of the processor's cache.
    stride = ring + 3 * LANES
    lengths = np.empty(len(steps) * stride, np.uint16)
    columns = np.zeros(len(steps) * LANES, np.uint16)
    one, most = repeat(1), repeat(longest)
    for start in filled_blocks(cells, margin):
        own, here = load(cells, start), (start - margin) & (ring - 1)
        for index in range(len(steps)):
            step, first = steps[index], index * stride
            before = load(cells, start - step) if step else repeat(0)
            same = equal(own, before)
            back = first + ((here - step) & (ring - 1))
            if step >= LANES:
                length = smaller((load(lengths, back) & same) + one, most)
            elif step == 1:
                length = smaller(count_along(same, repeat(lengths[np.uint64(back)])), most)
            else:  # The run may start within this block. That is rare, and is left to the recount.
                length = most
            store(lengths, first + here, length)
            if here == 0:
                store(lengths, first + ring, length)
            column = before ^ ((before ^ (length + repeat(top))) & same)
            store(columns, index * LANES, column + repeat(index * width))
        for lane in range(LANES):
            level = cells[np.uint64(start + lane)]
            if level and len(steps) == _IN_VOLUMES:  # A loop of known length is unrolled.
                for index in range(_IN_VOLUMES):
                    rows[level, columns[np.uint64(index * LANES + lane)]] += np.uint32(1)
            elif level:
                for index in range(len(steps)):
                    rows[level, columns[np.uint64(index * LANES + lane)]] += np.uint32(1)
    return tallies


@kernel
def add_pairs(tallies: Tallies, index: int, levels: Integers, matrix: Floats) -> float:
    """Add a direction's pairs, taken both ways, to `matrix` and return their number.

    Row i of `matrix` is level `levels[i]`.
    """
    counts = tallies[:, index]
    total = fold(counts, levels, matrix)
    for i in range(len(levels)):
        alike = np.int64(0)
        for column in range(len(tallies), counts.shape[1]):
            alike += 2 * np.int64(counts[levels[i], column])
        matrix[i, i] += alike
        total += float(alike)
    return total


@kernel
def add_reached(tallies: Tallies, index: int, reached: Integers) -> bool:
    """Add what `count_reached` would for a direction, or return False if a run is too long."""
    top, longest = len(tallies) - 1, tallies.shape[2] - len(tallies)
    for level in range(1, top + 1):
        if tallies[level, index, top + longest]:
            return False
    for level in range(1, top + 1):
        started = np.int64(0)
        for column in range(top + 1):
            started += np.int64(tallies[level, index, column])
        reached[level, 1] += started
        for length in range(2, longest):
            reached[level, length] += tallies[level, index, top + length]
    return True
