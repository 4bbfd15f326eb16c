"""Averages co-registered channels onto one grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from fusion import MICROMETRES, Floats, InputError, Region, Sample, same_grid, spacing_of
from fusion_plugins.imaging.grids import region_of

if TYPE_CHECKING:
    from xarray import DataArray

LEAST_OVERLAP = 0.5
"""Regions on different grids must share this much of the smaller one to count as co-registered."""
MOST_PROBES = 8
"""The most places along each axis of a voxel at which a finer channel is read."""
TIE_BREAK = 1e-3
"""A shift in voxels, so that rounding does not decide where a place between two voxels belongs."""


def coarsest_first(sample: Sample, channels: Sequence[str]) -> list[str]:
    """Put the channel with the largest voxels first, and the others in alphabetical order."""
    names = sorted(channels, key=str.casefold)
    sizes = {name: _voxel_size(sample.images[name]) for name in names}
    first = next(name for name in names if sizes[name] >= 0.99 * max(sizes.values()))
    return [first, *(name for name in names if name != first)]


def on_first_grid(sample: Sample, channels: Sequence[str]) -> Region:
    """Return the channels on the grid of the first, in the part that all their regions share."""
    first, grid = channels[0], sample.images[channels[0]]
    inside, planes = region_of(sample, first), {}
    for name in channels:
        if same_grid(sample.images[name], grid):
            planes[name], inside = sample.images[name].values, inside & region_of(sample, name)
        else:
            planes[name] = _average_onto(sample, name, first)
            inside = inside & np.isfinite(planes[name])
    unit = grid.attrs.get("unit", "pixel")
    return Region(grid.values, inside, spacing_of(grid), planes, unit=unit, channel=first)


def _average_onto(sample: Sample, channel: str, target: str) -> Floats:
    """Return the mean of a channel's region within each voxel of the target's region, or NaN."""
    image, grid = sample.images[channel], sample.images[target]
    if image.ndim != grid.ndim or not all("affine" in each.attrs for each in (image, grid)):
        raise InputError(
            f"Habitats need {channel} and {target} voxel for voxel, but these lie on different "
            "grids, and their files do not say how the grids meet. Add the step register, or "
            "choose channels of one grid with `for`."
        )
    size = grid.ndim + 1
    matrix = np.linalg.solve(image.attrs["affine"], grid.attrs["affine"])[-size:, -size:]
    steps, own = matrix[:-1, :-1], region_of(sample, channel)
    voxels = np.nonzero(region_of(sample, target))
    # A frame of empty voxels stands for all that lies beyond the image.
    pixels, weights = np.pad(np.where(own, image.values, 0), 1).ravel(), np.pad(own, 1).ravel()
    framed = tuple(length + 2 for length in image.shape)
    middles = steps @ voxels + matrix[:-1, -1:] + 1.5 + TIE_BREAK
    counts = np.ceil(np.linalg.norm(steps, axis=0) - 0.01).clip(1, MOST_PROBES).astype(int)
    sums, hits = np.zeros((2, len(voxels[0])))
    for offset in product(*((np.arange(count) + 0.5) / count - 0.5 for count in counts)):
        places = (middles + (steps @ offset)[:, None]).astype(np.intp)
        at = np.ravel_multi_index(tuple(places), framed, mode="clip")
        sums += pixels[at]
        hits += weights[at]
    smaller = min(len(hits), np.count_nonzero(own) / abs(np.linalg.det(steps)))
    # A lesion of a few voxels is drawn too coarsely on one grid to fill them on the other.
    shared = max(hits.sum() / counts.prod(), np.count_nonzero(hits) if smaller < 30 else 0)
    if shared < LEAST_OVERLAP * smaller:
        raise InputError(
            f"Habitats need co-registered channels, but the regions of {channel} and {target} "
            f"share only {shared / smaller:.0%} of the smaller one where their files place them. "
            "Add the step register, or choose other channels with `for`."
        )
    means = np.full(grid.shape, np.nan)
    means[voxels] = np.divide(sums, hits, out=np.full(len(hits), np.nan), where=hits > 0)
    return means


def _voxel_size(image: DataArray) -> float:
    """Return the side of a cube or square as large as a voxel."""
    unit = MICROMETRES.get(image.attrs.get("unit", "pixel"), 1.0)
    return float(math.prod(spacing_of(image)) ** (1 / image.ndim) * unit)
