"""Reads the segments of a DICOM segmentation (SEG)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import Choose, InputError, Mask, check_size
from fusion_plugins.readers.annotations.drawing import ALL
from fusion_plugins.readers.dicom.files import File
from fusion_plugins.readers.dicom.frames import frames_of
from fusion_plugins.readers.dicom.placement import Placement, own_grid, placement_on
from fusion_plugins.readers.dicom.regions import as_mask, number_objects
from fusion_plugins.readers.dicom.slides import locate_tiles

if TYPE_CHECKING:
    from xarray import DataArray


def draw_segments(file: File, choose: Choose, image: DataArray) -> DataArray:
    """Return the chosen segment on the grid of `image`.

    With all of them, the coordinate `object` holds the segments' numbers.
    """
    segments = _Segments(file)
    numbers, names = list(segments.names), list(segments.names.values())
    at = choose([*names, ALL], numbers=numbers, default=0 if len(names) == 1 else None)
    if image.ndim == 2 and (count := image.attrs.get("frame_count", 1)) > 1:
        # The image is one time point of a cine loop, and `time` will choose the mask's too.
        image = image.expand_dims(time=count)
    placement = placement_on(image, segments.frames)
    if at < len(names):
        region = segments.draw(numbers[at], placement)
    else:
        region = segments.draw_all(placement)
    if placement.has_missed:
        subject = f"'{names[at]}'" if at < len(names) else "The segmentation"
        raise InputError(f"{subject} does not overlap the image. Give the SEG of this image.")
    return as_mask(region.reshape(image.shape), image)


def read_segmentation(file: File) -> DataArray:
    """Return an image of the segments' numbers, on the grid that their frames span."""
    segments = _Segments(file)
    grid = own_grid(segments.frames)
    numbers = segments.draw_all(placement_on(grid, segments.frames))
    return grid.copy(deep=False, data=numbers.reshape(grid.shape))


class _Segments:
    """The segments of a SEG file.

    Frames are decoded one at a time, since a file with many segments is huge once unpacked.
    """

    def __init__(self, file: File) -> None:
        from fusion_plugins.readers.dicom.decoding import PixelData

        tags = file.tags
        check_size((file.frame_count,))
        self.frames, self._pixels = frames_of(file), PixelData(file)
        self._kind = file.text("SegmentationType")
        self._certain = int(tags.get("MaximumFractionalValue") or 255)
        background = (tags.get("PixelPaddingValue") or 0) if self._kind == "LABELMAP" else None
        self.names = {
            int(each.SegmentNumber): str(
                each.get("SegmentLabel") or each.get("SegmentDescription") or "unnamed"
            )
            for each in tags.get("SegmentSequence") or ()
            if each.SegmentNumber != background
        }
        if not self.names:
            raise InputError("It has no segments. Export the segmentation again.")

    def draw(self, number: int, placement: Placement) -> Mask:
        inside = np.zeros(placement.shape, bool)
        for index, plane in self._planes(number):
            placement.paint(index, plane, inside)
        return inside

    def draw_all(self, placement: Placement) -> NDArray[Any]:
        """Return the segments' numbers. A segment with the number 0 takes the next free one."""
        free = max(self.names) + 1
        if self._kind != "LABELMAP":
            regions = ((number or free, self.draw(number, placement)) for number in self.names)
            return number_objects(regions, placement.shape)
        numbers = np.zeros(2**16, np.min_scalar_type(free))
        numbers[list(self.names)] = [number or free for number in self.names]
        objects = np.zeros(placement.shape, numbers.dtype)
        for index in range(len(self.frames)):
            placement.paint(index, numbers[self._pixels.decode(index)], objects)
        return objects

    def _planes(self, number: int) -> Iterator[tuple[int, Mask]]:
        """Yield the index of each frame that may hold a segment, with the segment's pixels."""
        for index in range(len(self.frames)):
            if self._kind == "LABELMAP":
                yield index, self._pixels.decode(index) == number
            elif self._owners[index] == number:
                yield index, self._pixels.decode(index) >= self._threshold

    @cached_property
    def _threshold(self) -> float:
        """The lowest value inside a segment.

        It is one half for a fractional segment, unless its writer has stored only 0 and 1.
        """
        if self._kind != "FRACTIONAL":
            return 1
        has_fractions = any(self._pixels.decode(at).max() > 1 for at in range(len(self.frames)))
        return self._certain / 2 if has_fractions else 1

    @cached_property
    def _owners(self) -> list[int]:
        """The number of each frame's segment."""
        numbers = list(self.names)
        if self.frames[0].file.text("DimensionOrganizationType") == "TILED_FULL":
            return [numbers[part - 1] for part, *_ in locate_tiles(self.frames)]
        owners = []
        for frame in self.frames:
            stated = [
                i.ReferencedSegmentNumber for i in frame.items("SegmentIdentificationSequence")
            ]
            owner = stated[0] if stated else numbers[0] if len(numbers) == 1 else None
            if owner not in numbers:
                raise InputError(
                    f"{frame.name} belongs to none of the segments that the file describes. "
                    "Export the segmentation again."
                )
            owners.append(int(owner))
        return owners
