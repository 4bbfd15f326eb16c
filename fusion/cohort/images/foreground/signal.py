"""Tells the pixels that hold signal from the background, in fields from empty to confluent.

An ordinary threshold splits any image in two. Here the darkest pixels count as background only if
they look like one: a narrow peak of the histogram, without structure of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion.cohort.images.foreground.lone_pixels import without_hot_pixels
from fusion.cohort.images.foreground.padding import find_padding
from fusion.interfaces import Floats, Mask

FEWEST_PIXELS = 256
"""In a smaller image, no background can be recognised."""
MOST_VALUES = 2**18
REACH = 4
"""The darkest peak of the histogram ends this many of its SDs above its median."""
DISTINCT = 10
"""Signal that lies this many of those SDs above it shows that the peak is a background."""
SMOOTHING_GAIN = 0.282
"""What a Gaussian of one pixel leaves of the SD of independent noise."""
ONE_COUNT = 0.08
"""The least SD of smoothed whole numbers, so that single photons belong to the darkest peak."""
HALO = 0.2
"""What is dimmer than this share of a neighbour is only the neighbour's blur."""
FLAT, TEXTURED = 1.5, 3
"""How much more than their noise dark pixels vary: certainly background, and certainly tissue."""
OTHER_COLOUR = 0.25
"""By how much a band's share of the light differs between the medium and the cells."""
LIT = 40
"""Dark pixels with this many photons may be dim cells."""


class Peak(NamedTuple):
    """The darkest peak of a histogram."""

    level: float
    spread: float

    @property
    def end(self) -> float:
        return self.level + REACH * self.spread


def find_signal(bands: Sequence[ArrayLike]) -> Mask:
    """Find the pixels at which some bands together rise above their background.

    The background may have any level, such as a detector's offset. In a field without background,
    every pixel holds signal. Padding and NaN pixels hold none.

    Parameters
    ----------
    bands : sequence of array-like
        Images of one shape, (y, x) or (z, y, x), in which signal is bright.

    Returns
    -------
    ndarray of bool
        True where there is signal.

    Examples
    --------
    >>> light = np.full((32, 32), 103)
    >>> light[8:24, 8:24] = 400
    >>> int(fusion.find_signal([np.random.default_rng(0).poisson(light)]).sum())
    256
    """
    arrays = [without_hot_pixels(np.asarray(band, np.float32)) for band in bands]
    total = np.sum(arrays, axis=0)
    valid: Mask = np.isfinite(total)
    if (padding := find_padding(total)) is not None:
        valid &= ~padding
    if np.count_nonzero(valid) < FEWEST_PIXELS:
        return valid
    total[~valid] = 0
    signal = _find_smooth_signal(arrays, total, valid)
    return _find_sharp_signal(arrays, total, valid) if signal is valid else signal


def _find_smooth_signal(arrays: Sequence[NDArray[Any]], total: NDArray[Any], valid: Mask) -> Mask:
    """Return the signal of the smoothed field, or `valid` itself if that shows no background."""
    smooth = _smooth(total, valid)
    values = _sorted_sample(smooth[valid])
    peak = _find_darkest_peak(values, 0 if (total % 1).any() else ONE_COUNT)
    noise = _measure_noise(total, valid & (smooth <= peak.end))
    peak = Peak(peak.level, max(peak.spread, SMOOTHING_GAIN * noise))
    dark = valid & (smooth <= peak.end)
    structure = _measure_noise(smooth, dark, lag=4)
    is_flat = structure <= FLAT * SMOOTHING_GAIN * noise
    # The gaps between crowded cells are not flat, since the cells' blur fills them.
    is_plain = is_flat or _has_another_colour(arrays, dark, valid & ~dark)
    if not is_plain and structure > TEXTURED * SMOOTHING_GAIN * noise > 0:
        return valid
    if not _is_distinct(values, peak, REACH + 2 if is_plain else DISTINCT):
        is_empty = is_flat and _are_dark_counts(arrays, dark, peak.level, noise)
        return np.zeros_like(valid) if is_empty else valid
    threshold = _find_valley(values, peak)
    # Smoothing spreads a bright cell over the background beside it, so a pixel must rise itself.
    least = peak.level + max(3 * noise, (threshold - peak.level) / 2)
    signal = valid & (smooth > threshold) & (total > least) & ~_find_halo(smooth - peak.level)
    return valid if _are_dim_cells(arrays, total, dark, signal, noise) else signal


def _find_sharp_signal(arrays: Sequence[NDArray[Any]], total: NDArray[Any], valid: Mask) -> Mask:
    """Look for a background pixel by pixel, since smoothing fills the narrow gaps between cells."""
    values = _sorted_sample(total[valid])
    peak = _find_darkest_peak(values, 0 if (values % 1).any() else 1)
    if not (peak.spread and _is_distinct(values, peak, DISTINCT)):
        return valid
    dark, signal = valid & (total <= peak.end), valid & (total > _find_valley(values, peak))
    noise = _measure_noise(total, dark) or peak.spread
    is_flat = total[dark].std() <= FLAT * noise
    return signal if is_flat and not _are_dim_cells(arrays, total, dark, signal, noise) else valid


