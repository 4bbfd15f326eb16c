"""Runs a network over an image of any size, a tile at a time and without seams."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.segmenters.keras.scaling import add_local_contrast, scale_channels
from fusion_plugins.segmenters.keras.settings import GRID


def on_grid(length: float) -> int:
    return int(-(-length // GRID)) * GRID


def pad_by_mirroring(planes: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    """Extend (planes, y, x) to the given size by mirroring it at the bottom and the right."""
    below, right = height - planes.shape[1], width - planes.shape[2]
    return (
        np.pad(planes, ((0, 0), (0, below), (0, right)), "symmetric") if below + right else planes
    )


def tiled_logits(
    model: Any,
    reach: int,
    image: NDArray[Any],
    ranges: Floats,
    tile: int,
    radii: Sequence[int] = (),
) -> Iterator[tuple[tuple[slice, slice, slice], NDArray[np.float32]]]:
    """Yield each tile's place in (outputs, y, x), and its logits.

    A tile is computed with all the pixels that can change it, on the whole image's pooling grid. So
    nothing is blended, and the result is that of the whole image.
    """
    cuts = (
        _cuts(length, tile, on_grid(reach + max(radii, default=0))) for length in image.shape[1:]
    )
    for (y, rows, kept_rows), (x, columns, kept_columns) in product(*cuts):
        window = add_local_contrast(scale_channels(image[:, rows, columns], ranges), radii)
        window = pad_by_mirroring(window, *map(on_grid, window.shape[1:]))
        logits = model.predict_on_batch(np.moveaxis(window, 0, -1)[None])[0]
        yield (slice(None), y, x), np.moveaxis(logits[kept_rows, kept_columns], -1, 0)


def _cuts(length: int, tile: int, margin: int) -> Iterator[tuple[slice, slice, slice]]:
    """Yield each tile along one axis, the window around it, and its place in that window."""
    start = 0
    while start < length:
        first = max(start - margin, 0)
        last = min(first + tile + 2 * margin, length)
        stop = last if last == length else last - margin
        yield slice(start, stop), slice(first, last), slice(start - first, stop - first)
        start = stop
