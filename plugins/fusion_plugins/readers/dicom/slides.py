"""Reads whole-slide images, whose frames are the tiles of one plane."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import MICROMETRES, RGB, InputError, as_image, check_size
from fusion_plugins.readers.dicom.files import File
from fusion_plugins.readers.dicom.frames import MEASURES, Frame, frames_of
from fusion_plugins.readers.dicom.series import identify
from fusion_plugins.readers.dicom.values import interpret
from fusion_plugins.readers.lazy import is_large, lazily

if TYPE_CHECKING:
    from xarray import DataArray

NOT_TISSUE = ("LABEL", "OVERVIEW")


def read_slide(files: Sequence[File], level: int = 0) -> DataArray:
    """Return one level of a slide's pyramid, in micrometres. A large one stays compressed."""
    levels = [f for f in files if not any(word in f.text("ImageType") for word in NOT_TISSUE)]
    levels = sorted(levels or files, key=lambda file: -file.tags.TotalPixelMatrixColumns)
    if len({file.tags.TotalPixelMatrixColumns for file in levels}) < len(levels):
        raise InputError(
            "Several of its files hold one level of the slide, as its channels or its parts. "
            "Name one file, or convert the slide to OME-TIFF."
        )
    if level >= len(levels):
        raise InputError(f"It has no level {level}. Choose from 0 to {len(levels) - 1}.")
    file = levels[level]
    if "ConcatenationUID" in file.tags:
        raise InputError(
            "It holds only a part of the slide's tiles. Convert the slide to OME-TIFF."
        )
    tiles = _Tiles(file)
    axes = "CZYX"
    if is_large(tiles.shape, axes):
        pixels = lazily(tiles, (tiles.shape[0], 1, file.tags.Rows, file.tags.Columns), axes)
    else:
        check_size(tiles.shape)
        pixels = tiles[(slice(None),) * len(axes)]
    sizes = dict(zip("yx", tiles.first.spacing, strict=False))
    if step := tiles.first.numbers(MEASURES, "SpacingBetweenSlices"):
        sizes["z"] = abs(step[0])
    is_flat = pixels.shape[1] == 1
    image = as_image(
        pixels[:, 0] if is_flat else pixels,
        ["channel", "y", "x"] if is_flat else ["channel", "z", "y", "x"],
        spacing={dim: size * MICROMETRES["mm"] for dim, size in sizes.items()},
        unit="µm" if sizes else "pixel",
        channels=tiles.channels,
    )
    if not is_flat and not step:
        image.attrs["unstated"] = ["z"]
    identify(image, [tiles.first])
    return image


def locate_tiles(frames: Sequence[Frame]) -> list[tuple[int, float, int, int]]:
    """Return each tile's optical path or segment (from 1), focal plane, row and column."""
    from highdicom.spatial import iter_tiled_full_frame_data

    tags = frames[0].file.tags
    if tags.get("DimensionOrganizationType") == "TILED_FULL":
        tiles = [
            (part or 1, float(plane), row - 1, column - 1)
            for part, plane, column, row, *_ in iter_tiled_full_frame_data(tags)
        ]
        if len(tiles) != len(frames):
            raise ValueError(f"it holds {len(frames)} of its {len(tiles)} tiles")
        return tiles
    paths = [path.OpticalPathIdentifier for path in tags.get("OpticalPathSequence") or ()]
    tiles = []
    for frame in frames:
        place = next(frame.items("PlanePositionSlideSequence"))
        path = frame.text("OpticalPathIdentificationSequence", "OpticalPathIdentifier")
        tiles.append(
            (
                paths.index(path) + 1 if path in paths else 1,
                float(place.get("ZOffsetInSlideCoordinateSystem") or 0),
                place.RowPositionInTotalImagePixelMatrix - 1,
                place.ColumnPositionInTotalImagePixelMatrix - 1,
            )
        )
    if len({(path, row, column) for path, _, row, column in tiles}) == len(tiles):
        # Depths that only follow the focus from tile to tile are one plane.
        return [(path, 0.0, row, column) for path, _, row, column in tiles]
    return tiles


def overlap(
    corner: Sequence[int], tile: Sequence[int], plane: Sequence[int]
) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Return the part of a plane that a tile at `corner` covers, and that part of the tile."""
    low = np.clip(corner, 0, plane)
    high = np.maximum(np.minimum(np.add(corner, tile), plane), low)
    inner = np.maximum(low - corner, 0)
    return tuple(map(slice, low, high)), tuple(map(slice, inner, inner + high - low))


class _Tiles:
    """A (channel, z, y, x) array that decodes only the tiles of the part that is asked for."""

    ndim = 4

    def __init__(self, file: File) -> None:
        from fusion_plugins.readers.dicom.decoding import PixelData

        tags = file.tags
        check_size((file.frame_count,))
        frames = frames_of(file)
        self.first, self._pixels = frames[0], PixelData(file)
        paths, depths, *corners = np.array(locate_tiles(frames)).T
        self._paths, self._corners = paths.astype(int) - 1, np.array(corners, int).T
        self._planes = np.unique(depths, return_inverse=True)[1]
        sample = self._decode(0)
        self.dtype, self._tile = sample.dtype, sample.shape[1:]
        described = tags.get("OpticalPathSequence") or ()
        names = [str(p.get("OpticalPathDescription") or p.OpticalPathIdentifier) for p in described]
        self._is_colour = len(sample) == len(RGB)
        if self._is_colour and self._paths.any():
            raise InputError("It holds several colour scans of the slide. Export one of them.")
        self.channels = list(RGB) if self._is_colour else names or ["1"]
        matrix = tags.TotalPixelMatrixRows, tags.TotalPixelMatrixColumns
        self.shape = (len(self.channels), int(self._planes.max()) + 1, *matrix)

    def __getitem__(self, window: tuple[slice | int, ...]) -> NDArray[Any]:
        """Decode a window, for which Dask gives an increasing slice or an index along each axis."""
        parts = [part if isinstance(part, slice) else slice(part, part + 1) for part in window]
        spans = [range(size)[part] for size, part in zip(self.shape, parts, strict=True)]
        low = [span.start for span in spans[2:]]
        size = [span.stop - span.start for span in spans[2:]]
        # Bright-field scanners leave out the tiles of bare glass, which is white.
        blank = np.iinfo(self.dtype).max if self._is_colour else 0
        pixels = np.full((self.shape[0], len(spans[1]), *size), blank, self.dtype)
        corners = self._corners - low
        touched = np.flatnonzero(((corners < size) & (corners + self._tile > 0)).all(axis=1))
        for (z, plane), index in product(enumerate(spans[1]), touched.tolist()):
            if self._planes[index] == plane:
                tile, path = self._decode(index), self._paths[index]
                (rows, columns), (own_rows, own_columns) = overlap(corners[index], self._tile, size)
                pixels[path : path + len(tile), z, rows, columns] = tile[:, own_rows, own_columns]
        pixels = pixels[parts[0], :, :: spans[2].step, :: spans[3].step]
        return pixels.squeeze(tuple(at for at, part in enumerate(window) if part is not parts[at]))

    def _decode(self, index: int) -> NDArray[Any]:
        """Return a tile as (samples, y, x)."""
        tile = interpret(self._pixels.decode(index)[None], self.first)[0]
        return np.moveaxis(np.atleast_3d(tile), -1, 0)
