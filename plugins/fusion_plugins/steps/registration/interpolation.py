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
    volume = np.ascontiguousarray(valid).reshape(-1, *valid.shape[-2:])
    channels = np.ascontiguousarray(values).reshape(-1, *volume.shape)
    return _trilinear(channels, volume, np.ascontiguousarray(places))


@kernel
def _trilinear(values: NDArray[Any], valid: Mask, places: Floats) -> tuple[NDArray[Any], Mask]:
    (depth, height, width), count = valid.shape, places.shape[1]
    out, inside = np.zeros((len(values), count), values.dtype), np.zeros(count, np.bool_)
    for at in range(count):
        z, y, x = places[0, at] if len(places) == 3 else 0.0, places[-2, at], places[-1, at]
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
