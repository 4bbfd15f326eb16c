"""Reads lazy images, whose pixels are a Dask array, a window at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from fusion.interfaces import check_size

if TYPE_CHECKING:
    from xarray import DataArray

Window = tuple[slice, slice]
"""The slices of a window along y and x."""

WINDOW_VALUES = 2**23
"""The number of values in a window, over all its channels and slices."""


def is_lazy(image: DataArray) -> bool:
    return hasattr(image.data, "dask")


def whole(image: DataArray) -> DataArray:
    """Return the image with its pixels in memory."""
    if not is_lazy(image):
        return image
    check_size(image.shape)
    pixels = np.empty(image.shape, image.dtype)
    image.data.store(pixels, lock=False, scheduler="synchronous")
    # The only lazy coordinate is a mask's object numbers.
    objects = {
        name: whole(c.reset_coords(drop=True)) for name, c in image.coords.items() if c.ndim > 1
    }
    return image.copy(deep=False, data=pixels).assign_coords(objects)


def pack_mask(mask: DataArray) -> DataArray:
    """Compress a large mask that had to be read whole, and return it as a lazy image."""
    if is_lazy(mask) or mask.ndim != 2 or mask.size <= WINDOW_VALUES:
        return mask
    import zarr
    from dask.array.core import from_zarr

    side = math.isqrt(WINDOW_VALUES) // 4
    stored = zarr.create_array({}, shape=mask.shape, dtype=mask.dtype, chunks=(side, side))
    stored[...] = mask.values
    return mask.copy(deep=False, data=from_zarr(stored, name=False))  # type: ignore[no-untyped-call]


def cut(image: DataArray, window: Window) -> DataArray:
    return whole(image.isel(y=window[0], x=window[1]))


def window_shape(images: Sequence[DataArray]) -> tuple[int, int]:
    """Return the height and width of a window.

    It is square, unless a file is stored in strips, which are read from end to end.
    """
    # An image that is just being opened may still have its colours last.
    depth = sum(image.size // (image.sizes["y"] * image.sizes["x"]) for image in images)
    area = max(WINDOW_VALUES // depth, 1)
    strips = [max(image.chunksizes["x"]) for image in images if is_lazy(image)]
    width = max([math.isqrt(area), *strips])
    return max(area // width, 1), width


def windows(image: DataArray) -> Iterator[Window]:
    """Yield windows that cover the image without overlapping."""
    height, width = window_shape([image])
    for top in range(0, image.sizes["y"], height):
        for left in range(0, image.sizes["x"], width):
            yield slice(top, top + height), slice(left, left + width)


def pieces(image: DataArray) -> Iterator[DataArray]:
    """Iterate over a lazy image window by window, or over any other image in one piece."""
    return (cut(image, each) for each in windows(image)) if is_lazy(image) else iter([image])
