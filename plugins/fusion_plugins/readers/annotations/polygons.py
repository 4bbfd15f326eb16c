"""Fills polygons with pixels."""

from collections.abc import Sequence

import numpy as np

from fusion import Floats, InputError, Mask


def fill(rings: Sequence[Floats], shape: tuple[int, int]) -> Mask:
    """Return the pixels whose centres lie inside an odd number of `rings`.

    A ring is an (n, 2) array of (y, x), with pixel centres at whole numbers, and need not repeat
    its first point. A centre on a top or left edge is inside and one on a bottom or right edge is
    not, so shapes that share an edge share no pixel.
    """
    inside = np.zeros(shape, bool)
    starts = np.concatenate([np.empty((0, 2)), *rings])
    ends = np.concatenate([np.empty((0, 2)), *(np.roll(ring, -1, axis=0) for ring in rings)])
    if not np.isfinite(starts).all():
        raise InputError("An outline has a point that is not a number. Draw it again.")
    # Following every edge downwards rounds a shared edge alike in both of its shapes.
    falls = starts[:, :1] < ends[:, :1]
    (y0, x0), (y1, x1) = np.where(falls, starts, ends).T, np.where(falls, ends, starts).T
    first, stop = np.ceil([y0, y1]).clip(0, shape[0]).astype(int)
    edge = np.repeat(np.arange(len(first)), stop - first)
    if not edge.size:
        return inside
    rows = np.arange(len(edge)) + (stop - np.cumsum(stop - first))[edge]
    crossings = x0[edge] + (rows - y0[edge]) * (x1 - x0)[edge] / (y1 - y0)[edge]
    columns = np.ceil(crossings).clip(0, shape[1]).astype(int)
    # Each row has an even number of crossings, so in reading order they switch on and off in turn.
    top, bottom = rows.min(), rows.max() + 1
    switches = np.sort((rows - top) * shape[1] + columns)
    runs = np.diff(switches, prepend=0, append=(bottom - top) * shape[1])
    inside[top:bottom] = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, shape[1])
    return inside
