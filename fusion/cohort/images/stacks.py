"""Carries a file of very many bands to its modality whole, while all else sees one image."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.images.axes import channel_names, split_channels, standardise, unstated
from fusion.cohort.images.foreground.canvas import CANVAS
from fusion.errors import InputError
from fusion.interfaces import as_image

if TYPE_CHECKING:
    from xarray import DataArray

STACK = "stack"
"""The attribute of an overview that holds the pixels and the names of its bands."""


def as_stack(image: DataArray, dims: list[str] | None) -> DataArray:
    """Standardise an image whose one axis besides y and x holds bands, whatever it is called."""
    if dims and len(dims) == 3:
        dims = [dim if dim in ("y", "x") else "channel" for dim in dims]
    if "y" not in image.dims and len(dims or ()) != image.ndim:
        raise InputError(
            f"It does not say which of its axes, of sizes {' x '.join(map(str, image.shape))}, "
            'holds the bands. Set `axes`, such as axes = "cyx" or axes = "yxc".'
        )
    long = [str(dim) for dim, size in image.sizes.items() if size > 1]
    if len(long) == 3 and len(dims or ()) != 3 and {"y", "x"} <= set(long):
        dims = [dim if dim in ("y", "x") else "channel" for dim in long]
    names = image.attrs.get("band_names", ())
    image = standardise(image, dims)
    if len(names) == image.sizes.get("channel") and not channel_names(image):
        return image.assign_coords(channel=list(names))
    return image


def overview_of(stack: DataArray) -> DataArray:
    """Return one average of the bands, which carries them along.

    Its weights rise from band to band, so that spectra scaled to one sum do not look blank.
    """
    if "channel" not in stack.dims or "time" in stack.dims:
        return stack
    pixels = stack.values
    weights = (np.linspace(0.5, 1.5, len(pixels)) / len(pixels)).astype(np.float32)
    mean = np.einsum("c,c...->...", weights, pixels)
    if np.isnan(mean).all():  # Some band was not recorded.
        mean = np.einsum("c,c...->...", weights, np.nan_to_num(pixels))
    first = stack.isel(channel=0, drop=True).reset_coords(drop=True)
    attrs = {STACK: (pixels, channel_names(stack)), "unstated": sorted(unstated(stack))}
    return first.copy(deep=False, data=mean).assign_attrs(attrs)


def stack_of(overview: DataArray) -> DataArray:
    """Return the bands that an overview carries, cropped as it is. Other images stay the same."""
    if STACK not in overview.attrs:
        return overview
    attrs = dict(overview.attrs)
    pixels, names = attrs.pop(STACK)
    if pixels.shape[1:] != overview.shape:
        pixels = pixels[(..., *attrs[CANVAS][1])]
    dims = ["channel", *map(str, overview.dims)]
    stack = as_image(pixels, dims, spacing=attrs.get("spacing"), channels=names or None)
    return stack.assign_attrs(attrs)


def spread_stacks(
    bands: Mapping[str, DataArray], columns: Mapping[str, str]
) -> tuple[dict[str, DataArray], dict[str, str]]:
    """Return every band on its own, as corrections take them, and the column of each."""
    planes = {name: split_channels(stack_of(band), name) for name, band in bands.items()}
    origins = {plane: columns[name] for name, own in planes.items() for plane in own}
    return {name: plane for own in planes.values() for name, plane in own.items()}, origins


def gather_stacks(
    bands: Mapping[str, DataArray], corrected: Mapping[str, DataArray], columns: Mapping[str, str]
) -> dict[str, DataArray]:
    """Undo `spread_stacks` for the corrected bands, which come from these `columns`."""
    gathered = {}
    for name, band in bands.items():
        if STACK in band.attrs:
            own = [corrected[plane].values for plane in columns if columns[plane] == name]
            gathered[name] = band.assign_attrs({STACK: (np.stack(own), band.attrs[STACK][1])})
        else:
            gathered[name] = corrected[name]
    return gathered
