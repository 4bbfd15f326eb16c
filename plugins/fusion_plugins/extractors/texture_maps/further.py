"""Measures the further features of IBSI 1, one window at a time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fusion import Floats, Region, Windows
from fusion_plugins.extractors.ibsi.measurement import Measurement, name_by_family
from fusion_plugins.extractors.ibsi.morphology import measure_morphology
from fusion_plugins.extractors.ibsi.peaks import find_peaks
from fusion_plugins.extractors.ibsi.settings import FeatureChoice
from fusion_plugins.extractors.texture.levels.quantise import Bins
from fusion_plugins.extractors.texture_maps.standard import BINNED

BALL_MEANS = "ball means"
"""The key, in a region's `channels`, of the means that intensity peaks are taken from."""
ON_GREY_LEVELS = ("gldm", "gldzm", "histogram")


@dataclass(frozen=True)
class FurtherFeatures:
    """Called with windows, it returns these features, whose families `choice` names."""

    features: tuple[str, ...]
    choice: FeatureChoice
    bins: Bins | None
    """Those of the whole region, if any of the features needs them."""
    limits: tuple[float, float] | None
    """The range to which the region was resegmented."""

    def __call__(self, windows: Windows) -> Floats:
        rows = map(self._measure, windows.regions())
        return np.array(
            [[row.get(name, math.nan) for name in self.features] for row in rows], float
        )

    def _measure(self, window: Region) -> dict[str, float]:
        measurement = Measurement(self.choice, False, window.mask, window.mask)
        found = measurement.of_intensities(window, self.limits)
        if bins := self.bins:
            binned = replace(window, image=window.channels.get(BINNED, window.image))
            found |= measurement.of_grey_levels(binned, lambda _: bins)
        if "morphology" in self.choice.families:
            found |= name_by_family("morphology", measure_morphology(window, window.mask))
        if "peak" in self.choice.families:
            means = window.channels[BALL_MEANS][window.mask]
            found |= name_by_family("peak", find_peaks(window.values, means))
        return found
