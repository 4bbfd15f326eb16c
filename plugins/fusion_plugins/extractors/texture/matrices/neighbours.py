"""Compares each pixel with all of its neighbours: dependences and grey-tone differences."""

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.texture.levels.grid import Cells
from fusion_plugins.extractors.texture.levels.lanes import (
    LANES,
    equal,
    filled_blocks,
    load,
    repeat,
    store,
)
from fusion_plugins.imaging.compiled import kernel, summing_kernel

TONE_FEATURES = ("Busyness", "Coarseness", "Complexity", "Contrast", "Strength")
FLAT_COARSENESS = 1e6


@kernel
def count_neighbours(
    cells: Cells, margin: int, steps: Integers, levels: int, alike: NDArray[np.uint16]
) -> tuple[Integers, Floats]:
    """Return the dependence matrix, and each level's summed distance from its neighbours' mean.

    Entry [i, j] counts the pixels of level i with j - 1 neighbours of that level. In `alike`, a
    pixel's bit k is set where the cell `steps[k]` before it has its level.
    """
    most = 2 * len(steps)
    dependences = np.zeros((levels + 1, most + 2), np.int64)
    gaps = np.zeros((levels + 1, most + 1), np.int64)
    found, zero = np.zeros(4 * LANES, np.uint16), repeat(0)
    reached, flags = 0, np.zeros(len(steps) * LANES, np.uint16)
    for index in range(len(steps)):
        reached += 2 * (steps[index] != 0)
        store(flags, index * LANES, repeat(1 << index))
    for start in filled_blocks(cells, margin):
        own, around, same = load(cells, start), repeat(reached), repeat(1)
        # The levels before and after are summed apart, since together they could exceed 16 bits.
        bits = sum_before = sum_after = zero
        for index in range(len(steps)):
            step = steps[index]
            if step:
                before, after = load(cells, start - step), load(cells, start + step)
                is_alike = equal(before, own)
                bits = bits | (is_alike & load(flags, index * LANES))
                same = same - is_alike - equal(after, own)
                around = around + equal(before, zero) + equal(after, zero)
                sum_before, sum_after = sum_before + before, sum_after + after
        store(alike, start, bits)
        store(found, 0, same)
        store(found, LANES, around)
        store(found, 2 * LANES, sum_before)
        store(found, 3 * LANES, sum_after)
        for lane in range(LANES):
            level = cells[np.uint64(start + lane)]
            if level:
                count = found[LANES + lane]
                total = np.int64(found[2 * LANES + lane]) + np.int64(found[3 * LANES + lane])
                dependences[level, found[lane]] += 1
                gaps[level, count] += abs(np.int64(level) * np.int64(count) - total)
    differences = np.zeros(levels + 1)
    for row in range(levels + 1):
        for count in range(1, most + 1):
            differences[row] += gaps[row, count] / count
    return dependences, differences


@summing_kernel
def tone_features(histogram: Floats, differences: Floats, pixels: int, out: Floats) -> None:
    """Write `TONE_FEATURES`, after Amadasun and King (1989), doi:10.1109/21.44046."""
    present = 0
    total = weighted = spread = imbalance = complexity = strength = 0.0
    for i in range(len(histogram)):
        own = histogram[i]
        if own:
            present += 1
            total += differences[i]
            weighted += own * differences[i]
            for j in range(i):
                other, gap = histogram[j], float(i - j)
                both = 2.0 if other else 0.0
                spread += both * own * other * gap * gap
                imbalance += both * abs(i * own - j * other)
                mixed = (own * differences[i] + other * differences[j]) / (own + other)
                complexity += both * gap * mixed
                strength += both * (own + other) * gap * gap
    count = float(pixels)
    out[0] = weighted / imbalance if imbalance else 0.0
    out[1] = count / weighted if weighted else FLAT_COARSENESS
    out[2] = complexity / count
    out[3] = spread * total / (count * count * count * present * (present - 1)) if spread else 0.0
    out[4] = strength / (count * total) if total else 0.0
