"""Stimulated Raman scattering."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import FiniteFloat, NonNegativeFloat, model_validator

from fusion import Floats, InputError, Modality
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.modalities.bands import check_grid, divide_channels, find, joined, named
from fusion_plugins.modalities.spectra import Spectra, read_spectra
from fusion_plugins.modalities.unmixing import unmix

if TYPE_CHECKING:
    from xarray import DataArray

CH2, CH3, PHOSPHATE = 2850, 2930, 959
PUBLISHED = {CH2: (0.93, 0.18), CH3: (0.85, 1.0)}
"""The signal of triolein and bovine serum albumin, on the instrument of one study of bone."""
WAVENUMBER = re.compile(r"(?<![0-9.])[1-9][0-9]{2,3}(?:\.[0-9]+)?(?![0-9])")


class Srs(Modality):
    """Raman bands, unmixed into substances, since their signal is linear in concentration.

    The bands at 2850 and 2930 cm-1 give `lipid` and `protein`, and the one at 959 cm-1 is
    `hydroxyapatite`. With `spectra`, any number of bands give a channel for each reference.
    """

    threadsafe = True
    example_bands = ("2850", "2930", "959")

    matrix: dict[int, tuple[FiniteFloat, FiniteFloat]] | None = None
    """Your instrument's signal of [lipid, protein] in each band, by wavenumber.
    By default { 2850 = [0.93, 0.18], 2930 = [0.85, 1] }."""
    spectra: Path | None = None
    """Reference spectra to use instead: a CSV file of wavenumbers and a named column for each."""
    components: tuple[str, ...] = ()
    """The names of the spectra, if their file is a bare matrix in the order of the bands."""
    nonnegative: bool | None = None
    """Whether to keep amounts from being negative. By default, only with more bands than
    components.
    """
    tolerance: NonNegativeFloat = 15
    """How many cm-1 a band may lie from the wavenumber that it stands for."""
    ratios: dict[str, tuple[str, str]] = {}  # noqa: RUF012
    """Further channels, each [numerator, denominator] of the others, such as ["lipid", "protein"].
    They are NaN where those two show only background."""

    @property
    def local(self) -> bool:  # type: ignore[override]
        """Where there is signal depends on the whole image's background."""
        return not self.ratios

    @model_validator(mode="after")
    def _check_calibration(self) -> Self:
        if self.spectra and self.matrix:
            raise InputError("Give `matrix` or `spectra`, not both.")
        if self.spectra:
            read_spectra(self.spectra, self.components)
        elif self.components:
            raise InputError("`components` names the spectra in a file. Give it as `spectra`.")
        return self

    def implied(self) -> Mapping[str, object]:
        return {} if self.matrix or self.spectra else {"matrix": PUBLISHED}

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        if self.spectra:
            spectra = read_spectra(self.spectra, self.components)
            components, (mixed, matrix) = (
                spectra.components,
                self._match_spectra(spectra, list(bands)),
            )
        else:
            components, (mixed, matrix) = ("lipid", "protein"), self._match_matrix(list(bands))
        substances = {}
        if mixed:
            bounded = len(mixed) > len(components) if self.nonnegative is None else self.nonnegative
            amounts = unmix([bands[name].values for name in mixed], matrix, bounded)
            substances = {c: on_grid(amounts[i], bands[mixed[0]]) for i, c in enumerate(components)}
        others = {name: band for name, band in bands.items() if name not in mixed}
        mineral = self._nearest_band(PHOSPHATE, others)
        minerals = {"hydroxyapatite": others.pop(mineral)} if mineral else {}
        channels = joined(substances, minerals, named("srs", others))
        ratios = {}
        for name, pair in self.ratios.items():
            above, below = (_require_channel(channels, each) for each in pair)
            ratios[name] = divide_channels(above, below, floor=0, where_signal=True)
        return joined(channels, ratios)

    def _match_matrix(self, bands: list[str]) -> tuple[list[str], Floats]:
        """Return the bands that the matrix has a row for, and those rows."""
        rows = self.matrix or PUBLISHED
        mixed = list(dict.fromkeys(filter(None, (self._nearest_band(row, bands) for row in rows))))
        if len(mixed) < len(rows) and (mixed or not self._nearest_band(PHOSPHATE, bands)):
            more = ", ..." if len(bands) > 6 else ""
            raise InputError(
                f"Unmixing needs bands within {self.tolerance:g} cm-1 of "
                f"{' and '.join(map(str, rows))}, and srs has {', '.join(bands[:6])}"
                f"{more}. Name them by wavenumber, as in "
                'bands = { 2850 = "ch1", 2930 = "ch2" }, or give reference `spectra`.'
            )
        return mixed, np.array(list(rows.values()))

    def _match_spectra(self, spectra: Spectra, bands: list[str]) -> tuple[list[str], Floats]:
        """Return the bands that the spectra cover, and the spectra's values at them."""
        shifts = _wavenumbers(bands)
        if spectra.wavenumbers is None or len(shifts) < len(bands):
            return bands, spectra.values
        low, high = spectra.wavenumbers.min(), spectra.wavenumbers.max()
        mixed = [b for b in bands if low - self.tolerance <= shifts[b] <= high + self.tolerance]
        if not mixed:
            raise InputError(
                f"No band of srs lies within the spectra's {low:g} to {high:g} cm-1. "
                "Name the bands by wavenumber, and give the spectra in cm-1."
            )
        return mixed, spectra.at([shifts[name] for name in mixed])

    def _nearest_band(self, wanted: float, bands: Iterable[str]) -> str | None:
        gaps = {name: abs(shift - wanted) for name, shift in _wavenumbers(bands).items()}
        close = [name for name in gaps if gaps[name] <= self.tolerance]
        return min(close, key=gaps.__getitem__, default=None)


def _require_channel(channels: Mapping[str, DataArray], name: str) -> DataArray:
    if (found := find(channels, name)) is None:
        raise InputError(
            f"The modality srs has no channel '{name}' for a ratio. "
            f"Choose from {', '.join(channels)}."
        )
    return channels[found]


def _wavenumbers(bands: Iterable[str]) -> dict[str, float]:
    """Return the last number of three or four digits in each band's name that has one."""
    return {name: float(found[-1]) for name in bands if (found := WAVENUMBER.findall(name))}
