"""Convolves an image along one axis, which is all that a separable filter needs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import frozen, kernel
from fusion_plugins.steps.filters.padding import Padding, padded_indices

Pixels: TypeAlias = NDArray[np.floating[Any]]
_Tables: TypeAlias = tuple[Integers, Integers, Pixels]
"""An axis's padded indices, and each tap's place among them and its weight, in whole groups."""
_Index: TypeAlias = int | np.int64
"""A kernel passes np.int64(0) for 0, since a literal would compile its callee once more."""

_GROUP = 6
"""The number of taps that one pass over the pixels adds up."""
_BLOCK = 2048
"""The number of pixels that are worked on together, so that they stay in the fastest cache."""


class Taps(NamedTuple):
    """A kernel of one dimension: the weight of the pixel at each offset from the one filtered."""

    offsets: Integers
    weights: Floats

    @classmethod
    def of(cls, weights: ArrayLike, dilation: int = 1) -> "Taps":
        """Return the taps that convolve with `weights`, which lie `dilation` pixels apart.

        A kernel of even length is centred as if it ended in one more zero, as IBSI 2 asks.
        """
        values = np.asarray(weights, float)
        return cls(dilation * (len(values) // 2 - np.arange(len(values))), values)

    @property
    def reach(self) -> int:
        return int(max(map(abs, self.offsets.tolist())))

    def flipped(self) -> "Taps":
        return Taps(-self.offsets, self.weights)

    def symmetrised(self) -> "Taps":
        """Return the mean of the kernel and its mirror image."""
        weights = np.bincount(self.offsets + self.reach, self.weights, 2 * self.reach + 1)
        return Taps.of((weights + weights[::-1]) / 2)


def as_floats(pixels: NDArray[Any]) -> Pixels:
    """Return contiguous pixels in float32 if that holds any value of their type, or in float64."""
    return np.require(pixels, np.result_type(pixels.dtype, np.float32), ["C", "A", "W"])


def convolve(
    pixels: Pixels, axis: int, taps: Taps, padding: Padding, kept: slice = slice(None)
) -> Pixels:
    """Convolve contiguous pixels along an axis, in their own precision, and return its part `kept`.

    Every sum is taken in the order of the taps, so that a pixel's value does not depend on where
    the array was cut from a larger one.

    >>> convolve(np.array([[1.0, 2, 4]]), -1, Taps.of([1, 0, -1]), "nearest").tolist()
    [[1.0, 3.0, 2.0]]
    """
    axis %= pixels.ndim
    length, inner = pixels.shape[axis], math.prod(pixels.shape[axis + 1 :])
    start, stop, _ = kept.indices(length)
    out = np.empty((*pixels.shape[:axis], stop - start, *pixels.shape[axis + 1 :]), pixels.dtype)
    tables = _tables(taps, length, padding, pixels.dtype)
    if inner == 1:
        _along_rows(pixels.reshape(-1), *tables, length, (start, stop), out.reshape(-1))
    else:
        _across_rows(pixels.reshape(-1), *tables, length, (start, stop), inner, out.reshape(-1))
    return out


def convolve_axes(
    pixels: NDArray[Any], kernels: Sequence[Taps], padding: Padding, divisor: float = 1
) -> Pixels:
    """Convolve with one kernel along x, the next along y, and any third along z, and then divide.

    The work is done slice by slice, so that the image passes through memory only once.
    """
    if pixels.dtype not in (np.int16, np.float32):  # Each further type would be compiled anew.
        pixels = as_floats(pixels)
    volume = np.require(pixels, requirements=["C", "A"]).reshape(-1, *pixels.shape[-2:])
    out = np.empty(volume.shape, np.result_type(pixels.dtype, np.float32))
    x, y, z = (
        _tables(taps, length, padding, out.dtype)
        for taps, length in zip((*kernels, Taps.of([1])), volume.shape[::-1], strict=False)
    )
    _slice_by_slice(frozen(volume.reshape(-1)), z, y, x, out.dtype.type(divisor), out)
    return out.reshape(pixels.shape)


def _tables(taps: Taps, length: int, padding: Padding, dtype: np.dtype[Any]) -> _Tables:
    count, reach = len(taps.offsets), taps.reach
    places = np.full(count + -count % _GROUP, reach)
    weights = np.zeros(len(places), dtype)
    places[:count], weights[:count] = taps.offsets + reach, taps.weights
    return padded_indices(length, reach, padding), places, weights


@kernel
def _add_up(
    source: NDArray[Any], starts: Integers, weights: Pixels, out: Pixels, at: _Index, count: int
) -> None:
    """Write `count` weighted sums to `out` from `at` on. Each tap reads on from its own start.

    The indices are unsigned, since the check for negative ones prevents vector instructions.
    """
    for first in range(0, count, _BLOCK):
        size, to = np.uint64(min(_BLOCK, count - first)), np.uint64(at + first)
        for tap in range(0, len(starts), _GROUP):
            a, b = np.uint64(starts[tap] + first), np.uint64(starts[tap + 1] + first)
            c, d = np.uint64(starts[tap + 2] + first), np.uint64(starts[tap + 3] + first)
            e, f = np.uint64(starts[tap + 4] + first), np.uint64(starts[tap + 5] + first)
            wa, wb, wc = weights[tap], weights[tap + 1], weights[tap + 2]
            wd, we, wf = weights[tap + 3], weights[tap + 4], weights[tap + 5]
            for i in range(size):
                total = wa * source[a + i]
                if tap:
                    total += out[to + i]
                total = total + wb * source[b + i] + wc * source[c + i] + wd * source[d + i]
                out[to + i] = total + we * source[e + i] + wf * source[f + i]


@kernel
def _aim(
    padded: Integers,
    places: Integers,
    weights: Pixels,
    line: int,
    first: _Index,
    inner: int,
    starts: Integers,
    used: Pixels,
) -> None:
    """Write where each tap starts to read for one line, and its weight there."""
    for tap in range(len(places)):
        read = padded[line + places[tap]]
        starts[tap] = first + max(read, 0) * inner
        used[tap] = weights[tap] if read >= 0 else 0


@kernel
def _across_rows(
    source: Pixels,
    padded: Integers,
    places: Integers,
    weights: Pixels,
    length: int,
    kept: tuple[int, int],
    inner: int,
    out: Pixels,
) -> None:
    """Convolve along an axis whose `length` lines each hold `inner` contiguous pixels."""
    reach = (len(padded) - length) // 2
    starts, used = np.empty_like(places), np.empty_like(weights)
    written = np.int64(0)
    for first in range(0, len(source), length * inner):
        line, stop = kept
        while line < stop:
            # The lines that need no padding make one long run.
            lines = max(min(length - reach, stop) - line, 1) if line >= reach else 1
            _aim(padded, places, weights, line, first, inner, starts, used)
            _add_up(source, starts, used, out, written, lines * inner)
            line += lines
            written += lines * inner


@kernel
def _along_rows(
    source: Pixels,
    padded: Integers,
    places: Integers,
    weights: Pixels,
    length: int,
    kept: tuple[int, int],
    out: Pixels,
) -> None:
    """Convolve along the last axis. A few padded rows are laid end to end, as one long run."""
    width, rows = len(padded), len(source) // length
    reach, most = (width - length) // 2, max(_BLOCK // width, 1)
    block, sums = np.zeros(most * width, out.dtype), np.empty(most * width, out.dtype)
    for first in range(0, rows, most):
        count = min(most, rows - first)
        for row in range(count):
            start, to = (first + row) * length, row * width
            for i in range(np.uint64(length)):
                block[np.uint64(to + reach) + i] = source[np.uint64(start) + i]
            for left in range(reach if padded[0] >= 0 else 0):
                right = width - 1 - left
                block[np.uint64(to + left)] = source[np.uint64(start + padded[left])]
                block[np.uint64(to + right)] = source[np.uint64(start + padded[right])]
        _add_up(block, places, weights, sums, np.int64(0), count * width - 2 * reach)
        for row in range(count):
            start, to = row * width + kept[0], (first + row) * (kept[1] - kept[0])
            for i in range(np.uint64(kept[1] - kept[0])):
                out[np.uint64(to) + i] = sums[np.uint64(start) + i]


@kernel
def _slice_by_slice(
    source: NDArray[Any], z: _Tables, y: _Tables, x: _Tables, divisor: float, out: Pixels
) -> None:
    depth, height, width = out.shape
    area, start = height * width, np.int64(0)
    all_y, all_x = (int(start), height), (int(start), width)
    after_z, after_y = np.empty(area, out.dtype), np.empty(area, out.dtype)
    starts, used = np.empty_like(z[1]), np.empty_like(z[2])
    for index in range(depth):
        _aim(z[0], z[1], z[2], index, start, area, starts, used)
        _add_up(source, starts, used, after_z, start, area)
        _across_rows(after_z, y[0], y[1], y[2], height, all_y, width, after_y)
        plane = out[index].reshape(area)
        _along_rows(after_y, x[0], x[1], x[2], width, all_x, plane)
        if divisor != 1:
            for i in range(area):
                plane[i] /= divisor
