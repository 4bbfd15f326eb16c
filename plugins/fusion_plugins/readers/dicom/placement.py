"""Finds which pixels of an image each frame of a segmentation covers."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion import MICROMETRES, Floats, InputError, as_image, check_size
from fusion_plugins.readers.dicom.frames import MEASURES, Frame
from fusion_plugins.readers.dicom.regions import acquired_slices
from fusion_plugins.readers.dicom.slides import locate_tiles, overlap
from fusion_plugins.readers.dicom.stacks import check_parallel

if TYPE_CHECKING:
    from xarray import DataArray

ROUNDING = 0.1
"""Positions within this fraction of a pixel, or of a slice, are the same."""
NUDGE = 1e-3
"""A small shift, so that a centre between two frames or pixels always goes to the upper one."""


class Placement:
    """Paints frames that match the image pixel for pixel, each at its (z, y, x) corner."""

    def __init__(self, image: DataArray, corners: Sequence[Sequence[int]]) -> None:
        self.shape = (1, *image.shape)[-3:]
        check_size(self.shape)
        self._corners = corners
        self._has_painted = self._has_reached = False

    @property
    def has_missed(self) -> bool:
        """Whether all that was painted lay outside the image."""
        return self._has_painted and not self._has_reached

    def paint(self, index: int, plane: NDArray[Any], canvas: NDArray[Any]) -> None:
        """Copy a frame's non-zero pixels onto `canvas`, which has the shape `shape`."""
        if plane.any():
            self._has_painted = True
            self._has_reached |= self._paint(index, plane, canvas)

    def _paint(self, index: int, plane: NDArray[Any], canvas: NDArray[Any]) -> bool:
        """Paint one frame, and return whether any of its non-zero pixels lies within the image."""
        target, source = overlap(self._corners[index], (1, *plane.shape), self.shape)
        part = plane[None][source]
        np.copyto(canvas[target], part, where=part != 0)
        return bool(part.any())


class _Resampling(Placement):
    """Paints frames as slabs in patient space. Each voxel takes the pixel in which its
    centre lies.
    """

    def __init__(self, image: DataArray, to_frames: Floats, origins: Floats, slabs: Floats) -> None:
        super().__init__(image, ())
        self._to_frames, self._to_image = to_frames, np.linalg.inv(to_frames)
        self._origins, self._slabs = origins, slabs

    def _paint(self, index: int, plane: NDArray[Any], canvas: NDArray[Any]) -> bool:
        (bottom, top), origin = self._slabs[index], self._origins[index, 1:]
        spans = [np.flatnonzero(plane.any(axis=axis))[[0, -1]] + [-0.5, 0.5] for axis in (1, 0)]
        box = product((bottom, top), spans[0] + origin[0], spans[1] + origin[1], [1])
        reach = (np.array(list(box)) @ self._to_image.T)[:, :3]
        low, high = reach.min(axis=0), reach.max(axis=0)
        if (high < NUDGE - 0.5).any() or (low + 0.5 + NUDGE > self.shape).any():
            return False
        low = np.ceil(low - ROUNDING).clip(0).astype(int)
        high = np.minimum(np.floor(high + ROUNDING).astype(int) + 1, self.shape)
        z, y, x = np.ix_(*map(np.arange, low, high))
        a, b, c, d = self._to_frames[0]
        depths = (a * z + d + NUDGE * (top - bottom) + b * y) + c * x
        voxels = np.argwhere((depths >= bottom) & (depths < top)) + low
        pixels = voxels @ self._to_frames[1:3, :3].T + self._to_frames[1:3, 3] - origin
        pixels = np.floor(pixels + 0.5 + NUDGE).astype(int)
        within = ((pixels >= 0) & (pixels < plane.shape)).all(axis=1)
        values = plane[*pixels[within].T]
        canvas[*voxels[within][values != 0].T] = values[values != 0]
        return True


def placement_on(image: DataArray, frames: Sequence[Frame]) -> Placement:
    if frames[0].file.is_tiled:
        return _place_tiles(image, frames)
    if "affine" in image.attrs and all(frame.is_placed for frame in frames):
        return _place_in_patient(image, frames)
    return _place_by_source(image, frames)


def own_grid(frames: Sequence[Frame]) -> DataArray:
    """Return a blank image that spans the frames, with a slice for each one that is omitted."""
    first, tags = frames[0], frames[0].file.tags
    plane, count, affine = (tags.Rows, tags.Columns), 1, None
    spacing, unit = dict(zip("yx", first.spacing, strict=False)), "mm"
    if first.file.is_tiled:
        plane = tags.TotalPixelMatrixRows, tags.TotalPixelMatrixColumns
        spacing, unit = {dim: size * MICROMETRES["mm"] for dim, size in spacing.items()}, "µm"
    elif all(frame.is_placed for frame in frames):
        count, affine = _own_stack(frames)
        spacing["z"] = float(affine[:3, 0] @ first.normal)
    else:
        count = max(_source(frame)[1] for frame in frames)
    shape = (count, *plane) if count > 1 else plane
    check_size(shape)
    return as_image(
        np.broadcast_to(False, shape),
        ("z", "y", "x")[-len(shape) :],
        spacing=spacing,
        unit=unit if spacing else "pixel",
        affine=affine,
    )


