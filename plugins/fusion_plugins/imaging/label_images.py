"""Renumbers label images, and relates the objects of one to those of another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Integers, Mask, connected_parts
from fusion_plugins.imaging.compiled import frozen, kernel

Labels = NDArray[np.int32]
"""A label image whose objects are numbered 1, 2, 3 and so on, without gaps."""
DEEP = 2.5
"""A deep stack has at least this many times the slices of its median object."""
FLAT = 0.9
"""In a label image, more than this share of neighbouring non-zero pixels are equal."""


def as_labels(drawn: NDArray[Any]) -> NDArray[Any]:
    """Return a label image as it is, and for a boolean mask number its connected parts."""
    return connected_parts(drawn) if drawn.dtype == bool else drawn


def renumber(labels: NDArray[Any]) -> tuple[Labels, Integers]:
    """Number the objects without gaps, and return the number that each had, in ascending order.

    >>> [each.tolist() for each in renumber(np.array([[0, 70, 70, 4]]))]
    [[[0, 2, 2, 1]], [4, 70]]
    """
    if (highest := int(labels.max(initial=0))) > max(labels.size, 2**16):
        numbers = np.unique(labels[labels > 0])
        places = np.where(labels > 0, np.searchsorted(numbers, labels) + 1, 0)
        return places.astype(np.int32), numbers.astype(np.int64)
    new = np.array(labels, np.int32, order="C")
    return new, _renumber(new.reshape(-1), highest)


@kernel
def _renumber(labels: Labels, highest: int) -> Integers:
    table = np.zeros(highest + 1, np.int32)
    for label in labels:
        table[max(label, 0)] = 1
    table[0] = 0
    numbers = np.flatnonzero(table)
    for place, number in enumerate(numbers):
        table[number] = place + 1
    for at in range(len(labels)):
        labels[at] = table[max(labels[at], 0)]
    return numbers


def parts_within(objects: Labels, parts: NDArray[Any]) -> Mask:
    """Return the pixels of each object that belong to its own parts, such as a cell's nuclei.

    A part belongs to the object that covers most of it, whatever their numbers, unless more of it
    lies outside all objects. A boolean `parts` is shared out pixel by pixel.

    >>> parts_within(np.array([[1, 1, 1, 2, 2]]), np.array([[0, 9, 9, 9, 0]])).astype(int).tolist()
    [[0, 1, 1, 0, 0]]
    """
    if parts.dtype == bool:
        return np.asarray(parts & (objects > 0))
    index, numbers = renumber(parts)
    objects = np.ascontiguousarray(objects, np.int32)
    owners = _owners(frozen(objects.reshape(-1)), index.reshape(-1), len(numbers))
    return np.asarray(owners[index] == objects)


@kernel
def _owners(objects: Labels, parts: Labels, count: int) -> Labels:
    """Return the object of each part, or -1. Overlaps are summed over runs of equal pairs."""
    overlaps = {(np.int32(0), np.int32(0)): 0}
    start = 0
    for at in range(1, len(parts) + 1):
        if at == len(parts) or parts[at] != parts[start] or objects[at] != objects[start]:
            if parts[start]:
                pair = parts[start], objects[start]
                overlaps[pair] = overlaps.get(pair, 0) + at - start
            start = at
    owners, most = np.full(count + 1, -1, np.int32), np.zeros(count + 1, np.int64)
    for (part, owner), pixels in overlaps.items():
        if pixels > most[part]:
            owners[part], most[part] = owner or -1, pixels
    return owners


def cut_by_edge(labels: NDArray[Any]) -> Integers:
    """Return the numbers of the objects that reach a side of the image.

    The first and last slice count only in a deep stack, since a layer of cells fills a thin one.
    """
    from scipy.ndimage import find_objects

    sides = [labels[..., [0, -1], :].ravel(), labels[..., [0, -1]].ravel()]
    if labels.ndim == 3:
        depths = [box[0].stop - box[0].start for box in find_objects(renumber(labels)[0])]
        if depths and len(labels) >= DEEP * np.median(depths):
            sides.append(labels[[0, -1]].ravel())
    numbers = np.unique(np.concatenate(sides)).astype(np.int64)
    return numbers[numbers > 0]


def is_labels(image: NDArray[Any], inside: Mask) -> bool:
    """Tell whether the pixels `inside` are flat areas of whole numbers on a background of 0."""
    marked = inside & (image != 0)
    pairs = marked[..., 1:] & marked[..., :-1]
    equal = np.count_nonzero(pairs & (image[..., 1:] == image[..., :-1]))
    if equal < FLAT * np.count_nonzero(pairs) or np.array_equal(marked, inside):
        return False
    return image.dtype.kind != "f" or not (image[marked] % 1).any()
