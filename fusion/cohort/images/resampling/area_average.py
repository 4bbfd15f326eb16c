"""Gives an image or a mask the pixels that a detector of another pixel size would have recorded.

A new pixel is the mean of the specimen over its area. That mean is a difference of the image's
running sum, which is known exactly at the edges of the old pixels and is interpolated between
them. So a whole number of pixels is simply averaged, fine detail does not alias, and a small
change of size hardly blurs. The old and the new grid share their first corner.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.foreground.lone_pixels import COUNTS, find_lone_pixels
from fusion.cohort.images.pixel_coords import with_pixel_coords
from fusion.cohort.masks.content import Content, content_of
from fusion.interfaces import Floats, Integers, as_image, check_size, spacing_of
from fusion.interfaces.sample import SPACE

if TYPE_CHECKING:
    from xarray import DataArray

REACH = 3
"""The running sum is interpolated by a polynomial through this many edges on either side."""
FEW_COUNTS = 2
"""Below this value, rounding to the nearest whole number would lose photons."""
BLOCK = 2**16
"""The number of values that are averaged at a time, so that they stay in the processor's cache."""


@dataclass(frozen=True)
class Axis:
    """Some of the new pixels along one axis."""

    scale: float
    """The size of a new pixel, in old pixels."""
    new: range
    """The new pixels, counted in the whole new image."""
    old: range
    """The old pixels that are at hand, counted in the whole old image."""

    @classmethod
    def whole(cls, scale: float, length: int) -> Axis:
        """Return all new pixels. A single slice stays one."""
        scale = scale if length > 1 else 1.0
        return cls(scale, range(max(math.floor(length / scale + 0.5), 1)), range(length))

    def part(self, span: slice, halo: int = 0) -> Axis:
        """Return some of the new pixels, with the old ones that they need and a `halo` more."""
        new, reach = self.new[span], halo + REACH + 1  # One more shows which pixels are lone.
        first = max(math.floor(new.start * self.scale) - reach, self.old.start)
        end = min(math.ceil(new.stop * self.scale) + reach, self.old.stop)
        return Axis(self.scale, new, range(first, end))

    @property
    def nearest(self) -> Integers:
        """The position, among the pixels at hand, of the old pixel at each new one's centre."""
        return self._at_hand(np.floor((np.array(self.new) + 0.5) * self.scale))

    def weights(self) -> tuple[Integers, Floats, NDArray[np.bool_]]:
        """Return the old pixels of each new one, their weights, and whether they touch it."""
        start = np.array(self.new)[:, None] * self.scale
        old = np.floor(start) + np.arange(1 - REACH, math.ceil(self.scale) + REACH)
        weights = (_share(start + self.scale, old) - _share(start, old)) / self.scale
        touching = (old + 2 > start) & (old - 1 < start + self.scale)
        used = (weights != 0).any(axis=0)
        return self._at_hand(old[:, used]), weights[:, used], touching[:, used]

    def _at_hand(self, old: Floats) -> Integers:
        return np.clip(old - self.old.start, 0, len(self.old) - 1).astype(np.int64)


def axes_of(shape: Sequence[int], scales: Sequence[float]) -> list[Axis]:
    return [Axis.whole(scale, length) for scale, length in zip(scales, shape, strict=True)]


def resample_mask(mask: DataArray, axes: Sequence[Axis]) -> DataArray:
    """Resample a mask and its object numbers by nearest neighbour. A lazy mask stays lazy."""
    moved = on_new_grid(_nearest(mask.data, axes), mask, axes)
    return with_pixel_coords(moved, mask, lambda pixels: _nearest(pixels, axes))


def resample_image(
    image: DataArray, axes: Sequence[Axis], box: Sequence[slice] | None = None
) -> DataArray:
    """Resample a channel. Its numeric type stays, and whole numbers stay whole.

    Only the new pixels in `box` are averaged, if it is given. The others take their nearest old
    pixel, which is much quicker, and so does every pixel of a mask or a label image.
    """
    if all(axis.scale == 1 and axis.new == axis.old for axis in axes):
        return image
    check_size([len(axis.new) for axis in axes])
    pixels = image.values
    if pixels.dtype == bool or content_of(pixels) != Content.INTENSITIES:
        return resample_mask(image, axes)
    if box is None:
        resampled = _averaged(pixels, axes)
    else:
        parts = [axis.part(span) for axis, span in zip(axes, box, strict=True)]
        resampled = _nearest(pixels, axes)
        resampled[tuple(box)] = _averaged(pixels[old_box(parts)], parts)
    moved = on_new_grid(resampled, image, axes)
    return with_pixel_coords(moved, image, lambda pixels: _nearest(pixels, axes))


def old_box(axes: Sequence[Axis]) -> tuple[slice, ...]:
    return tuple(slice(axis.old.start, axis.old.stop) for axis in axes)


