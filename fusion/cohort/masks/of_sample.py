"""Decides which mask column is each channel's region, and places one sample's masks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.images.address import ALL, Address
from fusion.cohort.images.grids import same_grid
from fusion.cohort.images.orientation import Reordering
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.manifest.file_columns import mask_columns
from fusion.errors import InputError, listed
from fusion.interfaces import Mask, spacing_of
from fusion.spelling import normalise_name

if TYPE_CHECKING:
    from xarray import DataArray

    Masking = Callable[[Address, ReadOptions, DataArray], DataArray]

_PLACING = ("unit", "plane", "exif_orientation")
"""The attributes of an image, besides its geometry, on which its placed mask depends."""


def region_columns(names: Iterable[str], masks: Sequence[str]) -> list[str]:
    """Return the masks named for any of `names`, in their order, and then the shared one."""
    applicable = dict.fromkeys(mask for name in names for mask in mask_columns(name, masks))
    return sorted(applicable, key=lambda mask: normalise_name(mask) == "mask")


@dataclass(frozen=True)
class SampleMasks:
    """Reads each of a sample's mask files once for each grid that it is placed on."""

    files: Mapping[str, Address]
    """The mask files, by column."""
    choices: ReadOptions
    read: Masking
    scans: Mapping[str, DataArray]
    """One band of each image column, in its file's voxel order. Empty if nothing is reordered."""
    _placed: dict[Hashable, DataArray] = field(default_factory=dict)

    def region(self, column: str, grid: DataArray) -> DataArray:
        """Return a mask on a channel's grid.

        A mask that states no place has the voxel order of the file that it belongs to, which need
        not be the channel's.
        """
        turns = {
            name: Reordering.between(scan, grid)
            for name, scan in self.scans.items()
            if mask_columns(name, list(self.files))[:1] == [column]
        }
        turns = {n: turn for n, turn in turns.items() if same_grid(turn.apply(self.scans[n]), grid)}
        if not any(turn.changes_order for turn in turns.values()):
            return self._place(column, self.choices, grid)
        first, *others = (
            turn.apply(self._place(column, self.choices, self.scans[name]))
            for name, turn in turns.items()
        )
        if not all(_nearly_equal(first, other) for other in others):
            raise InputError(
                f"{self.files[column]} does not say where it lies, and the files of "
                f"{listed(turns)} store their voxels in different orders, so it fits in two ways. "
                "Give each of those columns a mask of its own, or save the mask with its geometry."
            )
        placed = first.copy(deep=False)
        placed.attrs = dict(grid.attrs)
        return placed

    def other_regions(self, column: str, files: Sequence[Address], grid: DataArray) -> Mask:
        """Return the other lesions that a mask column marks, as one mask on a channel's grid.

        They are in further `files`, or are separate labels of its own. A file that mostly overlaps
        the column's own mask is that drawn again, and is left out.
        """
        own, found = self.region(column, grid).values, self._separate_labels(column, grid)
        for file in files:
            masks = replace(self, files={**self.files, column: file}, _placed={})
            other = masks.region(column, grid).values
            if 2 * (own & other).sum() < min(own.sum(), other.sum()):
                found |= other
        return found

    def _separate_labels(self, column: str, grid: DataArray) -> Mask:
        """Return the labels that do not touch the one that was chosen by its number.

        A label that does touch it is more often the organ or the oedema than another lesion.
        """
        from scipy.ndimage import maximum_filter

        file, labels = self.files[column], None
        is_numbered = (file.part or "").isdecimal()
        if is_numbered or (not file.part and str(self.choices.mask_label).isdecimal()):
            files, choices = {column: Address(file.path)}, replace(self.choices, mask_label=ALL)
            with suppress(InputError):  # The number chose one of the file's images, and no label.
                whole = replace(self, files={**self.files, **files}, choices=choices)
                labels = whole.region(column, grid).coords.get("object")
        if labels is None:
            return np.zeros(grid.shape, bool)
        touching = labels.values[maximum_filter(self.region(column, grid).values, 3)]
        return ~np.isin(labels.values, np.union1d(touching, [0]))

    def named(self, column: str, grid: DataArray) -> DataArray:
        """Return a mask that steps and extractors ask for by name.

        `mask_label` chooses the region to measure, so it applies here only if it is "all".
        """
        label = ALL if normalise_name(str(self.choices.mask_label)) == ALL else None
        return self._place(column, replace(self.choices, mask_label=label), grid)

    def _place(self, column: str, choices: ReadOptions, grid: DataArray) -> DataArray:
        affine = np.asarray(grid.attrs.get("affine", ())).tobytes()
        geometry = (grid.shape, spacing_of(grid), affine, *map(grid.attrs.get, _PLACING))
        if (request := (self.files[column], choices, geometry)) not in self._placed:
            self._placed[request] = self.read(self.files[column], choices, grid)
        return self._placed[request]


def _nearly_equal(a: DataArray, b: DataArray) -> bool:
    """Whether two regions differ only by a pixel along their borders, as rounding may cause."""
    from scipy.ndimage import maximum_filter

    return not any((x.values & ~maximum_filter(y.values, 3)).any() for x, y in ((a, b), (b, a)))
