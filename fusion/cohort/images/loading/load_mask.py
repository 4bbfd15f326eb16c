"""Loads a mask file onto the grid of a channel, which may have lost its padding."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from fusion.cohort.images.address import ALL, Address
from fusion.cohort.images.foreground.canvas import CANVAS, cut_box, uncrop_grid
from fusion.cohort.images.reading.errors import blaming
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.masks.objects import OF_OBJECTS
from fusion.cohort.masks.regions import place_mask
from fusion.errors import InputError

if TYPE_CHECKING:
    from xarray import DataArray


_CELL_FILE = re.compile(r"(?i)_cp_masks\.|cellpose|stardist")
"""The names of files whose labels are objects, however few they are."""


def load_mask(
    readers: Readers, address: Address, choices: ReadOptions, grid: DataArray, lazy: bool
) -> DataArray:
    """Read a mask file, and return its region on the grid of a channel."""
    if CANVAS in grid.attrs:
        canvas, box = uncrop_grid(grid)
        # The mask may also have been drawn on another column, which was not padded.
        with suppress(InputError):
            return cut_box(_on_grid(readers, address, choices, canvas, lazy), box)
    return _on_grid(readers, address, choices, grid, lazy)


def _on_grid(
    readers: Readers, address: Address, choices: ReadOptions, grid: DataArray, lazy: bool
) -> DataArray:
    mask = readers.read_mask(address, choices, grid, lazy)
    named = address.part if mask.dtype == bool else None
    is_of_objects = _CELL_FILE.search(address.path.name) is not None
    label = named or choices.mask_label
    label = ALL if is_of_objects and label is None else label
    with blaming(address, address.path):
        placed = place_mask(mask, grid, label, finds_objects=True)
    is_of_objects |= mask.dtype != bool and "object" in placed.coords
    return placed.assign_attrs({OF_OBJECTS: True}) if is_of_objects else placed