def _own_stack(frames: Sequence[Frame]) -> tuple[int, Floats]:
    """Return the number of slices from the lowest frame to the highest, and their affine."""
    first, depths = frames[0], _origins(frames)[1][:, 0]
    levels = _levels(depths, first)
    lowest, highest = np.array([frames[at].position for at in np.argsort(depths)[[0, -1]]])
    if len(levels) == 1:
        return 1, first.affine(first.normal * (first.thickness or 1), lowest)
    steps = round(np.ptp(levels) / (_step(levels, first) or np.diff(levels).min()))
    return steps + 1, first.affine((highest - lowest) / steps, lowest)


def _place_in_patient(image: DataArray, frames: Sequence[Frame]) -> Placement:
    to_patient, origins = _origins(frames)
    to_frames = np.linalg.solve(to_patient, image.attrs["affine"])
    slices = _matching_slices(image, to_frames, origins[:, 0])
    corners = None if slices is None else _matching_corners(image, frames, to_frames, origins)
    names_slices = all(_names_its_slice(frame, image) for frame in frames)
    # Anonymisers and converters often replace the frame of reference of only one of the two.
    if not (names_slices and corners is not None):
        _check_frame_of_reference(image, frames[0])

    levels = _levels(origins[:, 0], frames[0])
    step = _step(levels, frames[0])
    if slices is not None and (names_slices or _is_one_slice(step, frames[0], image, to_frames)):
        if corners is not None and "slice_positions" not in image.attrs:
            return Placement(image, corners.tolist())
        return _Resampling(image, to_frames, origins, slices)
    if not step:
        step = np.diff(levels).min() if len(levels) > 2 else np.abs(to_frames[0, :3]).max()
    # Neighbours meet half way, so that rounding leaves no crack between them.
    gaps = np.diff(levels)
    halves = np.r_[step, np.where(gaps < 1.5 * step, gaps, step), step] / 2
    slabs = np.column_stack([levels - halves[:-1], levels + halves[1:]])
    return _Resampling(image, to_frames, origins, slabs[_nearest(origins[:, 0], levels)])


def _names_its_slice(frame: Frame, image: DataArray) -> bool:
    """Whether the frame says that it was drawn on a file of the image, and lies where that does."""
    position = image.attrs.get("instances", {}).get(_source(frame)[0])
    if not position:
        return position is not None
    offset = np.subtract(position, frame.position) @ frame.normal
    return bool(abs(offset) <= ROUNDING * min(frame.spacing))


def _origins(frames: Sequence[Frame]) -> tuple[Floats, Floats]:
    """Return the matrix from (mm along the normal, row, column, 1) to the patient.

    Also return where each frame's first pixel lies in those coordinates.
    """
    check_parallel(frames)
    positions = np.array([frame.position for frame in frames])
    to_patient = frames[0].affine(frames[0].normal, positions[0])
    return to_patient, np.linalg.solve(to_patient[:3, :3], (positions - positions[0]).T).T


def _levels(depths: Floats, frame: Frame) -> Floats:
    """Return the distinct depths, in rising order."""
    rising = np.sort(depths)
    return np.asarray(rising[np.diff(rising, prepend=-np.inf) > ROUNDING * min(frame.spacing)])


def _nearest(depths: Floats, levels: Floats) -> NDArray[np.intp]:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, depths)


def _step(levels: Floats, frame: Frame) -> float:
    """Return the distance between the segmentation's slices, or 0 if it states no thickness.

    Gaps between frames are only an upper bound, because empty frames are omitted.
    """
    closest = float(np.diff(levels).min(initial=np.inf))
    is_stated = any(frame.numbers(MEASURES, "SpacingBetweenSlices"))
    thickness = frame.thickness
    return closest if closest < (1 if is_stated else 1.75) * thickness else thickness


def _matching_slices(image: DataArray, to_frames: Floats, depths: Floats) -> Floats | None:
    """If the frames lie on the image's slices, return the depths between which each one holds."""
    rise, *tilts, start = to_frames[0]
    if np.abs(tilts) @ image.shape[-2:] >= 2 * ROUNDING * abs(rise):
        return None
    slices = np.sort(start + rise * acquired_slices(image))
    halves = np.r_[abs(rise), np.diff(slices), abs(rise)] / 2
    halves[[0, -1]] = np.maximum(halves[[0, -1]], halves[[1, -2]])
    at = _nearest(depths, slices)
    slabs = np.column_stack([slices - halves[:-1], slices + halves[1:]])[at]
    beyond = (depths < slabs[:, 0]) | (depths > slabs[:, 1])
    if beyond.all() or (np.abs(depths - slices[at])[~beyond] > ROUNDING * abs(rise)).any():
        return None
    slabs[beyond] += (depths - slices[at])[beyond, None]
    return slabs


