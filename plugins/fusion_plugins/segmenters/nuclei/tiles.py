"""Finds the nuclei of an image or stack of any size, a tile at a time."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats
from fusion_plugins.segmenters.nuclei.cleaning import clean, measured_pixels
from fusion_plugins.segmenters.nuclei.ellipses import Labels, moments_of
from fusion_plugins.segmenters.nuclei.finding import find_at_size
from fusion_plugins.segmenters.nuclei.survey import survey

Box = tuple[slice, ...]

TILE = 2**23
"""The most pixels in a tile, without its margin."""
MARGIN = 4
"""A tile is widened by this many radii of a nucleus on each side."""


def find_nuclei(
    image: NDArray[Any],
    spacing: Sequence[float],
    radius: float | None = None,
    signs: tuple[int, ...] = (1, -1),
    tile: int = TILE,
) -> Labels:
    """Return a label image of the nuclei in a (y, x) image or a (z, y, x) stack.

    `radius` is in the unit of `spacing`. `signs` holds 1 if the nuclei may be brighter than their
    background, and -1 if they may be darker. They are numbered from 1, without gaps.

    >>> y, x = np.indices((40, 60))
    >>> touching = (np.hypot(y - 20, x - 21) < 10) | (np.hypot(y - 20, x - 39) < 10)
    >>> find_nuclei(touching, (1, 1))[20, [5, 21, 39]].tolist()
    [0, 1, 2]
    """
    pixels = image.reshape(-1, *image.shape[-2:])
    aspect = spacing[-1] / np.array([spacing[0] if len(pixels) > 1 else np.inf, *spacing[-2:]])
    aspect = aspect.clip(1e-3)
    labels = np.zeros(pixels.shape, np.int32)
    _fill(labels, pixels, aspect, radius and radius / spacing[-1], signs, tile)
    return labels.reshape(image.shape)


def _fill(
    labels: Labels,
    pixels: NDArray[Any],
    aspect: Floats,
    radius: float | None,
    signs: tuple[int, ...],
    tile: int,
) -> None:
    from scipy.ndimage import find_objects

    measured = measured_pixels(pixels)
    if not measured.any():
        return
    if not measured.all():
        box = find_objects(measured.view(np.uint8))[0]
        labels, pixels, measured = labels[box], pixels[box], measured[box]
    tiles = [box for box in _tiles(pixels.shape, aspect, tile) if measured[box].any()]
    if len(tiles) > 1:
        tiles.sort(key=lambda box: -_contrast(pixels[box], measured[box]))
    # One tile settles the size and the brightness for all, so that empty tiles stay empty.
    for box in tiles:
        stack, unit = clean(pixels[box], measured[box])
        if surveyed := survey(stack, aspect, signs, radius):
            break
    else:
        return
    sign, found = surveyed
    if found.labels.shape == labels.shape:
        _add(labels, found.labels * measured, box, 0)
        return
    radii, height, count = (radius or found.radius) * aspect, found.height * unit, 0
    del surveyed, found
    for box in sorted(tiles, key=lambda box: [side.start for side in box]):
        wide, core = _widen(box, np.ceil(MARGIN * radii).astype(int))
        stack, unit = clean(pixels[wide], measured[wide])
        if part := find_at_size(sign * stack, radii, height / unit):
            count = _add(labels[wide], part.labels * measured[wide], core, count)


def _tiles(shape: tuple[int, ...], aspect: Floats, most: int) -> Iterator[Box]:
    """Cut a stack into tiles that are about as long as they are wide and deep."""
    counts = np.ones(3, int)
    while math.prod(sides := np.ceil(shape / counts)) > most:
        counts[np.argmax(np.where(sides > 1, sides / aspect, 0))] += 1
    cuts = (np.linspace(0, n, k + 1).astype(int) for n, k in zip(shape, counts, strict=True))
    return product(*([slice(*ends) for ends in pairwise(each)] for each in cuts))


def _contrast(pixels: NDArray[Any], measured: NDArray[Any]) -> float:
    values = pixels[:, ::4, ::4][measured[:, ::4, ::4]].astype(float)
    return float(np.ptp(np.quantile(values, (0.01, 0.99)))) if values.size else 0


def _widen(box: Box, margins: NDArray[Any]) -> tuple[Box, Box]:
    """Return a box with its margins, and where in that the box itself lies."""
    wide = [slice(max(s.start - m, 0), s.stop + m) for s, m in zip(box, margins, strict=True)]
    core = [slice(s.start - w.start, s.stop - w.start) for s, w in zip(box, wide, strict=True)]
    return tuple(wide), tuple(core)


def _add(labels: Labels, found: Labels, core: Box, count: int) -> int:
    """Add the nuclei whose centres lie in or at `core`, unless another tile has given them.

    They are numbered on from `count`, and the new count is returned.
    """
    moments = moments_of(found, found.max() + 1)
    sizes = moments[:, 0]
    centres = moments[:, 1:4] / sizes[:, None].clip(1)
    # Two tiles may place one centre a little differently, so both claim those near their border.
    starts, stops = np.array([(side.start - 2, side.stop + 2) for side in core]).T
    kept = (sizes > 0) & ((centres >= starts) & (centres <= stops)).all(axis=1)
    if count:
        kept &= np.bincount(found[labels > 0], minlength=len(kept)) < sizes / 2
    numbers = ((count + np.cumsum(kept)) * kept).astype(np.int32)
    np.copyto(labels, numbers[found], where=labels == 0)
    return count + int(kept.sum())
