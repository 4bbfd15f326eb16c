"""Measures the intensity-volume histogram: the share of a region at or above each intensity."""

import math
from typing import NamedTuple

import numpy as np

from fusion import Floats
from fusion_plugins.extractors.texture.formulas.first_order import Values

FEATURES = ("V10", "V90", "V10MinusV90", "I10", "I90", "I10MinusI90", "AreaUnderCurve")
_ROUNDING = 1e-9
"""A value this share of a bin below an edge is taken to lie on it."""


class Scale(NamedTuple):
    """Where the sorted intensities lie on the histogram's axis, which runs from 0 to `end`."""

    places: Floats
    end: float
    step: int
    """1 if only whole places exist, and 0 if the axis is continuous."""
    first: float
    """The intensity at place 0."""
    width: float
    """The rise in intensity from one place to the next."""


def measure_volume_histogram(
    ordered: Values, limits: tuple[float, float] | None, bins: int | None, width: float | None
) -> dict[str, float]:
    """Return `FEATURES` of sorted intensities that lie within `limits`.

    Without `bins` or a bin `width`, the intensities are taken as they are.

    >>> found = measure_volume_histogram(np.array([1.0, 1, 1, 3]), None, None, None)
    >>> found["V10"], found["I90"], found["AreaUnderCurve"]
    (0.25, 2.0, 0.4375)
    """
    places, end, step, first, width = _scale(ordered.astype(float), limits, bins, width)
    count = len(places)

    def volume_from(place: float) -> float:
        return 1 - int(np.searchsorted(places, place)) / count if end else math.nan

    def intensity_of_top(percent: int) -> float:
        return first + width * (float(places[count - count * percent // 100 - 1]) + step)

    v10, v90 = (volume_from(end * percent / 100) for percent in (10, 90))
    i10, i90 = intensity_of_top(10), intensity_of_top(90)
    # The volumes at the places from 1 to the end add up to the mean place.
    area = (float(places.mean()) + step * (1 - volume_from(end)) / 2) / end if end else 0.0
    return dict(zip(FEATURES, (v10, v90, v10 - v90, i10, i90, i10 - i90, area), strict=True))


def _scale(
    values: Floats, limits: tuple[float, float] | None, bins: int | None, width: float | None
) -> Scale:
    low, high = float(values[0]), float(values[-1])
    if bins:
        if low == high:
            return Scale(values - low, 0, 0, 1, 1)
        places = np.floor(bins * (values - low) / (high - low))
        return Scale(np.minimum(places, bins - 1), bins - 1, 1, 1, 1)
    start, stop = limits or (-math.inf, math.inf)
    low, high = start if math.isfinite(start) else low, stop if math.isfinite(stop) else high
    if width:
        places = np.floor((values - low) / width + _ROUNDING)
        end = np.ceil((high - low) / width - _ROUNDING) - 1 if math.isfinite(stop) else places[-1]
        end = max(float(end), 0)
        return Scale(np.minimum(places, end), end, 1, low + width / 2, width)
    # One value, such as the 0 of a blank tile, does not show that the image has whole numbers.
    if values[0] < values[-1] and (values == values.round()).all():
        first = float(math.ceil(low))
        return Scale(values - first, math.floor(high) - first, 1, first, 1)
    return Scale(values - low, high - low, 0, low, 1)
