"""Samples a band's pixels on a grid, so that an image of any size is described at one cost."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_PROBED, MOST_COUNTED = 2**14, 2**12
MOST_SLICES = 8


class Probe(NamedTuple):
    """Some of a band's pixels. Each array has one value for each of them."""

    values: NDArray[Any]
    around: NDArray[Any]
    """The mean of the eight pixels around each, within its slice."""
    outside: NDArray[Any]
    """Whether it lies outside the region. Without a region, every pixel does."""
    at_edge: NDArray[Any]
    """Whether it lies in the outermost ring of the grid."""

    @property
    def some_values(self) -> NDArray[Any]:
        """A few thousand of the values, which are enough to show their distribution."""
        return self.values[:: len(self.values) // MOST_COUNTED | 1]


def take_probe(
    pixels: NDArray[Any],
    region: NDArray[Any] | None = None,
    padding: NDArray[Any] | None = None,
    most: int = MOST_PROBED,
) -> Probe:
    """Sample about `most` pixels of an image or a volume, except padding and those not finite."""
    planes = pixels.reshape(1, *pixels.shape) if pixels.ndim == 2 else pixels
    depth, height, width = planes.shape
    between = -(-depth // MOST_SLICES)
    slices = slice(between // 2, None, between)
    # An odd step does not fall in with the blocks of JPEG or the columns of a camera.
    step = math.isqrt(len(planes[slices]) * height * width // most) | 1

    def shifted(array: NDArray[Any], down: int, right: int) -> NDArray[Any]:
        rows = slice(1 + down, max(height - 1 + down, 0), step)
        return array[slices, rows, 1 + right : max(width - 1 + right, 0) : step]

    values = shifted(planes, 0, 0)
    around = np.zeros(values.shape, np.result_type(values, np.float32))
    with np.errstate(invalid="ignore", over="ignore"):
        for down, right in product((-1, 0, 1), repeat=2):
            if down or right:
                around += shifted(planes, down, right)
    at_edge = np.ones(values.shape, bool)
    at_edge[:, 1:-1, 1:-1] = False
    outside = np.ones(values.shape, bool)
    if region is not None:
        outside = shifted(region.reshape(planes.shape), 0, 0) == 0
    kept = np.isfinite(around) & np.isfinite(values)
    if padding is not None:
        for down, right in product((-1, 1), repeat=2):
            kept &= ~shifted(padding.reshape(planes.shape), down, right)
    found = values, around / 8, outside, at_edge
    return Probe(*(each.ravel() if kept.all() else each[kept] for each in found))


def join_probes(probes: Sequence[Probe]) -> Probe:
    return probes[0] if len(probes) == 1 else Probe(*map(np.concatenate, zip(*probes, strict=True)))
