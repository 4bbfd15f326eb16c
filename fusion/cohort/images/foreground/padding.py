"""Finds the pixels of a band that were never acquired: a blank image, or the canvas around one.

Padding has one value, and ends at a straight edge beyond which the image varies. A true
background of one value, such as the zeros of a photon counter, follows the specimen's outline.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.images.foreground.flat_shapes import find_blocks, find_turned_corners
from fusion.cohort.images.foreground.lone_pixels import without_hot_pixels
from fusion.cohort.masks.content import Content, content_of
from fusion.interfaces import Mask

Box: TypeAlias = tuple[slice, ...]
Read: TypeAlias = Callable[[Box], NDArray[Any]]

BLANK = "its image is blank: every pixel has the same value"
NO_SIGNAL = "it has no signal to measure"
"""Why a channel is missing. The first is a failed acquisition, and the second may be biology."""

LEAST_EVIDENCE = 20
"""A margin is padding only if it would otherwise show at least this many changes of value."""
EDGE_LINES = 4
"""The number of lines beside a margin that tell how the image begins."""
SHARP = 0.85
"""The first of those lines holds at least this share of the others' pixels of another value."""
STRETCHES = 8
"""The edge is cut into this many stretches, and the image must begin along all but two of them."""
GLANCED = 16
"""This many pixels of a line show that most images have no margin."""
MOST_READ = 2**23
OUT_OF_FIELD = -1024
"""CT scanners fill what lies outside their field of view with this value or a lower one."""


