"""Measures the co-occurrence matrices of windows."""

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.texture.formulas.pair_features import (
    add_features_of_cells,
    remove_independent_part,
)
from fusion_plugins.extractors.texture.formulas.spectrum import radius_of_corner
from fusion_plugins.extractors.texture_maps.window import Indices
from fusion_plugins.imaging.compiled import ZERO, kernel


@kernel
def map_pairs(
    ranks: Indices,
    levels: Integers,
    pairs: Indices,
    starts: Indices,
    top: int,
    with_mcc: bool,
    out: Floats,
) -> None:
    """Add each window's `pair_features.FEATURES` to `out`, averaged over the directions.

    `top` is the region's highest level. The last feature, MCC, is left out unless asked for.
    """
    most = levels.shape[1]
    counts, cells = np.zeros((most, most), np.uint32), np.empty((3, len(pairs) + 1), np.uint64)
    work, spare = np.zeros((5, 2 * top + 2)), np.zeros((4, most))
    matrix, marks = np.empty((most * with_mcc, most)), np.zeros(most, np.uint32)
    for window in range(len(ranks)):
        own, own_levels, values, terms = ranks[window], levels[window], out[window], 0
        side = own_levels[0] + 1
        for direction in range(len(starts) - 1):
            filled = total = ZERO
            for pair in range(np.uint64(starts[direction]), np.uint64(starts[direction + 1])):
                a, b = own[pairs[pair, 0]], own[pairs[pair, 1]]
                i, j = max(a, b), min(a, b)
                count = counts[i, j]
                counts[i, j] = count + np.uint32(j != 0) * np.uint32(1 + (i == j))
                cells[0, np.uint64(filled)], cells[1, np.uint64(filled)] = i, j
                filled += (count == 0) & (j != 0)
                total += 2 * (j != 0)
            for cell in range(filled):
                cells[2, cell] = counts[cells[0, cell], cells[1, cell]]
                counts[cells[0, cell], cells[1, cell]] = 0
            if filled:
                add_features_of_cells(
                    cells, filled, own_levels, side, top, float(total), work, values
                )
                terms += 1
            if filled and with_mcc:
                if _is_split(cells, filled, side, work[0], marks):
                    values[-1] += 1.0
                else:
                    values[-1] += _solve_mcc(
                        cells, filled, side, total, work[0], marks, matrix, spare
                    )
        for column in range(len(values)):
            values[column] /= terms


@kernel
def _is_split(
    cells: NDArray[np.uint64], filled: int, side: int, marginal: Floats, reached: Indices
) -> bool:
    """Whether the levels form two sets, with no pair between them or none within either.

    The MCC is then exactly 1, as it is for most small windows. Otherwise, walks of both an even
    and an odd number of pairs lead from any level to every other. `reached` has a bit for each.
    """
    paired = 0
    for rank in range(side):
        reached[rank] = 0
        paired += marginal[rank] > 0
    if filled < paired:
        return True
    reached[cells[0, 0]], found, before = 1, 1, 0
    while before < found < 3 * paired:
        for cell in range(filled):
            i, j = cells[0, cell], cells[1, cell]
            reached[i] |= _one_pair_on(reached[j])
            reached[j] |= _one_pair_on(reached[i])
        before, found = found, 0
        for rank in range(side):
            found += reached[rank]
    return found < 3 * paired


@kernel
def _one_pair_on(parities: int) -> int:
    return (5 * parities >> 1) & 3  # This exchanges the two bits.


@kernel
def _solve_mcc(
    cells: NDArray[np.uint64],
    filled: int,
    side: int,
    total: int,
    marginal: Floats,
    row_of: Indices,
    matrix: Floats,
    spare: Floats,
) -> float:
    """Return the MCC from the matrix of the levels that are in a pair."""
    rows = ZERO
    for rank in range(side):
        row_of[rank], spare[3, rows] = rows, marginal[rank]
        rows += marginal[rank] > 0
    for i in range(rows):
        for j in range(rows):
            matrix[i, j] = 0.0
    for cell in range(filled):
        a, b = row_of[cells[0, cell]], row_of[cells[1, cell]]
        matrix[a, b] = matrix[b, a] = cells[2, cell]
    remove_independent_part(matrix, rows, float(total), spare[3], spare[0])
    return radius_of_corner(matrix, rows, spare)
