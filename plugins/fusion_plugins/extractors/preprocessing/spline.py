"""Evaluates a cubic spline on a grid one axis at a time, with 4 pixels for each instead of 64."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel

_POLE = math.sqrt(3) - 2
_HORIZON = 18
"""The pixels that start the spline's recursion. ITK stops there too, at a weight of 1e-10."""
_REACH = 32
"""A pixel further away than this changes a spline by less than 1e-18 of its value."""


def evaluate_spline(pixels: NDArray[Any], places: Sequence[Floats]) -> Floats:
    """Return the cubic spline at the ascending `places` along each axis, which count in pixels.

    The image is mirrored at its outermost pixels.

    >>> places = [np.array([0.5]), np.array([0, 0.5])]
    >>> evaluate_spline(np.array([[0, 10], [20, 30]]), places).round(9)
    array([[10., 15.]])
    """
    box = [slice(max(int(each[0]) - _REACH, 0), int(each[-1]) + _REACH) for each in places]
    # The kernels are fast across the axes behind the one that they work along, so x goes in front.
    values = np.array(np.moveaxis(pixels[tuple(box)], -1, 0), float, order="C")
    values = _along(values, 0, places[-1] - box[-1].start)
    values = np.ascontiguousarray(np.moveaxis(values, 0, -1))
    for axis in reversed(range(pixels.ndim - 1)):
        values = _along(values, axis, places[axis] - box[axis].start)
    return values


def _along(values: Floats, axis: int, places: Floats) -> Floats:
    """Interpolate along one axis of a contiguous array, which is overwritten."""
    before, length, after = values.shape[:axis], values.shape[axis], values.shape[axis + 1 :]
    if length == 1:
        return values.repeat(len(places), axis)
    lines = values.reshape(math.prod(before), length, -1)
    _to_coefficients(lines)
    below = np.floor(places)
    part, taps = places - below, below.astype(np.int64)[:, None] + np.arange(-1, 3)
    mirrored = np.abs((taps + length - 1) % (2 * length - 2) - (length - 1))
    rest = 1 - part
    sixfold = [rest**3, 1 + 3 * rest * (1 + rest * part), 1 + 3 * part * (1 + part * rest), part**3]
    mixed = np.empty((len(lines), len(places), lines.shape[2]))
    _mix(lines, mirrored, np.stack(sixfold, axis=1) / 6, mixed)
    return mixed.reshape(*before, len(places), *after)


@kernel
def _to_coefficients(lines: Floats) -> None:
    """Turn the values along the middle axis into those of cubic B-splines, in place.

    After Unser (1999), doi:10.1109/79.799930: a recursive filter runs forwards and then backwards.
    """
    count, length, width = lines.shape
    gain, period = 6.0, 2 * length - 2
    terms = _HORIZON if length > _HORIZON else period
    scale = gain if length > _HORIZON else gain / (1 - _POLE**period)
    first = np.empty(width)
    for line in range(count):
        for x in range(width):
            first[x] = 0.0
        for step in range(terms):
            weight, at = scale * _POLE**step, np.uint64(min(step, period - step))
            for x in range(width):
                first[x] += weight * lines[line, at, x]
        for x in range(width):
            lines[line, 0, x] = first[x]
        for step in range(1, length):
            for x in range(width):
                first[x] = gain * lines[line, step, x] + _POLE * first[x]
                lines[line, step, x] = first[x]
        for x in range(width):
            first[x] = (first[x] + _POLE * lines[line, length - 2, x]) * _POLE / (_POLE**2 - 1)
            lines[line, length - 1, x] = first[x]
        for step in range(length - 2, -1, -1):
            for x in range(width):
                first[x] = _POLE * (first[x] - lines[line, step, x])
                lines[line, step, x] = first[x]


@kernel
def _mix(lines: Floats, taps: Integers, weights: Floats, mixed: Floats) -> None:
    """Write the weighted sum of four rows of `lines` to each row of `mixed`."""
    for line in range(len(lines)):
        for row in range(len(taps)):
            a, b = np.uint64(taps[row, 0]), np.uint64(taps[row, 1])
            c, d = np.uint64(taps[row, 2]), np.uint64(taps[row, 3])
            of_a, of_b = weights[row, 0], weights[row, 1]
            of_c, of_d = weights[row, 2], weights[row, 3]
            for x in range(lines.shape[2]):
                earlier = of_a * lines[line, a, x] + of_b * lines[line, b, x]
                mixed[line, row, x] = earlier + of_c * lines[line, c, x] + of_d * lines[line, d, x]
