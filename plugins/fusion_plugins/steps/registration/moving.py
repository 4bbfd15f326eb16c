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


def reached(source: DataArray, grid: DataArray, matrix: Floats) -> Mask:
    """The pixels of `grid` whose middles lie in `source`."""
    return _nearest(np.ones(source.shape, bool), grid, matrix, "grid-constant")


def moved_image(image: DataArray, grid: DataArray, matrix: Floats, linear: bool) -> DataArray:
    """In its own numeric type. Beyond its edge, the nearest pixel repeats."""
    padded = bool(image.attrs.get("padded"))
    if not linear or image.dtype == bool:
        pixels = _nearest(image.values, grid, matrix, "nearest")
    elif padded:  # Interpolation would spread the padding into the scan.
        filled = _interpolated(usable(image.values, padded), grid, matrix)
        pixels = filled.astype(image.dtype)
        pixels[_nearest(np.isnan(image.values), grid, matrix, "nearest")] = np.nan
    else:
        pixels = _interpolated(image.values, grid, matrix)
    # What the values mean stays the image's own.
    meaning = {name: image.attrs.get(name, False) for name in ("padded", "is_ratio")}
    return grid.copy(deep=False, data=pixels).assign_attrs(meaning)


def _interpolated(values: NDArray[Any], grid: DataArray, matrix: Floats) -> NDArray[Any]:
    pixels = values.astype(np.result_type(values.dtype, np.float32))
    # Smaller pixels are averaged, since picking among them would turn fine texture into noise.
    shrink = np.linalg.norm(matrix[:-1, :-1], axis=1)
    sigma = np.where(shrink > 1.5, np.sqrt(np.abs(shrink**2 - 1) / 12), 0)
    pixels = ndimage.gaussian_filter(pixels, sigma)
    out = ndimage.affine_transform(pixels, matrix, output_shape=grid.shape, order=1, mode="nearest")
    return out if values.dtype.kind == "f" else np.rint(out).astype(values.dtype)


def moved_mask(mask: DataArray, grid: DataArray, matrix: Floats) -> DataArray:
    """With its object numbers."""
    out = grid.copy(deep=False, data=_nearest(mask.values, grid, matrix, "grid-constant"))
    if "object" in mask.coords:
        numbers = _nearest(mask.coords["object"].values, grid, matrix, "grid-constant")
        out = out.assign_coords(object=(out.dims, numbers))
    return out


def _nearest(pixels: NDArray[Any], grid: DataArray, matrix: Floats, mode: Any) -> NDArray[Any]:
    return ndimage.affine_transform(pixels, matrix, output_shape=grid.shape, order=0, mode=mode)
