"""A TIFF series' pixels: lazily where they are many, and can be read in parts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import check_size
from fusion_plugins.readers.lazy import LARGE_VALUES, is_large, lazily

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPageSeries


def pixels_of(file: TiffFile, series: TiffPageSeries) -> Any:
    page, axes = series.keyframe, series.axes
    if not page.is_tiled:
        check_size(series.shape)
    if {"Y", "X"} <= set(axes) and is_large(series.shape, axes):
        _check_complete(series)
        if series.dataoffset is not None and series.transform is None:
            dtype = series.dtype.newbyteorder(file.byteorder)
            raw = _Raw(page.parent.filehandle.path, series.dataoffset, series.shape, dtype)
            rest = series.shape[axes.index("X") + 1 :]
            return lazily(raw, (1,) * (len(axes) - len(rest)) + rest, axes)
        if math.prod(page.chunks) <= LARGE_VALUES:
            import zarr

            # The store opens the file again whenever it reads.
            store = series.aszarr(level=0, maxworkers=1)
            stored = zarr.open_array(store, mode="r", zarr_format=2)
            return lazily(stored, stored.chunks, axes)
    check_size(series.shape)
    return series.asarray(maxworkers=1)


def _check_complete(series: TiffPageSeries) -> None:
    """The store would fill what is missing with zeros."""
    for page in [series.keyframe] if series.dataoffset is not None else series:
        if page is None:
            raise ValueError("planes are missing")
        ends = np.add(page.dataoffsets, page.databytecounts)
        if ends.max(initial=0) > page.parent.filehandle.size or not len(ends):
            raise ValueError("tiles or strips are missing")


@dataclass(frozen=True)
class _Raw:
    """Uncompressed pixels. Mapping them anew for each window keeps them from staying in memory."""

    path: str
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, window: Any) -> NDArray[Any]:
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[window])
