"""Fills in the pixel sizes that a file does not state, and converts their unit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.images.axes import channel_names, unstated
from fusion.errors import InputError
from fusion.interfaces import MICROMETRES, as_image
from fusion.interfaces.sample import SPACE

if TYPE_CHECKING:
    from xarray import DataArray

_LENGTHS = {**MICROMETRES, **dict.fromkeys(("μm", "um"), MICROMETRES["µm"])}
"""The micrometres in each unit, including µm as people type it: with a Greek mu, or a u."""


def as_sizes(spacing: float | Sequence[float] | None) -> tuple[float, ...] | None:
    return None if spacing is None else tuple(map(float, np.ravel(spacing)))


def parse_spacing(spacing: Sequence[float] | None, unit: str | None) -> dict[str, float]:
    """Check the setting `spacing`, and return the size that it gives for each axis."""
    if spacing is None and unit is None:
        return {}
    if not spacing or len(spacing) > len(SPACE) or not all(0 < s < math.inf for s in spacing):
        raise InputError(
            "Give `spacing` as positive sizes: one for every axis, or [y, x], or [z, y, x]."
        )
    if unit not in _LENGTHS:
        raise InputError('Give the `unit` of `spacing` as "µm", "um" or "mm".')
    sizes = list(spacing) * (len(SPACE) if len(spacing) == 1 else 1)
    return dict(zip(SPACE[-len(sizes) :], sizes, strict=True))


def with_spacing(image: DataArray, sizes: dict[str, float], unit: str | None) -> DataArray:
    """Fill in the pixel sizes that the image lacks from `sizes`, which are in `unit`.

    An image that has a unit keeps it, and `sizes` are converted.
    """
    if not sizes or not (blank := sizes.keys() & unstated(image) & set(image.dims)):
        return image
    if (own := image.attrs["unit"]) == "pixel":
        own = "mm" if unit == "mm" else "µm"
    if own not in _LENGTHS:
        raise InputError(f"Its unit is {own}, to which `spacing` cannot be converted. Remove it.")
    scale = _LENGTHS[str(unit)] / _LENGTHS[own]
    spacing = image.attrs["spacing"] | {dim: sizes[dim] * scale for dim in blank}
    return _with_sizes(image, spacing, own).assign_attrs(unstated=sorted(unstated(image) - blank))


def in_unit(image: DataArray, unit: str) -> DataArray:
    """Return the image with its pixel sizes in `unit`. The unit "pixel" makes them all 1."""
    own = image.attrs["unit"]
    if unit != "pixel" and own not in _LENGTHS:
        raise InputError(f"Its unit is {own}, which cannot be converted to {unit}.")
    sizes = image.attrs["spacing"] if unit != "pixel" else {}
    converted = {dim: size * _LENGTHS[own] / _LENGTHS[unit] for dim, size in sizes.items()}
    return _with_sizes(image, converted, unit)


def _with_sizes(image: DataArray, spacing: dict[str, float], unit: str) -> DataArray:
    dims, channels = list(map(str, image.dims)), channel_names(image) or None
    resized = as_image(image.data, dims, spacing=spacing, unit=unit, channels=channels)
    resized.attrs = image.attrs | resized.attrs
    return resized