def is_blank(pixels: NDArray[Any]) -> bool:
    """Tell whether all of a band's finite pixels have one value.

    A boolean image is never blank, since an empty mask is a result. Nor is a single pixel.
    """
    if pixels.dtype == bool or pixels.size < 2:
        return False
    middle = pixels[tuple(size // 2 for size in pixels.shape[:-1])]
    return not any(
        np.fmin.reduce(part, axis=None) < np.fmax.reduce(part, axis=None)
        for part in (middle, pixels)  # One row settles most images.
    )


def find_padding(pixels: NDArray[Any]) -> Mask | None:
    """Return where a (y, x) or (z, y, x) band is padding, or None if it has none.

    That is a constant margin on any side, the corners around a rotated image, the missing tiles of
    a stitched one, and what lies outside a CT's field of view. Masks and label images have none.

    Parameters
    ----------
    pixels : ndarray
        The band's values.

    Returns
    -------
    ndarray of bool, or None
        True for the padding, in the shape of `pixels`.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((30, 30))
    >>> int(fusion.find_padding(np.pad(noise, 5)).sum())
    700
    """
    if pixels.dtype == bool or not pixels.size:
        return None
    pixels = without_hot_pixels(pixels)
    box = find_margins(pixels.shape, pixels.__getitem__)
    inner = pixels[box]
    within = _find_within(inner)
    if (within is None and inner.shape == pixels.shape) or content_of(inner) != Content.INTENSITIES:
        return None
    padding = np.ones(pixels.shape, bool)
    padding[box] = False if within is None else within
    return padding


def find_margins(shape: tuple[int, ...], read: Read) -> Box:
    """Return the box that is left without the constant margins that are padding.

    `read` returns the pixels in a box. Only the margins and their edges are read, a little at a
    time, so that the image may be too large for memory.
    """
    box = tuple(slice(0, size) for size in shape)
    # A margin on any side holds the first pixel or the last. It may lie around another margin.
    while True:
        before = box
        for end in (0, -1):
            corner = read(tuple(_line(span, end) for span in box)).item()
            box = _without_margins(box, read, corner)
        if box == before:
            return box


def _without_margins(box: Box, read: Read, value: float) -> Box:
    """Take the margins of one value off the box, on each side at which the image begins sharply."""
    inner, depths = list(box), {}
    for axis, end in ((axis, end) for axis in range(len(box)) for end in (0, -1)):
        depths[axis, end] = _count_flat_lines(tuple(inner), read, value, axis, end)
        inner[axis] = _shortened(inner[axis], end, depths[axis, end])
        if inner[axis].start == inner[axis].stop:
            return box
    edges = {
        side: _read_lines(tuple(inner), read, *side, EDGE_LINES)
        for side, depth in depths.items()
        if depth
    }
    if not any(_is_cut(lines, value, depths[side]) for side, lines in edges.items()):
        return box
    # The image lies on a canvas, so its other margins need less proof.
    kept = list(box)
    for (axis, end), lines in edges.items():
        if _begins_at_once(~_has_value(lines, value), SHARP / 2):
            kept[axis] = _shortened(kept[axis], end, depths[axis, end])
    return tuple(kept)


def _count_flat_lines(box: Box, read: Read, value: float, axis: int, end: int) -> int:
    """Count the lines or slices at one end of an axis that hold nothing but the value."""
    corner = tuple(_line(span, 0, GLANCED) if at != axis else span for at, span in enumerate(box))
    if not _has_value(_read_lines(corner, read, axis, end, 1), value).all():
        return 0
    sizes = [span.stop - span.start for span in box]
    most = max(MOST_READ * sizes[axis] // int(np.prod(sizes)), 1)
    depth, count = 0, 1
    while depth < sizes[axis]:
        rest = (*box[:axis], _shortened(box[axis], end, depth), *box[axis + 1 :])
        lines = _read_lines(rest, read, axis, end, count)
        flat = _has_value(lines, value).reshape(len(lines), -1).all(axis=1)
        if not flat.all():
            return depth + int(flat.argmin())
        depth, count = depth + len(lines), min(4 * count, most)
    return depth


def _is_cut(lines: NDArray[Any], value: float, depth: int) -> bool:
    """Tell whether an image begins at once and all along an edge, as it does where it was cut.

    `lines` are those beside a margin of `depth` lines, with the nearest first.
    """
    filled = ~_has_value(lines, value)
    changes = np.count_nonzero((lines[..., 1:] != lines[..., :-1]) & filled[..., 1:]) / len(lines)
    if changes * depth < LEAST_EVIDENCE or not _begins_at_once(filled, SHARP):
        return False
    for axis in range(1, filled.ndim):
        along = filled.any(axis=tuple(set(range(filled.ndim)) - {axis}))
        stretches = np.array_split(along, min(STRETCHES, along.size))
        if sum(not stretch.any() for stretch in stretches) > len(stretches) // 4:
            return False
    return True


def _begins_at_once(filled: Mask, share: float) -> bool:
    """Tell whether the first line is filled like the next ones, which a round object's is not."""
    if len(filled) < EDGE_LINES:
        return False
    counts = filled.reshape(len(filled), -1).sum(axis=1)
    # Counts of scattered photons vary from line to line, and the width of a solid object does not.
    gaps = max(np.count_nonzero(filled[..., 1:] & ~filled[..., :-1]) / len(filled) - 1, 0)
    return bool(counts[0] + 2 * gaps**0.5 >= share * counts[1:].mean())


def _find_within(pixels: NDArray[Any]) -> Mask | None:
    """Return the padding that is no margin, as a (y, x) mask that holds for every slice."""
    stack = pixels if pixels.ndim == 3 else pixels[None]
    plane = stack[len(stack) // 2]
    corner = plane[0, 0].item()
    found = None
    sparse = plane[::4, ::4]
    extremes = (np.fmin.reduce(sparse, axis=None).item(), np.fmax.reduce(sparse, axis=None).item())
    for value in dict.fromkeys([corner, *extremes, 0]):
        # Any padding covers two neighbours in this sample of the pixels, and few other values do.
        seen = sparse == value
        if not ((seen[1:] & seen[:-1]).any() or (seen[:, 1:] & seen[:, :-1]).any()):
            continue
        flat = (stack == value).all(axis=0)
        if value == corner and value <= OUT_OF_FIELD:
            shapes = [_joined_to_corners(flat), find_blocks(flat, plane)]
        else:
            shapes = [find_turned_corners(flat), find_blocks(flat, plane)]
        for shape in (each for each in shapes if each is not None):
            found = shape if found is None else found | shape
    return found if found is not None and found.any() and not found.all() else None


def _joined_to_corners(flat: Mask) -> Mask:
    from scipy.ndimage import label

    areas = label(flat)[0]
    return np.asarray(flat & np.isin(areas, areas[[0, 0, -1, -1], [0, -1, 0, -1]]))


def _has_value(pixels: NDArray[Any], value: float) -> Mask:
    return np.asarray(np.isnan(pixels) if np.isnan(value) else pixels == value)


def _read_lines(box: Box, read: Read, axis: int, end: int, count: int) -> NDArray[Any]:
    """Read lines at one end of an axis, along the first axis and with the outermost first."""
    lines = np.moveaxis(
        read((*box[:axis], _line(box[axis], end, count), *box[axis + 1 :])), axis, 0
    )
    return lines[::-1] if end else lines


def _line(span: slice, end: int, count: int = 1) -> slice:
    if end:
        return slice(max(span.stop - count, span.start), span.stop)
    return slice(span.start, min(span.start + count, span.stop))


def _shortened(span: slice, end: int, count: int) -> slice:
    return slice(span.start, span.stop - count) if end else slice(span.start + count, span.stop)
