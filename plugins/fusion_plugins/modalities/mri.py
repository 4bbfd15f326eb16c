"""Magnetic resonance imaging."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from fusion import Modality
from fusion_plugins.modalities.bands import check_grid, named
from fusion_plugins.steps.normalise import NormaliseSettings

if TYPE_CHECKING:
    from xarray import DataArray


class Mri(NormaliseSettings, Modality):
    """Scans whose intensities have no unit. Each sequence is a channel, normalised by itself.

    Texture keeps a fixed number of bins, which IBSI advises for arbitrary units.
    """

    threadsafe = True
    steps = ("normalise",)
    example_bands = ("t1", "t2")

    def scan_words(self) -> str:
        return r"mri?|t[12](w|c|n|f|ce|gd|fs)?|flair|stir|dwi"

    def suits(self, scan: DataArray) -> bool:
        return True  # Its units are arbitrary.

    def needs_masks(self) -> Sequence[str]:
        return [self.reference] if self.reference else []

    def proposed_steps(self) -> Sequence[str | Mapping[str, Any]]:
        return [
            {"use": "normalise", **self.model_dump(include=set(NormaliseSettings.model_fields))}
        ]

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        return named("mri", bands)