def on_new_grid(pixels: NDArray[Any], like: DataArray, axes: Sequence[Axis]) -> DataArray:
    """Wrap resampled pixels with their size, and with their place in the scanner and the file."""
    dims = SPACE[-len(axes) :]
    sizes = zip(dims, spacing_of(like), axes, strict=True)
    spacing = {dim: float(f"{size * axis.scale:.6g}") for dim, size, axis in sizes}
    image = as_image(pixels, dims, spacing=spacing, unit=like.attrs.get("unit", "pixel"))
    to_old = np.eye(4)
    for at, axis in enumerate(axes, len(SPACE) - len(axes)):
        to_old[at, [at, 3]] = axis.scale, (axis.new.start + 0.5) * axis.scale - 0.5 - axis.old.start
    image.attrs = like.attrs | image.attrs
    image.attrs["stored_index"] = like.attrs.get("stored_index", np.eye(4)) @ to_old
    if "affine" in like.attrs:
        image.attrs["affine"] = like.attrs["affine"] @ to_old
    return image


def _share(edge: Floats, old: Floats) -> Floats:
    """Return the weight of each old pixel in the running sum up to `edge`."""
    edge = edge.round(9)
    knots, shares = range(1 - REACH, REACH + 1), np.zeros(old.shape)
    for knot in knots:
        lagrange = math.prod(
            (edge % 1 - other) / (knot - other) for other in knots if other != knot
        )
        shares += lagrange * (old < np.floor(edge) + knot)
    return shares.round(12)


def _nearest(pixels: NDArray[Any], axes: Sequence[Axis]) -> NDArray[Any]:
    for at, axis in enumerate(axes):
        if axis.scale != 1 or axis.new != axis.old:
            index: list[Any] = [*[slice(None)] * at, axis.nearest]
            pixels = pixels[tuple(index)]
    return pixels


def _averaged(pixels: NDArray[Any], axes: Sequence[Axis]) -> NDArray[Any]:
    is_float = pixels.dtype.kind == "f"
    has_gaps = is_float and not np.isfinite(pixels).all()
    is_whole = not is_float or np.array_equal(pixels, np.rint(pixels), equal_nan=True)
    lone, levels = find_lone_pixels(pixels, least=COUNTS * is_whole)
    values = pixels.astype(levels.dtype)
    values[lone] = levels
    for at, axis in enumerate(axes):
        if axis.scale != 1:
            values = np.moveaxis(_along_first(np.moveaxis(values, at, 0), axis, has_gaps), 0, at)
        elif axis.new != axis.old:
            values = values.take(axis.nearest, at)
    _add_lone_pixels(values, axes, lone, pixels[lone] - levels)
    if not is_float:
        values.clip(np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max, out=values)
    return (_rounded(values, axes) if is_whole else values).astype(pixels.dtype, order="C")


def _add_lone_pixels(
    values: NDArray[Any], axes: Sequence[Axis], lone: Sequence[Integers], heights: NDArray[Any]
) -> None:
    """Add each lone pixel's height to the one new pixel that holds it, so that it stays alone."""
    places = np.array(
        [
            np.floor((index + axis.old.start + 0.5) / axis.scale) - axis.new.start
            for index, axis in zip(lone, axes, strict=True)
        ],
        int,
    )
    inside = ((places.T >= 0) & np.less(places.T, values.shape)).all(axis=1)
    area = math.prod(max(axis.scale, 1) for axis in axes)
    np.add.at(values, tuple(places[:, inside]), heights[inside] / area)


def _along_first(pixels: NDArray[Any], axis: Axis, has_gaps: bool) -> NDArray[Any]:
    """Average along the first axis.

    A new pixel stays within the range of the old ones that touch it, so edges do not ring, and flat
    areas stay exactly flat. It is NaN if the old one at its centre is; other NaNs do not spread.
    """
    exact = np.result_type(pixels.dtype, np.float32)
    rows = np.ascontiguousarray(pixels, exact).reshape(len(pixels), -1)
    (old, weights, touching), nearest = axis.weights(), axis.nearest
    result = np.empty((len(old), rows.shape[1]), exact)
    step = max(BLOCK // rows.shape[1], 1)
    for part in (slice(at, at + step) for at in range(0, len(old), step)):
        centre = rows[nearest[part]]
        total, low, high = np.zeros_like(centre), centre.copy(), centre.copy()
        for index, weight, touches in zip(
            old[part].T, weights[part].T, touching[part].T, strict=True
        ):
            values = rows[index]
            if has_gaps:
                values = np.where(np.isfinite(values), values, centre)
            if touches.any():
                np.minimum(low, values, out=low, where=touches[:, None])
                np.maximum(high, values, out=high, where=touches[:, None])
            with np.errstate(invalid="ignore"):
                total += values * weight[:, None].astype(exact)
        result[part] = (
            np.where(np.isfinite(centre), total.clip(low, high), centre)
            if has_gaps
            else total.clip(low, high)
        )
    return result.reshape(len(old), *pixels.shape[1:])


def _rounded(values: NDArray[Any], axes: Sequence[Axis]) -> NDArray[Any]:
    """Round to whole numbers. Of the pixels with a quarter of a count, a quarter get one count."""
    rounded = np.rint(values)
    few = np.nonzero((np.abs(values) < FEW_COUNTS) & (values != rounded))
    chances = _chances()
    at = [(index + axis.new.start) % len(chances) for index, axis in zip(few, axes, strict=True)]
    rounded[few] = np.floor(values[few] + (chances if len(at) == 3 else chances[0])[tuple(at)])
    return np.asarray(rounded)


@cache
def _chances() -> Floats:
    """Return fixed random numbers, so that a pixel is rounded alike in every window and run."""
    return np.random.default_rng(0).random((61, 61, 61))
