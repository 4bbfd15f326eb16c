"""The intensity and texture features of PyRadiomics and IBSI, with or without filters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import FiniteFloat, model_validator

from fusion import Exhibit, Floats, MapPlan, Region
from fusion_plugins.extractors.ibsi.diagnostics import diagnose
from fusion_plugins.extractors.ibsi.measurement import Measurement, name_by_family
from fusion_plugins.extractors.ibsi.morphology import measure_morphology
from fusion_plugins.extractors.ibsi.peaks import measure_peaks, standard_radius
from fusion_plugins.extractors.ibsi.settings import DEFAULT_FAMILIES, SYNONYMS, FeatureChoice
from fusion_plugins.extractors.preprocessing.filter_settings import Filtered
from fusion_plugins.extractors.preprocessing.intensities import normalise
from fusion_plugins.extractors.preprocessing.resampling import lattice
from fusion_plugins.extractors.preprocessing.settings import WIDEST_MARGIN, Positive
from fusion_plugins.extractors.texture import standard
from fusion_plugins.extractors.texture.levels.crop import Crop
from fusion_plugins.extractors.texture.levels.quantise import (
    Bins,
    bins_by_count,
    bins_by_width,
    bins_from,
)
from fusion_plugins.extractors.texture.levels.settings import IntensityRange, Levels
from fusion_plugins.extractors.texture.levels.stray_pixels import GreyLevels
from fusion_plugins.extractors.texture.matrix_exhibit import matrix_exhibit
from fusion_plugins.steps.filters.base import Filter

BINS = 32
IN_UNIT_OF_VALUES = (
    *("10Percentile", "90Percentile", "InterquartileRange", "Maximum", "Mean", "Median", "Minimum"),
    *("MeanAbsoluteDeviation", "Range", "RobustMeanAbsoluteDeviation", "RootMeanSquared"),
    "MedianAbsoluteDeviation",
)


class Radiomics(FeatureChoice, GreyLevels, Filtered):
    """First-order, GLCM, GLRLM, GLSZM, GLDM and NGTDM features, with PyRadiomics' values.

    Defined in Zwanenburg et al., Image biomarker standardisation initiative, arXiv:1612.07003.
    Its other families are measured on request.
    """

    threadsafe = True
    setting_groups: ClassVar = (
        ("bins", "bin_width", "bin_origin", "intensity_range", "normalise"),
    )
    """Whoever gives one of these chooses the binning, and gets none of them from a modality."""

    bins: Levels | None = None
    """The number of equal bins over the intensity range. 32 unless `bin_width` is given."""
    bin_width: Positive | None = None
    """The width of a bin, in place of their number. Edges lie at its multiples."""
    bin_origin: FiniteFloat | None = None
    """Where the first bin of `bin_width` starts in every unfiltered region, as IBSI advises. Lower
    intensities join it. By default it is the bin of each region's minimum, as in PyRadiomics."""
    intensity_range: IntensityRange | None = None
    """The [low, high] of the bins in unfiltered regions. By default, each region's own extremes."""
    directions: Literal["averaged", "merged"] = "averaged"
    """Average each direction's features, or merge the directions' matrices first."""
    energy_shift: FiniteFloat = 0.0
    """A shift that is added to the intensities for Energy, TotalEnergy and RootMeanSquared."""
    normalise: Positive | None = None
    """First give the whole image a mean of 0 and this standard deviation."""

    @model_validator(mode="after")
    def _check_binning(self) -> Self:
        if self.bins and self.bin_width:
            raise ValueError("give bins or bin_width, not both")
        if self.bin_origin is not None and (
            not self.bin_width or self.intensity_range or self.normalise
        ):
            raise ValueError(
                "give bin_origin with bin_width, and without intensity_range or normalise"
            )
        return self

    @property
    def reads_context(self) -> bool:  # type: ignore[override]
        looks_around = {"peak", "diagnostics"}.intersection(self.chosen_families)
        filtered = self.log_sigma or self.wavelet or self.filters
        return bool(self.resample or self.normalise or filtered or looks_around)

    def works_by_slice(self) -> bool:
        return self.by_slice

    def implied(self) -> Mapping[str, int]:
        return {} if self.bins or self.bin_width else {"bins": BINS}

    def idle_settings(self) -> Sequence[str]:
        binning = ["intensity_range"] if self.bin_origin is not None else []
        binning += [] if self.bin_width else ["bin_origin"]
        binning += ["repair_stray_pixels"] if self.intensity_range else []
        unused = self.idle_choices()
        unused += [] if self.resample else ["convention"]
        unused += [] if self.filters else ["filters"]
        unused += [] if self.filters or self.filter_bins else ["filter_bins"]
        return [*super().idle_settings(), *binning, *unused]

    def describe_for_methods(self, channels: str) -> str:
        repairs = self.repair_stray_pixels and not self.intensity_range
        names = ["log_sigma"] * bool(self.log_sigma) + ["wavelet"] * bool(self.wavelet)
        makers = [(name, None) for name in names]
        binned: dict[str, dict[str, None]] = {}
        for name, made_by in (
            *makers,
            *zip(self.filter_uses(), self.chosen_filters(), strict=True),
        ):
            binned.setdefault(self._binning_for(made_by)._describe_bins(), {})[name] = None
        return (
            f"Texture ({channels}) was measured in {self._describe_bins()}"
            f"{', after any hot or dead pixels were repaired' if repairs else ''}."
        ) + "".join(
            f" Its filtered images ({', '.join(uses)}) had {bins}."
            for bins, uses in binned.items()
            if bins != self._describe_bins()
        )

    def _describe_bins(self) -> str:
        span = "each region's range"
        if self.intensity_range:
            span = "{:g} to {:g}".format(*self.intensity_range)
        bins = f"bins of width {self.bin_width:g}" if self.bin_width else ""
        reach = f"over {span}" if self.bin_origin is None else f"from {self.bin_origin:g}"
        return f"{bins or f'{self.bins or BINS} bins'} {reach}"

    def features(self, ndim: int) -> Sequence[str]:
        names = self.columns(ndim, is_filtered=True)
        filtered = (f"{image}_{name}" for image in self.filtered_names(ndim) for name in names)
        return [*self.columns(ndim), *filtered]

    def tags(self, feature: str) -> Mapping[str, str]:
        *image, family, _ = feature.split("_")
        return {"family": family, "filter": image[0] if image else "original"}

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        units = {"morphology_CentreOfMassShift": length}
        if value and not self.normalise:
            squared = f"{value}²" if value.isalpha() else f"({value})²"
            units |= {f"firstorder_{name}": value for name in IN_UNIT_OF_VALUES}
            units |= {"firstorder_Variance": squared, "firstorder_Energy": squared}
            units |= {"peak_Global": value, "peak_Local": value}
            units["morphology_IntegratedIntensity"] = f"{value}·{length}{'²³'[ndim - 2]}"
            if not self.ivh_bins:
                units |= dict.fromkeys(("ivh_I10", "ivh_I90", "ivh_I10MinusI90"), value)
        return {name: units[name] for name in self.columns(ndim) if name in units}

    def extract(self, regions: Sequence[Region]) -> Floats:
        if not self.is_standard:
            names = self.features(regions[0].image.ndim)
            rows = map(self._measure_choice, regions)
            return np.array([[row.get(name, math.nan) for name in names] for row in rows], float)
        repaired = [self.repaired(region, self.intensity_range) for region in regions]
        values = self._measure_all_images(repaired)
        for row, region, measured in zip(values, regions, repaired, strict=True):
            if measured is not region and (original := self._ready(region)):
                standard.overwrite_intensities(row, original, self.energy_shift)
        return values

    def _measure_all_images(self, regions: Sequence[Region]) -> Floats:
        if not (self.reads_context or self.resegment_range or self.resegment_sigma):
            return self._measure(regions)
        images = 1 + len(self.filtered_names(regions[0].image.ndim))
        values = np.full((len(regions), images, len(standard.NAMES)), np.nan)
        for row, region in zip(values, regions, strict=True):
            if not (ready := self._ready(region)):
                continue
            row[0] = self._measure([ready])[0]
            for place, (image, binning) in enumerate(self._filtered(region, ready), 1):
                if image and image.mask.any():
                    row[place] = binning._measure([image])[0]
        return values.reshape(len(regions), -1)

    def _measure_choice(self, region: Region) -> dict[str, float]:
        """Return a region's features by name. Those that cannot be measured are left out."""
        whole = self._resampled(region)
        if not (whole and (ready := self.resegmented(whole))):
            return {}
        found = self._measure_surroundings(region, whole, ready)
        outline, levelled = whole.mask, ready
        # Grey levels and filters see the repaired pixels, and the other features the true ones.
        if (repaired := self.repaired(region, self.intensity_range)) is not region:
            mended = self._resampled(repaired)
            if not (mended and (narrowed := self.resegmented(mended))):
                return found
            outline, levelled = mended.mask, narrowed
        measurement = Measurement(self, self.directions == "merged", levelled.mask, outline)
        found |= self._measure_image(measurement, ready, levelled, is_filtered=False)
        names, filtered = self.filtered_names(region.image.ndim), self._filtered(repaired, levelled)
        for name, (image, binning) in zip(names, filtered, strict=True):
            if image and image.mask.any():
                own = binning._measure_image(measurement, image, image, is_filtered=True)
                found |= name_by_family(name, own)
        return found

    def _measure_image(
        self, measurement: Measurement, image: Region, levelled: Region, is_filtered: bool
    ) -> dict[str, float]:
        """Return one image's features. Its grey levels are taken from `levelled`."""
        found = measurement.of_intensities(image, None if is_filtered else self.resegment_range)
        if set(self.chosen_families).intersection(DEFAULT_FAMILIES):
            row = self._measure([levelled])[0]
            if levelled is not image:
                standard.overwrite_intensities(row, image, self.energy_shift)
            found |= zip(standard.NAMES, row.tolist(), strict=True)
        found |= measurement.of_grey_levels(levelled, self._bins)
        return found | {name: found[same] for name, same in SYNONYMS.items() if same in found}

    def _measure_surroundings(
        self, region: Region, whole: Region, ready: Region
    ) -> dict[str, float]:
        """Return the families that only the unfiltered image has.

        `whole` is the region after resampling, and `ready` after resegmentation too.
        """

        def with_margin(pixels: int) -> tuple[Region, Region]:
            if self.resample and pixels > self.margin:
                wider = self.model_copy(update={"margin": min(pixels, WIDEST_MARGIN)})
                if (wide := wider._resampled(region)) and (narrowed := self.resegmented(wide)):
                    return wide, narrowed
            return whole, ready

        found: dict[str, float] = {}
        if "morphology" in self.chosen_families:
            found |= name_by_family("morphology", measure_morphology(ready, whole.mask))
        if "peak" in self.chosen_families:
            radius = self.peak_radius or standard_radius(region.unit)
            _, wide = with_margin(int(radius / min(ready.spacing)))
            found |= name_by_family("peak", measure_peaks(wide, radius))
        if "diagnostics" in self.chosen_families:
            found |= name_by_family("diagnostics", diagnose(region, *with_margin(WIDEST_MARGIN)))
        return found

    def explain(self, examples: Mapping[str, Region]) -> Sequence[Exhibit]:
        if "glcm" not in self.chosen_families:
            return ()
        shown = {name: self.repaired(each, self.intensity_range) for name, each in examples.items()}
        ready = {name: self._ready(region) for name, region in shown.items()}
        regions = {name: region for name, region in ready.items() if region}
        return matrix_exhibit(regions, lambda box, _: self._bins(box), by_slice=self.by_slice)

    def plan_maps(self, region: Region, features: Sequence[str]) -> Iterator[MapPlan]:
        """Prepare, filter and bin the whole region once, as PyRadiomics does for its maps."""
        from fusion_plugins.extractors.texture_maps import plans

        repaired, ready = self.repaired(region, self.intensity_range), self._ready(region)
        levelled = ready if repaired is region else self._ready(repaired)
        if not (ready and levelled):
            return
        ndim, wanted, origin = region.image.ndim, set(features), np.zeros(region.image.ndim)
        if self.resample:
            origin += lattice(region, self.resample, self.convention, self.margin).origin
        merged = self.directions == "merged"
        settings = plans.MapSettings(
            self, self._bins, merged, self.energy_shift, self.resegment_range
        )
        if columns := {name: name for name in self.columns(ndim) if name in wanted}:
            image = plans.binned_from(ready, levelled)
            if any(name.startswith("peak_") for name in columns):
                radius, wide = self.peak_radius or standard_radius(region.unit), image
                if self.resample and (reach := int(radius / min(ready.spacing))) > self.margin:
                    wide = self.widened(self._normalised(region), image, min(reach, WIDEST_MARGIN))
                image = plans.with_ball_means(image, wide, radius)
            yield plans.plan_image(image, origin, columns, settings)
        names = self.columns(ndim, is_filtered=True)
        by_image = {
            prefix: {name: column for name in names if (column := f"{prefix}_{name}") in wanted}
            for prefix in self.filtered_names(ndim)
        }
        needed = self.with_only({prefix for prefix, columns in by_image.items() if columns}, ndim)
        filtered = zip(
            needed.filtered_names(ndim), needed._filtered(repaired, levelled), strict=True
        )
        for prefix, (response, binning) in filtered:
            if by_image[prefix] and response and response.mask.any():
                own = replace(settings, choose_bins=binning._bins, limits=None)
                start = origin + plans.offset_of(response, levelled)
                yield plans.plan_image(response, start, by_image[prefix], own)

    def _bins(self, box: Crop) -> Bins:
        if self.bin_width and self.bin_origin is not None:
            return bins_from(box, self.bin_origin, self.bin_width)
        if self.bin_width:
            return bins_by_width(box, self.bin_width, self.intensity_range)
        return bins_by_count(box, self.bins or BINS, self.intensity_range)

    def _ready(self, region: Region) -> Region | None:
        """Return the region as it is measured, or None if no pixel is left."""
        whole = self._resampled(region)
        return whole and self.resegmented(whole)

    def _normalised(self, region: Region) -> Region:
        return normalise(region, self.normalise) if self.normalise else region

    def _resampled(self, region: Region) -> Region | None:
        region = self._normalised(region)
        return self.resampled(region) if region.mask.any() else None

    def _filtered(self, region: Region, ready: Region) -> Iterator[tuple[Region | None, Self]]:
        """Yield each filtered image, with this extractor as it bins that image."""
        for image, made_by in self.filtered_images(ready, partial(self._normalised, region)):
            yield image, self._binning_for(made_by)

    def _binning_for(self, made_by: Filter | None) -> Self:
        """Return this extractor as it bins a response. None stands for `log_sigma` or `wavelet`."""
        if made_by and made_by.keeps_scale and not self.filter_bins:
            return self
        # Any other response has a scale of its own, which no fixed range or origin describes.
        update: dict[str, int | None] = {"bin_origin": None, "intensity_range": None}
        suits = not made_by or (made_by.takes_bin_width and self.bin_origin is None)
        if self.filter_bins or (self.bin_width and not suits):
            update |= {"bins": self.filter_bins or BINS, "bin_width": None}
        return self.model_copy(update=update)

    def _measure(self, regions: Sequence[Region]) -> Floats:
        return standard.measure(
            regions,
            bins=None if self.bin_width else self.bins or BINS,
            bin_width=self.bin_width,
            bin_origin=self.bin_origin,
            intensity_range=self.intensity_range,
            merged=self.directions == "merged",
            by_slice=self.by_slice,
            energy_shift=self.energy_shift,
        )
