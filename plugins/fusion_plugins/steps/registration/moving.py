"""Puts images and masks on another grid."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fusion import Floats, Mask
from fusion_plugins.extractors.preprocessing.pixels import usable

if TYPE_CHECKING:
    from xarray import DataArray


def find_overlap(source: DataArray, grid: DataArray, matrix: Floats) -> Mask:
    """Return which pixels of `grid` have their middles inside `source`."""
    return _move_by_nearest(np.ones(source.shape, bool), grid, matrix, "grid-constant")


def moved_image(image: DataArray, grid: DataArray, matrix: Floats, linear: bool) -> DataArray:
    """Move an image onto `grid`, in its own numeric type. Past its edge, the nearest pixel
    repeats.
    """
    padded = bool(image.attrs.get("padded"))
    if not linear or image.dtype == bool:
        pixels = _move_by_nearest(image.values, grid, matrix, "nearest")
    elif padded:  # Interpolation would spread the padding into the scan.
        filled = _move_linearly(usable(image.values, padded), grid, matrix)
        pixels = filled.astype(image.dtype)
        pixels[_move_by_nearest(np.isnan(image.values), grid, matrix, "nearest")] = np.nan
    else:
        pixels = _move_linearly(image.values, grid, matrix)
    # The attributes that say what the values mean come from the image, not from the grid.
    meaning = {name: image.attrs.get(name, False) for name in ("padded", "is_ratio")}
    meaning["value_unit"] = image.attrs.get("value_unit", "")
    shown = ~image.coords["padding"] if "padding" in image.coords else np.ones(image.shape, bool)
    padding = ~_move_by_nearest(np.asarray(shown), grid, matrix, "grid-constant")
    moved = grid.copy(deep=False, data=pixels).assign_attrs(meaning)
    return moved.assign_coords(padding=(grid.dims, padding))


def _move_linearly(values: NDArray[Any], grid: DataArray, matrix: Floats) -> NDArray[Any]:
    pixels = values.astype(np.result_type(values.dtype, np.float32))
    # Smaller pixels are averaged, since picking among them would turn fine texture into noise.
    shrink = np.linalg.norm(matrix[:-1, :-1], axis=1)
    sigma = np.where(shrink > 1.5, np.sqrt(np.abs(shrink**2 - 1) / 12), 0)
    pixels = ndimage.gaussian_filter(pixels, sigma)
    out = ndimage.affine_transform(pixels, matrix, output_shape=grid.shape, order=1, mode="nearest")
    return out if values.dtype.kind == "f" else np.rint(out).astype(values.dtype)


def moved_mask(mask: DataArray, grid: DataArray, matrix: Floats) -> DataArray:
    """Move a mask and its object numbers onto `grid`."""
    out = grid.copy(deep=False, data=_move_by_nearest(mask.values, grid, matrix, "grid-constant"))
    if "object" in mask.coords:
        numbers = _move_by_nearest(mask.coords["object"].values, grid, matrix, "grid-constant")
        out = out.assign_coords(object=(out.dims, numbers))
    return out


def _move_by_nearest(
    pixels: NDArray[Any], grid: DataArray, matrix: Floats, mode: Any
) -> NDArray[Any]:
    return ndimage.affine_transform(pixels, matrix, output_shape=grid.shape, order=0, mode=mode)
