"""The range of each feature in training, against which new values are judged."""

from typing import NamedTuple

import numpy as np

from fusion.evaluation.data.dataset import FeatureMatrix
from fusion.interfaces import Floats, Mask
from fusion.interfaces.parameters.moments import known_moments


class FeatureRanges(NamedTuple):
    """One value for each column of a feature set."""

    low: Floats
    high: Floats
    deviation: Floats
    always: Mask
    """Whether every training row that had the feature's view had the feature."""

    @classmethod
    def of(cls, features: FeatureMatrix) -> "FeatureRanges":
        values, known = features.values, ~np.isnan(features.values)
        always = np.all(known | ~features.present[features.view].T, axis=0)
        deviation = known_moments(values, known)[1]
        return cls(np.fmin.reduce(values), np.fmax.reduce(values), deviation, always)

    def take(self, columns: slice) -> "FeatureRanges":
        low, high, deviation, always = self
        return FeatureRanges(low[columns], high[columns], deviation[columns], always[columns])
