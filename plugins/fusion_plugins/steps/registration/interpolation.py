"""Interpolates all of a picture's channels at once, linearly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask
from fusion_plugins.imaging.compiled import kernel


def interpolate_at(values: NDArray[Any], valid: Mask, places: Floats) -> tuple[NDArray[Any], Mask]:
    """Return the (channels, points) values at (ndim, points) indices, and which points are valid.

    A point is valid if its nearest pixel is. Beyond the middles of the outermost pixels, values are
    0 and nothing is valid.
    """
    read = _bilinear if valid.ndim == 2 else _trilinear
    return read(*map(np.ascontiguousarray, (values, valid, places)))


def interpolate_grid(
    values: NDArray[Any], valid: Mask, matrix: Floats, shape: tuple[int, ...]
) -> tuple[NDArray[Any], Mask]:
    """Return the values, and which are valid, where `matrix` puts the indices of a grid."""
    indices = np.indices(shape, float, sparse=True)
    places = np.empty((len(shape), *shape))
    for place, row in zip(places, matrix, strict=True):
        slow = sum(step * index for step, index in zip(row[:-2], indices[:-1], strict=True))
        np.add(slow + row[-1], row[-2] * indices[-1], out=place)
    found, inside = interpolate_at(values, valid, places.reshape(len(shape), -1))
    return found.reshape(-1, *shape), inside.reshape(shape)


@kernel
def _bilinear(values: NDArray[Any], valid: Mask, places: Floats) -> tuple[NDArray[Any], Mask]:
    (height, width), count = valid.shape, places.shape[1]
    out, inside = np.zeros((len(values), count), values.dtype), np.zeros(count, np.bool_)
    for at in range(count):
        y, x = places[0, at], places[1, at]
        if not (0 <= y <= height - 1 and 0 <= x <= width - 1):
            continue
        # Unsigned indices spare the check for negative ones.
        inside[at] = valid[np.uint32(y + 0.5), np.uint32(x + 0.5)]
        top, left = np.uint32(y), np.uint32(x)
        bottom, right = np.uint32(min(y + 1, height - 1)), np.uint32(min(x + 1, width - 1))
        down, across = y - top, x - left
        for c in range(len(values)):
            upper = values[c, top, left] * (1 - across) + values[c, top, right] * across
            lower = values[c, bottom, left] * (1 - across) + values[c, bottom, right] * across
            out[c, at] = upper * (1 - down) + lower * down
    return out, inside


@kernel
def _trilinear(values: NDArray[Any], valid: Mask, places: Floats) -> tuple[NDArray[Any], Mask]:
    (depth, height, width), count = valid.shape, places.shape[1]
    out, inside = np.zeros((len(values), count), values.dtype), np.zeros(count, np.bool_)
    for at in range(count):
        z, y, x = places[0, at], places[1, at], places[2, at]
        if not (0 <= z <= depth - 1 and 0 <= y <= height - 1 and 0 <= x <= width - 1):
            continue
        inside[at] = valid[int(z + 0.5), int(y + 0.5), int(x + 0.5)]
        front, top, left = int(z), int(y), int(x)
        bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
        down, across = y - top, x - left
        for c in range(len(values)):
            total = 0.0
            for k in range(front, front + 1 + (z > front)):
                upper = values[c, k, top, left] * (1 - across) + values[c, k, top, right] * across
                lower = values[c, k, bottom, left] * (1 - across)
                lower += values[c, k, bottom, right] * across
                total += (1 - abs(z - k)) * (upper * (1 - down) + lower * down)
            out[c, at] = total
    return out, inside
