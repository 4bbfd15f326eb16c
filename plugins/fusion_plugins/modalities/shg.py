"""Second-harmonic generation."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from fusion import Modality
from fusion_plugins.modalities.bands import check_grid, named

if TYPE_CHECKING:
    from xarray import DataArray


class Shg(Modality):
    """Fibrillar collagen. Each band is a channel, and its fibres' orientation is measured too."""

    threadsafe = True
    local = True
    extractors = ("orientation",)
    example_bands = ("shg",)

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        return named("shg", bands)
