"""Summarises a channel's values in each object."""

import math

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel, summing_kernel

FEATURES = ("mean", "sd", "median", "min", "max", "total")


def measure_intensity(values: Floats, starts: Integers) -> dict[str, Floats]:
    """Return `FEATURES` of each object's values, without those that are NaN."""
    return dict(zip(FEATURES, _summarise(values, starts).T, strict=True))


@kernel
def _summarise(values: Floats, starts: Integers) -> Floats:
    out = np.full((len(starts) - 1, len(FEATURES)), np.nan)
    kept = np.empty(0)
    for each in range(len(out)):
        own = values[starts[each] : starts[each + 1]]
        if len(own) > len(kept):
            kept = np.empty(2 * len(own))
        count, total, low, high = np.uint64(0), 0.0, np.inf, -np.inf
        for value in own:
            if not math.isnan(value):
                kept[count] = value
                count, total = count + np.uint64(1), total + value
                low, high = min(low, value), max(high, value)
        if count:
            mean = total / count
            out[each, 0], out[each, 1] = mean, math.sqrt(_squares(kept[:count], mean) / count)
            out[each, 2] = _median(kept, int(np.int64(count)))
            out[each, 3], out[each, 4], out[each, 5] = low, high, total
    return out


@summing_kernel
def _squares(values: Floats, mean: float) -> float:
    total = 0.0
    for at in range(len(values)):
        total += (values[at] - mean) ** 2
    return total


@kernel
def _median(values: Floats, count: int) -> float:
    """Return the median of the first `count` values by quickselect, which reorders them.

    Its partitions do not branch, which makes it several times as fast as NumPy's on noise.
    """
    middle, start, stop = count // 2, 0, count
    while True:
        a, b, c = values[start], values[(start + stop) // 2], values[stop - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        below = start
        for at in range(start, stop):
            value = values[np.uint64(at)]
            values[np.uint64(at)], values[np.uint64(below)] = values[np.uint64(below)], value
            below += value < pivot
        if middle < below:
            stop = below
        elif below > start:
            start = below
        else:  # The pivot is the lowest value left, so only setting its copies aside gains ground.
            for at in range(start, stop):
                value = values[np.uint64(at)]
                values[np.uint64(at)], values[np.uint64(start)] = values[np.uint64(start)], value
                start += value == pivot
            if middle < start:
                break
    if count % 2:
        return float(pivot)
    lower = values[0]
    for at in range(middle):
        lower = max(lower, values[at])
    return float((lower + pivot) / 2)
