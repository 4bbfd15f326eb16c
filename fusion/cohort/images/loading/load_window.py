"""Loads a sample with a lazy image one window at a time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fusion.cohort.images.address import Address
from fusion.cohort.images.loading.load_sample import Loader
from fusion.cohort.images.loading.loaded import Correct, Loaded
from fusion.cohort.images.reading.errors import blaming
from fusion.cohort.images.reading.options import ReadOptions
from fusion.cohort.images.windows import Window, cut, window_shape
from fusion.cohort.manifest.rows import ManifestRow
from fusion.interfaces import Sample

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True)
class Slide:
    """A sample that is too large to load whole.

    Its images must share one grid, and its modalities must be local, so that they work on windows.
    """

    loader: Loader
    record: ManifestRow
    images: Mapping[str, DataArray]
    """The opened images, by column."""
    correct: Correct | None = None
    """Corrects the bands of each window."""
    _masks: dict[tuple[Address, ReadOptions], DataArray] = field(default_factory=dict)

    @cached_property
    def grid(self) -> DataArray:
        """A blank one-channel image on the slide's grid, which takes no memory."""
        first = next(iter(self.images.values()))
        first = first.isel(channel=0, time=0, drop=True, missing_dims="ignore")
        return first.copy(deep=False, data=np.broadcast_to(False, first.shape))

    @property
    def window_shape(self) -> tuple[int, int]:
        return window_shape(list(self.images.values()))

    def read(self, column: str, window: Window) -> DataArray:
        with blaming(address := self.record.images[column], address.path):
            return cut(self.images[column], window)

    def load(self, window: Window) -> Loaded:
        images = {column: self.read(column, window) for column in self.images}
        return self.loader.assemble(
            self.record,
            images,
            lambda address, choices, _: cut(self._mask(address, choices), window),
            self.correct,
        )

    @cached_property
    def outline(self) -> Sample:
        """The sample with blank channels, and with its masks left lazy where their files allow."""
        corner = {column: self.read(column, np.s_[:2, :2]) for column in self.images}
        loaded = self.loader.assemble(
            self.record, corner, lambda address, choices, _: self._mask(address, choices)
        )
        parts, record = loaded.parts.values(), self.record
        return Sample(
            record.sample,
            {name: self.grid for part in parts for name in part.images},
            {name: mask for part in parts for name, mask in part.masks.items()},
            cells=record.cells,
        )

    def _mask(self, address: Address, choices: ReadOptions) -> DataArray:
        if (address, choices) not in self._masks:
            self._masks[address, choices] = self.loader.mask(address, choices, self.grid, lazy=True)
        return self._masks[address, choices]
