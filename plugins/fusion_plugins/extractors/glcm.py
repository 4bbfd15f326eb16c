"""Measures features of the grey-level co-occurrence matrix."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt, field_validator

from fusion import Exhibit, Floats, Region
from fusion_plugins.extractors.texture.formulas.entropy import log2_count
from fusion_plugins.extractors.texture.levels.crop import Crop, crop
from fusion_plugins.extractors.texture.levels.grey_scale import ScaledGreyLevels
from fusion_plugins.extractors.texture.levels.grid import directions
from fusion_plugins.extractors.texture.levels.quantise import Bins, bins_by_count, quantise
from fusion_plugins.extractors.texture.levels.settings import ONE_OR_MORE, Levels
from fusion_plugins.extractors.texture.matrices.cooccurrence import cooccurrences
from fusion_plugins.extractors.texture.matrix_exhibit import matrix_exhibit
from fusion_plugins.imaging.compiled import kernel

FEATURES = ("homogeneity", "correlation", "contrast", "entropy", "asm")


class Glcm(ScaledGreyLevels):
    """Five features of symmetric co-occurrence matrices, averaged over 4 or 13 directions.

    After Haralick, Shanmugam and Dinstein (1973), doi:10.1109/TSMC.1973.4309314.

    In two vertical stripes, the levels differ by one in three of the four directions:

    >>> stripes = Region.of([[0, 9], [0, 9]])
    >>> Glcm(levels=2).extract([stripes]).tolist()
    [[0.625, -0.5, 0.75, 1.0, 0.5]]
    """

    threadsafe = True

    levels: Levels = 32
    """The number of grey levels: equal bins over the intensity range."""
    distance: Annotated[tuple[PositiveInt, ...], ONE_OR_MORE] = (1,)
    """The distance in pixels between the two of a pair, along each axis: one number or a list."""

    @field_validator("distance")
    @classmethod
    def _check_distinct(cls, distances: tuple[int, ...]) -> tuple[int, ...]:
        if not distances or len(set(distances)) < len(distances):
            raise ValueError("give at least one distance, and each only once")
        return distances

    def features(self, ndim: int) -> Sequence[str]:
        return list(self._distances())

    def tags(self, feature: str) -> Mapping[str, str]:
        return {"distance": str(self._distances()[feature])}

    def extract(self, regions: Sequence[Region]) -> Floats:
        sums = np.zeros((len(regions), len(self.distance), len(FEATURES)))
        terms = np.zeros_like(sums)
        reach = max(self.distance)
        for row, region in enumerate(regions):
            box = crop(self.repaired(region, self.limits(region)))
            grid = quantise(box, self._bins(box, region), reach)
            for column, distance in enumerate(self.distance):
                for counts in cooccurrences(grid, directions(region.image.ndim, distance)):
                    _add_features(counts, sums[row, column], terms[row, column])
        means: Floats = sums / np.where(terms > 0, terms, np.nan)
        return means.reshape(len(regions), len(self.distance) * len(FEATURES))

    def explain(self, examples: Mapping[str, Region]) -> Sequence[Exhibit]:
        shown = {name: self.repaired(each, self.limits(each)) for name, each in examples.items()}
        return matrix_exhibit(shown, self._bins, self.distance)

    def _bins(self, box: Crop, region: Region) -> Bins:
        return bins_by_count(box, self.levels, self.limits(region))

    def _distances(self) -> dict[str, int]:
        """Return the distance of each feature, by the feature's name."""
        return {f"{name}_d{distance}": distance for distance in self.distance for name in FEATURES}


@kernel
def _add_features(counts: NDArray[np.uint32], sums: Floats, terms: Floats) -> None:
    """Add each matrix's features to `sums`, and 1 to `terms`, where they are defined."""
    for index in range(len(counts)):
        values = _features(counts[index])
        for column in range(len(values)):
            if not math.isnan(values[column]):
                sums[column] += values[column]
                terms[column] += 1


@kernel
def _features(counts: NDArray[np.uint32]) -> tuple[float, float, float, float, float]:
    """Return `FEATURES` of a matrix plus its transpose. They are NaN if it counts no pair."""
    side = len(counts)
    marginal = np.zeros(side, np.int64)
    for i in range(side):
        across = 0
        for j in range(side):
            across += counts[i, j]
            marginal[j] += counts[i, j]
        marginal[i] += across
    total = mean = variance = 0.0
    for i in range(side):
        total += marginal[i]
        mean += i * marginal[i]
    mean /= total
    for i in range(side):
        variance += marginal[i] * (i - mean) ** 2

    homogeneity = contrast = entropy = asm = 0.0
    bits = log2_count(total)
    for i in range(side):
        if marginal[i] == 0:
            continue
        for j in range(i + 1):
            count = np.int64(counts[i, j]) + np.int64(counts[j, i])
            if count:
                weight = count * (1.0 if i == j else 2.0)
                homogeneity += weight / (1 + (i - j) ** 2)
                contrast += weight * (i - j) ** 2
                entropy += weight * (bits - log2_count(float(count)))
                asm += weight * count
    correlation = 1 - contrast / (2 * variance)
    return homogeneity / total, correlation, contrast / total, entropy / total, asm / total**2
