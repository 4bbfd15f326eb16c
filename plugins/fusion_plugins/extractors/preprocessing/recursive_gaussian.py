"""The Laplacian of Gaussian that PyRadiomics takes from ITK, on many lines at once.

The method is Deriche's (Recursively implementing the Gaussian and its derivatives, INRIA report
1893), with the constants of Farnebäck and Westin 2006, doi:10.1007/s10851-006-8464-z.

Features of 0.2.0 came from ITK itself, and a last digit can move a pixel to another grey level. So
sums are taken in ITK's order, and each pass is rounded to float32 as it is there.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.imaging.compiled import frozen, kernel

Singles: TypeAlias = NDArray[np.float32]

REACH = 24
"""Pixels further away than this many sigmas weigh less than the rounding errors of float64."""

# A kernel is the sum of two damped waves, (a cos(w x) + b sin(w x)) exp(l x), with x in sigmas.
_W, _L = (0.6681, 2.0787), (-1.3932, -1.3732)
_GAUSSIAN = (1.3530, -0.3531), (1.8151, 0.0902)
_SECOND_DERIVATIVE = (-1.3563, 0.3446), (5.2318, -2.2355)
_LANES = 64
"""The number of lines that are filtered side by side."""


class _Recursion(NamedTuple):
    """Each row is for one direction: forwards, and then backwards."""

    inputs: Floats
    """The weights of the last four inputs. Only forwards is the pixel itself among them."""
    feedback: Floats
    """The weights of the last four outputs."""
    edge: Floats
    """Their stand-ins beyond the edge, as weights of the pixel at the edge."""


def laplacian(
    pixels: NDArray[Any], spacing: Sequence[float], sigma: float, box: tuple[slice, ...]
) -> Singles:
    """Return the scale-normalised Laplacian of Gaussian within `box`. The edge's pixels repeat."""
    source = pixels.astype(np.result_type(pixels.dtype, np.float32), copy=False)
    total = np.zeros(pixels[box].shape, np.float32)
    axes = list(reversed(range(pixels.ndim)))
    for derived in axes:
        part, order = source, list(range(pixels.ndim))
        for axis in (derived, *(other for other in axes if other != derived)):
            if order.index(axis) == pixels.ndim - 1:  # Lines that lie side by side vectorise.
                part, order = part.swapaxes(-1, -2), [*order[:-2], order[-1], order[-2]]
            recursion = _recursions(sigma, spacing[axis])[axis == derived]
            part = _filter(np.ascontiguousarray(part), order.index(axis), recursion, box[axis])
        in_order = part.transpose(np.argsort(order))
        _add_scaled(total.reshape(-1), np.ravel(in_order), 1 / spacing[derived] ** 2)
    return total


def _filter(pixels: NDArray[Any], axis: int, recursion: _Recursion, kept: slice) -> Singles:
    """Filter along an axis that is not the last, and return only the part `kept` of it."""
    before, length, after = pixels.shape[:axis], pixels.shape[axis], pixels.shape[axis + 1 :]
    out = np.empty((*before, kept.stop - kept.start, *after), np.float32)
    lines = frozen(pixels.reshape(math.prod(before), length, -1))
    _recurse(lines, *recursion, kept.start, out.reshape(len(lines), -1, lines.shape[2]))
    return out


@lru_cache(maxsize=64)
def _recursions(sigma: float, pixel: float) -> tuple[_Recursion, _Recursion]:
    """Return the recursions of the Gaussian, and of its second derivative times sigma squared."""
    width = sigma / pixel
    (sin1, sin2), (cos1, cos2) = ([wave(w / width) for w in _W] for wave in (math.sin, math.cos))
    exp1, exp2 = (math.exp(decay / width) for decay in _L)

    def numerator(cosines: tuple[float, float], sines: tuple[float, float]) -> Floats:
        (a1, a2), (b1, b2) = cosines, sines
        mixed = (a1 + a2) * cos2 * cos1 - (b1 * cos2 * sin1 + b2 * cos1 * sin2)
        return np.array(
            [
                a1 + a2,
                exp2 * (b2 * sin2 - (a2 + 2 * a1) * cos2)
                + exp1 * (b1 * sin1 - (a1 + 2 * a2) * cos1),
                mixed * (2 * exp1 * exp2) + (a2 * exp1 * exp1 + a1 * exp2 * exp2),
                exp2 * exp1 * exp1 * (b2 * sin2 - a2 * cos2)
                + exp1 * exp2 * exp2 * (b1 * sin1 - a1 * cos1),
            ]
        )

    denominator = np.array(
        [
            1,
            -2 * (exp2 * cos2 + exp1 * cos1),
            4 * cos2 * cos1 * exp1 * exp2 + (exp1 * exp1 + exp2 * exp2),
            -2 * cos1 * exp1 * exp2 * exp2 - 2 * cos2 * exp2 * exp1 * exp1,
            exp1 * exp1 * exp2 * exp2,
        ]
    )
    gaussian, second = numerator(*_GAUSSIAN), numerator(*_SECOND_DERIVATIVE)
    (d0, d1, d2), smooth, curved = map(_moments, (denominator, gaussian, second))
    # The Gaussian must keep a constant. The derivative must give 0 for it, and 2 for a parabola.
    share = -(2 * curved[0] - d0 * second[0]) / (2 * smooth[0] - d0 * gaussian[0])
    n0, n1, n2 = curved + share * smooth
    gain = (n2 * d0 * d0 - d2 * n0 * d0 - 2 * n1 * d1 * d0 + 2 * d1 * d1 * n0) / (d0 * d0 * d0)
    return (
        _both_ways(gaussian * (1 / (2 * smooth[0] / d0 - gaussian[0])), denominator),
        _both_ways((second + share * gaussian) * (sigma * sigma / gain), denominator),
    )


