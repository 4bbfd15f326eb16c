"""Puts intensities that have no unit on one scale."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from fusion import InputError, Sample, Step
from fusion_plugins.imaging.foreground import find_foreground, standardise
from fusion_plugins.imaging.grids import named_mask, on_grid, region_of
from fusion_plugins.steps.n4 import N4


class NormaliseSettings(BaseModel):
    """The settings that the modality `mri` passes on to its step."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    relative_to: Literal["foreground", "region", "reference", "nothing"] = "foreground"
    """Give the foreground (all but air) or the region a mean of 0 and a standard deviation of 1,
    or divide by the mean inside the mask `reference`. Use "nothing" for maps, such as ADC."""
    reference: str | None = None
    """The mask column of a reference tissue, such as muscle."""
    n4: bool = False
    """First remove the bias field, by N4. It needs the whole body part, not a crop."""

    @model_validator(mode="after")
    def _check_reference(self) -> Self:
        if (self.relative_to == "reference") != bool(self.reference):
            raise ValueError('give relative_to = "reference" and a mask in `reference` together')
        return self


class Normalise(NormaliseSettings, Step):
    """Scale each channel by its own pixels, so that the gain of the scanner makes no difference."""

    threadsafe = True

    def stage(self) -> Literal["channels"]:
        return "channels"

    def apply(self, sample: Sample) -> Sample:
        if self.n4:
            sample = N4().apply(sample)
        if self.relative_to == "nothing":
            return sample
        images = {}
        for channel, image in sample.images.items():
            values = standardise(image.values, *self._centre_and_scale(sample, channel))
            images[channel] = on_grid(values, image).assign_attrs(value_unit="normalised")
        return replace(sample, images=images)

    def describe_for_methods(self, channels: str) -> str:
        bias = f"The bias field of {channels} was removed by N4. " if self.n4 else ""
        if self.relative_to == "nothing":
            return bias.strip()
        how = f"scaled to a mean of 0 and a standard deviation of 1 in its {self.relative_to}"
        how = f"divided by its mean inside {self.reference}" if self.reference else how
        return f"{bias}Each image of {channels} was {how}."

    def _centre_and_scale(self, sample: Sample, channel: str) -> tuple[float, float]:
        pixels = sample.images[channel].values
        if self.reference:
            values = _finite(pixels[named_mask(sample, self.reference, channel)])
            if not (values.size and values.mean() > 0):
                raise InputError(
                    f"In sample '{sample.name}', the mask '{self.reference}' holds no signal of "
                    f"'{channel}'. Draw it on the reference tissue."
                )
            return 0, float(values.mean())
        inside = (
            region_of(sample, channel) if self.relative_to == "region" else find_foreground(pixels)
        )
        values = _finite(pixels[inside])
        if not values.size:
            return 0, 1
        return float(values.mean()), float(values.std() if np.ptp(values) else abs(values[0]) or 1)


def _finite(values: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(values[np.isfinite(values)], float)
