"""Turns the regions of segmentations and structure sets into a mask on an image's grid."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Mask

if TYPE_CHECKING:
    from xarray import DataArray


def number_objects(regions: Iterable[tuple[int, Mask]], shape: tuple[int, ...]) -> NDArray[Any]:
    """Return an array of the regions' numbers. Where two overlap, the smaller keeps the pixels."""
    pixels = {number: np.flatnonzero(inside) for number, inside in regions}
    objects = np.zeros(shape, np.min_scalar_type(max(pixels)))
    for number in sorted(pixels, key=lambda number: -len(pixels[number])):
        objects.ravel()[pixels[number]] = number
    return objects


def as_mask(region: NDArray[Any], image: DataArray) -> DataArray:
    """Wrap booleans, or the numbers of objects, as a mask of `image`."""
    if region.dtype == bool:
        return image.copy(deep=False, data=region)
    return image.copy(deep=False, data=region != 0).assign_coords(object=(image.dims, region))


def acquired_slices(image: DataArray) -> Floats:
    """Return the z index of each slice that the scanner wrote, in rising order.

    They are whole numbers, unless the series had several slice steps and was resampled.
    """
    if "slice_positions" not in image.attrs:
        return np.arange(image.sizes.get("z", 1), dtype=float)
    to_z = np.linalg.inv(image.attrs["affine"])[0]
    return np.sort(image.attrs["slice_positions"] @ to_z[:3] + to_z[3])
