"""Cuts a mask into blocks, and each block into the cells that share one window."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion.interfaces import Integers, Mask

Box: TypeAlias = tuple[slice, ...]

_MOST_WINDOWS = 2**12
_MOST_PIXELS = 2**20
"""A block stops growing once it has this many pixels, or its windows have together."""


@dataclass(frozen=True)
class Block:
    """The values of some features in one box of the image."""

    box: Box
    inside: NDArray[np.uint8]
    """The box's pixels that have a value, as packed bits."""
    values: NDArray[Any]
    """As (features, cells), for the cells that have a pixel inside, in reading order."""

    def paint(self, image: NDArray[Any], row: int, stride: tuple[int, ...]) -> None:
        """Write one feature into its place in the whole `image`."""
        part = image[self.box]
        inside = np.unpackbits(self.inside, count=part.size).view(bool).reshape(part.shape)
        values = self.values[row]
        if max(stride) > 1:
            filled = _by_cell(inside, stride).any(axis=-1)
            numbers = filled.cumsum().reshape(filled.shape) - 1
            cells = (np.arange(size) // step for size, step in zip(part.shape, stride, strict=True))
            values = values[numbers[np.ix_(*cells)][inside]]
        part[inside] = values


def boxes_of(mask: Mask, stride: tuple[int, ...], window_pixels: int) -> Iterator[Box]:
    """Yield boxes of whole cells that cover the mask, each a fraction of a second's work."""
    sides, cells = list(stride), 1
    while cells < _MOST_WINDOWS and max(math.prod(sides), cells * window_pixels) < _MOST_PIXELS:
        short = [axis for axis, size in enumerate(mask.shape) if sides[axis] < size]
        if not short:
            break
        sides[min(reversed(short), key=sides.__getitem__)] *= 2
        cells *= 2
    spans = (
        [slice(start, min(start + side, size)) for start in range(0, size, side)]
        for size, side in zip(mask.shape, sides, strict=True)
    )
    return (box for box in product(*spans) if mask[box].any())


def centres_of(inside: Mask, stride: tuple[int, ...]) -> Integers:
    """Return, for each cell that has a pixel inside, the one of those nearest its middle.

    Among pixels that are equally near, it is the first in reading order.
    """
    if max(stride) == 1:
        return np.argwhere(inside)
    offsets = np.indices(stride).reshape(len(stride), -1).T
    order = np.square(offsets - np.subtract(stride, 1) / 2).sum(axis=1).argsort(kind="stable")
    cells = _by_cell(inside, stride)
    filled = cells.any(axis=-1)
    nearest = order[cells[filled][:, order].argmax(axis=1)]
    return np.asarray(np.argwhere(filled) * stride + offsets[nearest])


def _by_cell(inside: Mask, stride: tuple[int, ...]) -> Mask:
    """Return the mask with an axis for each axis of the cells, and one for a cell's pixels."""
    padded = np.pad(inside, [(0, gap) for gap in np.negative(inside.shape) % stride])
    counts = np.floor_divide(padded.shape, stride)
    split = padded.reshape(np.column_stack([counts, stride]).ravel())
    return split.transpose(*range(0, split.ndim, 2), *range(1, split.ndim, 2)).reshape(*counts, -1)
