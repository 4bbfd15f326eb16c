"""Estimates how much of a region holds signal, from probes that are spread evenly over it.

A probe is a pixel with its eight neighbours. Probes lie at fixed places in their patch, and are
judged together, so an image gives the same share whether it is read whole or by windows.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.foreground.signal import find_signal_threshold
from fusion.interfaces import Floats, Integers, Mask

_DOWN, _ACROSS = np.divmod(np.arange(9), 3)
_WEIGHTS = np.outer([1, 2, 1], [1, 2, 1]).ravel() / 16
_CENTRE = 4


class Probes(NamedTuple):
    """The probes of one patch."""

    pixels: int
    """How many pixels they stand for."""
    lowest: float
    at_lowest: int
    """How many of those pixels have the `lowest` value."""
    smoothed: Floats
    """The weighted mean of each probe."""
    centres: NDArray[Any]


def place_probes(pixels: NDArray[Any], inside: Mask, values: NDArray[Any], most: int) -> Probes:
    """Lay a grid of roughly `most` probes over the pixels `inside`, whose `values` are given."""
    step = max(1, math.isqrt(values.size // most))
    if values.size == pixels.size:
        probes = values[_places_in_full_box(pixels.shape, step)]
    else:
        places = _places(inside, step)
        probes = pixels.ravel().take(places[inside.ravel().take(places).all(axis=1)])
    lowest = values.min()
    about = values.size, float(lowest), int(np.count_nonzero(values == lowest))
    if not len(probes):  # The region is too thin for any, so its pixels stand alone.
        return Probes(*about, values.astype(float), values)
    return Probes(*about, (probes * _WEIGHTS).sum(axis=1), probes[:, _CENTRE].copy())


def _places(inside: Mask, step: int) -> Integers:
    """Return the flat index, as (probes, 9), of the probes whose centres lie `inside`."""
    *planes, y, x = inside[..., 1:-1:step, 1:-1:step].nonzero()
    corners = np.ravel_multi_index((*planes, y * step, x * step), inside.shape)
    return np.asarray(corners[:, None] + (_DOWN * inside.shape[-1] + _ACROSS))


@lru_cache(maxsize=8)
def _places_in_full_box(shape: tuple[int, ...], step: int) -> Integers:
    """Return `_places` for a box that is all region, as most tiles are."""
    return _places(np.broadcast_to(True, shape), step)


def count_signal(patches: Sequence[Probes]) -> int:
    """Estimate how many pixels of these patches rise above the background that they share."""
    if not patches:
        return 0
    smoothed = np.concatenate([each.smoothed for each in patches])
    threshold = find_signal_threshold(smoothed)
    if threshold == min(each.lowest for each in patches):  # One value can be counted exactly.
        background = sum(each.at_lowest for each in patches if each.lowest == threshold)
        return sum(each.pixels for each in patches) - background
    centres = np.concatenate([each.centres for each in patches])
    # Smoothing spreads a bright cell over the background beside it, so a pixel must rise itself.
    lit = np.minimum(smoothed, centres) > threshold
    counts = np.array([len(each.smoothed) for each in patches])
    shares = np.add.reduceat(lit, counts.cumsum() - counts, dtype=int) / counts
    return round(math.fsum(shares * [each.pixels for each in patches]))
