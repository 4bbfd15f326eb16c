"""Computes Sato's tubeness (doi:10.1016/S1361-8415(98)80009-1), with scikit-image's values.

scikit-image filters twice for each second derivative. Along one axis the two filters, with their
mirrored edges, are one banded matrix, which is applied here in blocks. Everything is in double
precision, since the root of an eigenvalue near zero magnifies its rounding error.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray

from fusion import Floats, InputError
from fusion_plugins.imaging.compiled import summing_kernel

BLOCK = 24
NEGLIGIBLE = 1e-10
"""Weights below this share of a filter's largest are dropped."""
SMOOTH, SLOPE_FIRST, SLOPE_LAST, CURVATURE = range(4)
"""The indices of the pairs of filters. The two slopes differ only at the edges."""
TRISECTION = tuple(
    Chebyshev.interpolate(lambda s: np.cos(2 / 3 * np.arccos(s)), 12, (0, 1))
    .convert(kind=Polynomial)
    .coef[::-1]
)
"""A polynomial for cos(2/3 arccos s) on 0..1, highest power first, which can be vectorised."""


class _Block(NamedTuple):
    source: slice
    target: slice
    weights: Floats
    """The weights, as (pair of filters, target, source)."""


def sato(
    image: NDArray[Any],
    sigmas: Sequence[float],
    spacing: Sequence[float] | None = None,
    *,
    dark: bool = False,
) -> NDArray[np.float32]:
    """Return how much each pixel of a finite 2D or 3D image lies in a bright tube, at its best
    scale.

    `sigmas` are in the unit of `spacing`, the pixel size along each axis. Besides the result,
    memory holds a few blocks of `BLOCK` planes (in 2D, rows), whatever their number.

    >>> line = np.zeros((21, 21))
    >>> line[10] = 1
    >>> round(float(sato(line, [2])[10, 10]), 3)  # The peak of a Gaussian: 1 / (2 sqrt(2 pi))
    0.199
    """
    steps = [1.0] * image.ndim if spacing is None else list(spacing)
    positive = all(0 < size < math.inf for size in (*sigmas, *steps))
    if image.ndim not in (2, 3) or len(steps) != image.ndim or not (len(sigmas) and positive):
        raise InputError(
            "Tubeness takes a 2D or 3D image, positive sigmas and a positive size for each axis, "
            f"not the shape {image.shape}, sigmas {list(sigmas)} and spacing {steps}."
        )
    best = np.zeros(image.shape, np.float32)
    sign = 1.0 if dark else -1.0
    for sigma in sigmas:
        axes = [
            _blocks(length, sigma / step, step > min(steps))
            for length, step in zip(image.shape, steps, strict=True)
        ]
        if image.ndim == 2:
            for rows, hessian in _hessians_2d(image, *axes):
                _raise_2d(best[rows].ravel(), hessian.reshape(3, -1), sign)
        else:
            for plane, hessian in _hessians_3d(image, *axes):
                _raise_3d(best[plane].ravel(), hessian.reshape(6, -1), sign)
    return best


def _hessians_2d(
    image: NDArray[Any], down: Sequence[_Block], across: Sequence[_Block]
) -> Iterator[tuple[slice, Floats]]:
    """Yield each strip of rows with its second derivatives (yy, xy, xx)."""
    for first in range(0, len(down), 16):
        strip = down[first : first + 16]
        top, bottom = strip[0].target.start, strip[-1].target.stop
        half = np.empty((3, bottom - top, image.shape[1]))
        for source, target, weights in strip:
            part = half[:, target.start - top : target.stop - top]
            np.matmul(weights[[CURVATURE, SLOPE_FIRST, SMOOTH]], image[source], out=part)
        yield slice(top, bottom), _across(half, across, [SMOOTH, SLOPE_LAST, CURVATURE])


def _hessians_3d(
    image: NDArray[Any], deep: Sequence[_Block], down: Sequence[_Block], across: Sequence[_Block]
) -> Iterator[tuple[int, Floats]]:
    """Yield each plane's index with its second derivatives (zz, zy, zx, yy, yx, xx)."""
    along_y = [SMOOTH, SLOPE_LAST, SMOOTH, CURVATURE, SLOPE_FIRST, SMOOTH]
    along_x = [SMOOTH, SMOOTH, SLOPE_LAST, SMOOTH, SLOPE_LAST, CURVATURE]
    half = np.empty((6, *image.shape[1:]))
    slab = np.empty((3, min(BLOCK, len(image)), *image.shape[1:]))
    for planes, targets, along_z in deep:
        along_z = along_z[[CURVATURE, SLOPE_FIRST, SMOOTH]]
        count = along_z.shape[1]
        for y in range(image.shape[1]):
            np.matmul(along_z, image[planes, y], out=slab[:, :count, y])
        for z in range(count):
            for source, target, weights in down:
                for out, part, pair in zip(half, (0, 1, 1, 2, 2, 2), along_y, strict=True):
                    np.matmul(weights[pair], slab[part, z, source], out=out[target])
            yield targets.start + z, _across(half, across, along_x)


