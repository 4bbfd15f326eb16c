"""Measures, with derivatives, how well one scan's edges and brightness match another's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.imaging.compiled import summing_kernel

BINS = 16
RIDGE = 0.003
"""Keeps a layer that has hardly an edge in the overlap from fitting noise."""
LEVEL, WEIGHT, VALUE = 0, -1, 3
"""A field has a level or three gradients, then a weight. A reading has three slopes and a value."""
FLAT_LAYER, FLAT_LEVEL = 0.003, 0.001
"""The variances within a window, of a layer and of the level, that count as no contrast."""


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
    by_place, by_back, by_read = np.zeros((count, 3)), np.zeros((3, 3)), np.zeros(4)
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
            for c in range(4):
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


@summing_kernel
def local_information(
    layers: NDArray[Any], windows: NDArray[Any], read: NDArray[Any]
) -> tuple[float, Floats]:
    """Return the nats that three `layers` tell of the read levels, and the derivative by place.

    Each window has a linear fit of its own, so shading, and a tumour that only one scan shows, do
    no harm elsewhere (after Wein et al. 2008, doi:10.1016/j.media.2008.06.006).
    """
    sums, terms = np.zeros((windows.max() + 1, 5, 5)), np.ones(5)
    for at in range(len(layers)):
        terms[0], terms[1], terms[2] = layers[at, 0], layers[at, 1], layers[at, 2]
        terms[3] = read[at, LEVEL, VALUE]
        for side in range(2):
            window = windows[at, side]
            for a in range(5):
                weighted = read[at, WEIGHT, VALUE] * terms[a]
                for b in range(a + 1):
                    sums[window, a, b] += weighted * terms[b]
    fits = np.zeros((len(sums), 11))
    information, total = 0.0, 1e-9
    for window in range(len(sums)):
        if sums[window, 4, 4] > 1e-6:
            _fit_window(sums[window], fits[window])
            information += sums[window, 4, 4] * fits[window, 10]
            total += sums[window, 4, 4]
    information /= total
    by_place = np.zeros((len(layers), 3))
    for at in range(len(layers)):
        by_level, by_weight = 0.0, 0.0
        for side in range(2):
            fit = fits[windows[at, side]]
            seen = read[at, LEVEL, VALUE] - fit[3]
            left = seen - fit[4] * (layers[at, 0] - fit[0])
            left -= fit[5] * (layers[at, 1] - fit[1]) + fit[6] * (layers[at, 2] - fit[2])
            by_level += seen * fit[7] - left * fit[8]
            by_weight += (seen**2 * fit[7] - left**2 * fit[8]) / 2 + fit[9] - information
        by_level *= read[at, WEIGHT, VALUE]
        for a in range(3):
            by_place[at, a] = by_weight * read[at, WEIGHT, a] + by_level * read[at, LEVEL, a]
    return information, by_place / total


@summing_kernel
def _fit_window(sums: Floats, fit: Floats) -> None:
    """Fit the level to the layers, from the lower triangle of the sums of their products.

    `fit` gets the four means, the three slopes, the inverse variances of the level and of what is
    left of it, the constant in the derivative by a point's weight, and the information.
    """
    moments = np.empty((4, 4))
    for a in range(4):
        fit[a] = sums[4, a] / sums[4, 4]
        for b in range(a + 1):
            moments[a, b] = moments[b, a] = sums[a, b] / sums[4, 4] - fit[a] * fit[b]
        moments[a, a] += FLAT_LAYER if a < 3 else FLAT_LEVEL
    fit[7] = 1 / moments[3, 3]
    # Elimination leaves the slopes in the last column, and the residual variance below them.
    for a in range(3):
        for b in range(4):
            if b != a:
                factor = moments[b, a] / moments[a, a]
                for c in range(4):
                    moments[b, c] -= factor * moments[a, c]
    fit[8], penalty = 1 / moments[3, 3], FLAT_LEVEL
    for a in range(3):
        fit[4 + a] = moments[a, 3] / moments[a, a]
        penalty += FLAT_LAYER * fit[4 + a] ** 2
    fit[10] = np.log(fit[8] / fit[7]) / 2
    fit[9] = fit[10] + (FLAT_LEVEL * fit[7] - penalty * fit[8]) / 2
