"""Solves non-negative least squares for many pixels, by Lawson and Hanson's active-set method."""

import numpy as np

from fusion import Floats, Integers
from fusion_plugins.imaging.compiled import kernel

ROUNDING = 1e-14


@kernel
def solve_pixels(gram: Floats, pixels: Floats) -> None:
    """Replace each column A'y of `pixels` by the x >= 0 that minimises |Ax - y|.

    `gram` is A'A, for independent columns of unit length.
    """
    size = len(gram)
    target, amounts, trial = np.empty(size), np.empty(size), np.empty(size)
    free, factor = np.empty(size, np.int64), np.empty((size, size))
    for pixel in range(pixels.shape[1]):
        if np.isnan(pixels[0, pixel]):
            continue
        tolerance = 0.0
        for i in range(size):
            target[i], amounts[i] = pixels[i, pixel], 0.0
            tolerance = max(tolerance, ROUNDING * abs(target[i]))
        count = 0
        # The method ends by itself in exact arithmetic. The bound stops cycles of rounding errors.
        for _ in range(10 * size):
            best = _steepest(gram, target, amounts, tolerance)
            if best < 0:
                break
            free[count] = best
            count, before = count + 1, -1
            while count != before:
                _solve_free(gram, target, free, count, factor, trial)
                count, before = _advance(amounts, trial, free, count), count
        for i in range(size):
            pixels[i, pixel] = amounts[i]


@kernel
def _steepest(gram: Floats, target: Floats, amounts: Floats, least: float) -> int:
    """Return the component at zero that would lower the residual fastest, or -1 if none would."""
    best = -1
    for i in range(len(target)):
        if amounts[i] == 0:
            slope = target[i]
            for j in range(len(target)):
                slope -= gram[i, j] * amounts[j]
            if slope > least:
                best, least = i, slope
    return best


@kernel
def _solve_free(
    gram: Floats, target: Floats, free: Integers, count: int, factor: Floats, trial: Floats
) -> None:
    """Solve plain least squares for the first `count` of `free` by Cholesky factors, into
    `trial`.
    """
    for i in range(count):
        for j in range(i + 1):
            rest = gram[free[i], free[j]]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = np.sqrt(rest) if i == j else rest / factor[j, j]
        rest = target[free[i]]
        for k in range(i):
            rest -= factor[i, k] * trial[k]
        trial[i] = rest / factor[i, i]
    for i in range(count - 1, -1, -1):
        for k in range(i + 1, count):
            trial[i] -= factor[k, i] * trial[k]
        trial[i] /= factor[i, i]


@kernel
def _advance(amounts: Floats, trial: Floats, free: Integers, count: int) -> int:
    """Move towards `trial` until an amount reaches zero, and return how many stay in `free`."""
    share, blocked = 1.0, -1
    for i in range(count):
        reach = amounts[free[i]] / (amounts[free[i]] - trial[i])
        if trial[i] < 0 and reach <= share:
            share, blocked = reach, i
    kept = 0
    for i in range(count):
        moved = amounts[free[i]] + share * (trial[i] - amounts[free[i]])
        amounts[free[i]] = 0.0 if i == blocked else max(moved, 0.0)
        if amounts[free[i]] > 0:
            free[kept] = free[i]
            kept += 1
    return kept
