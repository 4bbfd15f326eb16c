"""Reads a dark frame or a flat field, and finds the part of it that belongs to a band."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import InputError, read_image
from fusion_plugins.steps.corrections.bands import in_words

if TYPE_CHECKING:
    from xarray import DataArray


def check_reference(path: Path, axes: str | None) -> None:
    """Raise a `ValueError` if the file cannot be read, so that this is said only once."""
    try:
        _read(path, axes)
    except InputError as error:
        raise ValueError(str(error)) from None


def reference_for(band: DataArray, name: str, path: Path, axes: str | None) -> NDArray[Any]:
    """Return the (y, x) plane of a reference image that belongs to a band."""
    planes = _read(path, axes)
    plane = next(iter(planes.values())) if len(planes) == 1 else _matching(planes, band, name, path)
    shape = _frame_of(band)[0]
    if plane.shape not in (shape, band.shape[-2:]):
        raise InputError(
            f"{path.name} has {in_words(plane.shape)} pixels, and {name} has {in_words(shape)}. "
            "Give a reference that was taken with the same field of view and binning, or limit "
            "the step to other channels with `for`."
        )
    return plane


def on_band(plane: NDArray[Any] | float, band: DataArray) -> NDArray[Any] | float:
    """Cut a reference as the band was cut from its file."""
    if isinstance(plane, np.ndarray) and plane.shape != band.shape[-2:]:
        return plane[_frame_of(band)[1]]
    return plane


def _frame_of(band: DataArray) -> tuple[tuple[int, ...], tuple[slice, ...]]:
    """Return the height and width of a band's file, and the part of it that the band holds.

    They differ if padding was cut off the file.
    """
    shape, box = band.attrs.get("canvas", (band.shape, np.s_[:, :]))
    return tuple(shape[-2:]), tuple(box[-2:])


def _matching(
    planes: dict[str, NDArray[Any]], band: DataArray, name: str, path: Path
) -> NDArray[Any]:
    """Match channels by name, or by position if one of the two files does not name them."""
    channel, position, count = band.attrs.get("channel_in_file", ("", 0, 0))
    names = [each.casefold() for each in (channel, name, *band.attrs.get("aliases", ()))]
    named = {label.casefold(): plane for label, plane in planes.items() if not label.isdecimal()}
    if (found := next((named[each] for each in names if each in named), None)) is not None:
        return found
    if count == len(planes) and (channel.isdecimal() or not named):
        return list(planes.values())[int(position)]
    raise InputError(
        f"{path.name} has the channels {', '.join(planes)}, and none of them matches {name}. Give "
        "a reference with the images' channels, or one step for each channel with `for`."
    )


def _read(path: Path, axes: str | None) -> dict[str, NDArray[Any]]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    stat = path.stat()
    return _read_once(path.absolute(), axes, (stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size))


@lru_cache(maxsize=8)
def _read_once(path: Path, axes: str | None, _: tuple[int, ...]) -> dict[str, NDArray[Any]]:
    """Return each channel's plane by its name or number. A stack of frames is averaged."""
    image = read_image(path, axes=axes)
    image = image if "channel" in image.dims else image.expand_dims("channel")
    pixels = image.transpose("channel", ...).values
    planes = pixels.reshape(len(pixels), -1, *pixels.shape[-2:]).mean(axis=1, dtype=float)
    names = list(map(str, image.coords["channel"].values)) if "channel" in image.coords else []
    if len(set(names)) < len(planes):
        names = [str(number + 1) for number in range(len(planes))]
    return dict(zip(names, planes, strict=True))
