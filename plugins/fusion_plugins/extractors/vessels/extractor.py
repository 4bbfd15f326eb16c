"""Sixteen features of a vessel network and the layer that holds it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from fusion import Exhibit, Extractor, Floats, Mask, Region
from fusion_plugins.extractors.named_masks import mask_named
from fusion_plugins.extractors.vessels.figure import Overlay, branch_table, draw
from fusion_plugins.extractors.vessels.half_maximum import Scene, half_maximum_widths
from fusion_plugins.extractors.vessels.network import Network, network_of
from fusion_plugins.imaging.lengths import in_micrometres
from fusion_plugins.imaging.masks import without_islands
from fusion_plugins.segmenters.threshold import SPECK, Threshold
from fusion_plugins.segmenters.tubeness import Tubeness

SCALES = {
    "vessels": "meso",
    "junctions": "meso",
    "endpoints": "meso",
    "branches": "meso",
    "branches_j2j": "meso",
    "branches_j2e": "meso",
    "loops": "meso",
    "branch_length": "meso",
    "tortuosity": "meso",
    "diameter": "micro",
    "diameter_sd": "micro",
    "length": "macro",
    "length_density": "macro",
    "area": "macro",
    "volume": "macro",
    "vessel_fraction": "macro",
    "layer_thickness": "macro",
}
VESSELS = "vessels"


class Vessels(Extractor):
    """Counts, lengths and diameters of the vessels in a 2D or 3D region, from their skeleton.

    A boolean image, or one of zero and one other value, is taken as segmented. Any other goes
    through the segmenter `tubeness`. Lengths are in µm, or in the units of `spacing` where the
    image states none.

    >>> tee = np.zeros((12, 21), bool)
    >>> tee[1], tee[1:, 10] = True, True
    >>> row = dict(zip(Vessels().features(2), Vessels().extract([Region.of(tee)])[0].tolist()))
    >>> row["junctions"], row["branches_j2e"], row["area"]
    (1.0, 3.0, 31.0)
    """

    level = "sample"
    reads_masks = True
    threadsafe = True

    min_spur: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """Branches from a junction to a free end are pruned if they are shorter than this, in µm. By
    default, the limit is one voxel more than the junction's diameter or the branch's own, whichever
    is larger.
    """
    merge_junctions: bool = True
    """Whether junctions whose inscribed spheres touch count once, as where vessels cross."""
    diameters: Literal["half_maximum", "mask"] = "half_maximum"
    """Whether a diameter is the full width at half maximum of the grey values, wherever there are
    any, or always the width of the mask."""
    masks: dict[str, str] = Field(default_factory=dict)
    """For each channel, the mask that holds its vessels, such as one from the step `segment`."""
    tubeness: Tubeness = Tubeness()
    """The settings of the segmenter `tubeness`, for a grey image. Its `sigmas` are in µm."""
    threshold: Threshold | None = None
    """Settings, even empty ones, that put the segmenter `threshold` in its place. A volume then
    goes slice by slice."""

    def features(self, ndim: int) -> Sequence[str]:
        return [name for name in SCALES if name != ("volume" if ndim == 2 else "area")]

    def tags(self, feature: str) -> Mapping[str, str]:
        return {"scale": SCALES[feature]}

    def view_tags(self, view: str, ndim: int) -> Mapping[str, str]:
        return {"layer": re.sub(r"_[23][dD]$", "", view), "dimension": f"{ndim}d"}

    def masks_for(self, view: str, present: Sequence[str]) -> Mapping[str, str]:
        name = mask_named(self.masks, view, present, "vessels")
        return {VESSELS: name} if name else {}

    def why_undefined(self, row: Mapping[str, float]) -> str:
        if not row["vessels"]:
            return "the region holds no vessel"
        if not row["branches"]:
            return "every vessel thins to a point, which has no length or direction"
        return "every branch is a closed loop, which has no tortuosity"

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        length = "pixel" if length == "pixel" else "µm"
        lengths = ("branch_length", "diameter", "diameter_sd", "length", "layer_thickness")
        density = f"1/{length}" if ndim == 2 else f"1/{length}²"
        others = {"area": f"{length}²", "volume": f"{length}³", "length_density": density}
        return dict.fromkeys(lengths, length) | others

    def extract(self, regions: Sequence[Region]) -> Floats:
        return np.array([self._measure(region) for region in regions], float)

    def explain(self, examples: Mapping[str, Region]) -> Sequence[Exhibit]:
        overlays = {}
        for caption, region in examples.items():
            mask = self._mask(region)
            network = self._network(mask, region)
            overlays[caption] = Overlay.of(region.mask, mask, _spacing(region), network)
        caption = (
            "Vessels are white and their region grey; volumes are projected. Centre lines are "
            "orange from junction to junction, blue from a junction to a free end, and otherwise "
            "green. Black dots are junctions. The table lists each branch, in µm where the pixel "
            "size is known."
        )
        table = branch_table(overlays)
        units = {name: "pixel" if each.unit == "pixel" else "µm" for name, each in examples.items()}
        figure = partial(draw, overlays, units)
        return [
            Exhibit(
                "vessels",
                "Vessel skeletons",
                caption,
                table,
                figure,
                reading="Check that the coloured lines follow the vessels, and that the dots "
                "lie on real junctions.",
            )
        ]

    def _measure(self, region: Region) -> list[float]:
        mask, spacing = self._mask(region), _spacing(region)
        found = self._network(mask, region).measurements()
        voxel, filled, layer = spacing.prod(), np.count_nonzero(mask), np.count_nonzero(region.mask)
        found["area"] = found["volume"] = filled * voxel
        found["vessel_fraction"] = filled / layer
        found["length_density"] = found["length"] / (layer * voxel)
        found["layer_thickness"] = spacing[0] * layer / np.count_nonzero(region.mask.any(axis=0))
        return [found[name] for name in self.features(mask.ndim)]

    def _network(self, mask: Mask, region: Region) -> Network:
        spacing = _spacing(region)
        network = network_of(mask, spacing.tolist(), self.min_spur, self.merge_junctions)
        grey = region.image if region.intensities is None else region.intensities
        if self.diameters == "mask" or _is_segmented(grey, region.mask):
            return network
        widths = half_maximum_widths(network, Scene(grey, mask, region.mask, spacing))
        return replace(network, diameters=widths)

    def _mask(self, region: Region) -> Mask:
        image, inside = region.masks.get(VESSELS, region.image), region.mask
        if _is_segmented(image, inside):
            return np.logical_and(image, inside)
        if self.threshold is None:
            return self.tubeness.mask(np.where(inside, image, np.nan), _spacing(region).tolist())
        planes = (each.reshape(-1, *image.shape[-2:]) for each in (image, inside))
        found = [self.threshold.mask(*plane) for plane in zip(*planes, strict=True)]
        return without_islands(np.reshape(found, image.shape), SPECK)


def _is_segmented(image: NDArray[Any], inside: Mask) -> bool:
    """Whether an image is boolean, or has only zero and one other value in its region."""
    if image.dtype == bool:
        return True
    values = image[inside & (image != 0)]
    return bool((values == values[:1]).all() and len(values) < np.count_nonzero(inside))


def _spacing(region: Region) -> Floats:
    return np.array(in_micrometres(region.spacing, region.unit))
