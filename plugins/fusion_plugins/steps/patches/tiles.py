"""Cuts a region into a grid of patches."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from fusion import InputError, LaysOutPatches, Mask, Patch, Sample, Step, check_table
from fusion_plugins.imaging.grids import channels_by_grid

if TYPE_CHECKING:
    from xarray import DataArray

DEFAULT_COUNT = 3
ROWS_AT_ONCE = 1024
"""The number of a mask's rows that are read at once, since it may be too large for memory."""


class Tiles(Step, LaysOutPatches):
    """Lay tiles side by side over the mask's bounding box, starting at its first corner.

    Partial tiles at the far edges are dropped. A patch is named for its first pixel, as in
    `y32_x64`. Channels on one grid share their tiles: the box spans all their masks, and a tile
    is kept when any one mask covers it. If no tile is kept, the box is the only patch.
    """

    threadsafe = True

    size: (
        PositiveInt | Annotated[tuple[PositiveInt, ...], Field(min_length=2, max_length=3)] | None
    ) = None
    """A tile's side in pixels, or [y, x], or [z, y, x]. Without z, tiles span a volume's depth."""
    count: PositiveInt | None = None
    """The number of tiles along each of y and x, instead of `size`. With neither, it is 3."""
    cover: float = Field(default=0.5, ge=0, le=1)
    """The least share of a tile that lies inside the mask. Empty tiles are always dropped."""

    @model_validator(mode="after")
    def _size_or_count(self) -> Self:
        if self.size is not None and self.count is not None:
            raise ValueError("give size or count, not both")
        return self

    def implied(self) -> Mapping[str, int]:
        return {} if self.size or self.count else {"count": DEFAULT_COUNT}

    def apply(self, sample: Sample) -> Sample:
        patches = dict(sample.patches)
        for channels in channels_by_grid(sample):
            image = sample.images[channels[0]]
            if isinstance(self.size, tuple) and len(self.size) > image.ndim:
                raise InputError(
                    f"The tile size {list(self.size)} has three axes, but channel '{channels[0]}' "
                    f"of sample '{sample.name}' has two. Give one number, or [y, x]."
                )
            masks = [sample.masks[name].data for name in channels if name in sample.masks]
            distinct = list({id(mask): mask for mask in masks}.values())
            if boxes := self._boxes(image.shape, distinct if len(masks) == len(channels) else []):
                tiles = tuple(Patch(_name(image, box), box) for box in boxes)
                patches.update(dict.fromkeys(channels, tiles))
        return replace(sample, patches=patches)

    def _boxes(self, shape: Sequence[int], masks: Sequence[Any]) -> list[tuple[slice, ...]]:
        """Return the box of each tile to keep. With no `masks`, the tiles cover the whole image."""
        bounds = _bounds(shape, masks) if masks else tuple(slice(0, size) for size in shape)
        if bounds is None:
            return []
        sizes = (self.size, self.size) if isinstance(self.size, int) else self.size or (None, None)
        cut = len(sizes)
        counts = list(map(self._count, bounds[-cut:], sizes))
        check_table(math.prod(counts), 1)
        spans = [[whole] for whole in bounds[:-cut]] + list(map(_cut, bounds[-cut:], sizes, counts))
        boxes = list(product(*spans))
        if masks:
            kept = {at for mask in masks for at, tile in _tiles(mask, boxes) if self._covers(tile)}
            boxes = [boxes[at] for at in sorted(kept)]
        return boxes or [bounds]

    def _count(self, whole: slice, size: int | None) -> int:
        return (whole.stop - whole.start) // size if size else self.count or DEFAULT_COUNT

    def _covers(self, tile: Mask) -> bool:
        inside = int(np.count_nonzero(tile))
        return inside > 0 and inside / tile.size >= self.cover


def _cut(whole: slice, size: int | None, count: int) -> list[slice]:
    size = size or (whole.stop - whole.start) // count
    return [slice(whole.start + i * size, whole.start + (i + 1) * size) for i in range(count)]


def _bounds(shape: Sequence[int], masks: Sequence[Any]) -> tuple[slice, ...] | None:
    """Return the bounding box of all the masks, or None if all are empty."""
    used = [np.zeros(size, bool) for size in shape]
    axes = range(len(shape))
    for mask, top in product(masks, range(0, shape[-2], ROWS_AT_ONCE)):
        rows = slice(top, top + ROWS_AT_ONCE)
        band = _band(mask, rows)
        for axis in axes:
            place = rows if axis == axes[-2] else slice(None)
            used[axis][place] |= band.any(axis=tuple(set(axes) - {axis}))
    places = [np.flatnonzero(each) for each in used]
    return tuple(slice(int(at[0]), int(at[-1]) + 1) for at in places) if places[0].size else None


def _tiles(mask: Any, boxes: Sequence[tuple[slice, ...]]) -> Iterator[tuple[int, Mask]]:
    """Yield each box's position in the list, with the part of the mask inside it."""
    by_row = sorted(enumerate(boxes), key=lambda each: each[1][-2].start)
    for _, group in groupby(by_row, lambda each: each[1][-2].start // ROWS_AT_ONCE):
        near = list(group)
        top = near[0][1][-2].start
        band = _band(mask, slice(top, near[-1][1][-2].stop))
        for at, (*depth, y, x) in near:
            yield at, band[(*depth, slice(y.start - top, y.stop - top), x)]


def _band(mask: Any, rows: slice) -> Mask:
    band = mask[..., rows, :]
    return np.asarray(
        band.compute(scheduler="synchronous") if hasattr(band, "dask") else band, bool
    )


def _name(image: DataArray, box: tuple[slice, ...]) -> str:
    return "_".join(f"{dim}{span.start}" for dim, span in zip(image.dims, box, strict=True))
