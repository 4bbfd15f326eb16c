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

from fusion.cohort.images.axes import channel_names
from fusion.cohort.images.grids import AS_STORED as AS_STORED
from fusion.cohort.images.grids import located, same_grid
from fusion.cohort.images.pixel_coords import with_pixel_coords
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
THICK = 1.5
"""Voxels that are this many times longer along one axis show the plane of the acquisition."""
STEEPEST = np.cos(np.radians(70))
"""Thick slices that are tilted by less than this against a plane stay slices in it."""
_TIE_BREAK = np.eye(3) + 1e-3 * np.array([[0, -2, 3], [2, 0, -7], [-3, 7, 0]])
"""A slight turn, by which a scan at exactly 45 degrees gets one order however it was stored."""


@dataclass(frozen=True)
class Reordering:
    """A way to exchange and reverse the spatial axes of an image.

    For each new axis, it holds the old axis that goes there and whether that is reversed.
    """

    axes: tuple[int, ...]
    reversed: tuple[bool, ...]

    @classmethod
    def nearest_to(cls, directions: Floats, across: int | None = None) -> Reordering:
        """Return the reordering that best aligns the old axes with the new ones.

        `directions` has a column for each old axis, with its direction along the new axes. The old
        axis `across`, which leads from slice to slice, comes first if it can.
        """
        cosines = (directions / np.linalg.norm(directions, axis=0)).tolist()
        orders = list(permutations(range(len(cosines))))
        if across is not None and abs(cosines[0][across]) > STEEPEST:
            orders = [old for old in orders if old[0] == across]
        axes = max(orders, key=lambda order: sum(abs(cosines[n][o]) for n, o in enumerate(order)))
        return cls(axes, tuple(cosines[new][old] < 0 for new, old in enumerate(axes)))

    @classmethod
    def between(cls, image: DataArray, other: DataArray) -> Reordering:
        """Return the reordering that gives `image` the voxel order of `other`.

        It changes nothing unless both are volumes that state their position.
        """
        if image is other or not all(located(each) and each.ndim == 3 for each in (image, other)):
            return cls((), ())
        to_other = np.linalg.solve(other.attrs["affine"], image.attrs["affine"])
        return cls.nearest_to(to_other[:3, :3])

    @property
    def changes_order(self) -> bool:
        return self.axes != tuple(range(len(self.axes))) or any(self.reversed)

    @property
    def inverse(self) -> Reordering:
        axes = tuple(np.argsort(self.axes).tolist())
        return Reordering(axes, tuple(self.reversed[new] for new in axes))

    def apply(self, image: DataArray) -> DataArray:
        """Return a reordered view of `image`. Its attribute `stored_index` maps back to the
        file.
        """
        if not self.changes_order:
            return image
        count = len(self.axes)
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
        return with_pixel_coords(moved, image, self._view)

    def _view(self, pixels: NDArray[Any]) -> NDArray[Any]:
        first = pixels.ndim - len(self.axes)
        turned = pixels.transpose(*range(first), *(first + old for old in self.axes))
        return np.flip(turned, tuple(first + np.flatnonzero(self.reversed)))

    def _index_map(self, shape: tuple[int, ...]) -> Floats:
        """Return the matrix that maps a new index (z, y, x, 1) to the old one."""
        matrix, first = np.eye(4), len(SPACE) - len(shape)
        matrix[first:3] = 0
        for new, (old, back) in enumerate(zip(self.axes, self.reversed, strict=True)):
            matrix[first + old, [first + new, 3]] = (-1, shape[old] - 1) if back else (1, 0)
        return matrix


def acquisition_plane(image: DataArray) -> str:
    """Return the plane of a located scan's single slice or thick slices, and otherwise "axial"."""
    if (across := _across_slices(image)) is None:
        return "axial"
    normal = np.cross(*np.delete(_TIE_BREAK @ image.attrs["affine"][:3, :3], across, axis=1).T)
    return max(PLANES, key=lambda plane: abs(PLANES[plane][0] @ normal))


def _across_slices(image: DataArray) -> int | None:
    """Return the axis across a single slice or thick slices, as 0, 1 or 2 for z, y or x."""
    sizes = [image.sizes.get(dim, 1) for dim in SPACE]
    if 1 in sizes:
        return sizes.index(1)
    lengths = np.linalg.norm(image.attrs["affine"][:3, :3], axis=0)
    # Sizes such as 1 and 1.5 are common, and a header rounds them either way.
    _, middle, longest = sorted(lengths.tolist())
    return int(lengths.argmax()) if longest >= (THICK - 1e-3) * middle else None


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
    """Reorder `image` for the plane in the attributes of `scan`, which by default is `image`."""
    scan = image if scan is None else scan
    plane = scan.attrs.get("plane", AS_STORED)
    return reordering(scan, plane).apply(image) if plane != AS_STORED and located(scan) else image


def reordering(image: DataArray, plane: str | None) -> Reordering:
    """Return the reordering of an image for a plane, or for "stored" that back to its
    file's order.
    """
    across = None
    if plane == AS_STORED:
        steps = image.attrs.get("stored_index", np.eye(4))[:3, :3]
    elif plane and located(image):
        directions = PLANES[plane if is_volume(image) else acquisition_plane(image)]
        steps = directions @ _TIE_BREAK @ image.attrs["affine"][:3, :3]
        across = _across_slices(image) if "z" in image.dims else None
    else:
        steps = np.eye(3)
    count = sum(dim in SPACE for dim in image.dims)
    return Reordering.nearest_to(steps[-count:, -count:], across)


def is_volume(image: DataArray) -> bool:
    return all(image.sizes.get(dim, 1) > 1 for dim in SPACE)
