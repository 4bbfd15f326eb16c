"""Divides each band by the illumination."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from fusion import Exhibit, Floats, InputError, Sample, Step
from fusion_plugins.steps.corrections import illumination
from fusion_plugins.steps.corrections.bands import corrected, in_words, real_values
from fusion_plugins.steps.corrections.figures import before_and_after
from fusion_plugins.steps.corrections.reference import check_reference, on_band, reference_for

if TYPE_CHECKING:
    from xarray import DataArray

DIMMEST = 0.05
"""A pixel that gets less than this share of the mean illumination is not measured."""
FEWEST_IMAGES = 4


class FlatField(Step):
    """Divide each stored band by its illumination, which is scaled to a mean of 1.

    Without a `reference`, a study estimates the illumination from its training images and stores
    it. That needs specimens that lie anywhere in the field, and not always in its middle.
    """

    threadsafe = True

    reference: Path | None = None
    """An image of an evenly bright specimen. A stack of such frames is averaged."""
    axes: str | None = None
    """The axes of `reference`, if it is an unlabelled stack: "tyx" or "cyx"."""
    has_offset: bool = True
    """Whether the reference still holds the offset that `dark_offset` takes from the images."""
    degree: int = Field(default=4, ge=1, le=8)
    """The degree of the polynomial that describes an estimated illumination."""
    estimate: dict[str, tuple[FiniteFloat, ...]] | None = None
    """Its coefficients for each band and size of image. A run fills this in."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        terms = illumination.count_terms(self.degree)
        if any(len(each) != terms for each in (self.estimate or {}).values()):
            raise ValueError("the estimate is of another degree, so remove it to have it made anew")
        if self.reference:
            check_reference(self.reference, self.axes)
        return self

    def stage(self) -> Literal["bands"]:
        return "bands"

    def needs_fit(self) -> bool:
        return self.reference is None and self.estimate is None

    def summarise(self, sample: Sample) -> Mapping[str, Floats]:
        return {_key(n, band): illumination.block_means(band) for n, band in sample.images.items()}

    def fit(self, summaries: Sequence[Mapping[str, Floats]]) -> Mapping[str, Any]:
        groups = defaultdict(list)
        for key, blocks in (pair for summary in summaries for pair in summary.items()):
            if np.isfinite(blocks).any():
                groups[key].append(blocks)
        for key, each in groups.items():
            if len(each) < FEWEST_IMAGES:
                raise InputError(
                    f"The step flat_field needs at least {FEWEST_IMAGES} images of one size to "
                    f"estimate their illumination, and {key} has {len(each)}. Give a `reference` "
                    "image, or limit the step to other channels with `for`."
                )
        fields = {
            key: illumination.fit_field(groups[key], _shape_in(key), self.degree)
            for key in sorted(groups)
        }
        return {"estimate": fields}

    def apply(self, sample: Sample) -> Sample:
        images = dict(sample.images)
        for name, band in sample.images.items():
            if (field := self._illumination(name, band)) is not None:
                gain = field / np.nanmean(field)
                lit = on_band(np.where(gain >= DIMMEST, gain, np.nan), band)
                images[name] = corrected(real_values(band) / lit, band)
        return replace(sample, images=images)

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        return before_and_after("flat_field", "Flat field", examples, "Illumination", np.divide)

    def _illumination(self, name: str, band: DataArray) -> Floats | None:
        """Return the illumination of a band, or None if the band holds no light."""
        if self.reference:
            field = reference_for(band, name, self.reference, self.axes)
            field = field - band.attrs.get("dark_offset", 0) if self.has_offset else field
            if not np.nanmean(field) > 0:
                raise InputError(
                    f"{self.reference.name} is no brighter than the dark offset of {name}. Give an "
                    "image of a bright specimen, or has_offset = false if it is corrected already."
                )
            return np.asarray(field)
        key, shape = _key(name, band), band.shape[-2:]
        if self.estimate and key in self.estimate:
            return illumination.field_of(self.estimate[key], shape, self.degree)
        if not np.isfinite(blocks := illumination.block_means(band)).any():
            return None
        if self.estimate is not None:
            raise InputError(
                f"The step flat_field has no illumination for {key}, only for "
                f"{'; '.join(self.estimate)}. Give images of the training images' size."
            )
        # Outside a study there is no cohort, so the image has to stand for it.
        own = illumination.fit_field([blocks], shape, self.degree)
        return illumination.field_of(own, shape, self.degree)


def _key(name: str, band: DataArray) -> str:
    """Name a band and its size, since images of another size show another part of the field."""
    return f"{name.casefold()} at {in_words(band.shape[-2:])}"


def _shape_in(key: str) -> list[int]:
    return [int(side) for side in key.rpartition(" at ")[2].split(" x ")]
