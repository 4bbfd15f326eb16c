"""Computes features of a matrix of runs, zones or dependences, counted by grey level and size."""

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.extractors.texture.formulas.entropy import log2_count
from fusion_plugins.imaging.compiled import kernel

FEATURES = (
    # Each row names a feature for runs, zones and dependences. None marks one that merely repeats
    # another feature.
    ("GrayLevelNonUniformity",) * 3,
    ("GrayLevelNonUniformityNormalized", "GrayLevelNonUniformityNormalized", None),
    ("GrayLevelVariance",) * 3,
    ("LowGrayLevelRunEmphasis", "LowGrayLevelZoneEmphasis", "LowGrayLevelEmphasis"),
    ("HighGrayLevelRunEmphasis", "HighGrayLevelZoneEmphasis", "HighGrayLevelEmphasis"),
    *(
        tuple(f"{size}{level}Emphasis" for size in sizes)
        for sizes in (
            ("ShortRun", "SmallArea", "SmallDependence"),
            ("LongRun", "LargeArea", "LargeDependence"),
        )
        for level in ("", "LowGrayLevel", "HighGrayLevel")
    ),
    *(
        tuple(f"{size}NonUniformity{form}" for size in ("RunLength", "SizeZone", "Dependence"))
        for form in ("", "Normalized")
    ),
    ("RunVariance", "ZoneVariance", "DependenceVariance"),
    ("RunEntropy", "ZoneEntropy", "DependenceEntropy"),
    ("RunPercentage", "ZonePercentage", None),
)


@kernel
def add_size_features(counts: Integers, sizes: Integers, out: Floats) -> None:
    """Add `FEATURES` to `out`. Column j holds size `sizes[j]`; row and column 0 are ignored."""
    rows, columns = len(counts), len(sizes)
    work = np.zeros((2, max(rows, columns)))
    add_features_of_sizes(counts, np.arange(rows), rows, sizes, columns, work, out)


@kernel
def add_features_of_sizes(
    counts: Integers,
    levels: Integers,
    rows: int,
    sizes: Integers,
    columns: int,
    work: Floats,
    out: Floats,
) -> None:
    """Do what `add_size_features` does for a corner of `counts`, and allocate nothing.

    Row i holds level `levels[i]`. `work` is working space of (2, `rows` or `columns`).
    """
    by_level, by_size = work[0, :rows], work[1, :columns]
    for j in range(columns):
        by_size[j] = 0.0
    short_low = short_high = long_low = long_high = information = 0.0
    for i in range(1, rows):
        by_level[i] = small = large = 0.0
        for j in range(1, columns):
            if counts[i, j]:
                count, square = float(counts[i, j]), float(sizes[j] * sizes[j])
                by_level[i] += count
                by_size[j] += count
                small += count / square
                large += count * square
                information += count * log2_count(count)
        weight = float(levels[i] * levels[i])
        short_low, short_high = short_low + small / weight, short_high + small * weight
        long_low, long_high = long_low + large / weight, long_high + large * weight
    total, _, level_variance, low, high, level_peaks = _margin(by_level, levels)
    total, mean, size_variance, small, large, size_peaks = _margin(by_size, sizes)
    values = (
        level_peaks, level_peaks / total, level_variance, low, high,
        small, short_low / total, short_high / total, large, long_low / total, long_high / total,
        size_peaks, size_peaks / total, size_variance,
        (total * log2_count(total) - information) / total, 1 / mean,
    )  # fmt: skip
    for index in range(len(values)):
        out[index] += values[index]


@kernel
def _margin(counts: Floats, values: Integers) -> tuple[float, float, float, float, float, float]:
    """Return the total, the mean, the variance, the means of x^-2 and x^2, and the
    non-uniformity.
    """
    total = mean = variance = low = high = peaks = 0.0
    for index in range(1, len(counts)):
        total += counts[index]
        mean += counts[index] * values[index]
    mean /= total
    for index in range(1, len(counts)):
        count, value = counts[index], float(values[index])
        variance += count * (value - mean) * (value - mean)
        low += count / (value * value)
        high += count * value * value
        peaks += count * count
    return total, mean, variance / total, low / total, high / total, peaks / total
