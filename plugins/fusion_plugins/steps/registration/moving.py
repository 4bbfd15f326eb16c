"""Puts images and masks on another grid."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from fusion import Floats, Mask
from fusion_plugins.imaging.pixels import usable

if TYPE_CHECKING:
    from xarray import DataArray

OF_THE_GRID = frozenset(
    {"affine", "canvas", "exif_orientation", "frame_of_reference", "grid_of", "other_affines"}
    | {"plane", "slice_positions", "slice_thickness", "space", "spacing", "stored_index"}
    | {"unit", "unstated"}
)
"""The attributes that say where pixels lie. The others say what their values mean."""
OF_OLD_PIXELS = frozenset({"decays", "ratio_everywhere", "stack"})
"""The attributes that hold more values for each pixel, and so do not fit another grid."""


@dataclass(frozen=True)
class Placement:
    """Where each pixel of a grid lies in the moving image."""

    matrix: Floats
    """The matrix from the grid's indices to the moving image's."""
    displacement: Floats | None = None
    """What is first added to the indices along y and x, as (2, y, x)."""

    def pull(self, pixels: NDArray[Any], grid: DataArray, order: Any, mode: Any) -> NDArray[Any]:
        """Return the pixels on `grid`, with SciPy's `order` and `mode` of interpolation."""
        if self.displacement is None:
            return ndimage.affine_transform(
                pixels, self.matrix[:-1], output_shape=grid.shape, order=order, mode=mode
            )
        indices = np.indices(grid.shape, float)
        indices[-2:] += self.displacement.reshape(2, *grid.shape)
        places = self.matrix[:-1, :-1] @ indices.reshape(grid.ndim, -1) + self.matrix[:-1, -1:]
        return ndimage.map_coordinates(pixels, places, order=order, mode=mode).reshape(grid.shape)


def find_overlap(source: DataArray, grid: DataArray, placement: Placement) -> Mask:
    """Return which pixels of `grid` have their middles inside `source`."""
    return placement.pull(np.ones(source.shape, bool), grid, 0, "grid-constant")


def moved_image(image: DataArray, grid: DataArray, placement: Placement, linear: bool) -> DataArray:
    """Move an image onto `grid`, in its own numeric type. Past its edge, the nearest pixel
    repeats.
    """
    padded = bool(image.attrs.get("padded"))
    if not linear or image.dtype == bool:
        pixels = placement.pull(image.values, grid, 0, "nearest")
    elif padded:  # Interpolation would spread the padding into the scan.
        filled = _move_linearly(usable(image.values, padded), grid, placement)
        pixels = filled.astype(image.dtype)
        pixels[placement.pull(np.isnan(image.values), grid, 0, "nearest")] = np.nan
    else:
        pixels = _move_linearly(image.values, grid, placement)
    shown = ~image.coords["padding"] if "padding" in image.coords else np.ones(image.shape, bool)
    padding = ~placement.pull(np.asarray(shown), grid, 0, "grid-constant")
    return _wrap(pixels, image, grid, placement).assign_coords(padding=(grid.dims, padding))


def _move_linearly(values: NDArray[Any], grid: DataArray, placement: Placement) -> NDArray[Any]:
    pixels = values.astype(np.result_type(values.dtype, np.float32))
    # Smaller pixels are averaged, since picking among them would turn fine texture into noise.
    shrink = np.linalg.norm(placement.matrix[:-1, :-1], axis=1)
    sigma = np.where(shrink > 1.5, np.sqrt(np.abs(shrink**2 - 1) / 12), 0)
    pixels = ndimage.gaussian_filter(pixels, sigma)
    out = placement.pull(pixels, grid, 1, "nearest")
    return out if values.dtype.kind == "f" else np.rint(out).astype(values.dtype)


def moved_mask(mask: DataArray, grid: DataArray, placement: Placement) -> DataArray:
    """Move a mask and its object numbers onto `grid`."""
    return _wrap(placement.pull(mask.values, grid, 0, "grid-constant"), mask, grid, placement)


def _wrap(
    pixels: NDArray[Any], source: DataArray, grid: DataArray, placement: Placement
) -> DataArray:
    """Return pixels that lie where those of `grid` do, and mean what those of `source` mean."""
    moved = grid.copy(deep=False, data=pixels).drop_vars("object", errors="ignore")
    if "object" in source.coords:
        numbers = placement.pull(source.coords["object"].values, grid, 0, "grid-constant")
        moved = moved.assign_coords(object=(grid.dims, numbers))
    meaning = source.attrs.keys() - OF_THE_GRID - OF_OLD_PIXELS
    moved.attrs = {name: value for name, value in grid.attrs.items() if name in OF_THE_GRID}
    return moved.assign_attrs({name: source.attrs[name] for name in sorted(meaning)})
