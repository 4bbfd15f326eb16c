"""Keeps the pixels that hold signal."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import FiniteFloat

from fusion import InputError, Region, Sample, Step
from fusion_plugins.imaging.grids import on_grid, region_of
from fusion_plugins.imaging.pixels import as_integers
from fusion_plugins.imaging.thresholds import signal_of


class Threshold(Step):
    """Narrows each channel's region to the pixels above a threshold, found inside that region."""

    threadsafe = True

    above: Literal["imagej", "otsu"] | FiniteFloat = "imagej"
    """ImageJ's default method, Otsu's, or a fixed intensity."""
    channels: tuple[str, ...] | str = ()
    """The channels to threshold. By default all."""
    whole_modality: bool = True
    """Whether a region drawn on some channels of a modality also narrows its other channels."""

    def shares_regions(self) -> bool:
        return self.whole_modality

    def apply(self, sample: Sample) -> Sample:
        masks = dict(sample.masks)
        wanted = (self.channels,) if isinstance(self.channels, str) else self.channels
        for channel in wanted or sample.images:
            if channel not in sample.images:
                raise InputError(
                    f"The step threshold names the channel '{channel}', which this sample lacks. "
                    f"Choose from {', '.join(sample.images)}."
                )
            image = sample.images[channel]
            region = Region.of(image.values, region_of(sample, channel))
            values = region.values
            if image.attrs.get("padded"):  # ImageJ's method treats integers and floats differently.
                values = as_integers(values)
            signal = np.zeros(image.shape, bool)
            signal[region.mask] = signal_of(values, self.above)
            masks[channel] = on_grid(signal, masks.get(channel, image))
        return replace(sample, masks=masks)
