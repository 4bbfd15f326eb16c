"""Gives an image's axes their names and order."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.images.windows import pieces
from fusion.errors import InputError, listed
from fusion.interfaces import RGB, as_image
from fusion.interfaces.sample import SPACE

if TYPE_CHECKING:
    from xarray import DataArray

DIMS = {"t": "time", "c": "channel", "h": "decay", "z": "z", "y": "y", "x": "x"}
DECAYS = "decays"
"""The attribute of an image of photon counts that holds each channel's decays."""


def split_channels(image: DataArray, name: str) -> dict[str, DataArray]:
    """Split an image into its channels, named `name` if there is one and else `name_channel`."""
    if "time" in image.dims:
        raise InputError(
            f"The image '{name}' has {image.sizes['time']} time points. Choose one with `time`, "
            "counting from 1, or set `axes` if that axis is really z or channel."
        )
    if "channel" not in image.dims:
        return {name: image}
    image = image.reset_coords(drop=True)
    planes = [image.isel(channel=n, drop=True) for n in range(image.sizes["channel"])]
    if len(planes) == 1:
        return {name: planes[0]}
    if stacks := image.attrs.get(DECAYS):
        planes = [plane.assign_attrs({DECAYS: stacks[n : n + 1]}) for n, plane in enumerate(planes)]
    names = channel_names(image)
    if len(set(names)) < len(planes):
        names = [str(n + 1) for n in range(len(planes))]
    return {f"{name}_{channel}": plane for channel, plane in zip(names, planes, strict=True)}


def at_time(image: DataArray, time: int | None) -> DataArray:
    """Return the time point `time`, counted from 1, if the image has several."""
    if time is None or "time" not in image.dims:
        return image
    if not 1 <= time <= image.sizes["time"]:
        raise InputError(f"It has no time point {time}. Choose from 1 to {image.sizes['time']}.")
    return image.isel(time=time - 1, drop=True).copy()


def is_rgb(image: DataArray) -> bool:
    """Whether the channels are red, green and blue."""
    return channel_names(image) == list(RGB)


def as_rgb(image: DataArray) -> DataArray:
    """Return a view of a grey image as three equal colours."""
    return image.expand_dims({"channel": list(RGB)}, axis=int("time" in image.dims))


def channel_names(image: DataArray) -> list[str]:
    names = image.coords.variables.get("channel") if "channel" in image.dims else None
    return [] if names is None else [str(name) for name in names.values]


def unstated(image: DataArray) -> set[str]:
    """Return the spatial axes for which the file gives no pixel size, even those that it lacks."""
    attrs = image.attrs
    stated = () if attrs.get("unit", "pixel") == "pixel" else attrs.get("spacing", ())
    return set(SPACE).difference(stated).union(attrs.get("unstated", ()))


def parse_axes(axes: str) -> list[str]:
    letters = axes.lower()
    if len(set(letters)) < len(letters) or not {"y", "x"} <= set(letters) <= DIMS.keys():
        raise InputError(
            f"axes = {axes!r} is not valid. Give y, x and any of t (time), c (channel), h (decay) "
            "and z, "
            'each once and in the order of the file, such as "zyx" or "cyx".'
        )
    return [DIMS[letter] for letter in letters]


def standardise(image: DataArray, dims: list[str] | None) -> DataArray:
    """Return the image with its axes named and in the standard order.

    The axes are reordered in a view, so the pixels keep the file's layout in memory.
    """
    if image.dtype.kind not in "biuf":
        raise InputError(f"Its pixels are {image.dtype}. Save them as real numbers.")
    if _is_grey(image):
        if dims and len(dims) == sum(size > 1 for size in image.shape) > 3:
            dims = [dim for dim in dims if dim != "channel"]
        image = image.isel(channel=0, drop=True).reset_coords(drop=True)
    sizes = zip(image.dims, image.shape, strict=True)
    if single := {dim: 0 for dim, size in sizes if size == 1 and dim not in SPACE}:
        image = image.isel(single, drop=True)
    if dims:
        image = _relabel(image, dims)
    order = tuple(dim for dim in DIMS.values() if dim in image.dims)
    if len(order) < image.ndim or order[-2:] != ("y", "x"):
        raise InputError(_describe_unlabelled_axes(image))
    if order != image.dims:
        image = image.transpose(*order)
    if image.dtype.isnative:
        return image
    return image.copy(deep=False, data=image.data.astype(image.dtype.newbyteorder("=")))


def _is_grey(image: DataArray) -> bool:
    return is_rgb(image) and all(map(_equal_colours, pieces(image)))


def _equal_colours(image: DataArray) -> bool:
    red, *others = np.moveaxis(image.values, image.dims.index("channel"), 0)
    # The first row settles most colour images.
    return all(
        np.array_equal(red[part], other[part], equal_nan=red.dtype.kind == "f")
        for part in (0, ...)
        for other in others
    )


def _relabel(image: DataArray, dims: list[str]) -> DataArray:
    """Rename the axes longer than one to `dims`, or return the image as it is if they do
    not fit.
    """
    channels = channel_names(image)
    old = [str(dim) for dim, size in image.sizes.items() if size > 1]
    if channels and ("channel" not in dims or len(old) == 3):
        old.remove("channel")
    if len(old) != len(dims) or set(old) == {"y", "x"}:
        return image
    renamed = dict(zip(old, dims, strict=True))
    if old == dims:
        return image
    fixed = [
        *(SPACE if "affine" in image.attrs else ()),
        *(["channel"] if channels else []),
        "decay",
    ]
    if any(renamed.get(dim, dim) != dim for dim in fixed):
        return image
    image = image.squeeze([dim for dim in dims if image.sizes.get(dim) == 1], drop=True)
    relabelled = as_image(
        image.data,
        [renamed.get(str(dim), str(dim)) for dim in image.dims],
        spacing=image.attrs.get("spacing"),
        unit=image.attrs.get("unit", "pixel"),
        channels=channels or None,
        affine=image.attrs.get("affine"),
    )
    relabelled.attrs = image.attrs | relabelled.attrs | {"unstated": sorted(unstated(image))}
    return relabelled


def _describe_unlabelled_axes(image: DataArray) -> str:
    long = {str(dim): size for dim, size in image.sizes.items() if size > 1}
    letters = {dim: letter for letter, dim in DIMS.items()}
    pattern = "".join(letters.get(dim, "?") for dim in long)
    if "?" not in pattern:
        return f"Its axes are {listed(image.dims)}. Give an image that has both y and x."
    free = [letter for letter in "zct" if letter not in pattern]
    example = pattern
    for letter in free:
        example = example.replace("?", letter, 1)
    return (
        f"It does not say what each axis is: '{pattern}', of sizes {listed(long.values())}. "
        f'Set `axes` with z, c (channel) or t (time) for each ?, such as axes = "{example}".'
    )
