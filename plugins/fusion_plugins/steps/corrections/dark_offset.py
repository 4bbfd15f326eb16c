"""Subtracts what a detector reads without any light."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import FiniteFloat, model_validator

from fusion import Exhibit, InputError, Sample, Step
from fusion_plugins.steps.corrections.bands import corrected, real_values
from fusion_plugins.steps.corrections.figures import before_and_after
from fusion_plugins.steps.corrections.reference import check_reference, on_band, reference_for

if TYPE_CHECKING:
    from xarray import DataArray


class DarkOffset(Step):
    """Subtract the detector's offset from each stored band, before any ratio or unmixing."""

    threadsafe = True

    level: FiniteFloat | dict[str, FiniteFloat] | None = None
    """The offset in counts, or one for each of some bands: { nadh = 100, fad = 96 }."""
    frame: Path | None = None
    """Instead, an image taken without light. A stack of such frames is averaged."""
    axes: str | None = None
    """The axes of `frame`, if it is an unlabelled stack: "tyx" or "cyx"."""
    clip: bool = False
    """Set negative values to 0. That raises the mean of a noisy dark area."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.level is None) == (self.frame is None):
            raise ValueError("give either level (a number of counts) or frame (a dark image)")
        if self.frame:
            check_reference(self.frame, self.axes)
        return self

    def stage(self) -> Literal["detector"]:
        return "detector"

    def halo(self) -> int | None:
        return None if self.frame else 0

    def apply(self, sample: Sample) -> Sample:
        self._check_names(sample)
        images = dict(sample.images)
        for name, band in sample.images.items():
            if (offset := self._offset(name, band)) is not None:
                pixels = real_values(band) - on_band(offset, band)
                total = offset + band.attrs.get("dark_offset", 0)  # `flat_field` needs it too.
                pixels = np.maximum(pixels, 0) if self.clip else pixels
                images[name] = corrected(pixels, band, dark_offset=total)
        return replace(sample, images=images)

    def explain(self, examples: Mapping[str, tuple[Sample, Sample]]) -> Sequence[Exhibit]:
        return before_and_after("dark_offset", "Dark offset", examples, "Subtracted", np.subtract)

    def _offset(self, name: str, band: DataArray) -> NDArray[Any] | float | None:
        if self.frame:
            return reference_for(band, name, self.frame, self.axes)
        if not isinstance(self.level, dict):
            return self.level
        levels = {key.casefold(): level for key, level in self.level.items()}
        return next((levels[each] for each in _names_of(name, band) if each in levels), None)

    def _check_names(self, sample: Sample) -> None:
        known = {each for name, band in sample.images.items() for each in _names_of(name, band)}
        for name in self.level if isinstance(self.level, dict) and not sample.incomplete else ():
            if name.casefold() not in known:
                raise InputError(
                    f"The step dark_offset has a level for '{name}', which is no band. Choose "
                    f"from: {', '.join(sample.images)}."
                )


def _names_of(name: str, band: DataArray) -> list[str]:
    return [each.casefold() for each in (name, *band.attrs.get("aliases", ()))]
