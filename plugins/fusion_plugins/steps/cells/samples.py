"""Relates a label image of cells to its sample: the region, the edge, the masks and the patches."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Mask, Patch, Sample, spacing_of
from fusion_plugins.imaging.grids import empty_mask, on_grid, region_of
from fusion_plugins.imaging.label_images import cut_by_edge, parts_within

if TYPE_CHECKING:
    from xarray import DataArray

MIDDLE = 512
"""The side, in pixels, of the middle of a large image."""


def sample_spacing(sample: Sample) -> tuple[float, ...]:
    return spacing_of(next(iter(sample.images.values())))


def middle_of(sample: Sample) -> Sample | None:
    """Return the middle of a sample, or None if that would be half of it or more."""
    sides = next(iter(sample.images.values())).shape[-2:]
    if math.prod(sides) <= 2 * MIDDLE**2:
        return None
    y, x = (slice(max(side - MIDDLE, 0) // 2, (side + MIDDLE) // 2) for side in sides)
    return replace(
        sample,
        images={name: each.isel(y=y, x=x) for name, each in sample.images.items()},
        masks={name: each.isel(y=y, x=x) for name, each in sample.masks.items()},
    )


def measured_region(sample: Sample) -> Mask:
    """Return where any channel is measured."""
    return np.asarray(np.any([region_of(sample, name) for name in sample.images], axis=0))


def mostly_in(region: Mask, labels: NDArray[Any]) -> NDArray[Any]:
    """Return the objects that lie mostly in the region, up to its border."""
    return labels if region.all() else labels * parts_within(region.astype(np.int32), labels)


def numbered_mask(labels: NDArray[Any], grid: DataArray) -> DataArray:
    return on_grid(labels > 0, grid).assign_coords(object=(grid.dims, labels))


def cut_cells(cells: NDArray[Any], grid: DataArray) -> set[int]:
    """Return the cells that reach a side of the image, or padding that was never acquired."""
    from scipy.ndimage import maximum_filter

    cut = set(cut_by_edge(cells).tolist())
    if "padding" in grid.coords:
        beside = maximum_filter(grid.coords["padding"].values, 3, axes=(-2, -1))
        cut.update(np.unique(cells[beside & (cells > 0)]).tolist())
    return cut


def patches_of(
    index: NDArray[Any], numbers: Sequence[int], left_out: set[int]
) -> tuple[Patch, ...]:
    from scipy.ndimage import find_objects

    return tuple(
        Patch(f"object{number}", box, index[box] == place, number=number)
        for place, (number, box) in enumerate(zip(numbers, find_objects(index), strict=True), 1)
        if number not in left_out
    )


def without_cells(sample: Sample, reason: str) -> Sample:
    return replace(
        sample,
        masks={**sample.masks, **{name: empty_mask(a) for name, a in sample.images.items()}},
        patches=dict.fromkeys(sample.images, ()),
        emptied={**dict.fromkeys(sample.images, reason), **sample.emptied},
    )
