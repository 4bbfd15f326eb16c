"""Finds which channels share a grid, and their regions on it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import InputError, Mask, Sample, same_grid

if TYPE_CHECKING:
    from xarray import DataArray

SEPARATED = "separated"
"""The attribute of a mask whose objects a segmenter has numbered."""


def channels_by_grid(sample: Sample) -> list[list[str]]:
    """Return the sample's channels in groups that match pixel for pixel."""
    grids: dict[str, list[str]] = {}
    for channel, image in sample.images.items():
        first = next((name for name in grids if same_grid(sample.images[name], image)), channel)
        grids.setdefault(first, []).append(channel)
    return list(grids.values())


def region_of(sample: Sample, channel: str) -> Mask:
    """Return a channel's mask, or the whole image as a mask if it has none."""
    if channel in sample.masks:
        return np.asarray(sample.masks[channel].values, dtype=bool)
    return np.broadcast_to(True, sample.images[channel].shape)


def named_mask(sample: Sample, name: str, channel: str) -> Mask:
    """Return the mask that a setting names, which must lie on the channel's grid."""
    if name not in sample.masks:
        raise InputError(
            f"Sample '{sample.name}' has no mask '{name}'. Name one of its masks "
            f"({', '.join(sample.masks) or 'it has none'}), or add a mask column of that name."
        )
    if not same_grid(sample.masks[name], sample.images[channel]):
        raise InputError(
            f"In sample '{sample.name}', the mask '{name}' is not on the grid of '{channel}'. "
            "Resample or register one onto the other first."
        )
    return region_of(sample, name)


def on_grid(pixels: NDArray[Any], like: DataArray) -> DataArray:
    """Wrap new pixels on the grid of an image or a mask. They keep a mask's object numbers."""
    return like.copy(deep=False, data=pixels)


def empty_mask(like: DataArray) -> DataArray:
    return on_grid(np.zeros(like.shape, bool), like)
