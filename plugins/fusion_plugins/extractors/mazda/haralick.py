"""Haralick's first eleven features of a co-occurrence matrix."""

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.extractors.texture.formulas.entropy import entropy, log2_count
from fusion_plugins.extractors.texture.levels.grid import Grid
from fusion_plugins.extractors.texture.matrices.cooccurrence import cooccurrences
from fusion_plugins.imaging.compiled import kernel

REACH = 5
_STEPS = [(x * d, y * d) for d in range(1, REACH + 1) for x, y in ((1, 0), (0, 1), (1, 1), (1, -1))]
_OFFSETS = tuple((0, y, x) for x, y in _STEPS)
_FEATURES = (
    "AngScMom",
    "Contrast",
    "Correlat",
    "SumOfSqs",
    "InvDfMom",
    "SumAverg",
    "SumVarnc",
    "SumEntrp",
    "Entropy",
    "DifVarnc",
    "DifEntrp",
)
NAMES = tuple(f"S({x},{y}){name}" for x, y in _STEPS for name in _FEATURES)


def haralick(grid: Grid) -> Floats:
    """Return the eleven features of the symmetric matrix of each offset."""
    rows = []
    for counts in cooccurrences(grid, _OFFSETS):
        rows.append(np.empty((len(counts), len(_FEATURES))))
        _features(counts, rows[-1])
    return np.concatenate(rows, axis=None)


@kernel
def _features(matrices: NDArray[np.uint32], rows: Floats) -> None:
    """Write the features of each matrix to `rows`. They are NaN if it counts no pair.

    Each pair counts once, whatever its order.
    """
    side = matrices.shape[1]
    for index in range(len(matrices)):
        counts = matrices[index]
        by_sum, by_gap = np.zeros(2 * side), np.zeros(side)
        squares = logs = 0.0
        for i in range(1, side):
            row, column, sums = counts[i], counts[:, i], by_sum[i:]
            row_squares = row_logs = 0.0
            for j in range(i):
                count = float(row[j]) + float(column[j])
                sums[j] += count
                by_gap[np.uint64(i - j)] += count
                row_squares += count * count
                row_logs += count * log2_count(count)
            count = float(row[i])
            sums[i] += count
            by_gap[0] += count
            squares += row_squares / 2 + count * count
            logs += row_logs + count * log2_count(count)
        sum_mean, sum_variance, sum_entropy = _describe(by_sum)
        gap_mean, gap_variance, gap_entropy = _describe(by_gap)
        total = closeness = 0.0
        for gap in range(side):
            total += by_gap[gap]
            closeness += by_gap[gap] / (1 + gap * gap)
        contrast = gap_variance + gap_mean * gap_mean
        values = (
            squares / (total * total),
            contrast,
            # The sum's variance and the contrast are 2 (variance +/- covariance).
            (sum_variance - contrast) / (sum_variance + contrast),
            (sum_variance + contrast) / 4,
            closeness / total,
            sum_mean,
            sum_variance,
            sum_entropy,
            # A pair of unequal levels is split over two cells, which adds one bit.
            (total * log2_count(total) - logs + total - by_gap[0]) / total,
            gap_variance,
            gap_entropy,
        )
        for feature in range(len(values)):
            rows[index, feature] = values[feature]


@kernel
def _describe(counts: Floats) -> tuple[float, float, float]:
    """Return the mean, variance and entropy of a histogram of the values 0, 1, 2 and so on."""
    total = mean = variance = 0.0
    for value in range(len(counts)):
        total += counts[value]
        mean += value * counts[value]
    mean /= total
    for value in range(len(counts)):
        variance += counts[value] * (value - mean) * (value - mean)
    return mean, variance / total, entropy(counts, total)