def _moments(weights: Floats) -> Floats:
    """Return the sums of the weights times their places to the powers 0, 1 and 2."""
    return np.array([np.cumsum(weights * np.arange(len(weights)) ** n)[-1] for n in range(3)])


def _both_ways(forwards: Floats, denominator: Floats) -> _Recursion:
    """Complete a recursion with the one that runs backwards, to make a symmetric kernel."""
    feedback = denominator[1:]
    inputs = np.array([forwards, np.append(forwards[1:], 0) - feedback * forwards[0]])
    edge = [feedback * _moments(each)[0] / _moments(denominator)[0] for each in inputs]
    return _Recursion(inputs, feedback, np.array(edge))


@kernel
def _add_scaled(total: Singles, term: Singles, scale: float) -> None:
    for i in range(len(total)):
        total[i] += term[i] * scale


@kernel
def _recurse(
    lines: NDArray[Any], inputs: Floats, feedback: Floats, edge: Floats, start: int, out: Singles
) -> None:
    """Filter along the middle axis. `out` takes the places from `start` on."""
    blocks, length, width = lines.shape
    stop, size = start + out.shape[1], (length + 8) * _LANES
    # Each has a row of lanes for every place, and four more at each end for the edge's pixel.
    values, forwards, backwards = np.zeros(size), np.zeros(size), np.zeros(size)
    for first in range(0, blocks * width, _LANES):
        # The lanes are filled from as many blocks as it takes.
        end = min(first + _LANES, blocks * width)
        for block in range(first // width, (end - 1) // width + 1):
            column, lane = max(first - block * width, 0), max(block * width - first, 0)
            count = np.uint64(min(width - column, _LANES - lane))
            for row in range(length + 8):
                read, to = np.uint64(min(max(row - 4, 0), length - 1)), row * _LANES + lane
                for i in range(count):
                    values[np.uint64(to) + i] = lines[block, read, np.uint64(column) + i]
        _run(values, inputs[0], feedback, edge[0], 4, stop, False, forwards)
        _run(values, inputs[1], feedback, edge[1], length + 3, length - start, True, backwards)
        for block in range(first // width, (end - 1) // width + 1):
            column, lane = max(first - block * width, 0), max(block * width - first, 0)
            count = np.uint64(min(width - column, _LANES - lane))
            for place in range(start, stop):
                at, line = np.uint64((place + 4) * _LANES + lane), np.uint64(place - start)
                for i in range(count):
                    out[block, line, np.uint64(column) + i] = forwards[at + i] + backwards[at + i]


@kernel
def _run(
    values: Floats,
    inputs: Floats,
    feedback: Floats,
    edge: Floats,
    origin: int,
    count: int,
    is_backwards: bool,
    sums: Floats,
) -> None:
    """Run the recursion over `count` rows, from the row `origin` on."""
    step = -_LANES if is_backwards else _LANES
    for behind in range(1, 5):
        for i in range(_LANES):
            sums[origin * _LANES - behind * step + i] = values[origin * _LANES + i]
    n0, n1, n2, n3 = inputs[0], inputs[1], inputs[2], inputs[3]
    for done in range(count):
        d1, d2 = feedback[0] if done > 0 else edge[0], feedback[1] if done > 1 else edge[1]
        d3, d4 = feedback[2] if done > 2 else edge[2], feedback[3] if done > 3 else edge[3]
        at = origin * _LANES + done * step
        new = at - step if is_backwards else at
        v0, v1 = np.uint64(new), np.uint64(new - step)
        v2, v3 = np.uint64(new - 2 * step), np.uint64(new - 3 * step)
        s0, s1, s2 = np.uint64(at), np.uint64(at - step), np.uint64(at - 2 * step)
        s3, s4 = np.uint64(at - 3 * step), np.uint64(at - 4 * step)
        for i in range(np.uint64(_LANES)):
            fed = values[v0 + i] * n0 + values[v1 + i] * n1 + values[v2 + i] * n2
            back = sums[s1 + i] * d1 + sums[s2 + i] * d2 + sums[s3 + i] * d3 + sums[s4 + i] * d4
            sums[s0 + i] = fed + values[v3 + i] * n3 - back
