"""Computes Moran's I and Geary's C over all pairs of pixels, without visiting the pairs.

A pair's weight is 1 / distance, which depends on its offset alone. So a weighted sum over pairs is
a convolution, and by Parseval's theorem a sum over frequencies. Nothing is approximated.
"""

import math
from collections.abc import Sequence

import numpy as np

from fusion import Floats, Mask
from fusion_plugins.imaging.masks import extent

_BLOCK = 2**15
"""The number of frequencies to take at a time, unless a single plane has more."""


def measure_autocorrelation(
    pixels: Floats, mask: Mask, spacing: Sequence[float]
) -> tuple[float, float]:
    """Return Moran's I and Geary's C of the pixels in a mask. Both are NaN if those are all equal.

    >>> found = measure_autocorrelation(np.array([[1.0, 5.0]]), np.ones((1, 2), bool), (1, 1))
    >>> np.round(found, 9).tolist()
    [-1.0, 1.0]
    """
    box = tuple(map(slice, *extent(mask)))
    mask = mask[box]
    values = pixels[box][mask]
    span = np.ptp(values)
    if not 0 < span < math.inf:
        return math.nan, math.nan
    scores = (values - values.min()) / span
    scores -= scores.mean()
    scores /= scores.std()
    layers = np.zeros((3, *mask.shape))
    for layer, filling in zip(layers, (1, scores, scores * scores), strict=True):
        layer[mask] = filling
    weights, products, squares = _sums_over_pairs(layers, spacing)
    return products / weights, (1 - 1 / len(values)) * (squares - products) / weights


def _sums_over_pairs(layers: Floats, spacing: Sequence[float]) -> tuple[float, float, float]:
    """Return the weighted sums over pairs of a·a', b·b' and c·a', for the layers a, b and c.

    All three are multiplied by the same positive factor.
    """
    from scipy import fft

    # With each axis padded to twice its length, no pair meets around the back.
    halves = [fft.next_fast_len(length, real=True) for length in layers.shape[1:]]
    offsets = (np.arange(half + 1) * step for half, step in zip(halves, spacing, strict=True))
    distances = np.sqrt(sum(np.square(each) for each in np.ix_(*offsets)))
    distances.flat[0] = np.inf
    # The weights are even along each axis, so their spectrum is the cosine transform of a corner.
    spectrum = fft.dctn(1 / distances, type=1)
    spectrum[1:-1] *= 2  # These frequencies of the first axis also stand for their negatives.
    mirrored = [np.r_[: half + 1, half - 1 : 0 : -1] for half in halves[1:]]

    planes = fft.rfft(layers, 2 * halves[0], axis=1)
    sums, count = np.zeros(3), max(1, _BLOCK // math.prod(map(len, mirrored)))
    for first in range(0, len(spectrum), count):
        block, weights = planes[:, first : first + count], spectrum[first : first + count]
        for axis, places in enumerate(mirrored, start=1):
            block = fft.fft(block, len(places), axis=axis + 1)
            weights = weights.take(places, axis)
        a, b, c = block
        weighted = weights * a
        sums += np.real([np.vdot(a, weighted), np.vdot(b, weights * b), np.vdot(c, weighted)])
    return sums[0], sums[1], sums[2]
