"""Finds the largest eigenvalue of a small symmetric matrix, without the overhead of LAPACK."""

import math

import numpy as np

from fusion import Floats
from fusion_plugins.imaging.compiled import summing_kernel

_HALVINGS = 44


@summing_kernel
def spectral_radius(matrix: Floats) -> float:
    """Return the largest magnitude of an eigenvalue, which must be at most 1. Overwrites
    `matrix`.
    """
    side = len(matrix)
    couplings, mirror, image = np.zeros(side), np.zeros(side), np.zeros(side)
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
    # A bound exceeds the radius if bound - T and bound + T both have only positive pivots.
    low, high = 0.0, 1.0
    for _ in range(_HALVINGS):
        bound, minus, plus = (low + high) / 2, 1.0, 1.0
        for i in range(side):
            minus = bound - matrix[i, i] - couplings[i] / minus
            plus = bound + matrix[i, i] - couplings[i] / plus
            if minus <= 0 or plus <= 0:
                low = bound
                break
        else:
            high = bound
    return high if low else 0.0
