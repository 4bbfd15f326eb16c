"""Measures the chosen families of one region, beyond what `standard.measure` gives."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from fusion import Floats, Mask, Region
from fusion_plugins.extractors.ibsi import textures
from fusion_plugins.extractors.ibsi.distance_zones import Depths, border_distances
from fusion_plugins.extractors.ibsi.settings import FeatureChoice
from fusion_plugins.extractors.ibsi.statistics import ADDED, measure_histogram, measure_statistics
from fusion_plugins.extractors.ibsi.volume_histogram import measure_volume_histogram
from fusion_plugins.extractors.texture.levels.crop import Crop, crop, floats
from fusion_plugins.extractors.texture.levels.grid import Grid, directions
from fusion_plugins.extractors.texture.levels.quantise import Bins, quantise


def name_by_family(family: str, values: dict[str, float]) -> dict[str, float]:
    return {f"{family}_{name}": value for name, value in values.items()}


class Measurement:
    """Measures the images of one region, which share its masks.

    `mask` holds the pixels to measure, and `outline` is that mask before resegmentation.
    """

    def __init__(self, choice: FeatureChoice, merged: bool, mask: Mask, outline: Mask) -> None:
        self._choice, self._merged, self._mask, self._outline = choice, merged, mask, outline
        self._families = choice.chosen_families
        self._averages_slices = choice.slices == "averaged" and mask.ndim == 3

    def of_intensities(self, image: Region, limits: tuple[float, float] | None) -> dict[str, float]:
        """Return the features that need no grey levels. The values lie within `limits`."""
        choice = self._choice
        found: dict[str, float] = {}
        adds_statistics = choice.all_features and "firstorder" in self._families
        if adds_statistics or "ivh" in self._families:
            ordered = np.sort(floats(image.values))
            if adds_statistics:
                statistics = measure_statistics(ordered)
                found |= name_by_family("firstorder", {name: statistics[name] for name in ADDED})
            if "ivh" in self._families:
                bins = choice.ivh_bins, choice.ivh_bin_width
                found |= name_by_family("ivh", measure_volume_histogram(ordered, limits, *bins))
        return found

    def of_grey_levels(self, image: Region, binning: Callable[[Crop], Bins]) -> dict[str, float]:
        """Return the histogram's features, and the texture that `standard.measure` lacks."""
        wanted = [family for family in self._families if self._needs_matrices(family)]
        if not (wanted or "histogram" in self._families):
            return {}
        box = crop(image)
        grid = quantise(box, bins := binning(box))
        counts = np.bincount(grid.cells)[1:]
        found: dict[str, float] = {}
        if "histogram" in self._families:
            found |= name_by_family("histogram", measure_histogram(counts))
        if np.count_nonzero(self._mask) != counts.sum():  # A filter overflowed in some pixels.
            wanted = [family for family in wanted if family != "gldzm"]
        if self._averages_slices:
            grids = list(_slices(box, bins._replace(levels=len(counts))))
        else:
            grids = [grid]
        return found | self._textures(grids, wanted)

    def _needs_matrices(self, family: str) -> bool:
        if family == "gldzm" or (family == "gldm" and self._choice.all_features):
            return True
        return self._averages_slices and family in textures.FEATURES

    @cached_property
    def _depths(self) -> Depths:
        return border_distances(self._mask, self._outline, self._choice.by_slice)

    def _textures(self, grids: Sequence[Grid], families: Sequence[str]) -> dict[str, float]:
        """Return each feature's mean over all the matrices of all the grids."""
        offsets = directions(2 if self._choice.by_slice else self._mask.ndim)
        rows: dict[str, list[Floats]] = {family: [] for family in families}
        start = 0
        for grid in grids if families else ():
            stop = start + int(np.count_nonzero(grid.cells))
            depths = self._depths[start:stop] if "gldzm" in families else None
            matrices = textures.Textures(grid, offsets, self._merged, depths)
            for family in families:
                rows[family] += matrices.rows(family)
            start = stop
        found: dict[str, float] = {}
        for family, own in rows.items():
            names = textures.FEATURES[family]
            means = np.mean(own, axis=0) if own else np.full(len(names), np.nan)
            found |= name_by_family(family, dict(zip(names, means.tolist(), strict=True)))
        return found


def _slices(box: Crop, bins: Bins) -> Iterator[Grid]:
    """Yield the grey levels of each slice that meets the region, in the bins of the whole."""
    for z in np.flatnonzero(box.mask.any(axis=(1, 2))):
        yield quantise(box._replace(pixels=box.pixels[z, None], mask=box.mask[z, None]), bins)
