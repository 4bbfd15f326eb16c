"""The texture features of the MaZda program."""

from collections.abc import Mapping, Sequence

import numpy as np

from fusion import Floats, Region
from fusion_plugins.extractors.mazda import autoregression, distributions, galloway, haar, haralick
from fusion_plugins.extractors.texture.levels.crop import crop
from fusion_plugins.extractors.texture.levels.quantise import bins_by_count, quantise
from fusion_plugins.extractors.texture.levels.settings import IntensityRange, Levels
from fusion_plugins.extractors.texture.levels.stray_pixels import GreyLevels

_FAMILIES = {
    "histogram": distributions.HISTOGRAM,
    "gradient": distributions.GRADIENT,
    "run_length": galloway.NAMES,
    "cooccurrence": haralick.NAMES,
    "autoregressive": autoregression.NAMES,
    "wavelet": haar.NAMES,
}
_FAMILY_OF = {name: family for family, names in _FAMILIES.items() for name in names}


class Mazda(GreyLevels):
    """283 texture features in MaZda's six families. A volume's slices are pooled.

    Two vertical stripes change along x only, and are too small for a second wavelet scale:

    >>> stripes = Region.of([[0, 8], [0, 8]])
    >>> row = dict(zip(Mazda().features(2), Mazda(levels=2).extract([stripes])[0].tolist()))
    >>> row["S(1,0)Contrast"], row["Vertl_LngREmph"], row["WavEnHL_s-1"], row["WavEnHL_s-2"]
    (1.0, 4.0, 16.0, nan)
    """

    threadsafe = True

    levels: Levels = 64
    """The number of grey levels for runs and co-occurrences."""
    gradient_levels: Levels = 16
    """The number of grey levels for the gradient."""
    intensity_range: IntensityRange | None = None
    """The [low, high] of the grey levels in all regions. By default, each region's own extremes."""

    def features(self, ndim: int) -> Sequence[str]:
        return list(_FAMILY_OF)

    def tags(self, feature: str) -> Mapping[str, str]:
        return {"family": _FAMILY_OF[feature]}

    def extract(self, regions: Sequence[Region]) -> Floats:
        return np.array([self._measure(region) for region in regions])

    def _measure(self, region: Region) -> Floats:
        repaired = self.repaired(region, self.intensity_range)
        box = crop(repaired)
        fine = bins_by_count(box, self.levels, self.intensity_range)
        coarse = bins_by_count(box, self.gradient_levels, self.intensity_range)
        grid, histogram = quantise(box, fine, haralick.REACH), distributions.histogram(box)
        families = (
            histogram if repaired is region else distributions.histogram(crop(region)),
            distributions.gradient(quantise(box, coarse)),
            galloway.galloway(grid),
            haralick.haralick(grid),
            autoregression.autoregression(box, mean=histogram[0]),
            haar.haar(box),
        )
        return np.concatenate(families)
