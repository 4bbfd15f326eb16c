"""Draws a structure of a DICOM structure set on an image's grid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fusion import Choose, Floats, InputError, Mask
from fusion_plugins.readers.annotations.drawing import ALL
from fusion_plugins.readers.annotations.polygons import fill
from fusion_plugins.readers.dicom.files import File, numbers, text
from fusion_plugins.readers.dicom.regions import acquired_slices, as_mask, number_objects

if TYPE_CHECKING:
    from pydicom import Dataset
    from xarray import DataArray

FLAT = 0.1
"""Points within this many slices of each other lie in one plane."""


def draw_structures(file: File, choose: Choose, image: DataArray) -> DataArray:
    """Return the pixels of `image` whose centres lie inside the chosen structure, or inside any.

    With all of them, the coordinate `object` holds each structure's place in the file.
    """
    tags = file.tags
    structures = tags.StructureSetROISequence
    names = [str(each.get("ROIName") or "unnamed") for each in structures]
    at = choose([*names, ALL], default=0 if len(names) == 1 else None)
    if at < len(names):
        return as_mask(_inside(tags, structures[at], names[at], image), image)

    # Plans also hold points, such as the isocentre, and structures that were never drawn.
    areas = [at for at, each in enumerate(structures) if _has_area(tags, each)]
    if not areas:
        raise InputError("No structure has closed contours. Give another structure set.")
    regions = ((at + 1, _inside(tags, structures[at], names[at], image)) for at in areas)
    return as_mask(number_objects(regions, image.shape), image)


def _inside(tags: Dataset, structure: Dataset, name: str, image: DataArray) -> Mask:
    if "affine" not in image.attrs:
        raise InputError(
            "Its contours lie in the scanner's space, and the image does not say where it lies. "
            "Give the image as the DICOM series that they were drawn on."
        )
    drawn_in = text(structure, "ReferencedFrameOfReferenceUID")
    if drawn_in and (frame := image.attrs.get("frame_of_reference")) and frame != drawn_in:
        raise InputError(
            f"'{name}' was drawn on another scan: its frame of reference is {drawn_in}, and the "
            f"image's is {frame}. Give the structure set of this image."
        )
    to_index = np.linalg.inv(image.attrs["affine"])[:3]
    rings = [ring @ to_index[:, :3].T + to_index[:, 3] for ring in _contours(tags, structure, name)]
    # A converted copy of the scan may store the slices along any of its axes.
    extents = np.max([np.ptp(ring, axis=0) for ring in rings], axis=0)
    flat = np.flatnonzero(extents <= 2 * FLAT)
    if not len(flat) or (flat[0] and image.ndim == 2):
        raise InputError(
            f"The contours of '{name}' are not parallel to the image's slices. Give the scan "
            "that they were drawn on, or export the structure as a mask image."
        )
    shape = (1, *image.shape)[-3:]
    points = np.concatenate(rings)
    if (points.max(axis=0) < -0.5).any() or (points.min(axis=0) + 0.5 > shape).any():
        raise InputError(
            f"'{name}' does not overlap the image. Give the structure set of this image."
        )
    own_series = image.attrs.get("series") in _referenced_series(tags)
    across = int(flat[0])
    order = [across, *(axis for axis in range(3) if axis != across)]
    acquired = np.arange(shape[across], dtype=float) if across else acquired_slices(image)
    inside = _rasterise(
        [ring[:, order] for ring in rings], tuple(shape[at] for at in order), acquired, own_series
    )
    return np.moveaxis(inside, 0, across).reshape(image.shape)


def _items(tags: Dataset, structure: Dataset) -> list[Dataset]:
    return [
        contour
        for each in tags.ROIContourSequence
        if each.ReferencedROINumber == structure.ROINumber
        for contour in each.get("ContourSequence") or ()
    ]


def _has_area(tags: Dataset, structure: Dataset) -> bool:
    kinds = (text(contour, "ContourGeometricType") for contour in _items(tags, structure))
    return any(kind.startswith("CLOSED") for kind in kinds)


def _contours(tags: Dataset, structure: Dataset, name: str) -> list[Floats]:
    contours = _items(tags, structure)
    kinds = [text(contour, "ContourGeometricType") for contour in contours]
    rings = [
        np.reshape(points, (-1, 3))
        for contour, kind in zip(contours, kinds, strict=True)
        if kind.startswith("CLOSED") and (points := numbers(contour, "ContourData"))
    ]
    if not rings:
        has = f"only {', '.join(sorted(set(kinds)))} contours" if kinds else "no contours"
        raise InputError(f"'{name}' has {has}. Choose a structure with closed contours.")
    return rings


def _referenced_series(tags: Dataset) -> list[str]:
    return [
        text(series, "SeriesInstanceUID")
        for frame in tags.get("ReferencedFrameOfReferenceSequence") or ()
        for study in frame.get("RTReferencedStudySequence") or ()
        for series in study.get("RTReferencedSeriesSequence") or ()
    ]


def _rasterise(
    rings: Sequence[Floats], shape: tuple[int, ...], acquired: Floats, own_series: bool
) -> Mask:
    """Fill each slice with the nearest plane of contours, if it lies within that plane's thickness.

    A slice that was interpolated takes the contours of the nearest of the `acquired` slices.
    """
    levels: list[float] = []
    planes: list[list[Floats]] = []
    for ring in sorted(rings, key=lambda ring: ring[0, 0]):
        if not levels or ring[0, 0] - levels[-1] > FLAT:
            levels.append(ring[0, 0])
            planes.append([])
        planes[-1].append(ring[:, 1:])
    # On another grid, the contours' own spacing is all that tells how thick their slices were.
    thickness = 1 if own_series or len(levels) < 3 else np.diff(levels).min()
    inside = np.zeros(shape, bool)
    for z in range(shape[0]):
        # The nudge gives a slice on the border between two planes to the upper one, always.
        depth = acquired[np.abs(acquired - (z + 1e-3)).argmin()]
        distances = np.abs(np.subtract(levels, depth + 1e-3))
        inner = thickness > 1 and levels[0] < depth < levels[-1]
        if distances.min() <= thickness * (0.5 + FLAT * inner):
            inside[z] = fill(planes[distances.argmin()], (shape[1], shape[2]))
    return inside
