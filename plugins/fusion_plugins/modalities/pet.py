"""Positron emission tomography."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion import InputError, Modality
from fusion_plugins.modalities.bands import check_grid, named

if TYPE_CHECKING:
    from xarray import DataArray

LOWEST_PEAK, HIGHEST_USUAL = 0.02, 200
"""In SUV, a scan's maximum is above the first, and 99% of its uptake is below the second."""
REMEDY = (
    "Convert it to SUV or give the DICOM series. To measure it as it is, use the modality generic."
)


class Pet(Modality):
    """Scans as standardised uptake values (SUV) by body weight. DICOM is converted as it is read.

    Texture is measured in bins of 0.25 SUV from 0, so a grey level is one uptake in every scan.
    """

    threadsafe = True

    def extractor_settings(self) -> Mapping[str, Mapping[str, Any]]:
        return {"radiomics": {"bin_width": 0.25, "bin_origin": 0}}

    def scan_words(self) -> str:
        return "pet|pt|suv|fdg"

    def suits(self, scan: DataArray) -> bool:
        try:
            _check_suv("pet", scan)
        except InputError:
            return False
        return scan.dtype.kind == "f"

    def describe_for_methods(self, channels: str) -> str:
        return (
            f"The values of {channels} were standardised uptake values (SUV) by body weight, as "
            "stored or as converted from DICOM."
        )

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        for name, band in bands.items():
            _check_suv(name, band)
        return named("pet", {n: band.assign_attrs(value_unit="SUV") for n, band in bands.items()})


def _check_suv(name: str, band: DataArray) -> None:
    """Refuse a band whose file states another unit, or whose values cannot be SUV."""
    if (unit := band.attrs.get("value_unit", "SUV")) != "SUV":
        raise InputError(f"The band {name} is in {unit}, not in SUV. {REMEDY}")
    uptake = band.values[np.isfinite(band.values) & (band.values > 0)]
    if not uptake.size:
        return
    usual, peak = np.percentile(uptake, 99, method="lower"), uptake.max()
    if usual > HIGHEST_USUAL or peak < LOWEST_PEAK:
        remedy = (
            "Check the dose and the weight in its header." if "scanner" in band.attrs else REMEDY
        )
        raise InputError(
            f"The band {name} reaches {peak:.3g}, which cannot be SUV: tissue has about 1, and "
            f"tumours seldom over 50. It may be in Bq/ml, counts or another unit. {remedy}"
        )
