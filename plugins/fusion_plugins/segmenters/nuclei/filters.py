"""Fast separable filters of (z, y, x) stacks. An image is a stack of one slice.

Lengths are given for each axis, in pixels. Beyond its border, a stack is mirrored.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask
from fusion_plugins.imaging.compiled import kernel

Stack = NDArray[np.float32]


def blur(stack: Stack, sigmas: Floats) -> Stack:
    """Smooth with a Gaussian."""
    for axis, sigma in enumerate(sigmas):
        if sigma > 0.25:
            weights = np.exp(-0.5 * (_offsets(np.ceil(3 * sigma)) / sigma) ** 2)
            stack = _filter(stack, axis, weights / weights.sum(), start=0)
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
            starts = np.arange(0, stack.shape[axis], factor)
            total = stack.take(starts, axis)
            for offset in range(1, factor):
                total += stack.take(starts + offset, axis, mode="clip")
            stack = total / np.float32(factor)
    return stack


def enlarge(stack: Stack, factors: Sequence[int], shape: Sequence[int]) -> Stack:
    """Undo `shrink`, by linear interpolation."""
    for axis in (2, 1, 0):
        if (factor := factors[axis]) > 1:
            places = ((np.arange(shape[axis]) + 0.5) / factor - 0.5).clip(0)
            share = (places % 1).astype(np.float32).reshape(-1, *[1] * (2 - axis))
            slopes = np.diff(stack, axis=axis, append=stack.take([-1], axis))
            stack = stack.take(places.astype(int), axis)
            stack += slopes.take(places.astype(int), axis) * share
    return stack


def repeat(stack: NDArray[Any], factors: Sequence[int], shape: Sequence[int]) -> NDArray[Any]:
    """Undo `shrink`, by repeating each pixel."""
    for axis in (2, 1, 0):
        if factors[axis] > 1:
            stack = stack.take(np.arange(shape[axis]) // factors[axis], axis)
    return stack


def _offsets(reach: float) -> Floats:
    return np.arange(-reach, reach + 1, dtype=float)


def _sources(length: int, reach: int) -> NDArray[np.intp]:
    """Return the pixels of a line that is extended at both ends by its mirror image."""
    places = np.arange(-reach, length + reach) % (2 * length)
    return np.asarray(np.minimum(places, 2 * length - 1 - places))


def _filter(stack: NDArray[Any], axis: int, weights: Floats, start: int) -> NDArray[Any]:
    """Return weighted sums along an axis or, with a `start`, the least of value plus weight."""
    length, reach = stack.shape[axis], len(weights) // 2
    if length == 1 or not reach:
        return stack
    lines = np.ascontiguousarray(stack).reshape(math.prod(stack.shape[:axis]), length, -1)
    filtered = np.full(lines.shape, start, stack.dtype)
    _filter_lines(lines, _sources(length, reach), weights.astype(stack.dtype), start > 0, filtered)
    return filtered.reshape(stack.shape)


@kernel
def _filter_lines(
    lines: Stack, sources: NDArray[np.intp], weights: Stack, least: bool, filtered: Stack
) -> None:
    """Filter along the middle axis, always with an inner loop over adjacent memory."""
    count, length, width = lines.shape
    padded = np.empty(len(sources), lines.dtype)
    for i in range(count):
        if width == 1:
            for j in range(len(sources)):
                padded[j] = lines[i, sources[j], 0]
            line = filtered[i].reshape(length)
            for k in range(len(weights)):
                _accumulate(line, padded[k:], weights[k], least)
        else:
            for j in range(length):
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
