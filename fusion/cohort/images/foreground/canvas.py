"""Takes a sample's images off their canvas, so that they are measured as if never padded.

Constant margins are cropped before any modality sees them. Other padding cannot be cropped, and is
taken out of the channels' regions.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.axes import channel_names, split_channels
from fusion.cohort.images.foreground.lone_pixels import without_hot_pixels
from fusion.cohort.images.foreground.padding import Box, find_margins, find_padding, is_blank
from fusion.cohort.images.orientation import Reordering
from fusion.cohort.images.pixel_coords import with_pixel_coords
from fusion.cohort.images.windows import pieces, whole
from fusion.cohort.masks.content import Content, content_of
from fusion.interfaces import Mask, as_image, spacing_of
from fusion.interfaces.sample import SPACE

if TYPE_CHECKING:
    from xarray import DataArray

CANVAS = "canvas"
"""The attribute of a cropped image that holds its stored shape, and the box that was kept."""
BLANK_BANDS = "blank_bands"
"""The attribute that names an image's blank bands."""


@dataclass(frozen=True)
class Specimen:
    """A sample's images without their margins."""

    images: Mapping[str, DataArray]
    padding: Mapping[str, DataArray] = field(default_factory=dict)
    """The padding that is left, for each band that has some."""

    @classmethod
    def on_canvas(cls, images: Mapping[str, DataArray]) -> Specimen:
        """Find the padding and the blank bands of whole images that are in memory."""
        bands = _bands_of(images)
        blank = [name for name, band in bands.items() if is_blank(without_hot_pixels(band.values))]
        padding = _find_shared_padding(bands)
        boxes: dict[str, Box] = {}
        for names in _group_by_frame(bands) if padding else ():
            shown = [name for name in names if name not in blank]
            if shown and all(name in padding for name in shown):
                found = [_bounds(~padding[name]) for name in shown]
                boxes |= _span_boxes({name: bands[name].shape for name in names}, found)
        cropped = {
            column: _crop(image, boxes.get(next(iter(split_channels(image, column)))), blank)
            for column, image in images.items()
        }
        bands = _bands_of(cropped) if boxes else bands
        left = {name: each[boxes.get(name, ...)] for name, each in padding.items()}
        return cls(cropped, _on_grids(left, bands))

    @classmethod
    def in_window(cls, images: Mapping[str, DataArray]) -> Specimen:
        """Find the padding in a window of images that `crop_large` has cropped."""
        bands = _bands_of(images)
        return cls(images, _on_grids(_find_shared_padding(bands), bands))

    def has_blank(self, bands: Iterable[str]) -> bool:
        blank = {name for each in self.images.values() for name in each.attrs.get(BLANK_BANDS, ())}
        return not blank.isdisjoint(bands)

    def leave_out_padding(
        self, channel: DataArray, region: DataArray | None, bands: Iterable[str]
    ) -> tuple[DataArray, DataArray | None]:
        """Return a channel and its region, without the padding of the bands that it is made of.

        The padding gets the value of the nearest pixel, so that filters find no edge there. It
        stays known as the channel's coordinate `padding`.
        """
        padding = None
        for own in (self.padding[band] for band in bands if band in self.padding):
            found = Reordering.between(own, channel).apply(own).values
            found = np.asarray(found.all(axis=0)) if found.ndim > channel.ndim else found
            if found.shape == channel.shape:
                padding = found if padding is None else padding | found
        if padding is None:
            return channel, region
        inside = ~padding if region is None else region.values & ~padding
        region = (channel if region is None else region).copy(deep=False, data=inside)
        filled = channel.copy(deep=False, data=_fill(channel.values, padding))
        return filled.assign_coords(padding=(channel.dims, padding)), region


def crop_large(images: Mapping[str, DataArray]) -> dict[str, DataArray]:
    """Crop the margins that lazy images on one grid all have, and name their blank bands."""
    blank = [name for column, image in images.items() for name in _find_blank(image, column)]
    bands = _bands_of(images)
    found = []
    for band in (band for name, band in bands.items() if name not in blank):
        box = find_margins(band.shape, partial(_read, band))
        if _shape_of(box) == band.shape or not _holds_intensities(band, box):
            return {column: _crop(image, None, blank) for column, image in images.items()}
        found.append(box)
    shapes = {name: band.shape for name, band in bands.items()}
    kept = next(iter(_span_boxes(shapes, found).values())) if found else None
    return {column: _crop(image, kept, blank) for column, image in images.items()}


def uncrop_grid(grid: DataArray) -> tuple[DataArray, Box]:
    """Return a blank image on the canvas that `grid` was cropped from, and the box of `grid`."""
    shape, box = (each[-grid.ndim :] for each in grid.attrs[CANVAS])
    return _move(grid, np.broadcast_to(False, shape), [-span.start for span in box]), box


def cut_box(image: DataArray, box: tuple[slice, ...]) -> DataArray:
    """Return a part of an image or a mask, which keeps its place in the scanner and in its file.

    Parameters
    ----------
    image : DataArray
        The image or the mask.
    box : tuple of slice
        The part along (y, x) or (z, y, x). Each slice has a start of at least 0, and no step.

    Returns
    -------
    DataArray
        The part, with the image's pixel size.

    Examples
    --------
    >>> image = fusion.as_image(np.zeros((8, 8)), "yx")
    >>> fusion.cut_box(image, np.s_[2:6, 0:3]).shape
    (4, 3)
    """
    part = _move(image, image.data[(..., *box)], [span.start for span in box])
    return with_pixel_coords(part, image, lambda pixels: pixels[box])


