"""Raster-scan optoacoustic mesoscopy of skin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from fusion import InputError, Modality
from fusion_plugins.modalities.bands import SIDE_VIEW, check_grid, find
from fusion_plugins.steps.skin.projection import micrometres
from fusion_plugins.steps.skin.segmentation import SkinSettings

if TYPE_CHECKING:
    from xarray import DataArray

DEPTHS = (10, 20_000)
"""In µm. A scan of skin is a few mm deep, so one outside these has its sizes in the wrong unit."""


class Rsom(Modality, SkinSettings):
    """Reconstructed volumes of low and high frequencies, with depth along z, or their projections.

    Its steps turn them into the vessels of the epidermal and dermal layers, in 2D and 3D. The
    default feature set measures these with `vessels` alone.
    """

    extractors = ("vessels",)
    takes_default_extractors = False
    example_bands = ("low", "high")

    red: Literal["low", "high"] | None = None
    """If the input is a colour picture: the band that is red in it. The other is green."""

    def keeps_voxel_order(self) -> bool:
        return True

    def proposed_steps(self) -> Sequence[str | Mapping[str, Any]]:
        settings = self.model_dump(mode="json", include=set(SkinSettings.model_fields))
        return "skin_projection", {"use": "skin", **settings}

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        _check_size(first := next(iter(bands.values())))
        if len(bands) == 1:
            return {"signal": first.assign_attrs({SIDE_VIEW: True})}
        low, high = find(bands, "low", "lf"), find(bands, "high", "hf")
        if low and high and len(bands) == 2:
            return _frequencies(low=bands[low], high=bands[high])
        red, green = find(bands, "red"), find(bands, "green")
        if not (red and green):
            raise InputError(
                f"The modality rsom has the bands {', '.join(bands)}. Name two by their "
                'frequencies, as in bands = { low = "COLUMN", high = "COLUMN" }.'
            )
        if self.red is None:
            raise InputError(
                "The modality rsom was given a colour picture, and either band may be the red "
                'one. Set red = "low" or red = "high".'
            )
        low, high = (red, green) if self.red == "low" else (green, red)
        return _frequencies(low=bands[low], high=bands[high])


def _frequencies(**bands: DataArray) -> dict[str, DataArray]:
    return {
        name: band.assign_attrs({SIDE_VIEW: True, "long_name": f"{name} frequencies"})
        for name, band in bands.items()
    }


def _check_size(band: DataArray) -> None:
    depth = micrometres(band)[0] * len(band)
    if band.ndim == 3 and "z" in band.attrs.get("unstated", ()):
        raise InputError("The volume has no voxel size along z. Give `spacing` as [z, y, x].")
    if not DEPTHS[0] <= depth <= DEPTHS[1]:
        raise InputError(
            f"By its pixel size, the scan is {depth:,.6g} µm deep, which is no scan of skin. "
            "Correct the size in the file, or `spacing` and its `unit`."
        )
