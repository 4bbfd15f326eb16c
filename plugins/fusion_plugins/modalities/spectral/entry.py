"""The modality for spectral stacks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from fusion import Exhibit, Floats, InputError, Modality, axis_in_names
from fusion_plugins.imaging.grids import on_grid
from fusion_plugins.imaging.phasors import phasors
from fusion_plugins.spectroscopy.amounts import Unmixing
from fusion_plugins.spectroscopy.axis import bands_within, common_axis, describe, resample
from fusion_plugins.spectroscopy.baseline import polynomials
from fusion_plugins.spectroscopy.components import factorise
from fusion_plugins.spectroscopy.phase import Retrieval
from fusion_plugins.spectroscopy.spikes import repair_spikes, without_spikes
from fusion_plugins.spectroscopy.stack import Spectra, Stack, Wavenumbers

if TYPE_CHECKING:
    from xarray import DataArray

SPECTRA_TO_FIT, VALUES_TO_FIT = 20_000, 8_000_000
"""The components are found from at most so many spectra and values of the whole cohort."""
FEWEST_OF_A_SAMPLE = 16
SWEEP, SWEPT = 10, (300, 4000)
"""So many bands, whose names run through this range of nm or cm⁻¹, are taken for a spectrum."""
PHASOR = ("phasor_g", "phasor_s")
Method = Annotated[
    Literal["nmf", "phasor"], BeforeValidator(lambda v: str(v).lower().replace("mcr", "nmf"))
]


class Spectral(Modality):
    """A spectral stack, unmixed without references. Each component's amount is a channel.

    The components are found once for all training samples, without their labels, as the
    non-negative factorisation of least volume. Amounts are in the files' unit of intensity.
    """

    threadsafe = True
    example_bands = ("2845", "2880", "2930", "2960", "3010")

    components: Annotated[int, Field(ge=1, le=20)] | None = None
    """How many components to find. By default, those that stand out from the noise, up to 8."""
    method: Method = "nmf"
    """With "nmf", also called "mcr", the channels are the components. With "phasor" they are
    `intensity`, and the spectral phasor's `phasor_g` and `phasor_s`."""
    phasor: bool = False
    """Whether `phasor_g` and `phasor_s` are channels besides the components."""
    wavenumbers: Wavenumbers = None
    """The axis of files that state none in this range: each band's wavenumber or wavelength, those
    of the first and the last, or a text file of them."""
    spectral_range: tuple[FiniteFloat, FiniteFloat] | None = None
    """Use only the bands between these two values of the axis."""
    despike: bool = True
    """Whether to remove cosmic rays. It needs 20 bands or more."""
    baseline_degree: Annotated[int, Field(ge=-1, le=20)] | None = None
    """The degree of the polynomial baseline that each pixel may have: 0 is an offset, and -1 none.
    By default it follows the width of the peaks and the background that the spectra show."""
    retrieve_phase: bool = False
    """Whether the spectra are CARS spectra, to be made Raman-like first as `cars` does."""
    nonresonant: Path | None = None
    """For phase retrieval, which it turns on: the spectrum of glass or water, as for `cars`."""
    axis: tuple[FiniteFloat, ...] = ()
    """The axis of `spectra`, which a run fills in. It stays empty if the files state none."""
    spectra: tuple[tuple[FiniteFloat, ...], ...] = ()
    """The components' spectra, which a run fills in. Remove them to find them again."""

    @model_validator(mode="after")
    def _check_spectra(self) -> Self:
        lengths = {*map(len, self.spectra), *([len(self.axis)] if self.axis else [])}
        if len(lengths) > 1 or min(lengths, default=2) < 2 or (np.diff(self.axis) <= 0).any():
            raise InputError(
                "`axis` must rise, and each of `spectra` must have a value for each of its points. "
                "Remove both to find the components again."
            )
        return self

    def takes_stacks(self) -> bool:
        return True

    def recognises(self, stack: DataArray) -> bool:
        axis = axis_in_names(list(map(str, stack.coords.get("channel", np.empty(0)).data)))
        if axis is None or len(axis) < SWEEP or abs(np.sign(np.diff(axis)).mean()) < 1:
            return False
        return bool(SWEPT[0] < np.median(axis) < SWEPT[1])

    def needs_fit(self) -> bool:
        is_edited = self.components not in (None, len(self.spectra))
        return not self.spectra or is_edited or self.baseline_degree is None

    def summarise_bands(
        self, bands: Mapping[str, DataArray], samples: int
    ) -> Mapping[str, NDArray[Any]]:
        stack, retrieval = self._open(bands)
        total = min(SPECTRA_TO_FIT, VALUES_TO_FIT // len(stack.axis))
        spectra = stack.sample(max(total // samples, FEWEST_OF_A_SAMPLE))
        if retrieval:
            spectra = self._retrieved(spectra, retrieval)
        kept = self._chosen(stack.axis)
        has_axis = np.array([stack.has_axis])
        return {"spectra": spectra[:, kept], "axis": stack.axis[kept], "has_axis": has_axis}

    def fit(self, summaries: Sequence[Mapping[str, NDArray[Any]]]) -> Mapping[str, Any]:
        if not (summaries := [each for each in summaries if len(each["spectra"])]):
            raise InputError("No training sample has a spectrum that varies. Check the files.")
        unnamed = [len(each["axis"]) for each in summaries if not each["has_axis"][0]]
        if unnamed and (len(unnamed) < len(summaries) or len(set(unnamed)) > 1):
            raise InputError(
                f"{len(unnamed)} of {len(summaries)} stacks do not say where their bands lie, and "
                "the stacks differ in their bands, so these cannot be matched. Name the bands by "
                "wavenumber, or give those of the first and the last in `wavenumbers`."
            )
        axis = common_axis([each["axis"] for each in summaries])
        alike = defaultdict(list)
        for each in summaries:
            alike[tuple(each["axis"])].append(each["spectra"])
        parts = []
        for own in sorted(alike):
            spectra = np.concatenate(alike[own])
            cleaned = without_spikes(spectra) if self._despikes_directly else spectra
            parts.append(resample(cleaned, np.array(own), axis))
        found, degree = factorise(
            np.concatenate(parts), axis, self.components, self.baseline_degree
        )
        return {
            "axis": [] if unnamed else axis.tolist(),
            "spectra": found.round(5).tolist(),
            "baseline_degree": degree,
        }

    def fitted_to(self, bands: Mapping[str, DataArray]) -> Spectral:
        """Return the modality with its components, from this one sample if it has none yet."""
        if not self.needs_fit():
            return self
        return Spectral(**{**dict(self), **self.fit([self.summarise_bands(bands, 1)])})

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        if self.needs_fit():
            return self.fitted_to(bands).channels(bands)
        stack, retrieval = self._open(bands)
        axis, own = self._axes(stack)
        kept = bands_within(own, axis)
        if not retrieval:
            stack = stack.part(kept)
        own, degree = own[kept], self.baseline_degree or 0
        shapes = resample(np.array(self.spectra), axis, own)
        unmixing = Unmixing.of(shapes, polynomials(own, degree))
        turn = 2 * np.pi * (own - axis[0]) / np.ptp(axis) * (1 - 1 / len(axis))
        names = self.names if self.method == "nmf" else ["intensity"]
        names += PHASOR if self.phasor or self.method == "phasor" else ()
        # Each band counts for its share of the axis, so that files with other steps compare.
        widths = np.gradient(own) / np.gradient(own).sum()

        def compute(spectra: Spectra) -> NDArray[Any]:
            if retrieval:
                spectra = self._retrieved(spectra, retrieval)[:, kept]
            if self._despikes_directly:
                repair_spikes(spectra, unmixing.basis)
            amounts = unmixing.amounts(spectra)
            if PHASOR[0] not in names:
                return amounts
            peaks = spectra - unmixing.baselines(spectra, amounts)
            total, *place = phasors((peaks * widths).T, turn)
            is_dark = total <= 3 * (peaks - amounts.T @ shapes).std(axis=1) / len(own) ** 0.5
            first = amounts if self.method == "nmf" else [total]
            return np.array([*first, *np.where(is_dark, np.nan, place)])

        images = stack.map_spectra(compute, len(names))
        found = {name: on_grid(each, stack.grid) for name, each in zip(names, images, strict=True)}
        return {n: c.assign_attrs(is_ratio=True) if n in PHASOR else c for n, c in found.items()}

    @property
    def names(self) -> list[str]:
        return [f"component_{number + 1}" for number in range(len(self.spectra))]

    def explain_bands(
        self, examples: Mapping[str, Mapping[str, DataArray]], name: str
    ) -> Sequence[Exhibit]:
        from fusion_plugins.modalities.spectral.figures import exhibits

        both = self.model_copy(update={"method": "nmf", "phasor": True})
        maps = {sample: both.channels(bands) for sample, bands in examples.items()}
        spectra = dict(zip(self.names, np.array(self.spectra), strict=True))
        return exhibits(name, np.array(self.axis), spectra, maps)

    def idle_settings(self) -> Collection[str]:
        return ("axis", "spectra", *(["wavenumbers"] if self.wavenumbers else []))

    def describe_for_methods(self, channels: str) -> str:
        if self.needs_fit():
            return ""
        bands = describe(np.array(self.axis)) if self.axis else f"{len(self.spectra[0])} bands"
        return (
            f"Spectra of {bands} were unmixed into {len(self.spectra)} components. These were "
            "found once in a sample of the training images' spectra, without labels, by "
            "minimum-volume non-negative matrix factorisation. Their amounts were fitted by "
            "non-negative least squares."
        )

    @property
    def _despikes_directly(self) -> bool:
        """Phase retrieval spreads a spike over the spectrum, so there it is removed beforehand."""
        return self.despike and not (self.retrieve_phase or self.nonresonant)

    def _open(self, bands: Mapping[str, DataArray]) -> tuple[Stack, Retrieval | None]:
        stack = Stack.of(bands, self.wavenumbers)
        retrieves = self.retrieve_phase or self.nonresonant
        return stack, Retrieval.for_stack(stack, self.nonresonant) if retrieves else None

    def _retrieved(self, spectra: Spectra, retrieval: Retrieval) -> Spectra:
        cleaned = without_spikes(spectra) if self.despike else spectra
        return retrieval.apply(cleaned).astype(np.float32)

    def _chosen(self, axis: Floats) -> slice:
        low, high = sorted(self.spectral_range or (-np.inf, np.inf))
        kept = slice(np.searchsorted(axis, low), np.searchsorted(axis, high, "right"))
        if len(axis[kept]) < 2:
            raise InputError(f"Its {describe(axis)} lie outside `spectral_range`. Widen that.")
        return kept

    def _axes(self, stack: Stack) -> tuple[Floats, Floats]:
        """Return the axis of the components, and the sample's bands on that axis."""
        if self.axis and stack.has_axis:
            return np.array(self.axis), stack.axis
        if self.axis:
            raise InputError(
                f"It does not say where its {len(stack.axis)} bands lie, and the components were "
                f"found on {describe(np.array(self.axis))}. Save it with its wavenumbers."
            )
        places = np.arange(len(stack.axis), dtype=float) + 1 if stack.has_axis else stack.axis
        axis = places[self._chosen(places)]
        if len(axis) != len(self.spectra[0]):
            raise InputError(
                f"It has {len(axis)} bands, and the components were found on {len(self.spectra[0])}"
                " without wavenumbers. Record the same bands, or train again with `wavenumbers`."
            )
        return axis, places
