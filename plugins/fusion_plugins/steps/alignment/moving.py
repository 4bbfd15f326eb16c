"""Puts images and masks on another grid."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fusion import Floats, Mask

if TYPE_CHECKING:
    from xarray import DataArray


def reached(source: DataArray, grid: DataArray, matrix: Floats) -> Mask:
    """The pixels of `grid` whose middles lie in `source`."""
    return _nearest(np.ones(source.shape, bool), grid, matrix, "grid-constant")


def moved_image(image: DataArray, grid: DataArray, matrix: Floats, linear: bool) -> DataArray:
    """In its own numeric type. Beyond its edge, the nearest pixel repeats."""
    if not linear or image.dtype == bool:
        return grid.copy(deep=False, data=_nearest(image.values, grid, matrix, "nearest"))
    pixels = image.values.astype(np.result_type(image.dtype, np.float32))
    # Smaller pixels are averaged, since picking among them would turn fine texture into noise.
    shrink = np.linalg.norm(matrix[:-1, :-1], axis=1)
    sigma = np.where(shrink > 1.5, np.sqrt(np.abs(shrink**2 - 1) / 12), 0)
    pixels = ndimage.gaussian_filter(pixels, sigma)
    out = ndimage.affine_transform(pixels, matrix, output_shape=grid.shape, order=1, mode="nearest")
    out = out if image.dtype.kind == "f" else np.rint(out).astype(image.dtype)
    return grid.copy(deep=False, data=out)


def moved_mask(mask: DataArray, grid: DataArray, matrix: Floats) -> DataArray:
    """With its object numbers."""
    out = grid.copy(deep=False, data=_nearest(mask.values, grid, matrix, "grid-constant"))
    if "object" in mask.coords:
        numbers = _nearest(mask.coords["object"].values, grid, matrix, "grid-constant")
        out = out.assign_coords(object=(out.dims, numbers))
    return out


def _nearest(pixels: NDArray[Any], grid: DataArray, matrix: Floats, mode: Any) -> NDArray[Any]:
    return ndimage.affine_transform(pixels, matrix, output_shape=grid.shape, order=0, mode=mode)
