"""Lists the pixels of all objects of a label image, so that each measurement is one loop."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from fusion import Floats, Integers, Region
from fusion_plugins.imaging.compiled import frozen, kernel
from fusion_plugins.imaging.label_images import Labels


class PixelLists(NamedTuple):
    """The pixels of each object in turn, in the order of the image. An object may have none."""

    starts: Integers
    """Where each object's pixels start, and lastly their total."""
    pixels: Integers
    """The flat index of each in the image."""
    in_box: Integers
    """The flat index of each in its object's box."""
    boxes: Integers
    """The (depth, height, width) of each box, which has a margin of one pixel along y and x."""
    centroids: Floats
    """The objects' centres, as (objects, 3) in pixels, along z, y and x."""
    covariances: Floats
    """Those of the pixels' places, as (objects, 3, 3)."""

    @classmethod
    def of(cls, labels: Labels, count: int) -> PixelLists:
        return cls(*_list_pixels(labels.reshape(-1, *labels.shape[-2:]), count))

    @property
    def sizes(self) -> Integers:
        return np.diff(self.starts)

    @property
    def largest_box(self) -> int:
        return int(self.boxes.prod(axis=1).max(initial=0))

    def values(self, channel: Region) -> Floats:
        """Return a channel's value at each pixel, or NaN where that lies outside its region."""
        image = np.ascontiguousarray(channel.image, np.promote_types(channel.image.dtype, "f4"))
        values = _gather(frozen(image.reshape(-1)), self.pixels)
        if not channel.mask.all():
            values[~channel.mask.take(self.pixels)] = np.nan
        return values


@kernel
def _gather(image: Floats, pixels: Integers) -> Floats:
    values = np.empty(len(pixels))
    for at in range(len(pixels)):
        values[at] = image[np.uint64(pixels[at])]
    return values


@kernel
def _list_pixels(
    labels: Labels, count: int
) -> tuple[Integers, Integers, Integers, Integers, Floats, Floats]:
    depth, height, width = labels.shape
    starts = np.zeros(count + 1, np.int64)
    first, last = np.full((count, 3), labels.size), np.zeros((count, 3), np.int64)
    runs = []
    for z in range(depth):
        for y in range(height):
            row, x = labels[z, y], 0
            while x < width:
                label, stop = row[x], x + 1
                while stop < width and row[stop] == label:
                    stop += 1
                if label:
                    runs.append((label - 1, z, y, x, stop - x))
                    starts[label] += stop - x
                    for axis, (low, high) in enumerate(((z, z), (y, y), (x, stop - 1))):
                        first[label - 1, axis] = min(first[label - 1, axis], low)
                        last[label - 1, axis] = max(last[label - 1, axis], high)
                x = stop
    boxes = np.maximum(last - first + np.array([1, 3, 3]), 0)
    starts = starts.cumsum()
    pixels, in_box = np.empty(starts[-1], np.int64), np.empty(starts[-1], np.int64)
    filled, sums, products = starts.copy(), np.zeros((count, 3)), np.zeros((count, 3, 3))
    for each, z, y, x, length in runs:
        k, j, i = z - first[each, 0], y - first[each, 1], x - first[each, 2]
        in_image = (z * height + y) * width + x
        local = (k * boxes[each, 1] + j + 1) * boxes[each, 2] + i + 1
        start = filled[each]
        for step in range(length):
            pixels[start + step], in_box[start + step] = in_image + step, local + step
        filled[each] += length
        middle = (float(k), float(j), i + (length - 1) / 2)
        for a in range(3):
            sums[each, a] += length * middle[a]
            for b in range(3):
                products[each, a, b] += length * middle[a] * middle[b]
        products[each, 2, 2] += length * (length * length - 1) / 12
    for each in range(count):
        size = float(starts[each + 1] - starts[each])
        for a in range(3):
            for b in range(3):
                products[each, a, b] -= sums[each, a] * sums[each, b] / size
                products[each, a, b] /= size
        for a in range(3):
            sums[each, a] = first[each, a] + sums[each, a] / size
    return starts, pixels, in_box, boxes, sums, products
