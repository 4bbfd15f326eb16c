"""The structure tensor of a masked image, and the maps that it gives."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion import Floats, InputError, Mask, Region
from fusion_plugins.compiled import frozen, kernel

SIGMA = math.sqrt(3)
"""The true width of the window that OrientationJ calls sigma 1."""
DIFFERENCES = np.array([[1 / 2, 0, 0], [2 / 3, -1 / 12, 0], [3 / 4, -3 / 20, 1 / 60]])
"""Weights of the central differences that reach one, two and three pixels each way."""


class Maps(NamedTuple):
    orientation: Floats
    """Along the structures, in degrees counter-clockwise from the x axis as the image is shown,
    with row 0 on top: from -90 up to 90. NaN where no direction prevails."""
    coherency: Floats
    """From 0, for no prevailing direction, to 1, for parallel stripes."""
    energy: Floats
    """The mean squared gradient, in intensity per pixel. A pixel's shorter side is the unit."""


def orientation_maps(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    sigma: float = SIGMA,
) -> Maps:
    """Each pixel's structure tensor in a Gaussian window of `sigma` pixels, slice by slice.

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
    """(4, y, x): the gradient's xx, yy and xy, and 1, or zeros where it cannot be measured."""
    pixels, inside = np.ascontiguousarray(plane, float), np.ascontiguousarray(mask, bool)
    return _products(frozen(pixels), frozen(inside), *_shortness(spacing))


def windowed(sums: Floats, sigma: float, spacing: Sequence[float]) -> Floats:
    """The products, summed in a Gaussian window that is round in physical space."""
    from scipy.ndimage import gaussian_filter

    return gaussian_filter(sums, (0, *(sigma * s for s in _shortness(spacing))), mode="constant")


def describe(sums: Floats) -> Maps:
    """What summed products say. All three are NaN where nothing was measured."""
    xx, yy, xy, count = sums
    total, spread = xx + yy, np.hypot(yy - xx, 2 * xy)
    angle = np.degrees(np.arctan2(2 * xy, yy - xx)) / 2
    angle[angle >= 90] -= 180
    angle[spread == 0] = np.nan
    with np.errstate(invalid="ignore"):
        energy = total / count
        return Maps(angle, np.where(energy == 0, 0, np.minimum(spread / total, 1)), energy)


def _shortness(spacing: Sequence[float]) -> tuple[float, float]:
    """The pixel's shorter side, as a share of its height and of its width."""
    height, width = spacing[-2:]
    return min(height, width) / height, min(height, width) / width


@kernel
def _products(pixels: Floats, mask: Mask, scale_y: float, scale_x: float) -> Floats:
    height, width = pixels.shape
    sums = np.zeros((4, height, width))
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
    return sums


def block_sums(sums: Floats, size: int) -> Floats:
    """(4, rows, columns) for square blocks from the top left. The last ones may be smaller."""
    for axis in (2, 1):
        sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], size), axis=axis)
    return sums
