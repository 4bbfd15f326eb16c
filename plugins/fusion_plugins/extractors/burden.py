"""Measures how much disease there is: what adds up over a subject's lesions."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fusion import Extractor, Region


class Burden(Extractor):
    """The number of a subject's lesions and their total volume, or in 2D their total area.

    It needs `lesions` under `[cohort]`, which adds it to the default feature set. Its values are
    summed over the lesions, however the other features are pooled. `fusion.extract` counts each
    mask as one lesion.
    """

    level = "object"
    threadsafe = True
    is_additive = True

    def features(self, ndim: int) -> Sequence[str]:
        return ["lesions", "total_volume" if ndim == 3 else "total_area"]

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        return {"total_area": f"{length}²", "total_volume": f"{length}³"}

    def extract(self, regions: Sequence[Region]) -> list[list[float]]:
        return [[1, np.count_nonzero(each.mask) * math.prod(each.spacing)] for each in regions]
