"""Coherent anti-Stokes Raman scattering."""

from __future__ import annotations

from collections.abc import Mapping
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

if TYPE_CHECKING:
    from xarray import DataArray

Band = Annotated[str, BeforeValidator(str)]
"""A band's name, which may be written as a number."""


class Cars(Modality):
    """Each resonant band, less the non-resonant background, is a channel. So is each ratio."""

    threadsafe = True
    example_bands = ("2845", "2930", "background")

    background: Band | None = None
    """The off-resonance band to subtract. By default the one called `background`, if any."""
    background_scale: NonNegativeFloat = 1
    """A factor for the background, in case that band was taken at another power or gain."""
    ratios: dict[str, tuple[Band, Band]] = {}  # noqa: RUF012
    """Further channels, each [numerator, denominator], taken after the subtraction."""
    floor: NonNegativeFloat = 0
    """A ratio is NaN where its denominator is at most this."""
    where_signal: bool = True
    """Whether a ratio is NaN where its bands show only background. Otherwise its mean follows
    how much of the field the specimen covers."""

    @property
    def local(self) -> bool:  # type: ignore[override]
        """Where there is signal depends on the whole image's background."""
        return not (self.ratios and self.where_signal)

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        resonant = self._subtract_background(bands)
        ratios = {}
        for name, pair in self.ratios.items():
            above, below = (resonant[_require_band(resonant, band)] for band in pair)
            ratios[name] = divide_channels(above, below, self.floor, self.where_signal)
        return joined(named("cars", resonant), ratios)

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
