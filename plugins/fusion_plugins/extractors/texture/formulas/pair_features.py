"""The standard features of a symmetric co-occurrence matrix."""

import math

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.extractors.texture.formulas.entropy import entropy, log2_count
from fusion_plugins.imaging.compiled import kernel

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
    side, top = len(levels), levels[-1]
    marginal, sums, gaps = np.zeros(side), np.zeros(2 * top + 1), np.zeros(top)
    bits = log2_count(total)
    joint = energy = most = 0.0
    for i in range(side):
        across = 0.0
        for j in range(i + 1):
            count = matrix[i, j]
            weight = count if i == j else 2 * count
            across += weight - count
            marginal[j] += count
            sums[np.uint64(levels[i] + levels[j])] += weight
            gaps[np.uint64(levels[i] - levels[j])] += weight
            joint += weight * (bits - log2_count(count))
            energy += weight * count
            most = max(most, count)
        marginal[i] += across
    joint /= total

    mean = tendency = shade = prominence = 0.0
    for k in range(len(sums)):
        mean += k * sums[k]
    mean /= 2 * total
    for k in range(len(sums)):
        deviation = k - 2 * mean
        term = sums[k] / total * deviation * deviation
        tendency, shade = tendency + term, shade + term * deviation
        prominence += term * deviation * deviation

    gap = contrast = scatter = near = near_scaled = close = close_scaled = inverse = 0.0
    for k in range(top):
        gap += k * gaps[k]
    gap /= total
    for k in range(top):
        share = gaps[k] / total
        contrast += share * k * k
        scatter += share * (k - gap) * (k - gap)
        near, near_scaled = near + share / (1 + k), near_scaled + share * top / (top + k)
        close += share / (1 + k * k)
        close_scaled += share * top * top / (top * top + k * k)
        inverse += share / (k * k) if k else 0.0

    variance, covariance = (tendency + contrast) / 4, (tendency - contrast) / 4
    single = entropy(marginal, total)
    mutual = max(2 * single - joint, 0.0)
    values = (
        covariance + mean * mean, mean, 2 * mean, variance,
        covariance / variance if variance else 1.0,
        tendency, shade, prominence, entropy(sums, total),
        contrast, gap, scatter, entropy(gaps, total),
        near, near_scaled, close, close_scaled, inverse,
        energy / (total * total), joint, most / total,
        -mutual / single if single else 0.0, math.sqrt(-math.expm1(-2 * mutual)),
    )  # fmt: skip
    for index in range(len(values)):
        out[index] += values[index]

    # Haralick's Q has the squared eigenvalues of p(i, j) / sqrt(p(i) p(j)). Taking away the
    # independent part removes the largest, which is always 1.
    scales = sums
    for i in range(side):
        scales[i] = 1 / math.sqrt(marginal[i]) if marginal[i] else 0.0
    for i in range(side):
        share, scale = marginal[i] / total, scales[i]
        for j in range(side):
            matrix[i, j] = (matrix[i, j] - share * marginal[j]) * scale * scales[j]
