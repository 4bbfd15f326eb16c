"""The standard features of a symmetric co-occurrence matrix."""

import math

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.texture.formulas.entropy import entropy, log2_count
from fusion_plugins.imaging.compiled import ZERO, kernel

FEATURES = (
    *("Autocorrelation", "JointAverage", "SumAverage", "SumSquares", "Correlation"),
    *("ClusterTendency", "ClusterShade", "ClusterProminence", "SumEntropy"),
    *("Contrast", "DifferenceAverage", "DifferenceVariance", "DifferenceEntropy"),
    *("Id", "Idn", "Idm", "Idmn", "InverseVariance"),
    *("JointEnergy", "JointEntropy", "MaximumProbability", "Imc1", "Imc2", "MCC"),
)


@kernel
def fold(counts: NDArray[np.uint32], levels: Integers, matrix: Floats) -> float:
    """Add `counts` and its transpose to `matrix`, for `levels` only, and return the sum added."""
    total = np.int64(0)
    for i in range(len(levels)):
        a = np.uint64(levels[i])
        for j in range(len(levels)):
            b = np.uint64(levels[j])
            count = np.int64(counts[a, b]) + np.int64(counts[b, a])
            matrix[i, j] += count
            total += count
    return float(total)


@kernel
def add_pair_features(matrix: Floats, levels: Integers, total: float, out: Floats) -> None:
    """Add `FEATURES`, all but the last, to `out`. Row i of `matrix` is level `levels[i]`.

    `matrix` becomes the one whose spectral radius is the maximal correlation coefficient.
    """
    side, top, filled = len(levels), levels[-1], ZERO
    cells, work = np.empty((3, side * (side + 1) // 2), np.uint64), np.zeros((5, 2 * top + 1))
    for i in range(side):
        for j in range(i + 1):
            cells[0, filled], cells[1, filled], cells[2, filled] = i, j, matrix[i, j]
            filled += matrix[i, j] > 0
    add_features_of_cells(cells, filled, levels, side, top, total, work, out)
    remove_independent_part(matrix, side, total, work[0], work[1])


@kernel
def add_features_of_cells(
    cells: NDArray[np.uint64],
    filled: int,
    levels: Integers,
    side: int,
    top: int,
    total: float,
    work: Floats,
    out: Floats,
) -> None:
    """Do what `add_pair_features` does for a sparse matrix of `side` rows, and allocate nothing.

    `cells` lists the row, the column and the count of the `filled` cells of the lower triangle.
    `top` is the level by which Idn and Idmn divide. `work` is (5, 2 * top + 1) of zeros at first,
    and can be passed again as it is. Its first row is left holding the matrix's row sums.
    """
    marginal, by_sum, by_gap, keys, counts = work[0], work[1], work[2], work[3], work[4]
    for i in range(side):
        marginal[i] = 0.0
    bits = log2_count(total)
    joint = energy = most = 0.0
    lowest, highest, widest = 2 * top, ZERO, ZERO
    for cell in range(filled):
        i, j, count = cells[0, cell], cells[1, cell], float(np.int64(cells[2, cell]))
        weight = count * (1 + (i != j))
        marginal[i] += weight - count
        marginal[j] += count
        both, apart = levels[i] + levels[j], levels[i] - levels[j]
        by_sum[np.uint64(both)] += weight
        by_gap[np.uint64(apart)] += weight
        lowest, highest, widest = min(lowest, both), max(highest, both), max(widest, apart)
        joint += weight * (bits - log2_count(count))
        energy += weight * count
        most = max(most, count)
    joint /= total

    sums = _take_filled(by_sum, lowest, highest, keys, counts)
    mean = tendency = shade = prominence = 0.0
    for index in range(sums):
        mean += keys[index] * counts[index]
    mean /= 2 * total
    for index in range(sums):
        deviation = keys[index] - 2 * mean
        term = counts[index] / total * deviation * deviation
        tendency, shade = tendency + term, shade + term * deviation
        prominence += term * deviation * deviation
    sum_entropy = entropy(counts[:sums], total)

    gaps = _take_filled(by_gap, ZERO, widest, keys, counts)
    gap = contrast = scatter = near = near_scaled = close = close_scaled = inverse = 0.0
    for index in range(gaps):
        gap += keys[index] * counts[index]
    gap /= total
    for index in range(gaps):
        k, share = keys[index], counts[index] / total
        contrast += share * k * k
        scatter += share * (k - gap) * (k - gap)
        near, near_scaled = near + share / (1 + k), near_scaled + share * top / (top + k)
        close += share / (1 + k * k)
        close_scaled += share * top * top / (top * top + k * k)
        inverse += share / (k * k) if k else 0.0

    variance, covariance = (tendency + contrast) / 4, (tendency - contrast) / 4
    single = entropy(marginal[:side], total)
    mutual = max(2 * single - joint, 0.0)
    values = (
        covariance + mean * mean, mean, 2 * mean, variance,
        covariance / variance if variance else 1.0,
        tendency, shade, prominence, sum_entropy,
        contrast, gap, scatter, entropy(counts[:gaps], total),
        near, near_scaled, close, close_scaled, inverse,
        energy / (total * total), joint, most / total,
        -mutual / single if single else 0.0, math.sqrt(-math.expm1(-2 * mutual)),
    )  # fmt: skip
    for index in range(len(values)):
        out[index] += values[index]


@kernel
def remove_independent_part(
    matrix: Floats, side: int, total: float, marginal: Floats, scales: Floats
) -> None:
    """Turn `side` rows of counts into the matrix whose spectral radius is their MCC.

    Haralick's Q has the squared eigenvalues of p(i, j) / sqrt(p(i) p(j)). Taking away the
    independent part removes the largest, which is always 1. `scales` is working space.
    """
    for i in range(side):
        scales[i] = 1 / math.sqrt(marginal[i]) if marginal[i] else 0.0
    for i in range(side):
        share, scale = marginal[i] / total, scales[i]
        for j in range(side):
            matrix[i, j] = (matrix[i, j] - share * marginal[j]) * scale * scales[j]


@kernel
def _take_filled(histogram: Floats, first: int, last: int, keys: Floats, counts: Floats) -> int:
    """Move the bins that are not empty to `keys` and `counts`, and return their number."""
    taken = np.uint64(0)
    for key in range(first, last + 1):
        count = histogram[np.uint64(key)]
        keys[taken], counts[taken], histogram[np.uint64(key)] = key, count, 0.0
        taken += np.uint64(count > 0)
    return np.int64(taken)  # type: ignore[return-value]
