"""Finds hot and dead pixels by their being alone, since optics spread even a point of light."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion.interfaces import Integers

APART = 3
COUNTS = 4
"""Whole numbers that are this close together may differ by photon noise alone."""
FEWEST_COUNTS = 16
"""A pixel that rises by fewer counts is not hot, since a few photons may land in it by chance."""
MOST_SHARE, MOST_COUNT = 0.005, 24
"""Hot pixels are at most this share of a band, or this many. More of them are a stain."""

_PIXELS_AT_ONCE = 2**15
"""Small slices are searched together, up to so many pixels, which stay in the processor's cache."""
_AROUND = np.array([(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]).T


def find_lone_pixels(
    pixels: NDArray[Any], apart: float = APART, least: float = 0
) -> tuple[tuple[Integers, ...], NDArray[Any]]:
    """Find the pixels that lie far above or below their eight neighbours in the slice.

    Parameters
    ----------
    pixels : ndarray
        An image, as (y, x) or (z, y, x). Pixels that are not finite are ignored.
    apart : float
        A lone pixel lies beyond its neighbours by more than this many times their range.
    least : float
        It also lies beyond them by more than this.

    Returns
    -------
    index : tuple of ndarray
        Where the lone pixels are, as `numpy.nonzero` gives it.
    levels : ndarray
        The median of each one's neighbours.

    Examples
    --------
    >>> pixels = np.full((5, 5), 100)
    >>> pixels[1, 3] = 4095
    >>> index, levels = fusion.find_lone_pixels(pixels)
    >>> pixels[index].tolist(), levels.tolist()
    ([4095], [100.0])
    """
    found, levels = [], []
    planes = pixels.reshape(-1, *pixels.shape[-2:])
    height, width = planes.shape[1:]
    step = max(_PIXELS_AT_ONCE // max(height * width, 1), 1)
    for start in range(0, len(planes), step):
        some = planes[start : start + step]
        shape = len(some), height + 2, width + 2
        padded = np.full(shape, np.nan, np.result_type(pixels.dtype, np.float32))
        real = padded[:, 1:-1, 1:-1]
        real[...] = some
        real[np.isinf(real)] = np.nan
        low, high = (_around(padded, extreme) for extreme in (np.fmin, np.fmax))
        is_lone = np.maximum(real - high, low - real) > np.maximum(apart * (high - low), least)
        places = np.flatnonzero(is_lone)
        z, y, x = np.unravel_index(places[:, None], some.shape)
        around = np.sort(padded[z, y + _AROUND[0], x + _AROUND[1]])
        rows, known = np.arange(len(y)), np.isfinite(around).sum(axis=1)
        levels.append((around[rows, (known - 1) // 2] + around[rows, known // 2]) / 2)
        found.append(start * height * width + places)
    return np.unravel_index(np.concatenate(found), pixels.shape), np.concatenate(levels)


def without_hot_pixels(pixels: NDArray[Any]) -> NDArray[Any]:
    """Return a copy of a band with its hot pixels levelled, or the band itself if it has none.

    They are the few lone pixels among its brightest. A band whose very brightest pixel is not
    alone has none, which settles most bands in one pass.
    """
    if pixels.dtype == bool or min(pixels.shape[-2:]) < 3 or not pixels.size:
        return pixels
    most = int(max(MOST_COUNT, MOST_SHARE * pixels.size))
    if not _is_brightest_alone(pixels, most):
        return pixels
    is_whole = pixels.dtype.kind != "f" or np.array_equal(pixels, pixels.round(), equal_nan=True)
    lone, levels = find_lone_pixels(pixels, least=FEWEST_COUNTS * is_whole)
    finite = pixels[np.isfinite(pixels)]
    rank = max(len(finite) - most - 1, 0)
    is_hot = pixels[lone] > np.maximum(np.partition(finite, rank)[rank], levels)
    if not is_hot.any():
        return pixels
    levelled = pixels.copy()
    levelled[tuple(each[is_hot] for each in lone)] = levels[is_hot]
    return levelled


def has_hot_pixels(pixels: NDArray[Any], highest: float, probed: NDArray[Any]) -> bool:
    """Whether hot pixels make a band twice as high as it would be. `probed` samples its values."""
    if len(probed) < 100:
        return False
    ranks = [len(probed) // 2, len(probed) * 99 // 100]
    middle, bright = np.partition(probed, ranks)[ranks].astype(float)
    half = (highest + middle) / 2
    if half <= bright or (levelled := without_hot_pixels(pixels)) is pixels:
        return False
    # Two hot pixels may touch by chance, so not all of them need be alone.
    return bool(2 * np.count_nonzero(levelled > half) < np.count_nonzero(pixels > half))


def _is_brightest_alone(pixels: NDArray[Any], most: int) -> bool:
    """Whether the brightest pixel stands clear of its neighbours, of which one may be hot too.

    At `most` this many pixels may be as bright.
    """
    at = pixels.argmax()
    if not np.isfinite(pixels.flat[at]):
        at = np.where(np.isfinite(pixels), pixels, -np.inf).argmax()
    *plane, y, x = map(int, np.unravel_index(at, pixels.shape))
    near = pixels[tuple(plane)][max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
    values = np.sort(near[np.isfinite(near)]).astype(float)
    if len(values) < 4:
        return False
    least = max(APART * (values[-3] - values[0]), FEWEST_COUNTS * (pixels.dtype.kind != "f"))
    return bool(values[-1] - values[-3] > least and np.count_nonzero(pixels == values[-1]) <= most)


def _around(padded: NDArray[Any], extreme: np.ufunc) -> NDArray[Any]:
    """Return the minimum or maximum of the eight neighbours of each pixel inside the padding."""
    sides = extreme(padded[..., :-2], padded[..., 2:])
    rows = extreme(sides, padded[..., 1:-1])
    return np.asarray(extreme(sides[:, 1:-1], extreme(rows[:, :-2], rows[:, 2:])))
