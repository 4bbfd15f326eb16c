"""Carries what an image or a mask knows of each pixel along, when its pixels move or are cut."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xarray import DataArray

    from fusion.interfaces import Region


def with_pixel_coords(moved: DataArray, source: DataArray, move: Callable[[Any], Any]) -> DataArray:
    """Return `moved` with the object numbers, padding and other regions that `source` has."""
    for name in ("object", "padding", "other_regions"):
        if name in source.coords:
            moved = moved.assign_coords({name: (moved.dims, move(source.coords[name].data))})
    return moved


def with_pixel_facts(region: Region, image: DataArray) -> Region:
    """Return an image's region with whether it is padded, and with the intensities behind it."""
    intensities = image.coords["intensity"].values if "intensity" in image.coords else None
    return replace(region, padded=image.attrs.get("padded", False), intensities=intensities)