def _crop(image: DataArray, box: Box | None, blank: Sequence[str]) -> DataArray:
    if box is not None and (shape := image.shape[-len(box) :]) != _shape_of(box):
        image = cut_box(image, box).assign_attrs({CANVAS: (shape, box)})
    return image.assign_attrs({BLANK_BANDS: blank}) if blank else image


def _move(image: DataArray, pixels: NDArray[Any], start: Sequence[int]) -> DataArray:
    """Wrap pixels like `image`, where their first has the index `start` in it."""
    moved = as_image(
        pixels,
        list(map(str, image.dims)),
        spacing=dict(zip(SPACE[-len(start) :], spacing_of(image), strict=True)),
        unit=image.attrs.get("unit", "pixel"),
        channels=channel_names(image) or None,
    )
    shift = np.eye(4)
    shift[3 - len(start) : 3, 3] = start
    moved.attrs = moved.attrs | image.attrs
    moved.attrs["stored_index"] = image.attrs.get("stored_index", np.eye(4)) @ shift
    if "affine" in image.attrs:
        moved.attrs["affine"] = image.attrs["affine"] @ shift
    if "other_affines" in image.attrs:
        moved.attrs["other_affines"] = [each @ shift for each in image.attrs["other_affines"]]
    return moved


def _bands_of(images: Mapping[str, DataArray]) -> dict[str, DataArray]:
    return {n: b for c, image in images.items() for n, b in split_channels(image, c).items()}


def _on_grids(masks: Mapping[str, Mask], bands: Mapping[str, DataArray]) -> dict[str, DataArray]:
    return {n: bands[n].copy(deep=False, data=mask) for n, mask in masks.items() if mask.any()}


def _find_shared_padding(bands: Mapping[str, DataArray]) -> dict[str, Mask]:
    """Find each band's padding. One too sparse to show its edge takes that of another band.

    Padding that a scanner declares is NaN already, and its scan keeps its grid.
    """
    bands = {name: band for name, band in bands.items() if not band.attrs.get("padded")}
    found = {n: own for n, band in bands.items() if (own := find_padding(band.values)) is not None}
    distinct = {each.tobytes(): each for each in found.values()}.values()
    for name, band in bands.items():
        for other in (each for each in distinct if each.shape == band.shape):
            if (values := band.values[other]).min() == values.max():
                found[name] = found.get(name, other) | other
    return {name: each for name, each in found.items() if not each.all()}


def _group_by_frame(bands: Mapping[str, DataArray]) -> list[list[str]]:
    """Group the bands of one height and width, which must stay alike to be combined."""
    groups = defaultdict(list)
    for name, band in bands.items():
        groups[band.shape[-2:]].append(name)
    return list(groups.values())


def _span_boxes(shapes: Mapping[str, tuple[int, ...]], boxes: Sequence[Box]) -> dict[str, Box]:
    """Return for each band the box around all `boxes`. Stacks of unlike depth keep every slice."""
    count = len(boxes[0]) if len(set(shapes.values())) == 1 else 2
    spans = zip(*(box[-count:] for box in boxes), strict=True)
    shared = [slice(min(s.start for s in each), max(s.stop for s in each)) for each in spans]
    return {
        name: (*(slice(0, size) for size in shape[:-count]), *shared)
        for name, shape in shapes.items()
    }


def _bounds(mask: Mask) -> Box:
    from scipy.ndimage import find_objects

    return tuple(find_objects(mask.view(np.uint8))[0])


def _shape_of(box: Box) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in box)


def _fill(pixels: NDArray[Any], padding: Mask) -> NDArray[Any]:
    from scipy.ndimage import distance_transform_edt

    plane: Mask = np.asarray(padding.all(axis=0)) if padding.ndim == 3 else padding
    if plane.all() or not plane.any():
        return pixels
    y, x = distance_transform_edt(plane, return_distances=False, return_indices=True)
    return np.asarray(pixels[..., y, x])


def _read(band: DataArray, box: Box) -> NDArray[Any]:
    return whole(band[box]).values


def _holds_intensities(band: DataArray, box: Box) -> bool:
    """Tell a large image from a mask by the first window of the box."""
    first = next(pieces(band[box])).values
    return first.dtype != bool and content_of(first) not in (Content.BINARY, Content.LABELS)


def _find_blank(image: DataArray, column: str) -> list[str]:
    """Return the blank bands of a large image. Reading stops once all of them have varied."""
    first: dict[str, NDArray[Any]] = {}
    blank = list(split_channels(image, column))
    for piece in pieces(image):
        for name, band in split_channels(piece, column).items():
            extremes = np.array([f.reduce(band.values, axis=None) for f in (np.fmin, np.fmax)])
            if name in blank and not is_blank(
                np.append(first.setdefault(name, extremes), extremes)
            ):
                blank.remove(name)
        if not blank:
            break
    return blank
