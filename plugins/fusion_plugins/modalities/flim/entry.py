"""The modality `flim`."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, model_validator

from fusion import Exhibit, Floats, InputError, Mask, Modality, find_signal
from fusion_plugins.modalities.bands import check_grid, floats, joined
from fusion_plugins.modalities.flim.exported_fits import combine_fits, group_fits, propose_fit
from fusion_plugins.modalities.flim.references import Curves, FittedIrf, read_curves
from fusion_plugins.modalities.flim.timing import timing_of

if TYPE_CHECKING:
    from xarray import DataArray

Nanoseconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
CALIBRATIONS = ("irf", "reference")
"""A band with one of these names calibrates the others."""
NOISY = (
    "*firstorder_[!M]*",
    "*firstorder_M[!e]*",
    "*firstorder_Me[!a]*",
    "*Deviation",
    "gl*",
    "ngtdm*",
)
"""All radiomic features but the mean. In a lifetime map they follow the number of photons."""


class Flim(Modality):
    """Fluorescence lifetimes, from stacks of decays or from exported fits.

    The channels are `lifetime`, which is the amplitude-weighted mean in ns, `bound_fraction`,
    `phasor_g`, `phasor_s` and `photons`.
    """

    example_bands = ("a1", "a2", "t1", "t2", "photons")
    baseline = "mean lifetime"

    period: Nanoseconds | None = None
    """The time between laser pulses in ns, such as 12.5 at 80 MHz. By default the file's."""
    bin_width: Nanoseconds | None = None
    """The width of a time bin in ns, for files that state none. By default the bins fill the
    period."""
    irf: Path | None = None
    """A measured instrument response. By default it is fitted to the training images' decays."""
    reference: Path | None = None
    """A measurement of a dye with one known lifetime, from which to derive the IRF."""
    reference_lifetime: Nanoseconds | None = None
    """The lifetime of the `reference`, in ns."""
    bound: Literal["long", "short"] | None = None
    """Which component is bound to protein. By default the long one, as in NAD(P)H, and the short
    one in a band that has FAD in its name."""
    threshold: NonNegativeFloat | None = None
    """Pixels with fewer photons than this have no lifetime. By default, those that show only the
    field's background."""
    binning: Annotated[int, Field(ge=0, le=10)] = 3
    """The most rings of neighbours that a pixel is pooled with. 0 pools none."""
    binned_photons: NonNegativeFloat = 5000
    """A pixel is pooled with its neighbours only until it has this many photons."""
    fitted_irfs: dict[str, FittedIrf] | None = None
    """The shape of each band's IRF where none was measured, which a run fills in. Remove it to fit
    the shapes again."""

    @model_validator(mode="after")
    def _check_calibration(self) -> Self:
        if self.irf and self.reference:
            raise InputError("Give `irf` or `reference`, not both.")
        if self.reference:
            self._lifetime_of("reference")
        if path := self.irf or self.reference:
            read_curves(path)
        return self

    def takes_decays(self) -> bool:
        return True

    def is_calibration(self, band: str) -> bool:
        return bool(_calibration_in(band))

    def needs_fit(self) -> bool:
        return self.fitted_irfs is None and not (self.irf or self.reference_lifetime)

    def summarise_bands(
        self, bands: Mapping[str, DataArray], samples: int
    ) -> Mapping[str, NDArray[Any]]:
        """Return a row for each population of each band: the bin width, the period, the decay."""
        from fusion_plugins.modalities.flim.maps import survey

        summary = {}
        for name, stack in ({} if any(map(_calibration_in, bands)) else _stacks(bands)).items():
            timing = timing_of(name, stack, self.bin_width, self.period)
            if found := survey(stack.values, self._bright(_photons(stack))):
                summary[name] = np.array([[*timing, *decay] for decay in found.decays])
        return summary

    def fit(self, summaries: Sequence[Mapping[str, NDArray[Any]]]) -> Mapping[str, Any]:
        from fusion_plugins.modalities.flim.response import estimate_irf

        names = sorted({name for each in summaries for name in each})
        irfs = {n: estimate_irf([each[n] for each in summaries if n in each]) for n in names}
        plain = {n: irf.model_dump(mode="json", exclude_unset=True) for n, irf in irfs.items()}
        return {"fitted_irfs": plain}

    def idle_settings(self) -> Collection[str]:
        return ("fitted_irfs",)

    def propose_bands(self, files: Mapping[str, str]) -> Mapping[str, Mapping[str, str]]:
        decays: dict[str, Mapping[str, str]] = {
            c: {} for c, file in files.items() if file.lower().endswith((".sdt", ".ptu"))
        }
        if not (bands := propose_fit({c: file for c, file in files.items() if c not in decays})):
            return decays
        return {**decays, "fits" if decays else "flim": bands}

    def skipped_features(self, name: str) -> Sequence[str]:
        return NOISY if name == "radiomics" else ()

    def describe_for_methods(self, channels: str) -> str:
        response = "a measured instrument response"
        if not self.irf:
            response = "an instrument response that was fitted to the training images' decays"
        if any(each.pulse for each in (self.fitted_irfs or {}).values()):
            response += ", or taken from a structure in them that decays at once"
        if self.reference_lifetime:
            response = f"a reference of {self.reference_lifetime:g} ns"
        return (
            f"The mean lifetime and the bound fraction ({channels}) were amplitude-weighted. Where "
            f"they came from decays, they and the phasors were calibrated by {response}, and "
            f"pixels were binned to {self.binned_photons:,.0f} photons over at most "
            f"{2 * self.binning + 1} x {2 * self.binning + 1} pixels."
        )

    def explain_bands(
        self, examples: Mapping[str, Mapping[str, DataArray]], name: str
    ) -> Sequence[Exhibit]:
        # matplotlib is slow to import.
        from fusion_plugins.modalities.flim.figure import show_lifetimes

        return show_lifetimes({each: self.channels(b) for each, b in examples.items()}, name)

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        stacks = _stacks(bands)
        fits = group_fits({n: b for n, b in bands.items() if "decay" not in b.dims})
        if not (stacks or fits):
            raise InputError(f"flim has only a calibration, {', '.join(bands)}. Add the sample.")
        groups = [
            (n, self._from_decays(n, b, bands, at)) for at, (n, b) in enumerate(stacks.items())
        ]
        groups += [(name, self._from_fits(name, own, bands)) for name, own in fits.items()]
        if len(groups) == 1:
            return groups[0][1]
        return joined(*({f"{n}_{c}".lstrip("_"): own[c] for c in own} for n, own in groups))

    def _from_decays(
        self, name: str, stack: DataArray, bands: Mapping[str, DataArray], position: int
    ) -> dict[str, DataArray]:
        # Numba and SciPy's optimisers are slow to import.
        from fusion_plugins.modalities.flim.decay_model import Instrument
        from fusion_plugins.modalities.flim.maps import map_lifetimes

        counts, photons = stack.values, _photons(stack)
        grid = stack.isel(decay=0, drop=True).reset_coords(drop=True)
        bin_width, period = timing_of(name, stack, self.bin_width, self.period)
        response = self._response(name, bands, position, bin_width)
        instrument = Instrument(len(counts), bin_width, period, measured=response)
        if response is None:
            instrument = self._fitted_irf(name, stack).applied_to(instrument)
        inside = self._bright(photons)
        found = map_lifetimes(counts, inside, instrument, self.binned_photons, self.binning)
        grid = grid.assign_attrs(from_band=name, period=period)
        return self._wrap(name, found, grid.copy(deep=False, data=photons), inside)

    def _fitted_irf(self, name: str, stack: DataArray) -> FittedIrf:
        """Return the shape that the cohort showed, or else that which this stack shows."""
        if name in (known := self.fitted_irfs or {}):
            return known[name]
        own = self.fit([self.summarise_bands({name: stack}, 1)])["fitted_irfs"]
        return FittedIrf(**own.get(name, {}))

    def _from_fits(
        self, name: str, own: Mapping[str, str], bands: Mapping[str, DataArray]
    ) -> dict[str, DataArray]:
        """Return the channels of one exported fit. `own` has the band of each quantity."""
        check_grid({band: bands[band] for band in own.values()})
        maps = {quantity: floats(bands[band]) for quantity, band in own.items()}
        grid = bands[own.get("photons") or next(iter(own.values()))]
        if self.threshold and "photons" not in maps:
            raise InputError("`threshold` needs the photon counts. Add them as the band `photons`.")
        inside = maps["photons"] >= self.threshold if self.threshold else np.ones(grid.shape, bool)
        about = " ".join([name, *own.values(), grid.attrs.get("file_name", "")])
        channels = self._wrap(about, combine_fits(maps), grid, inside)
        return {name: each for name, each in channels.items() if name != "photons" or name in own}

    def _wrap(
        self, about: str, maps: Mapping[str, Floats], photons: DataArray, inside: Mask
    ) -> dict[str, DataArray]:
        """Make channels on the grid of `photons`. `about` may say that the fluorophore is FAD."""
        is_fad = re.search(r"(?i)(?<![a-z])(fad|flavin)", about)
        channels = {}
        for name, values in maps.items():
            if name == "long_fraction":
                is_short = self.bound == "short" or (is_fad and not self.bound)
                name, values = "bound_fraction", 1 - values if is_short else values
            channel = photons.copy(deep=False, data=np.where(inside, values, np.nan))
            unit = "ns" if "lifetime" in name else ""
            channel.attrs |= {"is_ratio": True, "mean_only": True, "value_unit": unit}
            if self.threshold is None:  # A mask that outlines the cells keeps their dim parts.
                channel.attrs["ratio_everywhere"] = values
            channels[name] = channel
        return channels | {"photons": photons.assign_attrs(keeps_all_features=True)}

    def _bright(self, photons: Floats) -> Mask:
        if self.threshold is not None:
            return photons >= self.threshold
        # An evenly dim field looks like dark counts, and only its decay can tell them apart.
        return signal if (signal := find_signal([photons])).any() else np.isfinite(photons)

    def _response(
        self, name: str, bands: Mapping[str, DataArray], position: int, bin_width: float
    ) -> Floats | None:
        """Return the measured IRF of the band `name`, from the sample's bands or else a file."""
        if own := [band for band in bands if _calibration_in(band)]:
            counts = [Curves.of(band, bands[band]) for band in own]
            curves = Curves(own[0], [each.counts[0] for each in counts], counts[0].bin_width)
            return curves.response(position, bin_width, self._lifetime_of(_calibration_in(own[0])))
        if path := self.irf or self.reference:
            detector = re.search(r"(?:_|ch)(\d+)$", name)
            channel = int(detector[1]) - 1 if detector else position
            kind = "irf" if self.irf else "reference"
            return read_curves(path).response(channel, bin_width, self._lifetime_of(kind))
        if self.reference_lifetime:
            raise InputError("`reference_lifetime` needs a `reference`, as a file or as a band.")
        return None

    def _lifetime_of(self, calibration: str) -> float:
        if calibration == "irf":
            return 0
        if not self.reference_lifetime:
            raise InputError("Give the lifetime of the `reference` in ns, as `reference_lifetime`.")
        return self.reference_lifetime


def _stacks(bands: Mapping[str, DataArray]) -> dict[str, DataArray]:
    """Return the bands that hold the sample's decays, with the time bins first."""
    return {
        name: band.transpose("decay", ...)
        for name, band in bands.items()
        if "decay" in band.dims and not _calibration_in(name)
    }


def _photons(stack: DataArray) -> Floats:
    return np.asarray(stack["photons"] if "photons" in stack.coords else stack.values.sum(axis=0))


def _calibration_in(band: str) -> str:
    """Return "irf" or "reference" if a band's name has that word, or else ""."""
    return next((each for each in CALIBRATIONS if each in band.casefold().split("_")), "")
