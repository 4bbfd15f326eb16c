"""Finds the level and the noise of an image's background, if the image has a true one.

A true background is an area without specimen: it is flat, it reaches the edge of the field, and the
specimen stands clear of it. The darkest part of a tissue is none of these.

Pixels are chosen by their neighbours and measured by their own values. Where noise is independent
from one pixel to the next, the choice then does not bias the level, however much of the field the
specimen covers.
"""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from fusion.features.inspection.probe import Probe
from fusion.interfaces import Floats, Mask

FEWEST_PIXELS = 40
SMALLEST_FLAT, SMALLEST_UNEVEN = 0.05, 0.25
"""The shares of the field that a flat and an uneven background must cover."""
SMALLEST_SPECIMEN = 0.002
MOST_CORRELATION = 0.35
"""Pixels that follow their neighbours more closely than this show structure, and not only noise."""
MOST_UNEVEN = 0.04
"""An uneven background stays within this share of the specimen's brightness."""
FLAT_BIAS, UNEVEN_BIAS = 0.02, 0.1
"""The shares of the noise by which the specimen may move the level of each kind of background."""
AIR = -900
"""Air is near -1000 HU by definition, and so says nothing about the scanner."""


class Background(TypedDict):
    level: float
    noise: float
    """The standard deviation of its pixels."""
    error: float
    """By how much the level and the noise may vary between images that were acquired alike."""
    is_flat: bool
    """Whether it shows nothing but independent noise. Shading or smoothing make it uneven."""
    light: float
    """How far the mean of the whole field lies from the level."""


def find_background(probe: Probe, bright: bool = False) -> Background | None:
    """Return the dark background or, with `bright`, the empty glass of a bright-field image."""
    sign = -1.0 if bright else 1.0
    outside = slice(None) if probe.outside.all() else probe.outside
    values, around = (
        np.multiply(sign, each[outside], dtype=probe.around.dtype) for each in probe[:2]
    )
    fewest = max(FEWEST_PIXELS, int(SMALLEST_FLAT * len(probe.values)))
    if len(values) <= fewest:
        return None
    # Rounding to whole numbers hides noise of less than about a third of a count.
    least_noise = 0.0 if probe.values.dtype.kind == "f" else 0.3
    darkest = around <= _ranked(around, fewest)
    specimen = _ranked(sign * probe.around, int((1 - SMALLEST_SPECIMEN) * len(probe.around)))
    level, noise = _level_and_noise(values[darkest], least_noise)
    # The mean of eight pixels has about a third of their noise, so a flat area lies within reach.
    reach = 0.7 * max(noise, least_noise)
    if specimen <= level + 3 * reach:
        return None
    area = _dark_area(around, level, reach, fewest)
    is_flat = area is not None and _is_only_noise(values[area], around[area], level, reach)
    if not is_flat:
        fewest = max(FEWEST_PIXELS, int(SMALLEST_UNEVEN * len(probe.values)))
        area = _dark_area(around, level, MOST_UNEVEN * (specimen - level), fewest)
    at_edge = probe.at_edge[outside]
    if area is None or 4 * np.count_nonzero(area & at_edge) < at_edge.sum() * area.mean():
        return None
    # The brighter half of the area may lie at the specimen's dim rim.
    middle = level + reach / 8 if is_flat else _ranked(around, int(area.sum()) // 2)
    inner = values[around <= middle]
    if len(inner) < FEWEST_PIXELS:
        return None
    level, noise = _level_and_noise(inner, least_noise)
    if sign * level < AIR:
        return None
    error = noise * np.hypot(1.8 / np.sqrt(len(inner)), FLAT_BIAS if is_flat else UNEVEN_BIAS)
    return Background(
        level=sign * level,
        noise=noise,
        error=max(float(error), least_noise / 3, 1e-6 * (specimen - level)),
        is_flat=is_flat,
        light=sign * float(probe.values.mean(dtype=float)) - level,
    )


def _dark_area(around: Floats, level: float, reach: float, fewest: int) -> Mask | None:
    """Return the pixels within reach of the level, unless they are few or many lie just above."""
    area = around <= level + reach
    count = np.count_nonzero(area)
    is_set_apart = np.count_nonzero(around <= level + 3 * reach) < 1.5 * count
    return area if count >= fewest and is_set_apart else None


def _is_only_noise(values: Floats, around: Floats, level: float, reach: float) -> bool:
    plain = np.abs(values - level) <= 6 * reach
    if not plain.any():
        return False
    own, others = (each[plain].astype(float) for each in (values, around))
    own, others = own - own.mean(), others - others.mean()
    return bool(own @ others <= MOST_CORRELATION * np.sqrt((own @ own) * (others @ others)))


def _level_and_noise(values: Floats, least_noise: float) -> tuple[float, float]:
    """Return the mean and the standard deviation, without hot pixels and specks of the specimen."""
    distances = np.abs(values - _ranked(values, len(values) // 2))
    # For normal noise, three quarters of the distances are below 1.15 standard deviations.
    spread = _ranked(distances, 3 * len(values) // 4) / 1.15
    kept = values[distances <= 4 * max(spread, least_noise)]
    return float(kept.mean(dtype=float)), float(kept.std(dtype=float))


def _ranked(values: NDArray[Any], rank: int) -> float:
    return float(np.partition(values, rank)[rank])
