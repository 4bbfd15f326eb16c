"""Counts pairs of grey levels."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fusion import Integers
from fusion_plugins.extractors.texture.levels.grid import Cells, Grid, Offsets, shifts
from fusion_plugins.imaging.compiled import kernel

BLOCK_COUNTS = 2**21
"""The most counts held at once, unless a single matrix has more."""
_TRIPLES = 2**16
"""The most triples of levels that a 16-bit code tells apart."""
_RUN = 1024
"""The number of pixels coded at a time, which is few enough to stay in the processor's cache."""


def cooccurrences(grid: Grid, offsets: Offsets) -> Iterator[NDArray[np.uint32]]:
    """Yield a matrix for each offset, in blocks of bounded size: (offsets, levels + 1, levels + 1).

    Entry [i, j] counts the pixels of level i whose neighbour at the offset has level j, so the
    matrices are not symmetric. Levels start at 1; row and column 0 are zero.
    """
    steps = shifts(grid.layout, offsets)
    side = grid.levels + 1
    most = block_size(grid.levels)
    for first in range(0, len(steps), most):
        block = steps[first : first + most].copy()
        counts = np.zeros((len(block), side, side), np.uint32)
        count_pairs(grid.cells, grid.layout.margin, block, counts)
        yield counts


@kernel
def block_size(levels: int) -> int:
    """Return how many matrices to count at once."""
    return max(1, BLOCK_COUNTS // ((levels + 1) * (levels + 1)))


@kernel
def count_pairs(cells: Cells, margin: int, steps: Integers, counts: NDArray[np.uint32]) -> None:
    """Add the pairs of levels at each of `steps` to `counts`.

    Offsets are taken four at a time, because in a smooth image each increment would otherwise wait
    for the one before it.
    """
    pixels = cells[margin : len(cells) - margin]
    side = counts.shape[1]
    done = 0
    while done < len(steps):
        group = steps[done : done + 4]
        if len(group) == 4 and group[0] and group[1] and group[2] and group[3]:
            a, b = cells[margin + group[0] :], cells[margin + group[1] :]
            c, d = cells[margin + group[2] :], cells[margin + group[3] :]
            if side**3 <= min(_TRIPLES, len(pixels) // 4):
                _count_triples(pixels, a, b, c, d, counts[done : done + 4])
            else:
                _count_four(pixels, a, b, c, d, counts[done : done + 4])
            done += 4
        else:
            if group[0]:
                a = cells[margin + group[0] :]
                for place in range(len(pixels)):
                    level = pixels[place]
                    if level:
                        counts[done, level, a[place]] += 1
            done += 1
    for index in range(len(steps)):
        for level in range(side):
            counts[index, level, 0] = 0


@kernel
def _count_four(
    pixels: Cells, a: Cells, b: Cells, c: Cells, d: Cells, counts: NDArray[np.uint32]
) -> None:
    for place in range(len(pixels)):
        level = pixels[place]
        if level:
            counts[0, level, a[place]] += 1
            counts[1, level, b[place]] += 1
            counts[2, level, c[place]] += 1
            counts[3, level, d[place]] += 1


@kernel
def _count_triples(
    pixels: Cells, a: Cells, b: Cells, c: Cells, d: Cells, counts: NDArray[np.uint32]
) -> None:
    """Count pairs at four offsets with half the increments of `_count_four`.

    Each pixel is counted with two neighbours at once, and either neighbour is then summed out.
    """
    side = counts.shape[1]
    triples = np.zeros((2, side**3), np.uint32)
    codes = np.empty((2, _RUN), np.uint16)
    for start in range(0, len(pixels), _RUN):
        run = pixels[start : start + _RUN]
        for half, (first, second) in enumerate(((a[start:], b[start:]), (c[start:], d[start:]))):
            for place in range(len(run)):
                codes[half, place] = (run[place] * side + first[place]) * side + second[place]
        for place in range(len(run)):
            triples[0, codes[0, place]] += 1
            triples[1, codes[1, place]] += 1
    for half in range(2):
        for level in range(1, side):
            for i in range(side):
                line = triples[half, (level * side + i) * side :]
                total = 0
                for j in range(side):
                    total += line[j]
                    counts[2 * half + 1, level, j] += line[j]
                counts[2 * half, level, i] = total
