"""Two-photon excited fluorescence."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import NonNegativeFloat

from fusion import InputError, Modality
from fusion_plugins.modalities.bands import (
    check_grid,
    find,
    floats,
    joined,
    named,
    ratio,
    ratio_channel,
)

if TYPE_CHECKING:
    from xarray import DataArray


class Tpef(Modality):
    """Each emission band is a channel. Bands called `nadh` and `fad` also give `redox`."""

    threadsafe = True
    example_bands = ("nadh", "fad")

    redox: Literal["fad/(nadh+fad)", "nadh/(nadh+fad)", "fad/nadh", "nadh/fad"] | None = None
    """The definition of the redox ratio. By default fad/(nadh+fad), if there are such bands."""
    floor: NonNegativeFloat = 0
    """The ratio is NaN where its denominator is at most this, or either band is negative."""
    where_signal: bool = True
    """Whether the ratio is NaN where its bands show only background. Otherwise its mean follows
    how much of the field the specimen covers."""

    @property
    def local(self) -> bool:  # type: ignore[override]
        """Where there is signal depends on the whole image's background."""
        return not self.where_signal

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        nadh, fad = find(bands, "nadh", "nad(p)h", "nadph"), find(bands, "fad")
        if nadh and fad:
            return joined(named("tpef", bands), {"redox": self._redox(bands[nadh], bands[fad])})
        if self.redox:
            raise InputError(
                f"The redox ratio needs the bands nadh and fad, and tpef has {', '.join(bands)}. "
                'Say which they are: bands = { nadh = "...", fad = "..." }.'
            )
        return named("tpef", bands)

    def _redox(self, nadh: DataArray, fad: DataArray) -> DataArray:
        terms = {"nadh": floats(nadh), "fad": floats(fad)}
        negative = (terms["nadh"] < 0) | (terms["fad"] < 0)
        terms["(nadh+fad)"] = terms["nadh"] + terms["fad"]
        above, below = (self.redox or "fad/(nadh+fad)").split("/")
        values = np.where(negative, np.nan, ratio(terms[above], terms[below], self.floor))
        lit = (terms["nadh"], terms["fad"]) if self.where_signal else ()
        return ratio_channel(values, nadh, lit)
