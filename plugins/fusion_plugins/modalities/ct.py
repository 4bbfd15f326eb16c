"""X-ray computed tomography."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fusion import Extractor, InputError, Mask, Modality
from fusion_plugins.extractors.texture.levels.settings import IntensityRange
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.modalities.bands import named
from fusion_plugins.modalities.slices import match_slices

if TYPE_CHECKING:
    from xarray import DataArray

LEVELS = 256


class Ct(Modality):
    """Scans in Hounsfield units. Each reconstruction is a channel, on the first one's slices.

    Texture is measured in bins of 25 HU from -1000, so a grey level is one density in every scan.
    `mazda` and pretrained networks, which expect pictures, see the window's 256 grey levels.
    """

    threadsafe = True
    extractors = ({"use": "mazda", "intensity_range": [0, LEVELS]},)
    example_bands = ("soft", "bone")
    baseline = "mean HU"
    baseline_caution = (
        "If the labels come from an HU threshold, any HU measure restates them, so its score is "
        "circular."
    )

    window: IntensityRange = (-1024, 1024)
    """The [low, high] in HU that is cut into 256 equal levels. Values beyond take the nearest."""
    normalise: bool = False
    """Instead, window each sample's region to its own mean ± 3 standard deviations.
    All extractors then see the window."""
    windowed: tuple[str, ...] | Literal["all"] = ("mazda",)
    """The extractors that see the window in place of HU. So do networks, and any extractor that is
    given `intensity_range = [0, 256]`, the range of the window's levels."""

    def extractor_settings(self) -> Mapping[str, Mapping[str, Any]]:
        if self._is_windowed("radiomics"):
            return {}
        return {"radiomics": {"bin_width": 25, "bin_origin": -1000}}

    def rescales_for(self, name: str, extractor: Extractor) -> bool:
        has_levels = getattr(extractor, "intensity_range", None) == (0, LEVELS)
        return self._is_windowed(name) or extractor.needs_range or has_levels

    def scan_words(self) -> str:
        return "ct|cect|ncct"

    def suits(self, scan: DataArray) -> bool:
        """Whether the scan has fat or air, which Hounsfield units put below 0 and others do not."""
        return bool(scan.min() <= -20)

    def describe_for_methods(self, channels: str) -> str:
        low, high = self.window
        span = "each region's mean ± 3 SD" if self.normalise else f"{low:g} to {high:g} HU"
        who = "Extractors" if self._is_windowed("") else "Any extractor that expects a picture"
        if self.windowed and not self._is_windowed(""):
            who += ", or is listed as windowed,"
        return (
            f"The values of {channels} were Hounsfield units (HU). "
            f"{who} saw {span} as {LEVELS} grey levels."
        )

    def _is_windowed(self, extractor: str) -> bool:
        return self.normalise or self.windowed == "all" or extractor in self.windowed

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        for name, band in bands.items():
            if band.dtype.itemsize == 1:
                raise InputError(
                    f"The band {name} has 8 bits, so it is not in Hounsfield units. Give the scan "
                    "itself, or leave out the modality ct for pictures that are already windowed."
                )
            if (unit := band.attrs.get("value_unit", "HU")) != "HU":
                raise InputError(
                    f"The band {name} is in {unit}, not in Hounsfield units. Check that its column "
                    "holds only CT scans."
                )
        return named(
            "ct", {n: b.assign_attrs(value_unit="HU") for n, b in match_slices(bands).items()}
        )

    def rescale(self, channel: DataArray, inside: Mask | None) -> DataArray:
        units, (low, high) = channel.values, self.window
        finite = np.isfinite(units)
        values = units[finite if inside is None else finite & inside]
        if values.size and self.normalise:
            mean, reach = values.mean(dtype=float), 3 * values.std(dtype=float) or 1
            low, high = mean - reach, mean + reach
        elif values.size and (values.min() >= high or values.max() < low):
            raise InputError(
                f"A region spans {values.min():g} to {values.max():g} HU, all outside the window "
                f"[{low:g}, {high:g}]. Set `window` to cover the tissue."
            )
        levels = np.empty(units.shape, np.uint8 if finite.all() else np.float32)
        for out, plane in zip(levels, units, strict=True):  # A whole scan in doubles is large.
            exact = np.floor((plane.astype(float) - low) * LEVELS / (high - low))
            out[:] = np.where(np.isfinite(plane), exact.clip(0, LEVELS - 1), np.nan)
        return on_grid(levels, channel)
