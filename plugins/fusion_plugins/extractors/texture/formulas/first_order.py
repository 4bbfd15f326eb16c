"""Statistics of the intensities themselves (IBSI: intensity-based statistics)."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.imaging.compiled import kernel, summing_kernel

Values: TypeAlias = NDArray[np.floating[Any]]

FEATURES = (
    *("10Percentile", "90Percentile", "Energy", "InterquartileRange", "Kurtosis", "Maximum"),
    *("MeanAbsoluteDeviation", "Mean", "Median", "Minimum", "Range"),
    *("RobustMeanAbsoluteDeviation", "RootMeanSquared", "Skewness", "TotalEnergy", "Variance"),
)


@kernel
def first_order(ordered: Values, shift: float, pixel_size: float, out: Floats) -> None:
    """Write `FEATURES` of sorted intensities. `shift` is added to them for the energies."""
    count = len(ordered)
    low, high = np.float64(ordered[0]), np.float64(ordered[-1])
    tenth, ninetieth = quantile(ordered, 0.1), quantile(ordered, 0.9)
    mean, deviation, std, skewness, kurtosis = moments(ordered, low, high)
    if low == high and count > 1:
        skewness = kurtosis = 0.0
    first, last = int(0.1 * (count - 1)), int(0.9 * (count - 1))
    first += ordered[first] < tenth
    while first > 0 and ordered[first - 1] >= tenth:
        first -= 1
    while last + 1 < count and ordered[last + 1] <= ninetieth:
        last += 1
    robust = np.nan
    if first <= last:
        middle = ordered[first : last + 1]
        robust = moments(middle, np.float64(middle[0]), np.float64(middle[-1]))[1]
    root_mean_square = math.hypot(mean + shift, std)
    energy = count * root_mean_square**2
    quartile_range = quantile(ordered, 0.75) - quantile(ordered, 0.25)
    out[0], out[1], out[2], out[3] = tenth, ninetieth, energy, quartile_range
    out[4], out[5], out[6], out[7] = kurtosis, high, deviation, mean
    out[8], out[9], out[10], out[11] = quantile(ordered, 0.5), low, high - low, robust
    out[12], out[13], out[14], out[15] = root_mean_square, skewness, energy * pixel_size, std**2


@summing_kernel
def moments(values: Values, low: float, high: float) -> tuple[float, float, float, float, float]:
    """Return the mean, mean absolute deviation, standard deviation, skewness and plain kurtosis.

    `low` and `high` are the extremes of `values`. There is no bias correction.
    """
    if low == high:
        return low, 0.0, 0.0, np.nan, np.nan
    count, rise = len(values), 0.0
    for place in range(count):
        rise += values[place] - low
    mean, centre = low + rise / count, rise / count / (high - low)
    first = second = third = fourth = 0.0
    for place in range(count):
        # It is a share of the range, so that the fourth power neither overflows nor vanishes.
        deviation = (values[place] - low) / (high - low) - centre
        square = deviation * deviation
        first += abs(deviation)
        second += square
        third += square * deviation
        fourth += square * square
    variance = second / count
    std = math.sqrt(variance)
    skewness, kurtosis = third / count / (variance * std), fourth / count / (variance * variance)
    return mean, first / count * (high - low), std * (high - low), skewness, kurtosis


@kernel
def quantile(ordered: Values, share: float) -> float:
    """Return a quantile, interpolated from the nearer neighbour so that it rounds as
    NumPy's does.
    """
    place = share * (len(ordered) - 1)
    index = int(place)
    below, above = float(ordered[index]), float(ordered[min(index + 1, len(ordered) - 1)])
    part, gap = place - index, np.float64(above) - np.float64(below)
    return below + gap * part if part < 0.5 else above - gap * (1 - part)
