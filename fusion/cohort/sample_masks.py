"""Decides which mask column is each channel's region, and places one sample's masks."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.address import ALL, Address
from fusion.cohort.file_columns import mask_columns
from fusion.cohort.images import Choices
from fusion.cohort.names import key
from fusion.interfaces import spacing_of

if TYPE_CHECKING:
    from xarray import DataArray

    Masking = Callable[[Address, Choices, DataArray], DataArray]

_PLACING = ("unit", "plane", "exif_orientation")
"""The attributes of an image, besides its geometry, on which its placed mask depends."""


def region_columns(names: Iterable[str], masks: Sequence[str]) -> list[str]:
    """Return the masks named for any of `names`, in their order, and then the shared one."""
    applicable = dict.fromkeys(mask for name in names for mask in mask_columns(name, masks))
    return sorted(applicable, key=lambda mask: key(mask) == "mask")


@dataclass(frozen=True)
class SampleMasks:
    """Reads each of a sample's mask files once for each grid that it is placed on."""

    files: Mapping[str, Address]
    """By column."""
    choices: Choices
    read: Masking
    _placed: dict[Hashable, DataArray] = field(default_factory=dict)

    def region(self, column: str, grid: DataArray) -> DataArray:
        return self._place(column, self.choices, grid)

    def named(self, column: str, grid: DataArray) -> DataArray:
        """A mask that steps and extractors ask for by name. `mask_label` is not meant for it."""
        label = ALL if key(str(self.choices.mask_label)) == ALL else None
        return self._place(column, replace(self.choices, mask_label=label), grid)

    def _place(self, column: str, choices: Choices, grid: DataArray) -> DataArray:
        affine = np.asarray(grid.attrs.get("affine", ())).tobytes()
        geometry = (grid.shape, spacing_of(grid), affine, *map(grid.attrs.get, _PLACING))
        if (request := (self.files[column], choices, geometry)) not in self._placed:
            self._placed[request] = self.read(self.files[column], choices, grid)
        return self._placed[request]