def _matching_corners(
    image: DataArray, frames: Sequence[Frame], to_frames: Floats, origins: Floats
) -> NDArray[np.intp] | None:
    """If the frames' pixels are the image's, return the index of each frame's first pixel."""
    to_image, tags = np.linalg.inv(to_frames), frames[0].file.tags
    drift = np.abs(to_image[1:3, 1:3] - np.eye(2)) @ (tags.Rows, tags.Columns)
    corners = origins @ to_image[:3, :3].T + to_image[:3, 3]
    astray = max(drift.max(), np.abs(corners - corners.round())[:, 1:].max())
    return corners.round().astype(np.intp) if astray <= 2 * ROUNDING else None


def _is_one_slice(step: float, frame: Frame, image: DataArray, to_frames: Floats) -> bool:
    """Whether a frame is no thicker than a slice of the image."""
    widest = abs(to_frames[0, 0]) * np.diff(acquired_slices(image)).max(initial=1)
    if not any(frame.numbers(MEASURES, "SpacingBetweenSlices")):
        # Its thickness may be copied from slices that overlap.
        widest = max(widest, image.attrs.get("slice_thickness", 0))
    return bool(step <= (1 + ROUNDING) * widest)


def _check_frame_of_reference(image: DataArray, frame: Frame) -> None:
    theirs, ours = frame.file.text("FrameOfReferenceUID"), image.attrs.get("frame_of_reference")
    if theirs and ours and theirs != ours:
        raise InputError(
            f"It was drawn on another scan: its frame of reference is {theirs}, and the image's "
            f"is {ours}. Give the SEG of this image, or register the scans and export the "
            "segment on this one."
        )


def _source(frame: Frame) -> tuple[str, int]:
    """Return the one image that a frame was drawn on, and the number of its frame, or 0."""
    derivations = list(frame.items("DerivationImageSequence")) or [frame.file.tags]
    sources = [source for each in derivations for source in each.get("SourceImageSequence") or ()]
    if len(sources) != 1 or sources[0].get("SpatialLocationsPreserved", "YES") != "YES":
        return "", 0
    number = sources[0].get("ReferencedFrameNumber")
    uid = str(sources[0].get("ReferencedSOPInstanceUID") or "")
    return uid, int(number) if isinstance(number, int) else 0


def _place_by_source(image: DataArray, frames: Sequence[Frame]) -> Placement:
    """Place frames that state no position on the image, or the numbered frame, that they
    refer to.
    """
    tags, sources = frames[0].file.tags, [_source(frame) for frame in frames]
    uids, instances = {uid for uid, _ in sources} - {""}, set(image.attrs.get("instances", ()))
    if uids and instances and not uids & instances:
        raise InputError(
            f"It was drawn on another image, whose SOP Instance UID is {min(uids)}. Give the SEG "
            "of this image."
        )
    if not uids & instances:
        _check_frame_of_reference(image, frames[0])
    _check_size(image, tags.Rows, tags.Columns)
    # A frame that was drawn on a sibling of this image, such as the other breast, lies outside it.
    is_ours = [not (uid and instances) or uid in instances for uid, _ in sources]
    ours = [at for at, mine in enumerate(is_ours) if mine]
    planes = {(sources[at], tuple(frames[at].position)) for at in ours}
    if image.ndim == 2:
        is_known = len(planes) == 1 and sources[ours[0]][1] <= 1
    else:
        # The slices of a placed volume have been sorted, so they are not in the frames' order.
        is_known = len(uids) == 1 and "affine" not in image.attrs and all(n for _, n in sources)
    if not is_known:
        raise InputError(
            "It and its image do not both say where their slices lie, and its frames do not name "
            "the image's. Give the image as the DICOM file or series that it was drawn on."
        )
    depths = [max(n - 1, 0) if mine else -1 for (_, n), mine in zip(sources, is_ours, strict=True)]
    return Placement(image, [(z, 0, 0) for z in depths])


def _place_tiles(image: DataArray, frames: Sequence[Frame]) -> Placement:
    tags, tiles = frames[0].file.tags, locate_tiles(frames)
    _check_frame_of_reference(image, frames[0])
    _check_size(image, tags.TotalPixelMatrixRows, tags.TotalPixelMatrixColumns)
    if image.ndim > 2 or len({plane for _, plane, _, _ in tiles}) > 1:
        raise InputError(
            "A tiled SEG is read for one focal plane only. Export the region as a mask image."
        )
    return Placement(image, [(0, row, column) for _, _, row, column in tiles])


def _check_size(image: DataArray, rows: int, columns: int) -> None:
    if (rows, columns) != image.shape[-2:]:
        raise InputError(
            f"It has {rows} x {columns} pixels and its image {image.shape[-2]} x "
            f"{image.shape[-1]}, and they do not both say where they lie in the patient. Give the "
            "image that it was drawn on."
        )
