"""Opens the image and the mask to map, whether they are files, images or plain arrays."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.cohort.images.address import Address, locate
from fusion.cohort.images.axes import channel_names
from fusion.cohort.images.loading.load_mask import load_mask
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.images.spacing import parse_spacing, with_spacing
from fusion.errors import InputError, listed, nearest
from fusion.features.extraction.from_arrays.extract import region_of_array
from fusion.features.maps.grid import Grid
from fusion.features.table.limits import checked_images
from fusion.interfaces import Region, as_image
from fusion.interfaces.sample import SPACE


def open_input(
    image: Any, mask: Any, channel: str | None, choices: ReadOptions
) -> tuple[Region, Grid, list[Path]]:
    """Return the region to map, its grid, and the files that were read for it."""
    files: list[Path] = []

    def address_of(path: Any) -> Address:
        address = locate(os.fspath(path), Path()) or Address(Path(path))
        files.extend(Readers.installed().files(address.path) if address.path.exists() else ())
        return address

    checked_images([image], "image")
    if _is_path(image):
        image = Readers.installed().read(address_of(image), choices)
    elif choices.axes or choices.time:
        raise InputError("`axes` and `time` are for files. Of an array, pass the part to map.")
    elif isinstance(image, DataArray):
        image = image.assign_attrs({"spacing": {}, "unit": "pixel"} | image.attrs)
        image = with_spacing(image, parse_spacing(choices.spacing, choices.unit), choices.unit)
    else:
        image = _from_array(np.asanyarray(image), choices)
    image = _one_channel(image, channel)
    if not set(image.dims) <= set(SPACE):
        raise InputError(
            f"The image has the axes {listed(image.dims)}, and only z, y and x can be mapped. "
            "Say what a file's axes are with --axes (axes=), or pass a plain array."
        )
    if _is_path(mask):
        mask = load_mask(Readers.installed(), address_of(mask), choices, image, lazy=False).values
    elif choices.mask_label is not None:
        raise InputError("`mask_label` is for a mask file. Of an array, pass mask == label.")
    checked_images([mask], "mask")
    if mask is None:
        mask = np.broadcast_to(True, image.shape)
    elif isinstance(mask, DataArray) and set(mask.dims) == set(image.dims):
        mask = mask.transpose(*image.dims)
    return region_of_array(image, mask, None), Grid.of(image), files


def _from_array(pixels: NDArray[Any], choices: ReadOptions) -> DataArray:
    sizes = choices.spacing[0] if choices.spacing and len(choices.spacing) == 1 else choices.spacing
    values = np.asarray(pixels)
    # This only checks the pixels and their size, so it is given a mask that takes no memory.
    region = region_of_array(values, np.broadcast_to(False, values.shape), sizes)
    if np.ma.is_masked(pixels):
        values = np.where(np.ma.getmask(pixels), np.nan, values)
    dims = SPACE[-pixels.ndim :]
    if choices.unit:
        stated = parse_spacing(choices.spacing, choices.unit)
        return with_spacing(as_image(values, dims), stated, choices.unit)
    return as_image(values, dims, spacing=dict(zip(dims, region.spacing, strict=True)))


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _one_channel(image: DataArray, channel: str | None) -> DataArray:
    names = channel_names(image) or [f"ch{n + 1}" for n in range(image.sizes.get("channel", 0))]
    if channel is not None:
        if str(channel) not in names:
            remedy = nearest(str(channel), names) if names else "It has only one, so name none."
            raise InputError(f"The image has no channel '{channel}'. {remedy}")
        return image.isel(channel=names.index(str(channel)), drop=True)
    if image.sizes.get("time", 1) > 1:
        raise InputError(
            f"The image has {image.sizes['time']} time points. Choose one with --time (time=)."
        )
    if len(names) > 1:
        raise InputError(
            f"The image has {len(names)} channels: {listed(names)}. "
            "Choose one with --channel (channel=)."
        )
    return image.isel(channel=0, drop=True) if names else image
