"""Coherent anti-Stokes Raman scattering."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, NonNegativeFloat

from fusion import InputError, Modality
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.modalities.bands import (
    check_grid,
    divide_channels,
    find,
    floats,
    joined,
    named,
)
from fusion_plugins.spectroscopy.phase import FEWEST_BANDS, Retrieval
from fusion_plugins.spectroscopy.stack import Stack, Wavenumbers

if TYPE_CHECKING:
    from xarray import DataArray

Band = Annotated[str, BeforeValidator(str)]
"""A band's name, which may be written as a number."""


class Cars(Modality):
    """Each resonant band, less the non-resonant background, is a channel. So is each ratio.

    From a spectral stack, the phase is retrieved instead, so that each band follows concentration.
    """

    threadsafe = True
    example_bands = ("2845", "2930", "background")

    background: Band | None = None
    """The off-resonance band to subtract. By default the one called `background`, if any."""
    background_scale: NonNegativeFloat = 1
    """A factor for the background, in case that band was taken at another power or gain."""
    retrieve_phase: bool | None = None
    """Whether to turn each spectrum into a Raman-like one, by the Kramers-Kronig relation.
    By default, if there are 20 bands or more and none is a background to subtract."""
    nonresonant: Path | None = None
    """For phase retrieval, the spectrum of glass or water: a text file of one value for each band,
    or of wavenumbers and values. By default a smooth one is estimated."""
    wavenumbers: Wavenumbers = None
    """For phase retrieval, if the bands' names do not give them: that of each band, those of the
    first and the last, or a text file."""
    keep: tuple[float, ...] = ()
    """After phase retrieval, only the bands nearest to these wavenumbers become channels."""
    ratios: dict[str, tuple[Band, Band]] = {}  # noqa: RUF012
    """Further channels, each [numerator, denominator], taken after the subtraction."""
    floor: NonNegativeFloat = 0
    """A ratio is NaN where its denominator is at most this."""
    where_signal: bool = True
    """Whether a ratio is NaN where its bands show only background. Otherwise its mean follows
    how much of the field the specimen covers."""

    @property
    def local(self) -> bool:  # type: ignore[override]
        """Where there is signal depends on the whole image's background, and a stack is whole."""
        return not ((self.ratios and self.where_signal) or self._must_retrieve)

    def takes_stacks(self) -> bool:
        return self._must_retrieve

    @property
    def _must_retrieve(self) -> bool:
        implied = self.nonresonant or self.wavenumbers or self.keep
        return bool(implied) if self.retrieve_phase is None else self.retrieve_phase

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        subtracts = self.retrieve_phase is False or self.background or find(bands, "background")
        is_spectrum = len(bands) >= FEWEST_BANDS and not subtracts
        retrieves = self._must_retrieve or is_spectrum
        resonant = self._retrieve(bands) if retrieves else self._subtract_background(bands)
        ratios = {}
        for name, pair in self.ratios.items():
            above, below = (resonant[_require_band(resonant, band)] for band in pair)
            ratios[name] = divide_channels(above, below, self.floor, self.where_signal)
        return joined(named("cars", resonant), ratios)

    def _retrieve(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        """Return the Raman-like bands. A background band is not needed, and is left out."""
        off = find(bands, self.background or "background")
        stack = Stack.of({n: band for n, band in bands.items() if n != off}, self.wavenumbers)
        retrieval = Retrieval.for_stack(stack, self.nonresonant)
        kept = [stack.nearest_band(each) for each in self.keep] or list(range(len(stack.axis)))
        planes = stack.map_spectra(lambda spectra: retrieval.apply(spectra)[:, kept].T, len(kept))
        names = [f"{each:g}" for each in self.keep] or stack.names
        return {name: on_grid(plane, stack.grid) for name, plane in zip(names, planes, strict=True)}

    def _subtract_background(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        off = (
            _require_band(bands, self.background) if self.background else find(bands, "background")
        )
        if off is None:
            return bands
        if len(bands) == 1:
            raise InputError("The only band of cars is its background. Add a resonant band.")
        level = self.background_scale * floats(bands[off])
        return {name: on_grid(floats(b) - level, b) for name, b in bands.items() if name != off}


def _require_band(bands: Mapping[str, DataArray], name: str) -> str:
    if (found := find(bands, name)) is None:
        raise InputError(f"The modality cars has no band '{name}'. Choose from {', '.join(bands)}.")
    return found
