"""Measures how far two channels coincide in each cell."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel, summing_kernel

BINS = 256


def measure_colocalisation(
    channels: Mapping[str, Floats], starts: Integers, thresholds: Mapping[str, float]
) -> dict[str, Floats]:
    """Return Pearson's correlation of each pair of channels, and Manders' two coefficients.

    `A_in_B_manders` is the share of A's intensity in the pixels where B is above its threshold
    (Manders et al. 1993, doi:10.1111/j.1365-2818.1993.tb03313.x). Negative values count as 0 in it.
    A channel that is not in `thresholds` has Otsu's threshold of its values in all the cells.
    """
    levels = {n: thresholds[n] if n in thresholds else _otsu(v) for n, v in channels.items()}
    found: dict[str, Floats] = {}
    for a, b in combinations(channels, 2):
        columns = _compare(channels[a], channels[b], starts, float(levels[a]), float(levels[b])).T
        names = f"{a}_{b}_pearson", f"{a}_in_{b}_manders", f"{b}_in_{a}_manders"
        found.update(zip(names, columns, strict=True))
    return found


def _otsu(values: Floats) -> float:
    from skimage.filters import threshold_otsu

    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not low < high:
        return float(high)
    edges = np.linspace(low, high, BINS + 1)
    return float(threshold_otsu(hist=(_histogram(values, low, high), (edges[1:] + edges[:-1]) / 2)))


@kernel
def _histogram(values: Floats, low: float, high: float) -> Integers:
    counts, scale = np.zeros(BINS, np.int64), BINS / (high - low)
    for value in values:
        if not math.isnan(value):
            counts[min(int((value - low) * scale), BINS - 1)] += 1
    return counts


@summing_kernel
def _compare(a: Floats, b: Floats, starts: Integers, level_a: float, level_b: float) -> Floats:
    out = np.full((len(starts) - 1, 3), np.nan)
    for each in range(len(out)):
        start, stop = starts[each], starts[each + 1]
        while start < stop and math.isnan(a[start] + b[start]):
            start += 1
        if start == stop:
            continue
        own_a, own_b = a[start:stop], b[start:stop]
        count = x = y = xx = yy = xy = all_a = all_b = a_in_b = b_in_a = 0.0
        for at in range(len(own_a)):
            u, v = own_a[at], own_b[at]
            is_known = not math.isnan(u + v)
            # Sums of differences from the first pixel lose no digits to an offset.
            du, dv = (u - own_a[0] if is_known else 0.0), (v - own_b[0] if is_known else 0.0)
            lit_a, lit_b = (u if is_known & (u > 0) else 0.0), (v if is_known & (v > 0) else 0.0)
            count += 1.0 if is_known else 0.0
            x, y, xx, yy, xy = x + du, y + dv, xx + du * du, yy + dv * dv, xy + du * dv
            all_a, all_b = all_a + lit_a, all_b + lit_b
            a_in_b += lit_a if v > level_b else 0.0
            b_in_a += lit_b if u > level_a else 0.0
        out[each, 0] = (xy - x * y / count) / math.sqrt((xx - x * x / count) * (yy - y * y / count))
        out[each, 1] = a_in_b / all_a if all_a else 0.0
        out[each, 2] = b_in_a / all_b if all_b else 0.0
    return out
