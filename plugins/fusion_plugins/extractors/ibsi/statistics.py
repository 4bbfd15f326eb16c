"""Computes IBSI's statistics of the intensities, and of their histogram of grey levels."""

import math

import numpy as np

from fusion import Integers
from fusion_plugins.extractors.texture.formulas import first_order
from fusion_plugins.extractors.texture.formulas.entropy import entropy

ADDED = (
    *("CoefficientOfVariation", "ExcessKurtosis", "MedianAbsoluteDeviation"),
    "QuartileCoefficientOfDispersion",
)
"""The statistics that IBSI defines and PyRadiomics lacks."""
HISTOGRAM = (
    *ADDED,
    *("10Percentile", "90Percentile", "InterquartileRange", "Maximum", "Mean", "Median", "Minimum"),
    *("MeanAbsoluteDeviation", "Range", "RobustMeanAbsoluteDeviation", "Skewness", "Variance"),
    *("Entropy", "Uniformity", "Mode"),
    *("MaximumGradient", "MaximumGradientLevel", "MinimumGradient", "MinimumGradientLevel"),
)


def measure_statistics(ordered: first_order.Values) -> dict[str, float]:
    """Return `ADDED` and the first-order features of sorted values."""
    row = np.zeros(len(first_order.FEATURES))
    first_order.first_order(ordered, 0.0, 1.0, row)
    found = dict(zip(first_order.FEATURES, row.tolist(), strict=True))
    lower, upper = (first_order.quantile(ordered, share) for share in (0.25, 0.75))
    deviations = np.subtract(ordered, found["Median"], dtype=float)
    return found | {
        "CoefficientOfVariation": _ratio(math.sqrt(found["Variance"]), found["Mean"]),
        "ExcessKurtosis": found["Kurtosis"] - 3 if found["Range"] else found["Kurtosis"],
        "MedianAbsoluteDeviation": np.abs(deviations, out=deviations).mean(),
        "QuartileCoefficientOfDispersion": _ratio(upper - lower, upper + lower),
    }


def measure_histogram(counts: Integers) -> dict[str, float]:
    """Return `HISTOGRAM` from the counts of the grey levels, from level 1 to the highest present.

    Of equally common levels, the mode is the nearest to the mean. Any other tie goes to the lowest.
    """
    levels, total = np.arange(1, len(counts) + 1), float(counts.sum())
    found = measure_statistics(np.repeat(levels.astype(np.float32), counts))
    modes = levels[counts == counts.max()]
    gradient = np.asarray(np.gradient(counts) if len(counts) > 1 else [0.0])
    return found | {
        "Entropy": entropy(counts.astype(float), total),
        "Uniformity": np.square(counts / total).sum(),
        "Mode": modes[np.abs(modes * counts.sum() - counts @ levels).argmin()],
        "MaximumGradient": gradient.max(),
        "MaximumGradientLevel": levels[gradient.argmax()],
        "MinimumGradient": gradient.min(),
        "MinimumGradientLevel": levels[gradient.argmin()],
    }


def _ratio(above: float, below: float) -> float:
    return above / below if below else math.nan
