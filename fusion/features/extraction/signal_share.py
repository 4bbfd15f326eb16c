"""Estimates how much of a region holds signal, from probes that are spread evenly over it.

A probe is a pixel with its eight neighbours. Probes lie at fixed places in their patch, and are
judged together, so an image gives the same share whether it is read whole or by windows.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.signal import find_signal_threshold
from fusion.interfaces import Floats, Mask

_DOWN, _ACROSS = np.divmod(np.arange(9), 3)
_WEIGHTS = np.outer([1, 2, 1], [1, 2, 1]).ravel() / 16
_CENTRE = 4


class Probes(NamedTuple):
    """The probes of one patch."""

    pixels: int
    """How many pixels they stand for."""
    smoothed: Floats
    """The weighted mean of each probe."""
    centres: NDArray[Any]


def place_probes(pixels: NDArray[Any], inside: Mask, values: NDArray[Any], most: int) -> Probes:
    """Lay a grid of roughly `most` probes over the pixels `inside`, whose `values` are given."""
    step = max(1, math.isqrt(values.size // most))
    *planes, y, x = (each[:, None] for each in inside[..., 1:-1:step, 1:-1:step].nonzero())
    places = (*planes, y * step + _DOWN, x * step + _ACROSS)
    probes = pixels[places][inside[places].all(axis=1)]
    if not len(probes):  # The region is too thin for any, so its pixels stand alone.
        return Probes(values.size, values.astype(float), values)
    return Probes(values.size, (probes * _WEIGHTS).sum(axis=1), probes[:, _CENTRE].copy())


def count_signal(patches: Sequence[Probes]) -> int:
    """Estimate how many pixels of these patches rise above the background that they share."""
    if not patches:
        return 0
    smoothed = np.concatenate([each.smoothed for each in patches])
    centres = np.concatenate([each.centres for each in patches])
    # Smoothing spreads a bright cell over the background beside it, so a pixel must rise itself.
    lit = np.minimum(smoothed, centres) > find_signal_threshold(smoothed)
    counts = np.array([len(each.smoothed) for each in patches])
    shares = np.add.reduceat(lit, counts.cumsum() - counts, dtype=int) / counts
    return round(math.fsum(shares * [each.pixels for each in patches]))
