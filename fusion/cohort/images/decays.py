"""Carries a stack of decays to its modality, while all else sees the image of its photon counts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.axes import DECAYS, channel_names, standardise, unstated
from fusion.cohort.images.foreground.canvas import CANVAS
from fusion.errors import InputError
from fusion.interfaces import as_image

if TYPE_CHECKING:
    from xarray import DataArray

FEWEST_BINS = 8


def as_decays(image: DataArray, dims: list[str] | None) -> DataArray:
    """Standardise an image, and call its time bins `decay`, whatever the file calls them."""
    if "decay" in image.dims:
        return standardise(image, dims)
    image = image.squeeze([dim for dim, size in image.sizes.items() if size == 1][: image.ndim - 2])
    is_given = dims is not None and len(dims) == image.ndim
    names = list(dims if dims and is_given else map(str, image.dims))
    sizes = dict(zip(names, image.shape, strict=True))
    others = [dim for dim in names if dim not in ("y", "x") and sizes[dim] >= FEWEST_BINS]
    if not is_given and image.ndim == 3 and "time" not in names:
        is_last = _has_bins_last(image.values)
        if is_last or others:
            names = ["y", "x", "decay"] if is_last else ["decay", "y", "x"]
    elif others and "decay" not in names:
        chosen = "time" if "time" in others else max(others, key=sizes.__getitem__)
        names[names.index(chosen)] = "decay"
    if "decay" not in names:
        return standardise(image, dims)
    renamed = as_image(
        image.data,
        names,
        spacing=image.attrs.get("spacing"),
        channels=channel_names(image) if "channel" in names and channel_names(image) else None,
    )
    attrs = {"spacing": renamed.attrs["spacing"], "unstated": sorted(unstated(image))}
    return standardise(renamed.assign_attrs(image.attrs | attrs), None)


def photons_of(image: DataArray) -> DataArray:
    """Return the sum over `decay`, which carries the decays along. Other images stay the same."""
    if "decay" not in image.dims or "time" in image.dims:
        return image
    pixels, axis = image.values, image.dims.index("decay")
    narrow = pixels.dtype.kind in "ub" and pixels.dtype.itemsize <= 2
    counts = pixels.sum(axis, dtype=np.uint32 if narrow else None)
    if counts.dtype.kind == "u":  # One type for all files, however their bins were stored.
        counts = counts.clip(max=2**32 - 1).astype(np.uint32, copy=False)
    first = image.isel(decay=0, drop=True).copy(deep=False, data=counts)
    stacks = tuple(pixels) if "channel" in image.dims else (pixels,)
    return first.assign_attrs({DECAYS: stacks})


def decays_of(band: DataArray) -> DataArray:
    """Return the decays that a band carries, cropped as it is. Other bands stay the same.

    The band itself, which a correction may have changed, becomes their coordinate `photons`.
    """
    if DECAYS not in band.attrs:
        return band
    attrs = dict(band.attrs)
    (pixels,) = attrs.pop(DECAYS)
    if pixels.shape[1:] != band.shape:
        pixels = pixels[(..., *attrs[CANVAS][1])]
    stack = as_image(pixels, ["decay", *map(str, band.dims)], spacing=attrs.get("spacing"))
    return stack.assign_attrs(attrs).assign_coords(photons=(band.dims, band.values))


def without_decays(band: DataArray) -> DataArray:
    """Return a band without the decays that it may carry."""
    if DECAYS not in band.attrs:
        return band
    band = band.copy(deep=False)
    band.attrs.pop(DECAYS, None)
    return band


def _has_bins_last(pixels: NDArray[Any]) -> bool:
    """Tell whether the decay runs along the last of three axes, and not along the first."""
    first, last = (_decay_score(pixels.sum(axes, dtype=float)) for axes in ((1, 2), (0, 1)))
    if min(first, last) <= 0.25 * max(first, last, 0) and max(first, last) > 0.5:
        return last > first
    bins, rows, columns = pixels.shape
    if (bins == rows) != (rows == columns):  # Most fields are square.
        return bool(bins == rows and columns >= FEWEST_BINS)
    if max(first, last) <= 0:
        return False
    raise InputError(
        f"It does not say which of its axes, of sizes {bins} x {rows} x {columns}, is the decay. "
        'Set `axes` with h for that axis: axes = "hyx" or axes = "yxh".'
    )


def _decay_score(profile: NDArray[np.float64]) -> float:
    """Score a profile as a decay, which has much contrast, rises quickly and falls slowly."""
    steps = profile - np.roll(profile, 1)
    if len(profile) < FEWEST_BINS or not (steps.any() and profile.mean() > 0):
        return 0
    return float(np.mean(steps**3) / np.mean(steps**2) ** 1.5 * profile.std() / profile.mean())
