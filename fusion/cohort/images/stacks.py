"""Carries a file of very many bands to its modality whole, while all else sees one image."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.axes import channel_names, split_channels, standardise, unstated
from fusion.cohort.images.foreground.canvas import CANVAS
from fusion.errors import InputError
from fusion.interfaces import as_image
from fusion.interfaces.imaging.band_names import axis_in_names

if TYPE_CHECKING:
    from xarray import DataArray

STACK = "stack"
"""The attribute of an overview that holds the pixels and the names of its bands."""
FEW_SPECTRA = 5
"""About this many spectra are enough to describe every pixel of a stack."""
CLEARLY = 1.25
"""An axis holds the bands if those spectra leave an error this many times lower along it."""


def as_stack(image: DataArray, dims: list[str] | None) -> DataArray:
    """Standardise an image whose one axis besides y and x holds bands, whatever it is called."""
    if dims and len(dims) == 3:
        dims = [dim if dim in ("y", "x") else "channel" for dim in dims]
    if not dims and image.ndim == 3 and str(image.dims[0]).startswith("unknown"):
        dims = _axes_by_content(image)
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


def _axes_by_content(image: DataArray) -> list[str] | None:
    """Tell from its values whether an array has its bands first or last, if that is clear.

    A few spectra explain all pixels, whereas a few rows do not explain all rows.
    """
    first, middle, last = image.shape
    has_pages = "y" in image.dims  # The pages of a TIFF are rows only if it was saved as (y, x, c).
    if min(first, last) < 2 * FEW_SPECTRA or (has_pages and not first == middle != last):
        return None
    pixels = np.asarray(image[:, :: middle // 32 + 1].values, np.float32)
    if_first, if_last = (_unexplained(np.moveaxis(pixels, at, -1)) for at in (0, 2))
    if CLEARLY * if_last < if_first:
        return ["y", "x", "channel"]
    return ["channel", "y", "x"] if CLEARLY * if_first < if_last else None


def _unexplained(pixels: NDArray[np.float32]) -> float:
    """Return the typical error of describing the last axis by a few curves. Spikes do not count."""
    rows = np.nan_to_num(pixels.reshape(-1, pixels.shape[-1]), posinf=0, neginf=0)
    rows = rows[:: len(rows) // 2000 + 1, :: rows.shape[1] // 300 + 1].astype(float)
    rows = np.clip(rows, *np.quantile(rows, [0.002, 0.998]))
    curves = np.linalg.eigh(rows.T @ rows)[1][:, -FEW_SPECTRA:]
    error = np.abs(rows - rows @ curves @ curves.T).mean()
    return float(error / np.sqrt(1 - FEW_SPECTRA / rows.shape[1]) + 1e-5 * np.abs(rows).mean())


def _describe_bands(stack: DataArray) -> dict[str, str | float]:
    """Return what the checks of the acquisition compare of a stack's bands."""
    found: dict[str, str | float] = {"number of bands": str(stack.sizes["channel"])}
    if (axis := axis_in_names(channel_names(stack))) is not None:
        found |= {"lowest band": float(axis.min()), "highest band": float(axis.max())}
    return found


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
    scanner = {**stack.attrs.get("scanner", {}), **_describe_bands(stack)}
    return first.copy(deep=False, data=mean).assign_attrs(attrs, scanner=scanner)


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
