"""Measures any of the 93 standard features in windows, with the grey levels of the whole region."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fusion import Floats, Region, Windows
from fusion_plugins.extractors.ibsi.settings import SYNONYMS
from fusion_plugins.extractors.texture.formulas import first_order, pair_features, size_features
from fusion_plugins.extractors.texture.levels.crop import Crop, crop, floats
from fusion_plugins.extractors.texture.levels.grid import Cells
from fusion_plugins.extractors.texture.levels.quantise import Bins, quantise
from fusion_plugins.extractors.texture.matrices.neighbours import TONE_FEATURES
from fusion_plugins.extractors.texture_maps.cooccurrence import map_pairs
from fusion_plugins.extractors.texture_maps.intensities import map_intensities
from fusion_plugins.extractors.texture_maps.sizes import map_dependences, map_runs, map_zones
from fusion_plugins.extractors.texture_maps.tones import map_entropy, map_tones
from fusion_plugins.extractors.texture_maps.window import Indices, Ranked, pairs_of, rank_windows
from fusion_plugins.imaging.compiled import frozen

BINNED = "binned"
"""The key, in a region's `channels`, of the image to take grey levels from, if that is another."""
_CHUNK = 2**16
_SAMPLED = 256
_RUN_NAMES, _ZONE_NAMES, _DEPENDENCE_NAMES = zip(*size_features.FEATURES, strict=True)
_WRITTEN = {
    "firstorder": first_order.FEATURES,
    "entropy": ("Entropy",),
    "glcm": pair_features.FEATURES,
    "glrlm": _RUN_NAMES,
    "glszm": _ZONE_NAMES,
    "gldm": _DEPENDENCE_NAMES,
    "ngtdm": TONE_FEATURES,
}
"""The features that each kernel writes, in its order."""
_PLACES = {
    f"{family}_{name}": (family, column)
    for family, names in _WRITTEN.items()
    for column, name in enumerate(names)
} | {"firstorder_Entropy": ("entropy", 0), "firstorder_Uniformity": ("gldm", 1)}
"""Each feature's kernel and column. Uniformity is the dependences' normalised non-uniformity."""


@dataclass(frozen=True)
class GreyScale:
    """The bins of a whole region, and the lowest and the highest level that it has."""

    bins: Bins
    bottom: int
    top: int

    @classmethod
    def of(cls, region: Region, choose_bins: Callable[[Crop], Bins]) -> "GreyScale":
        """Bin a region that is not empty, by its extremes and a sample of the other pixels."""
        kept = np.zeros(0, region.image.dtype)
        arrays = [region.channels.get(BINNED, region.image), region.mask]
        for pixels, inside in np.nditer(arrays, ["external_loop", "buffered"], buffersize=_CHUNK):
            if len(values := np.concatenate([kept, pixels[inside]])):
                sample = values[:: len(values) // _SAMPLED + 1]
                kept = np.concatenate(
                    [values.min(keepdims=True), values.max(keepdims=True), sample]
                )
        box = crop(Region.of(kept[None]))
        bins = choose_bins(box)
        return cls(bins, *quantise(box, bins, reach=0).cells[:2].tolist())

    def levels(self, pixels: NDArray[Any], mask: NDArray[np.bool_]) -> Cells:
        """Return the levels of contiguous (z, y, x) pixels as a flat array, with 0 outside."""
        box = Crop(frozen(floats(pixels)), frozen(mask.view(np.uint8)), np.nan, np.nan, False)
        return quantise(box, self.bins, reach=0).cells


def has_kernel(feature: str) -> bool:
    return SYNONYMS.get(feature, feature) in _PLACES


def needs_levels(feature: str) -> bool:
    """Whether a feature that has a kernel is measured on grey levels."""
    return _PLACES[SYNONYMS.get(feature, feature)][0] != "firstorder"


@dataclass(frozen=True)
class StandardFeatures:
    """Called with windows, it returns these features, and runs only the kernels behind them."""

    features: tuple[str, ...]
    scale: GreyScale | None
    merged: bool
    energy_shift: float

    def __call__(self, windows: Windows) -> Floats:
        region, lifted = windows.region, 3 - windows.region.image.ndim
        radius = (0,) * lifted + windows.radius

        def padded(array: NDArray[Any]) -> NDArray[Any]:
            volume = array.reshape((1,) * lifted + array.shape)
            return np.ascontiguousarray(np.pad(volume, [(reach, reach) for reach in radius]))

        mask, shape = padded(region.mask), tuple(2 * reach + 1 for reach in radius)
        steps = np.array([mask.shape[1] * mask.shape[2], mask.shape[2], 1])
        corners = (windows.centres @ steps[lifted:]).astype(np.uint32)
        shifts = (steps @ np.indices(shape).reshape(3, -1)).astype(np.uint32)
        places = [_PLACES[SYNONYMS.get(name, name)] for name in self.features]
        outs = {kernel: np.zeros((len(corners), len(_WRITTEN[kernel]))) for kernel, _ in places}
        if "firstorder" in outs:
            pixels = np.where(mask, padded(region.image).astype(float), np.inf).ravel()
            size, shift = float(math.prod(region.spacing)), float(self.energy_shift)
            map_intensities(pixels, corners, shifts, shift, size, outs["firstorder"])
        if self.scale and outs.keys() - {"firstorder"}:
            cells = self.scale.levels(padded(region.channels.get(BINNED, region.image)), mask)
            ranked = rank_windows(cells, corners, shifts, self.scale.top)
            self._measure_textures(ranked, shape, self.scale, outs)
        return np.array([outs[kernel][:, column] for kernel, column in places]).T

    def _measure_textures(
        self, ranked: Ranked, shape: tuple[int, ...], scale: GreyScale, outs: dict[str, Floats]
    ) -> None:
        pairs, starts = pairs_of(shape)
        if "entropy" in outs:
            map_entropy(*ranked, outs["entropy"])
        if "glcm" in outs:
            groups: Indices = frozen(starts[[0, -1]]) if self.merged else starts
            map_pairs(*ranked, pairs, groups, scale.top, "glcm_MCC" in self.features, outs["glcm"])
            if scale.bottom == scale.top:  # The MCC of a constant region is 1 by convention.
                outs["glcm"][:, -1] += 1
        if "glrlm" in outs:
            map_runs(*ranked, pairs, starts, max(shape), self.merged, outs["glrlm"])
        if "glszm" in outs:
            map_zones(*ranked, pairs, outs["glszm"])
        if "gldm" in outs:
            map_dependences(*ranked, pairs, outs["gldm"])
        if "ngtdm" in outs:
            map_tones(*ranked, pairs, scale.top, outs["ngtdm"])
