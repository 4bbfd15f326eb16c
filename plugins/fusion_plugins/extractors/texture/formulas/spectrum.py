"""Finds the largest eigenvalue of a small symmetric matrix, without the overhead of LAPACK."""

import math
from typing import TypeAlias

import numpy as np

from fusion import Floats
from fusion_plugins.imaging.compiled import summing_kernel

_RESOLUTION = 2.0**-44
"""The radius is rounded up to a multiple of this, so that equal radii compare equal."""
_MOST_STEPS = 200
_Pivot: TypeAlias = tuple[float, float, float, float, float]
"""For a pivot q of a determinant: 1 / q, q' / q and -q'' / q. Then the sums of 1 / d and of 1 / d²
over the distances d from the bound to the roots of the determinant so far."""


@summing_kernel
def spectral_radius(matrix: Floats) -> float:
    """Return the largest magnitude of an eigenvalue, which must be at most 1.

    `matrix` is overwritten.
    """
    return radius_of_corner(matrix, len(matrix), np.zeros((3, len(matrix))))


@summing_kernel
def radius_of_corner(matrix: Floats, side: int, work: Floats) -> float:
    """Return the `spectral_radius` of the first `side` rows and columns, and allocate nothing.

    `work` is working space of (3, `side`).
    """
    couplings, mirror, image = work[0], work[1], work[2]
    couplings[0] = 0.0
    # Householder reflections leave a diagonal, and the squares of the entries beside it.
    for last in range(side - 1, 0, -1):
        square = 0.0
        for j in range(last):
            mirror[j] = matrix[last, j]
            square += mirror[j] * mirror[j]
        couplings[last] = square
        if square < 1e-60:
            continue
        mirror[last - 1] += math.copysign(math.sqrt(square), mirror[last - 1])
        scale, overlap = 1 / (math.sqrt(square) * abs(mirror[last - 1])), 0.0
        for i in range(last):
            product = 0.0
            for j in range(last):
                product += matrix[i, j] * mirror[j]
            image[i] = product * scale
            overlap += image[i] * mirror[i]
        for i in range(last):
            image[i] -= overlap * scale / 2 * mirror[i]
        for i in range(last):
            a, b = mirror[i], image[i]
            for j in range(last):
                matrix[i, j] -= a * image[j] + b * mirror[j]
    # A bound exceeds the radius if bound - T and bound + T both have only positive pivots. From
    # there, Laguerre's method falls to the largest root of either determinant, and never past it.
    bound = 1 - _RESOLUTION
    for step in range(_MOST_STEPS):
        minus = plus = (0.0, 0.0, 0.0, 0.0, 0.0)
        is_above = True
        for i in range(side):
            minus = _next_pivot(minus, bound - matrix[i, i], couplings[i])
            plus = _next_pivot(plus, bound + matrix[i, i], couplings[i])
            is_above &= (0 < minus[0] < 1e100) & (0 < plus[0] < 1e100)
        if not is_above:
            bound = bound if step else 1.0
            break
        short = min(_laguerre(minus[3], minus[4], side), _laguerre(plus[3], plus[4], side))
        long = min(minus[3] / minus[4], plus[3] / plus[4])
        bound -= short
        if long - short < 2e-16:
            break
    return math.ceil(bound / _RESOLUTION) * _RESOLUTION if bound > _RESOLUTION else 0.0


@summing_kernel
def _next_pivot(last: _Pivot, diagonal: float, coupling: float) -> _Pivot:
    inverse, slope, bend, first, second = last
    taken = coupling * inverse
    inverse = 1 / (diagonal - taken)
    slope, bend = (1 + taken * slope) * inverse, taken * (bend + 2 * slope * slope) * inverse
    return inverse, slope, bend, first + slope, second + slope * slope + bend


@summing_kernel
def _laguerre(first: float, second: float, degree: int) -> float:
    """Return Laguerre's step, slightly shortened so that rounding cannot take it past the root."""
    spread = max(degree * second - first * first, 0.0) + 1e-14 * second
    return degree / (first + math.sqrt((degree - 1) * spread))