def find_signal_threshold(values: NDArray[Any]) -> float:
    """Return the value above which smoothed pixels hold signal, or -inf if they all do.

    It uses only the histogram, so the values may be gathered from the windows of a large image.
    """
    if not values.size:
        return -np.inf
    ordered = np.sort(values.astype(float), axis=None)
    peak = _find_darkest_peak(ordered)
    return _find_valley(ordered, peak) if _is_distinct(ordered, peak, DISTINCT) else -np.inf


def _smooth(total: NDArray[Any], valid: Mask) -> NDArray[Any]:
    from scipy.ndimage import gaussian_filter

    smooth: NDArray[Any] = gaussian_filter(total, 1, axes=(-2, -1))
    if valid.all():
        return smooth
    weights = gaussian_filter(valid.astype(np.float32), 1, axes=(-2, -1))
    return np.asarray(np.divide(smooth, weights, out=smooth, where=valid))


def _find_halo(heights: NDArray[Any]) -> Mask:
    from scipy.ndimage import maximum_filter

    return np.asarray(heights < HALO * maximum_filter(heights, 5, axes=(-2, -1)))


def _sorted_sample(values: NDArray[Any]) -> Floats:
    return np.sort(values[:: values.size // MOST_VALUES + 1].astype(float))


def _find_darkest_peak(ordered: Floats, least_spread: float = 0) -> Peak:
    """Take in ever more of the lowest values, until a gap or the end of their peak is reached."""
    count = min(max(len(ordered) // 100, 32), len(ordered))
    while True:
        low, level = ordered[int(0.16 * count)], ordered[count // 2]
        peak = Peak(float(level), max(float(level - low), least_spread))
        if (reached := int(np.searchsorted(ordered, peak.end, "right"))) <= count:
            return peak
        count = reached


def _is_distinct(ordered: Floats, peak: Peak, distance: float) -> bool:
    """Tell whether most values beyond the peak lie far from it, as those of its tail do not."""
    beyond = ordered[np.searchsorted(ordered, peak.end, "right") :]
    far = np.count_nonzero(beyond > peak.level + distance * peak.spread)
    # The tail of noise alone holds a few pixels in a thousand, which could outnumber a single cell.
    return bool(far >= 9 and far > (len(beyond) - len(ordered) / 200) / 2)


def _find_valley(ordered: Floats, peak: Peak) -> float:
    """Return the first low of the histogram after the peak, on a logarithmic scale."""
    if not peak.spread:
        return peak.level
    heights = (ordered[ordered > peak.end] - peak.level) / (REACH * peak.spread)
    step = np.log(1.4)
    counts = np.bincount((np.log(heights) / step).astype(int))
    lowest = np.minimum.accumulate(counts)
    rises = np.flatnonzero(counts > 1.2 * lowest + 3 * np.sqrt(lowest + 1))
    valley = counts[: rises[0]].argmin() if rises.size else 1
    return peak.level + REACH * peak.spread * float(np.exp((valley + 0.5) * step))


def _measure_noise(pixels: NDArray[Any], inside: Mask, lag: int = 1) -> float:
    """Return the SD of mixed differences over squares, which cancel a slope, or else 0."""
    down = pixels[..., lag:, :] - pixels[..., :-lag, :]
    whole = inside[..., lag:, :] & inside[..., :-lag, :]
    twists = (down[..., lag:] - down[..., :-lag])[whole[..., lag:] & whole[..., :-lag]]
    return float(np.sqrt(np.square(twists, dtype=float).mean()) / 2) if twists.size else 0


def _differ(bands: Sequence[NDArray[Any]], where: Mask) -> bool:
    """Tell whether the bands have unlike levels. An offset or dark counts add alike to them all."""
    levels = [float(band[where].mean()) for band in bands]
    return max(levels) > 1.2 * min(levels)


def _has_another_colour(bands: Sequence[NDArray[Any]], dark: Mask, bright: Mask) -> bool:
    sums = np.array([[band[part].sum(dtype=float) for band in bands] for part in (dark, bright)])
    if (sums <= 0).any():
        return False
    return bool(np.ptp(sums / sums.sum(axis=1, keepdims=True), axis=0).max() > OTHER_COLOUR)


def _are_dark_counts(bands: Sequence[NDArray[Any]], dark: Mask, level: float, noise: float) -> bool:
    """Tell whether an even field holds no more than a photon counter's few stray counts."""
    return level < LIT / 2 and level / 2 <= noise**2 <= 2 * level and not _differ(bands, dark)


def _are_dim_cells(
    bands: Sequence[NDArray[Any]], total: NDArray[Any], dark: Mask, signal: Mask, noise: float
) -> bool:
    """Tell whether the dark pixels of a confluent field are lit as the bright ones are.

    The variance of light is proportional to its level, and an offset adds to the level alone.
    """
    level = float(total[dark].mean())
    if level <= 0 or level**2 < LIT * noise**2 or not (signal.any() and _differ(bands, dark)):
        return False
    # The dimmest of the signal, where it is even, tells the variance for a unit of light.
    even = signal & (total <= 1.5 * np.median(total[signal]))
    gain = _measure_noise(total, even) ** 2 / float(total[even].mean())
    return gain / 1.5 < noise**2 / level < 1.5 * gain
