"""Fast separable filters of (z, y, x) stacks. An image is a stack of one slice.

Lengths are given for each axis, in pixels. Beyond its border, a stack is mirrored.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask
from fusion_plugins.imaging.compiled import kernel

Stack = NDArray[np.float32]


def blur(stack: Stack, sigmas: Floats) -> Stack:
    """Smooth with a Gaussian."""
    for axis, sigma in enumerate(sigmas):
        if sigma > 0.25 and stack.shape[axis] > 1:
            stack = _filter(stack, axis, _gaussian(sigma), start=0)
    return stack


def dilate(stack: NDArray[Any], reaches: Floats) -> NDArray[Any]:
    """Return the highest value of a box that reaches so far to either side of each pixel."""
    for axis, reach in enumerate(np.round(reaches).astype(int)):
        if reach and stack.shape[axis] > 1:
            lines = stack.take(_sources(stack.shape[axis], reach), axis).swapaxes(0, axis)
            covered = 1
            while (step := min(covered, 2 * reach + 1 - covered)) > 0:
                lines, covered = np.maximum(lines[step:], lines[:-step]), covered + step
            stack = lines.swapaxes(0, axis)
    return stack


def depth(mask: Mask, radii: Floats, deepest: float) -> Stack:
    """Return the distance to the nearest pixel outside a mask, in `radii`, up to `deepest`."""
    # Whole numbers, since the processor compares many of them at once.
    unit = deepest**2 / 2**20
    squares = mask * np.int32(2**20)
    for axis, radius in enumerate(radii):
        steps = _offsets(np.floor(deepest * radius)) / radius
        squares = _filter(squares, axis, np.round(steps**2 / unit), start=2**20)
    return np.asarray(np.sqrt(squares.astype(np.float32) * np.float32(unit)))


def shrink(stack: Stack, factors: Sequence[int]) -> Stack:
    """Return the means of blocks of pixels. The last block of an axis repeats its last pixel."""
    for axis, factor in enumerate(factors):
        if factor > 1:
            lines = _lines(stack, axis)
            means = np.zeros((len(lines), -(-lines.shape[1] // factor), lines.shape[2]), np.float32)
            _shrink_lines(lines, factor, means)
            stack = means.reshape(*stack.shape[:axis], -1, *stack.shape[axis + 1 :])
    return stack


def enlarge(stack: Stack, factors: Sequence[int], shape: Sequence[int]) -> Stack:
    """Undo `shrink`, by linear interpolation."""
    for axis in (2, 1, 0):
        if (factor := factors[axis]) > 1:
            lines = _lines(stack, axis)
            larger = np.empty((len(lines), shape[axis], lines.shape[2]), np.float32)
            _enlarge_lines(lines, factor, larger)
            stack = larger.reshape(*stack.shape[:axis], -1, *stack.shape[axis + 1 :])
    return stack


def repeat(stack: NDArray[Any], factors: Sequence[int], shape: Sequence[int]) -> NDArray[Any]:
    """Undo `shrink`, by repeating each pixel."""
    for axis in (2, 1, 0):
        if factors[axis] > 1:
            stack = stack.take(np.arange(shape[axis]) // factors[axis], axis)
    return stack


@lru_cache(maxsize=64)
def _gaussian(sigma: float) -> Floats:
    weights = np.exp(-0.5 * (_offsets(np.ceil(3 * sigma)) / sigma) ** 2)
    return np.asarray(weights / weights.sum())


def _offsets(reach: float) -> Floats:
    return np.arange(-reach, reach + 1, dtype=float)


@lru_cache(maxsize=64)
def _sources(length: int, reach: int) -> NDArray[np.intp]:
    """Return the pixels of a line that is extended at both ends by its mirror image."""
    places = np.arange(-reach, length + reach) % (2 * length)
    return np.asarray(np.minimum(places, 2 * length - 1 - places))


def _lines(stack: NDArray[Any], axis: int) -> NDArray[Any]:
    """Reshape a stack so that `axis` is the middle one of three."""
    return np.ascontiguousarray(stack).reshape(math.prod(stack.shape[:axis]), stack.shape[axis], -1)


def _filter(stack: NDArray[Any], axis: int, weights: Floats, start: int) -> NDArray[Any]:
    """Return weighted sums along an axis or, with a `start`, the least of value plus weight."""
    length, reach = stack.shape[axis], len(weights) // 2
    if length == 1 or not reach:
        return stack
    lines = _lines(stack, axis)
    filtered = np.empty(lines.shape, stack.dtype)
    _filter_lines(lines, _sources(length, reach), weights.astype(stack.dtype), start, filtered)
    return filtered.reshape(stack.shape)


@kernel
def _filter_lines(
    lines: Stack, sources: NDArray[np.intp], weights: Stack, start: int, filtered: Stack
) -> None:
    """Filter along the middle axis, always with an inner loop over adjacent memory."""
    count, length, width = lines.shape
    least = start > 0
    padded = np.empty(len(sources), lines.dtype)
    for i in range(count):
        if width == 1:
            for j in range(len(sources)):
                padded[j] = lines[i, sources[j], 0]
            line = filtered[i].reshape(length)
            line[:] = start
            for k in range(len(weights)):
                _accumulate(line, padded[k:], weights[k], least)
        else:
            for j in range(length):
                filtered[i, j] = start
                for k in range(len(weights)):
                    _accumulate(filtered[i, j], lines[i, sources[j + k]], weights[k], least)


@kernel
def _accumulate(total: Stack, values: Stack, weight: float, least: bool) -> None:
    if least:
        for i in range(len(total)):
            total[i] = min(np.int32(total[i]), np.int32(values[i] + weight))
    else:
        for i in range(len(total)):
            total[i] += values[i] * weight


@kernel
def _shrink_lines(lines: Stack, factor: int, means: Stack) -> None:
    count, length, width = lines.shape
    weight = np.float32(1 / factor)
    for i in range(count):
        for offset in range(factor):
            if width == 1:
                for j in range(means.shape[1]):
                    means[i, j, 0] += lines[i, min(j * factor + offset, length - 1), 0] * weight
            else:
                for j in range(means.shape[1]):
                    source = min(j * factor + offset, length - 1)
                    for k in range(width):
                        means[i, j, k] += lines[i, source, k] * weight


@kernel
def _enlarge_lines(lines: Stack, factor: int, larger: Stack) -> None:
    count, length, width = lines.shape
    shares = np.empty(larger.shape[1], np.float32)
    before, after = np.empty(len(shares), np.uint32), np.empty(len(shares), np.uint32)
    for j in range(len(shares)):
        place = max((j + 0.5) / factor - 0.5, 0)
        before[j], after[j], shares[j] = int(place), min(int(place) + 1, length - 1), place % 1
    for i in range(count):
        if width == 1:
            for j in range(len(shares)):
                low = lines[i, before[j], 0]
                larger[i, j, 0] = low + (lines[i, after[j], 0] - low) * shares[j]
        else:
            for j in range(len(shares)):
                for k in range(width):
                    low = lines[i, before[j], k]
                    larger[i, j, k] = low + (lines[i, after[j], k] - low) * shares[j]