def _across(images: Floats, blocks: Sequence[_Block], pairs: Sequence[int]) -> Floats:
    filtered = np.empty_like(images)
    for out, image, pair in zip(filtered, images, pairs, strict=True):
        for source, target, weights in blocks:
            np.matmul(image[:, source], weights[pair].T, out=out[:, target])
    return filtered


@lru_cache(maxsize=64)
def _blocks(length: int, sigma: float, coarse: bool) -> list[_Block]:
    reach, blocks = 2 * _radius(sigma), []
    for start in range(0, length, BLOCK):
        stop = min(start + BLOCK, length)
        low, high = max(start - reach, 0), min(stop + reach, length)
        first, weights = _weights(high - low, start - low, stop - low, sigma, coarse)
        source = slice(low + first, low + first + weights.shape[2])
        blocks.append(_Block(source, slice(start, stop), weights))
    return blocks


def _radius(sigma: float) -> int:
    return math.ceil(8 * sigma / math.sqrt(2))


@lru_cache(maxsize=256)
def _weights(length: int, start: int, stop: int, sigma: float, coarse: bool) -> tuple[int, Floats]:
    """Return the first source pixel that matters, and the weights from there. Slopes are
    per sigma.
    """
    from scipy.ndimage import gaussian_filter1d

    # A sampled Gaussian much narrower than a pixel has no slope. Along an axis that is coarser
    # than the others, the slope is rescaled to be right on a ramp.
    width, radius = (max(sigma, 0.3) if coarse else sigma) / math.sqrt(2), _radius(sigma)
    smooth, slope = (
        gaussian_filter1d(np.eye(length), width, 0, order, radius=radius) for order in (0, 1)
    )
    ramp = gaussian_filter1d(np.arange(2.0 * radius + 1), width, 0, 1, radius=radius)[radius]
    slope *= sigma / ramp if coarse else sigma
    pairs = (smooth, smooth), (smooth, slope), (slope, smooth), (slope, slope)
    weights = np.array([last[start:stop] @ first for last, first in pairs])
    used = np.flatnonzero(np.abs(weights).max(axis=(0, 1)) > NEGLIGIBLE * weights.max())
    return int(used[0]), np.ascontiguousarray(weights[..., used[0] : used[-1] + 1])


@summing_kernel
def _raise_2d(best: NDArray[np.float32], hessian: Floats, sign: float) -> None:
    for i in range(len(best)):
        yy, xy, xx = hessian[0, i], hessian[1, i], hessian[2, i]
        largest = sign * (yy + xx) / 2 + math.sqrt(xy * xy + (yy - xx) ** 2 / 4)
        best[i] = max(best[i], np.float32(largest))


@summing_kernel
def _raise_3d(best: NDArray[np.float32], hessian: Floats, sign: float) -> None:
    """Raise `best` to the geometric mean of the Hessian's two largest eigenvalues.

    They are found from the lowest root of the characteristic cubic.
    """
    for i in range(len(best)):
        zz, zy, zx = sign * hessian[0, i], sign * hessian[1, i], sign * hessian[2, i]
        yy, yx, xx = sign * hessian[3, i], sign * hessian[4, i], sign * hessian[5, i]
        mean = (zz + yy + xx) / 3
        a, b, c = zz - mean, yy - mean, xx - mean
        square = (a * a + b * b + c * c) / 6 + (zy * zy + zx * zx + yx * yx) / 3
        spread = math.sqrt(square)
        det = a * (b * c - yx * yx) - zy * (zy * c - yx * zx) + zx * (zy * yx - b * zx)
        s = math.sqrt(max(0.5 - det / (4 * square * spread + 1e-300) - 1e-15, 0.0))
        cosine = 0.0
        for k in range(len(TRISECTION)):
            cosine = cosine * s + TRISECTION[k]
        middle = mean + spread * cosine  # This is the mean of the two largest eigenvalues.
        product = middle * middle - 3 * square * (1 - cosine * cosine)
        value = math.sqrt(max(product, 0.0)) if middle > 0 else 0.0
        best[i] = max(best[i], np.float32(value))
