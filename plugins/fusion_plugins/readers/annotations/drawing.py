"""Turns drawn shapes into a mask on an image's grid, for all the readers of drawings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fusion import Choose, Floats, InputError, Mask, Reader, as_image
from fusion_plugins.readers.annotations.polygons import fill

if TYPE_CHECKING:
    from xarray import DataArray

ALL = "all"
CENTRE = np.array([0.5, 0.5 - 1e-7])
"""The centre of the first pixel.

As in ImageJ, a centre on a shape's right edge is inside it, and one on its left edge is not.
"""


@dataclass(frozen=True)
class Shape:
    """One drawn object. Points are (x, y), and whole numbers are the corners of pixels."""

    label: str
    kind: str
    polygons: Sequence[Sequence[ArrayLike]] = ()
    """The shape's polygons, each as an outline and its holes. A line or a point has none."""
    z: int | None = None
    """The shape's slice, counted from 0, or None if it applies to every slice."""
    time: int | None = None


@dataclass(frozen=True)
class _Stamp:
    """A shape's pixels within its bounding box."""

    number: int
    z: int | None
    low: NDArray[Any]
    inside: Mask

    def box(self, origin: ArrayLike = 0) -> tuple[slice, ...]:
        start = self.low - np.asarray(origin)
        return tuple(map(slice, start, start + self.inside.shape))


class Drawing(Reader):
    """A reader of files that hold outlines and no pixels."""

    threadsafe = True

    def read(self, path: Path, choose: Choose) -> DataArray:
        raise InputError(
            "It is a drawing, not an image. List it beside its image, in a column called 'mask' "
            "or '<image>_mask'."
        )


def rasterise(
    shapes: Sequence[Shape], choose: Choose, image: DataArray, *, as_set: bool = False
) -> DataArray:
    """Return the chosen shapes as a boolean image, with their numbers as the coordinate `object`.

    With `as_set`, all shapes are taken unless one is chosen, and a shape that lies inside another
    is a hole in it.
    """
    if not shapes:
        raise InputError("Nothing is drawn in it. Draw a region, or empty its cell.")
    counts = Counter(shape.label for shape in shapes)
    labels = sorted(counts)
    try:
        details = [f"{counts[label]} drawn" for label in labels]
        at = choose([*labels, ALL], [*details, f"{len(shapes)} drawn"])
    except InputError:
        if len(labels) > 1 and not as_set:
            raise
        at = len(labels)
    wanted = {labels[at]} if at < len(labels) else set(labels)
    chosen = {n: shape for n, shape in enumerate(shapes, start=1) if shape.label in wanted}
    _check(list(chosen.values()), image.sizes.get("z", 1))

    stamps = [_stamp(number, shape, image.shape[-2:]) for number, shape in chosen.items()]
    # Larger shapes are painted first, so that none hides a smaller one.
    stamps = sorted((s for s in stamps if s.inside.any()), key=lambda s: -int(s.inside.sum()))
    sliced = "z" in image.dims and any(stamp.z is not None for stamp in stamps)
    depth = image.sizes["z"] if sliced else 1
    numbers = np.zeros((depth, *image.shape[-2:]), np.min_scalar_type(len(shapes)))
    for z, plane in enumerate(numbers):
        here = [stamp for stamp in stamps if stamp.z in (None, z)]
        for stamp in _with_holes(here) if as_set else here:
            plane[stamp.box()][stamp.inside] = stamp.number
    numbers = numbers if sliced else numbers[0]
    mask = as_image(numbers != 0, ("z", "y", "x")[-numbers.ndim :])
    if labels != [""] and not (as_set and len(shapes) == 1):
        mask.attrs["labels"] = labels
    return mask.assign_coords(object=(mask.dims, numbers))


def rectangle(left: float, top: float, right: float, bottom: float) -> Floats:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)


def oval(
    left: float, top: float, right: float, bottom: float, corner: float = np.inf
) -> NDArray[Any]:
    """Return the outline of the ellipse in a box, or of the box with rounded corners.

    `corner` is the diameter of the corners.
    """
    half = np.array([right - left, bottom - top]) / 2
    radii = np.minimum(half, corner / 2)
    angles = (np.arange(1024) + 0.5) * np.pi / 512
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(np.add((left, top), half) + np.sign(circle) * (half - radii) + circle * radii)


def _check(shapes: Sequence[Shape], depth: int) -> None:
    if thin := list(dict.fromkeys(_name(shape) for shape in shapes if not shape.polygons)):
        raise InputError(
            f"Lines, points and text enclose no region: {', '.join(thin[:10])}. Remove them, or "
            "choose an area by name, with `mask_label` or as 'file#name'."
        )
    if len({shape.time for shape in shapes} - {None}) > 1:
        raise InputError("It is drawn on several time points. Save those of one as a file.")
    for shape in shapes:
        if shape.z is not None and not 0 <= shape.z < depth:
            raise InputError(
                f"The {_name(shape)} lies on slice {shape.z + 1}, and its image has {depth}. "
                "Check that it was drawn on this image."
            )


def _name(shape: Shape) -> str:
    return f"{shape.kind} '{shape.label}'" if shape.label else shape.kind


def _stamp(number: int, shape: Shape, size: tuple[int, ...]) -> _Stamp:
    polygons = [
        [np.asarray(ring, float)[:, 1::-1] - CENTRE for ring in rings] for rings in shape.polygons
    ]
    points = np.concatenate([ring for rings in polygons for ring in rings])
    if not np.isfinite(points).all():
        raise ValueError(f"the {_name(shape)} has a point that is not a number")
    ends = np.ceil([points.min(axis=0), points.max(axis=0)])
    low, high = ends.clip(0, size).astype(int)
    height, width = high - low
    inside = np.zeros((height, width), bool)
    for rings in polygons:
        inside |= fill([ring - low for ring in rings], (height, width))
    if not inside.any() and not np.array_equal(ends, [low, high]):
        (top, left), (bottom, right) = ends
        raise InputError(
            f"The {_name(shape)} lies off its image: it spans x {left + 0:g} to {right:g} and y "
            f"{top + 0:g} to {bottom:g}, and the image is {size[1]} wide and {size[0]} high. "
            "Check that it was drawn on this image, at this resolution."
        )
    return _Stamp(number, shape.z, low, inside)


def _with_holes(stamps: Sequence[_Stamp]) -> Iterator[_Stamp]:
    """Yield the stamps with those that lie inside them cut out. A stamp inside a hole is kept.

    `stamps` must be sorted from the largest down.
    """
    lows = np.array([stamp.low for stamp in stamps])
    highs = np.array([stamp.low + stamp.inside.shape for stamp in stamps])
    depths = np.zeros(len(stamps), int)
    kept = [stamp.inside.copy() for stamp in stamps]
    for at, inner in enumerate(stamps):
        boxing = np.flatnonzero(((lows[:at] <= lows[at]) & (highs[:at] >= highs[at])).all(axis=1))
        around = [outer for outer in boxing.tolist() if _encloses(stamps[outer], inner)]
        depths[at] = depths[around].max(initial=-1) + 1
        for outer in around if depths[at] % 2 else ():
            kept[outer][inner.box(lows[outer])] &= ~inner.inside
    for stamp, inside, depth in zip(stamps, kept, depths, strict=True):
        if depth % 2 == 0:
            yield _Stamp(stamp.number, stamp.z, stamp.low, inside)


def _encloses(outer: _Stamp, inner: _Stamp) -> bool:
    covered = outer.inside[inner.box(outer.low)][inner.inside].all()
    return bool(covered and outer.inside.sum() > inner.inside.sum())
