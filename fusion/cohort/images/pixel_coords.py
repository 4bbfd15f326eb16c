"""Carries what an image or a mask knows of each pixel along, when its pixels move."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xarray import DataArray


def with_pixel_coords(moved: DataArray, source: DataArray, move: Callable[[Any], Any]) -> DataArray:
    """Return `moved` with the object numbers, padding and other regions that `source` has."""
    for name in ("object", "padding", "other_regions"):
        if name in source.coords:
            moved = moved.assign_coords({name: (moved.dims, move(source.coords[name].data))})
    return moved
