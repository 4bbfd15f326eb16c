"""Puts the voxels of scans in one anatomical order, whatever the order in their files.

Axes are only exchanged and reversed. No voxel is interpolated, so an oblique scan stays oblique.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fusion.cohort.axes import channel_names
from fusion.cohort.grids import located, same_grid
from fusion.interfaces import Floats, Sample, as_image, spacing_of
from fusion.interfaces.sample import SPACE

if TYPE_CHECKING:
    from xarray import DataArray

_LEFT, _POSTERIOR, _SUPERIOR = np.eye(3)
PLANES = {
    "axial": np.array([_SUPERIOR, _POSTERIOR, _LEFT]),
    "coronal": np.array([_POSTERIOR, -_SUPERIOR, _LEFT]),
    "sagittal": np.array([_LEFT, -_SUPERIOR, _POSTERIOR]),
}
"""The directions in the patient along which z, y and x grow, for slices in each plane."""
AS_STORED = "stored"
"""In place of a plane: the voxels keep the order of their file."""
THICK = 1.5
"""Voxels that are this many times longer along one axis show the plane of the acquisition."""


@dataclass(frozen=True)
class Reordering:
    """For each new axis of space, the old axis that it takes and whether that is reversed."""

    axes: tuple[int, ...]
    reversed: tuple[bool, ...]

    @classmethod
    def nearest_to(cls, directions: Floats) -> Reordering:
        """`directions` has a column for each old axis: its direction along the new axes."""
        cosines = directions / np.linalg.norm(directions, axis=0)
        new = np.arange(len(cosines))
        axes = max(permutations(new.tolist()), key=lambda old: np.abs(cosines[new, old]).sum())
        return cls(axes, tuple((cosines[new, axes] < 0).tolist()))

    @property
    def inverse(self) -> Reordering:
        axes = tuple(np.argsort(self.axes).tolist())
        return Reordering(axes, tuple(self.reversed[new] for new in axes))

    def apply(self, image: DataArray) -> DataArray:
        """Return a view of `image`, whose attribute `stored_index` leads to its file's order."""
        count = len(self.axes)
        if self.axes == tuple(range(count)) and not any(self.reversed):
            return image
        dims, spacing = SPACE[-count:], spacing_of(image)
        moved = as_image(
            self._view(image.data),
            list(map(str, image.dims)),
            spacing={dim: spacing[old] for dim, old in zip(dims, self.axes, strict=True)},
            unit=image.attrs.get("unit", "pixel"),
            channels=channel_names(image) or None,
        )
        to_old = self._index_map(image.shape[-count:])
        moved.attrs = image.attrs | moved.attrs
        moved.attrs.pop("other_affines", None)  # They only serve to place masks on the stored grid.
        moved.attrs["stored_index"] = image.attrs.get("stored_index", np.eye(4)) @ to_old
        if located(image):
            moved.attrs["affine"] = image.attrs["affine"] @ to_old
        if "object" in image.coords:
            numbers = self._view(image.coords["object"].data)
            return moved.assign_coords(object=(moved.dims, numbers))
        return moved

    def _view(self, pixels: NDArray[Any]) -> NDArray[Any]:
        first = pixels.ndim - len(self.axes)
        turned = pixels.transpose(*range(first), *(first + old for old in self.axes))
        return np.flip(turned, tuple(first + np.flatnonzero(self.reversed)))

    def _index_map(self, shape: tuple[int, ...]) -> Floats:
        """The matrix from a new index (z, y, x, 1) to the old one."""
        matrix, first = np.eye(4), len(SPACE) - len(shape)
        matrix[first:3] = 0
        for new, (old, back) in enumerate(zip(self.axes, self.reversed, strict=True)):
            matrix[first + old, [first + new, 3]] = (-1, shape[old] - 1) if back else (1, 0)
        return matrix


def acquisition_plane(image: DataArray) -> str:
    """Return the plane of a located scan's single slice or thick slices, and otherwise "axial"."""
    steps = image.attrs["affine"][:3, :3]
    sizes, lengths = [image.sizes.get(dim, 1) for dim in SPACE], np.linalg.norm(steps, axis=0)
    if 1 in sizes:
        across = sizes.index(1)
    elif lengths.max() >= THICK * np.median(lengths):
        across = int(lengths.argmax())
    else:
        return "axial"
    normal = np.cross(*np.delete(steps, across, axis=1).T)
    return max(PLANES, key=lambda plane: abs(PLANES[plane][0] @ normal))


def in_anatomical_order(parts: Mapping[str, Sample]) -> dict[str, Sample]:
    """Reorder the channels and masks of one sample's modalities.

    An image that does not say where it lies moves with a scan that it matches pixel for pixel.
    """
    scans = [image for part in parts.values() for image in part.images.values() if located(image)]
    done: dict[int, DataArray] = {}  # Channels often share one mask.

    def reorder(images: Mapping[str, DataArray]) -> dict[str, DataArray]:
        for image in images.values():
            if id(image) not in done:
                alike = (scan for scan in scans if not located(image) and same_grid(scan, image))
                done[id(image)] = anatomical(image, next(alike, image))
        return {name: done[id(image)] for name, image in images.items()}

    return {
        name: replace(part, images=reorder(part.images), masks=reorder(part.masks))
        for name, part in parts.items()
    }


def anatomical(image: DataArray, scan: DataArray | None = None) -> DataArray:
    """Return `image` in the order for the attribute `plane` of `scan`, by default itself."""
    scan = image if scan is None else scan
    plane = scan.attrs.get("plane", AS_STORED)
    return reordering(scan, plane).apply(image) if plane != AS_STORED and located(scan) else image


def reordering(image: DataArray, plane: str | None) -> Reordering:
    """Return what puts an image in the order for a plane, or with "stored" in that of its file."""
    if plane == AS_STORED:
        steps = image.attrs.get("stored_index", np.eye(4))[:3, :3]
    elif plane and located(image):
        directions = PLANES[plane if is_volume(image) else acquisition_plane(image)]
        steps = directions @ image.attrs["affine"][:3, :3]
    else:
        steps = np.eye(3)
    count = len(spacing_of(image))
    return Reordering.nearest_to(steps[-count:, -count:])


def is_volume(image: DataArray) -> bool:
    return all(image.sizes.get(dim, 1) > 1 for dim in SPACE)


def in_one_order(bands: Mapping[str, DataArray], first: DataArray) -> dict[str, DataArray]:
    """Return located volumes in the voxel order of `first`, so that they can be combined."""

    def reorder(band: DataArray) -> DataArray:
        if band is first or not all(located(each) and each.ndim == 3 for each in (band, first)):
            return band
        to_first = np.linalg.solve(first.attrs["affine"], band.attrs["affine"])
        return Reordering.nearest_to(to_first[:3, :3]).apply(band)

    return {name: reorder(band) for name, band in bands.items()}
