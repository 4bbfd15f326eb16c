"""Computes Moran's I and Geary's C over all pairs of pixels, without visiting the pairs.

A pair's weight is 1 / distance, which depends on its offset alone. So a weighted sum over pairs is
a convolution, and by Parseval's theorem a sum over frequencies. Nothing is approximated.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from fusion import Floats, Mask
from fusion_plugins.imaging.compiled import summing_kernel
from fusion_plugins.imaging.masks import extent

_BLOCK = 2**15
"""The number of frequencies to take at a time, few enough to stay in the processor's cache."""
_LONGEST_MATRIX = 256
"""Up to this length, a product with the transform's matrix is faster than the FFT."""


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
    # The shortest axis goes last, where the transforms have the most lines to work on.
    order = np.argsort(mask.shape)[::-1]
    image = np.zeros(mask.shape)
    image[mask] = scores
    layers = np.zeros((3, *(_even_length(mask.shape[axis]) for axis in order)))
    corner = layers[:, *(slice(mask.shape[axis]) for axis in order)]
    corner[0], corner[1] = mask.transpose(order), image.transpose(order)
    np.square(layers[1], out=layers[2])
    weights, products, squares = _sums_over_pairs(layers, [spacing[axis] for axis in order])
    return products / weights, (1 - 1 / len(values)) * (squares - products) / weights


def _even_length(length: int) -> int:
    from scipy.fft import next_fast_len

    half = (length + 1) // 2
    return 2 * (half if 2 * half <= _LONGEST_MATRIX else next_fast_len(half, real=True))


def _sums_over_pairs(layers: Floats, spacing: Sequence[float]) -> Floats:
    """Return the weighted sums over pairs of a·a', b·b' and c·a', for the layers a, b and c.

    All three are multiplied by the same positive factor. The period is twice each axis' length,
    so that no pair meets around the back.
    """
    shape = layers.shape[1:]
    offsets = (np.arange(length + 1) * step for length, step in zip(shape, spacing, strict=True))
    spectrum = np.sqrt(sum(np.square(each) for each in np.ix_(*offsets)))
    spectrum.flat[0] = np.inf
    np.reciprocal(spectrum, out=spectrum)
    for axis, length in enumerate(shape):
        spectrum = _transform(spectrum, axis, "dct", 1, length + 1)
        # Every other frequency also stands for its negative.
        np.moveaxis(spectrum, axis, 0)[::length] /= 2
    sums = np.zeros(3)
    for part, names in _split_by_symmetry(layers, ()):
        # Cosines have every frequency but the highest, and sines every one but 0.
        weights = spectrum[tuple(np.s_[:-1] if name == "dct" else np.s_[1:] for name in names)]
        planes = _transform(part, 1, names[0], 2, shape[0])
        count = max(1, _BLOCK // weights[0].size)
        for first in range(0, shape[0], count):
            block = planes[:, first : first + count]
            for axis in range(1, len(shape)):
                block = _transform(block, axis + 1, names[axis], 2, shape[axis])
            _add_products(block.reshape(3, -1), weights[first : first + count].ravel(), sums)
    return sums


def _split_by_symmetry(
    layers: Floats, names: tuple[str, ...]
) -> Iterator[tuple[Floats, tuple[str, ...]]]:
    """Yield the upper halves of the layers' even and odd parts, and the transforms that they need.

    About the middle of an axis, a layer is an even part, of cosines, plus an odd part, of sines.
    The weights are even and so never mix the two. `names` has the axes that are already split.
    """
    axis = len(names) + 1
    if axis == layers.ndim:
        yield layers, names
        return
    lower, upper = np.split(layers, 2, axis)
    yield from _split_by_symmetry(upper + np.flip(lower, axis), (*names, "dct"))
    yield from _split_by_symmetry(upper - np.flip(lower, axis), (*names, "dst"))


@summing_kernel
def _add_products(layers: Floats, weights: Floats, sums: Floats) -> None:
    a, b, c = layers[0], layers[1], layers[2]
    first = second = third = 0.0
    for place in range(len(weights)):
        first += weights[place] * a[place] * a[place]
        second += weights[place] * b[place] * b[place]
        third += weights[place] * c[place] * a[place]
    sums[0], sums[1], sums[2] = sums[0] + first, sums[1] + second, sums[2] + third


def _transform(array: Floats, axis: int, name: str, kind: int, length: int) -> Floats:
    """Apply SciPy's "dct" or "dst" of this kind along an axis, padded with zeros to `length`."""
    if length > _LONGEST_MATRIX + 1:
        from scipy import fft

        return np.asarray(getattr(fft, name)(array, kind, length, axis))
    before, given, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    matrix = _matrix(name, kind, length, given)
    if after:
        lines = matrix.T @ array.reshape(-1, given, math.prod(after))
    else:
        lines = array.reshape(-1, given) @ matrix
    return lines.reshape(*before, length, *after)


@lru_cache(32)
def _matrix(name: str, kind: int, length: int, given: int) -> Floats:
    from scipy import fft

    return np.asarray(getattr(fft, name)(np.eye(given), kind, length))
