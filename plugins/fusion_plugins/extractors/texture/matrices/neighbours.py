"""Compares each pixel with all of its neighbours: dependences and grey-tone differences."""

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.texture.levels.grid import Cells
from fusion_plugins.imaging.compiled import kernel, summing_kernel

TONE_FEATURES = ("Busyness", "Coarseness", "Complexity", "Contrast", "Strength")
FLAT_COARSENESS = 1e6
_RUN = 2048
"""The number of pixels compared at a time, few enough to stay in the processor's cache."""
_PRESENT, _ALIKE = 17, 22
"""The bits at which a tally's counts of present and of equal neighbours start.

The bits below them hold the sum of the neighbours' levels.
"""


@kernel
def count_neighbours(
    cells: Cells, margin: int, steps: Integers, levels: int, alike: NDArray[np.uint16]
) -> tuple[Integers, Floats]:
    """Return the dependence matrix, and each level's summed distance from its neighbours' mean.

    Entry [i, j] counts the pixels of level i with j - 1 neighbours of that level. `alike` must be
    zero; a cell's bit k is set where the cell `steps[k]` before it has its level.
    """
    most = 2 * len(steps)
    dependences = np.zeros((levels + 1, most + 2), np.int64)
    gaps = np.zeros((levels + 1, most + 1), np.int64)
    tallies = np.zeros(_RUN, np.uint32)
    end = len(cells) - margin
    for start in range(margin, end, _RUN):
        run, bits = cells[start : min(start + _RUN, end)], alike[start:]
        for index in range(len(steps)):
            if steps[index]:
                before, after = cells[start - steps[index] :], cells[start + steps[index] :]
                bit = np.uint16(1 << index)
                for place in range(len(run)):
                    level, a, b = run[place], before[place], after[place]
                    bits[place] |= bit if a == level else np.uint16(0)
                    present = np.uint16(a != 0) + np.uint16(b != 0)
                    same = np.uint16(a == level) + np.uint16(b == level)
                    both = np.uint16(present + (same << (_ALIKE - _PRESENT)))
                    tallies[place] += np.uint32(np.uint16(a + b) + (both << _PRESENT))
        for place in range(len(run)):
            level, tally = run[place], np.int64(tallies[place])
            tallies[place] = 0
            if level:
                around = (tally >> _PRESENT) & 31
                dependences[level, (tally >> _ALIKE) + 1] += 1
                gaps[level, around] += abs(level * around - (tally & (2**_PRESENT - 1)))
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
