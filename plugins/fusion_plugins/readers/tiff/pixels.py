"""Reads the pixels of a TIFF series, lazily if they are many and can be read in parts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import check_size
from fusion_plugins.readers.lazy import LARGE_VALUES, is_large, lazily
from fusion_plugins.readers.tiff.values import needs_libtiff

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffFrame, TiffPage, TiffPageSeries


def pixels_of(file: TiffFile, series: TiffPageSeries) -> Any:
    page, axes = series.keyframe, series.axes
    if not page.is_tiled:
        check_size(series.shape)
    _check_complete(series)
    if needs_libtiff(page):
        return _through_libtiff(series)
    if {"Y", "X"} <= set(axes) and is_large(series.shape, axes):
        if series.dataoffset is not None and series.transform is None:
            dtype = series.dtype.newbyteorder(file.byteorder)
            raw = _Raw(page.parent.filehandle.path, series.dataoffset, series.shape, dtype)
            rest = series.shape[axes.index("X") + 1 :]
            return lazily(raw, (1,) * (len(axes) - len(rest)) + rest, axes)
        if math.prod(page.chunks) <= LARGE_VALUES:
            import zarr

            from fusion_plugins.readers.tiff.store import TileStore

            # The store opens the file again whenever it reads.
            store = TileStore(series.aszarr(level=0, maxworkers=1))
            stored = zarr.open_array(store, mode="r")
            return lazily(stored, stored.chunks, axes)
    check_size(series.shape)
    return series.asarray(maxworkers=1)


def check_ending(file: TiffFile) -> None:
    """Refuse a file that ends within any of its images, whichever of them is wanted."""
    # The pixels of a stack often come first, and the directories of its pages last.
    if file.series[0].kind in ("imagej", "shaped", "generic", "uniform"):
        _check_page(file.pages.get(len(file.pages) - 1))
    for series in file.series:
        for level in series.levels:
            if level.dataoffset is None and (last := level[len(level) - 1]) is not None:
                _check_page(last)


def _check_complete(series: TiffPageSeries) -> None:
    """Refuse a series with missing pixels, which tifffile would fill with 0, and JPEG with grey."""
    if series.dataoffset is not None:
        if series.dataoffset + series.nbytes > series.keyframe.parent.filehandle.size:
            raise ValueError("it ends within its pixels")
        return
    for page in series:
        if page is None:
            raise ValueError("planes are missing")
        _check_page(page)


def _check_page(page: TiffPage | TiffFrame) -> None:
    ends = [
        start + count for start, count in zip(page.dataoffsets, page.databytecounts, strict=False)
    ]
    if ends and page.keyframe is not None and page.keyframe.is_final:
        # Some writers overstate the length of an uncompressed strip.
        ends = [page.dataoffsets[0] + page.keyframe.nbytes]
    if not ends or max(ends) > page.parent.filehandle.size:
        raise ValueError("tiles or strips are missing")


def _through_libtiff(series: TiffPageSeries) -> NDArray[Any]:
    from imagecodecs import tiff_decode

    check_size(series.shape)
    first = series.keyframe
    if first.planarconfig != 1 or first.is_subifd or first.tags.valueof("Orientation", 1) != 1:
        raise NotImplementedError("subsampled YCbCr in planes, in a pyramid or turned")
    data = Path(first.parent.filehandle.path).read_bytes()
    pages = [
        tiff_decode(data, page.index, asrgb=True)[..., :3] for page in series if page is not None
    ]
    return np.reshape(pages, series.shape)


@dataclass(frozen=True)
class _Raw:
    """An array of a file's uncompressed pixels.

    The file is mapped anew for each window, so that the pixels do not stay in memory.
    """

    path: str
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, window: Any) -> NDArray[Any]:
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[window])
