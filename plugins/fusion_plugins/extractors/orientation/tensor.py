"""Computes the structure tensor of a masked image, and the maps that it gives."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion import Floats, InputError, Mask, Region
from fusion_plugins.imaging.compiled import frozen, kernel

SIGMA = math.sqrt(3)
"""The true width of the window that OrientationJ calls sigma 1."""
DIFFERENCES = np.array([[1 / 2, 0, 0], [2 / 3, -1 / 12, 0], [3 / 4, -3 / 20, 1 / 60]])
"""Weights of the central differences that reach one, two and three pixels each way."""


class Maps(NamedTuple):
    orientation: Floats
    """The direction of the structures, from -90 up to 90 degrees, or NaN where none prevails.

    It is counter-clockwise from the x axis as the image is shown, with row 0 on top.
    """
    coherency: Floats
    """How strongly one direction prevails, from 0 for not at all to 1 for parallel stripes."""
    energy: Floats
    """The mean squared gradient, in intensity per pixel. A pixel's shorter side is the unit."""


def orientation_maps(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    sigma: float = SIGMA,
) -> Maps:
    """Return the orientation, coherency and energy of each pixel, slice by slice.

    They come from the structure tensor in a Gaussian window of `sigma` pixels.

    The maps have the image's shape, and are NaN outside the mask.

    >>> rising = np.add.outer(np.arange(9), np.arange(9))
    >>> [round(float(each[4, 4]), 9) for each in orientation_maps(rising)]
    [45.0, 1.0, 2.0]
    """
    if not 0 <= sigma < math.inf:
        raise InputError(f"The window's sigma is {sigma}. Give a width in pixels, from 0.")
    region = Region.of(image, mask, spacing)
    maps = np.empty((3, *region.image.shape))
    for z in np.ndindex(region.image.shape[:-2]):
        sums = products(region.image[z], region.mask[z], region.spacing)
        maps[:, *z] = describe(windowed(sums, sigma, region.spacing))
    maps[:, ~region.mask] = np.nan
    return Maps(*maps)


def products(plane: NDArray[Any], mask: NDArray[Any], spacing: Sequence[float]) -> Floats:
    """Return the gradient's products xx, yy and xy, and a count of 1, as (4, y, x).

    All four are zero where the gradient cannot be measured.
    """
    pixels, inside = np.ascontiguousarray(plane, float), np.ascontiguousarray(mask, bool)
    sums = np.zeros((4, *pixels.shape))  # NumPy gets large blocks of memory faster than numba.
    _products(frozen(pixels), frozen(inside), *_shortness(spacing), sums)
    return sums


def smoothed(
    plane: NDArray[Any], mask: NDArray[Any], sigma: float, spacing: Sequence[float]
) -> NDArray[np.float32]:
    """Blur the pixels inside a mask with a Gaussian, to which no pixel outside it adds."""
    inside = mask.astype(bool)
    planes = np.stack([np.where(inside, plane, 0), inside], dtype=float)
    total, weight = windowed(planes, sigma, spacing)
    # Single precision hides the rounding errors, which would give a flat area a direction.
    return np.asarray(np.divide(total, weight, out=total, where=inside), np.float32)


def windowed(sums: Floats, sigma: float, spacing: Sequence[float]) -> Floats:
    """Sum the products in a Gaussian window that is round in physical space."""
    down, across = (_gaussian(sigma * share) for share in _shortness(spacing))
    _convolve(sums, down, across, near := np.zeros(sums.shape))
    return near


def _gaussian(sigma: float) -> Floats:
    reach = int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2) if reach else np.ones(1)
    return np.asarray(weights / weights.sum())


@kernel
def _convolve(planes: Floats, down: Floats, across: Floats, near: Floats) -> None:
    """Add the separable convolution of `planes` to `near`, with zeros beyond the edges."""
    count, height, width = planes.shape
    above, left = len(down) // 2, len(across) // 2
    padded = np.zeros(width + 2 * left)
    row = padded[left : left + width]
    for plane in range(count):
        for y in range(height):
            row[:] = 0
            for v in range(max(y - above, 0), min(y + above + 1, height)):
                _add(row, down[v - y + above], planes[plane, v])
            for u in range(len(across)):
                _add(near[plane, y], across[u], padded[u : u + width])


@kernel
def _add(total: Floats, weight: float, values: Floats) -> None:
    for x in range(len(total)):
        total[x] += weight * values[x]


@kernel
def coherency(sums: Floats) -> Floats:
    """Return the coherency of summed products, given as (3 or more, places). Flat areas get 0."""
    found = np.empty(sums.shape[1])
    for at in range(len(found)):
        total = sums[0, at] + sums[1, at]
        a, b = (sums[1, at] - sums[0, at]) / total, 2 * sums[2, at] / total
        found[at] = min(math.sqrt(a * a + b * b), 1.0) if total > 0 else 0.0
    return found


def describe(sums: Floats) -> Maps:
    """Turn summed products into the three maps, which are NaN where nothing was measured."""
    xx, yy, xy, count = sums
    angle = np.degrees(np.arctan2(2 * xy, yy - xx)) / 2
    angle[angle >= 90] -= 180
    angle[(xx == yy) & (xy == 0)] = np.nan
    coherent = coherency(np.ascontiguousarray(sums).reshape(4, -1)).reshape(xx.shape)
    with np.errstate(invalid="ignore"):
        return Maps(angle, np.where(count > 0, coherent, np.nan), (xx + yy) / count)


def _shortness(spacing: Sequence[float]) -> tuple[float, float]:
    """Return the pixel's shorter side as a share of its height and as a share of its width."""
    height, width = spacing[-2:]
    return min(height, width) / height, min(height, width) / width


@kernel
def _products(pixels: Floats, mask: Mask, scale_y: float, scale_x: float, sums: Floats) -> None:
    height, width = pixels.shape
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            # Both axes reach equally far, or the mask's edge would favour one of them.
            reach, most = 0, min(len(DIFFERENCES), y, x, height - 1 - y, width - 1 - x)
            for k in range(1, most + 1):
                if not (mask[y - k, x] and mask[y + k, x] and mask[y, x - k] and mask[y, x + k]):
                    break
                reach = k
            if reach and mask[y, x]:
                dy = dx = 0.0
                for k in range(1, reach + 1):
                    weight = DIFFERENCES[reach - 1, k - 1]
                    dy += weight * (pixels[y + k, x] - pixels[y - k, x])
                    dx += weight * (pixels[y, x + k] - pixels[y, x - k])
                dy, dx = dy * scale_y, dx * scale_x
                sums[0, y, x], sums[1, y, x] = dx * dx, dy * dy
                sums[2, y, x], sums[3, y, x] = dx * dy, 1.0


def block_sums(sums: Floats, size: int, even: bool = False) -> Floats:
    """Sum over square blocks from the top left, to (4, rows, columns). The last may be smaller.

    `even` blocks are instead nearly equal, and lie the same whichever end one starts from.
    """
    for axis in (2, 1):
        length = sums.shape[axis]
        starts = _even_starts(length, size) if even else np.arange(0, length, size)
        sums = np.add.reduceat(sums, starts, axis=axis)
    return sums


def _even_starts(length: int, size: int) -> NDArray[Any]:
    count = math.ceil(length / size)
    first_half = np.arange(count // 2 + 1) * length // count
    return np.union1d(first_half, length - first_half)[:-1]
