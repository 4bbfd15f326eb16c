"""Gives czifile 2019, the last release for Python 3.11, the scenes that later releases have.

Its own `asarray` spreads all scenes over one canvas, and cannot decode Zstandard.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import InputError

PLAIN, JPEG_XR, ZSTD, ZSTD_WITH_HEADER = 0, 4, 5, 6


@dataclass(frozen=True)
class Scene:
    """One scene of a file. Axes of length one are left out, and S is the axis of the colours."""

    directory_entries: list[Any]

    @cached_property
    def _box(self) -> tuple[NDArray[Any], list[int]]:
        starts = np.array([tile.start for tile in self.directory_entries])
        stops = starts + [tile.shape for tile in self.directory_entries]
        return starts - starts.min(axis=0), (stops.max(axis=0) - starts.min(axis=0)).tolist()

    @property
    def dims(self) -> list[str]:
        codes = self.directory_entries[0].axes.replace("0", "S")
        return [code for code, size in zip(codes, self._box[1], strict=True) if size > 1]

    @property
    def shape(self) -> list[int]:
        return [size for size in self._box[1] if size > 1]

    def asarray(self, maxworkers: int) -> NDArray[Any]:
        starts, shape = self._box
        pixels = np.zeros(
            shape, np.result_type(*{np.dtype(t.dtype).base for t in self.directory_entries})
        )
        for tile, start in zip(self.directory_entries, starts.tolist(), strict=True):
            box = (slice(at, at + size) for at, size in zip(start, tile.shape, strict=True))
            pixels[tuple(box)] = _decode(tile)
        return pixels.reshape(self.shape)


def scenes(file: Any) -> dict[int, Scene]:
    """Return the file's scenes by their index, without the coarser levels of a pyramid."""
    found: dict[int, list[Any]] = {}
    for tile in sorted(file.subblock_directory, key=lambda tile: tile.mosaic_index or 0):
        if tile.file_part:
            raise InputError("Its planes are spread over several files. Save it as one.")
        # PALM images are stored finer than their stated size.
        if tile.pyramid_type == 0 and tile.stored_shape >= tile.shape:
            index = tile.start[tile.axes.index("S")] if "S" in tile.axes else 0
            found.setdefault(index, []).append(tile)
    return {index: Scene(found[index]) for index in sorted(found)}


def _decode(tile: Any) -> Any:
    from imagecodecs import zstd_decode

    if tile.compression in (PLAIN, JPEG_XR):
        return tile.data_segment().data()
    if tile.compression not in (ZSTD, ZSTD_WITH_HEADER):
        raise InputError(
            f"Its compression ({tile.compression}) cannot be read on Python 3.11. "
            "Use a later Python, or save it uncompressed."
        )
    data, dtype = tile.data_segment().data(raw=True), np.dtype(tile.dtype).base
    header = data[: data[0]] if tile.compression == ZSTD_WITH_HEADER else b""
    raw = np.frombuffer(zstd_decode(data[len(header) :]), np.uint8)
    if header[1:3] == b"\1\1" and dtype.itemsize == 2:
        raw = np.stack(np.split(raw, 2), axis=1)  # All low bytes precede all high bytes.
    # Colours are stored as blue, green, red and perhaps alpha.
    pixels = raw.view(dtype).reshape(tile.shape)
    return pixels if tile.shape[-1] == 1 else pixels[..., [2, 1, 0, 3][: tile.shape[-1]]]
