"""Measures, with derivatives, how well one scan's edges and brightness match another's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.imaging.compiled import summing_kernel

BINS = 16
RIDGE = 0.003
"""Keeps a layer that has hardly an edge in the overlap from fitting noise."""
LEVEL, WEIGHT, VALUE = 3, 4, 3
"""A field has three gradients, a level and a weight. A reading has three slopes and a value."""


@summing_kernel
def read_field(field: NDArray[Any], places: Floats) -> NDArray[Any]:
    """Interpolate a (z, y, x, channel) field at (points, 3) indices. Outside, all is zero."""
    depth, height, width, channels = field.shape
    out = np.zeros((len(places), channels, 4), np.float32)
    for at in range(len(places)):
        z, y, x = places[at, 0], places[at, 1], places[at, 2]
        if not (0 <= z < depth - 1 and 0 <= y < height - 1 and 0 <= x < width - 1):
            continue
        k, j, i = int(z), int(y), int(x)
        z, y, x = z - k, y - j, x - i
        for c in range(channels):
            a0, a1 = field[k, j, i, c], field[k, j + 1, i, c]
            a2, a3 = field[k + 1, j, i, c], field[k + 1, j + 1, i, c]
            d0, d1 = field[k, j, i + 1, c] - a0, field[k, j + 1, i + 1, c] - a1
            d2, d3 = field[k + 1, j, i + 1, c] - a2, field[k + 1, j + 1, i + 1, c] - a3
            v0, v1, v2, v3 = a0 + x * d0, a1 + x * d1, a2 + x * d2, a3 + x * d3
            front, behind = v0 + y * (v1 - v0), v2 + y * (v3 - v2)
            out[at, c, 0] = behind - front
            out[at, c, 1] = (1 - z) * (v1 - v0) + z * (v3 - v2)
            out[at, c, 2] = (1 - z) * (d0 + y * (d1 - d0)) + z * (d2 + y * (d3 - d2))
            out[at, c, VALUE] = front + z * (behind - front)
    return out


@summing_kernel
def explained_edges(
    layers: NDArray[Any], read: NDArray[Any], back: Floats
) -> tuple[float, Floats, Floats]:
    """Return the share of the read gradients that the best mixture of `layers` explains.

    `layers` are gradients as (points, layer, 3), and `back` turns the read ones into their frame.
    The share's derivatives follow: by each point's place, and by the entries of `back`.
    """
    count, kinds = layers.shape[:2]
    turned = np.zeros((count, 3))
    products, cross, energy = np.zeros((kinds, kinds)), np.zeros(kinds), 1e-12
    for at in range(count):
        weight = read[at, WEIGHT, VALUE]
        for a in range(3):
            for b in range(3):
                turned[at, a] += back[a, b] * read[at, b, VALUE]
            energy += weight * turned[at, a] ** 2
            for k in range(kinds):
                cross[k] += weight * layers[at, k, a] * turned[at, a]
                for j in range(kinds):
                    products[k, j] += weight * layers[at, k, a] * layers[at, j, a]
    mixture = np.linalg.solve(products + (RIDGE * np.trace(products) + 1e-9) * np.eye(kinds), cross)
    share = (mixture * cross).sum() / energy
    by_place, by_back, by_read = np.zeros((count, 3)), np.zeros((3, 3)), np.zeros(WEIGHT + 1)
    for at in range(count):
        by_read[:] = 0
        for a in range(3):
            fitted, seen = 0.0, turned[at, a]
            for k in range(kinds):
                fitted += mixture[k] * layers[at, k, a]
            by_read[WEIGHT] += 2 * fitted * seen - fitted**2 - share * seen**2
            by_seen = 2 * read[at, WEIGHT, VALUE] * (fitted - share * seen)
            for b in range(3):
                by_read[b] += by_seen * back[a, b]
                by_back[a, b] += by_seen * read[at, b, VALUE]
        for a in range(3):
            for c in range(WEIGHT + 1):
                by_place[at, a] += by_read[c] * read[at, c, a]
    return share, by_place / energy, by_back / energy


@summing_kernel
def shared_information(bins: NDArray[Any], read: NDArray[Any]) -> tuple[float, float, Floats]:
    """Return the mutual information of `bins` and the read levels, and the points' total weight.

    The information's derivative by each point's place follows.
    """
    joint = np.full((BINS, BINS + 2), 1e-6)
    for at in range(len(bins)):
        place, weight = read[at, LEVEL, VALUE] * (BINS - 1), read[at, WEIGHT, VALUE]
        column = int(place + 0.5)
        off = place - column
        joint[bins[at], column] += weight * (0.5 - off) ** 2 / 2
        joint[bins[at], column + 1] += weight * (0.75 - off**2)
        joint[bins[at], column + 2] += weight * (0.5 + off) ** 2 / 2
    total = joint.sum()
    pointwise = np.log(joint * total / np.outer(joint.sum(axis=1), joint.sum(axis=0)))
    information = (joint * pointwise).sum() / total
    by_place = np.zeros((len(bins), 3))
    for at in range(len(bins)):
        place, row = read[at, LEVEL, VALUE] * (BINS - 1), bins[at]
        column = int(place + 0.5)
        off = place - column
        below, middle = pointwise[row, column], pointwise[row, column + 1]
        above = pointwise[row, column + 2]
        by_weight = ((0.5 - off) ** 2 * below + (0.5 + off) ** 2 * above) / 2
        by_weight += (0.75 - off**2) * middle - information
        by_level = (off - 0.5) * below - 2 * off * middle + (off + 0.5) * above
        by_level *= read[at, WEIGHT, VALUE] * (BINS - 1)
        for a in range(3):
            by_place[at, a] = by_weight * read[at, WEIGHT, a] + by_level * read[at, LEVEL, a]
    return information, total, by_place / total
