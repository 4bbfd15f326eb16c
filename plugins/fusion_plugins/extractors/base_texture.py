"""Measures statistics of a region's intensity histogram."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fusion import Floats, Region
from fusion_plugins.extractors.texture.formulas.entropy import entropy
from fusion_plugins.extractors.texture.formulas.first_order import moments
from fusion_plugins.extractors.texture.levels.crop import crop, floats
from fusion_plugins.extractors.texture.levels.grey_scale import ScaledGreyLevels
from fusion_plugins.extractors.texture.levels.grid import Cells
from fusion_plugins.extractors.texture.levels.quantise import bins_by_count, quantise
from fusion_plugins.extractors.texture.levels.settings import Levels
from fusion_plugins.imaging.compiled import kernel

FEATURES = ("mean", "std", "skewness", "kurtosis", "smoothness", "uniformity", "entropy")


class BaseTexture(ScaledGreyLevels):
    """Four moments of the intensities, their smoothness, and two measures of their histogram.

    Half of the pixels at 0 and half at 4:

    >>> BaseTexture().extract([Region.of([[0, 4], [4, 0]])]).round(9).tolist()
    [[2.0, 2.0, 0.0, -2.0, 0.2, 0.5, 1.0]]
    """

    threadsafe = True

    levels: Levels = 256
    """The number of histogram bins, for uniformity and entropy."""

    def features(self, ndim: int) -> Sequence[str]:
        return FEATURES

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        return {"mean": value, "std": value}

    def extract(self, regions: Sequence[Region]) -> Floats:
        rows = [self._measure(region) for region in regions]
        return np.array(rows, dtype=float).reshape(len(regions), len(FEATURES))

    def _measure(self, region: Region) -> tuple[float, ...]:
        limits = self.limits(region)
        statistics, repaired = _moments(region), self.repaired(region, limits)
        box, std = crop(repaired), (statistics if repaired is region else _moments(repaired))[1]
        grid = quantise(box, bins_by_count(box, self.levels, limits), reach=0)
        low, high = limits or (box.low, box.high)
        # 1 - 1 / (1 + (std / range)^2), in a form that neither cancels nor overflows.
        smoothness = (std / math.hypot(std, high - low)) ** 2 if std else 0.0
        return *statistics, smoothness, *_evenness(grid.cells, grid.levels)


def _moments(region: Region) -> tuple[float, float, float, float]:
    """Return the mean, standard deviation, skewness and excess kurtosis of a region."""
    values = floats(region.values)
    mean, _, std, skewness, kurtosis = moments(values, float(values.min()), float(values.max()))
    return mean, std, skewness, kurtosis - 3


@kernel
def _evenness(cells: Cells, levels: int) -> tuple[float, float]:
    """Return the uniformity and the entropy of the grey levels."""
    counts = np.zeros(levels + 1, np.int64)
    for level in cells:
        counts[level] += 1
    total, squares = float(len(cells) - counts[0]), 0.0
    for count in counts[1:]:
        squares += count * count
    return squares / (total * total), entropy(counts[1:].astype(np.float64), total)
