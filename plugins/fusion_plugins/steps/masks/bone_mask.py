"""Draws the bone in confocal and multiphoton images."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from pydantic import Field

from fusion import InputError, Mask, Sample, Step, spacing_of
from fusion_plugins.imaging.grids import channels_by_grid, on_grid, region_of
from fusion_plugins.imaging.lengths import in_micrometres
from fusion_plugins.imaging.masks import without_islands
from fusion_plugins.modalities.markers import BONE, mask_of, structure_of
from fusion_plugins.segmenters.threshold import Threshold

OVERLAP = 2
"""How many pixels the bone reaches beyond the dark areas.

Those end where the cells begin, so no cell would otherwise cover the bone's contour.
"""
DRAWN = "drawn_by_bone_mask"
"""The attribute by which a later use of the step knows the mask that it may replace."""


class BoneMask(Step):
    """Adds the mask `bone`: where SHG is bright, or without SHG, where all channels are dark.

    A mask of that name from the manifest or a segmenter is kept.
    """

    threadsafe = True

    width: float = Field(default=20, ge=0, allow_inf_nan=False)
    """Holes and islands smaller than a square of this side are removed, and without SHG, so are
    dark gaps narrower than it. It is in µm, or in pixels if their size is unknown.
    """
    threshold: Threshold = Threshold()
    """Settings of the segmenter `threshold`, which finds each channel's signal."""

    def apply(self, sample: Sample) -> Sample:
        given = mask_of(BONE, sample.masks.keys() - sample.images.keys())
        if given and DRAWN not in sample.masks[given].attrs:
            return sample
        structures = {name: structure_of(name) for name in sample.images}
        grids = channels_by_grid(sample)
        channels = next((grid for grid in grids if any(map(structures.get, grid))), grids[0])
        shg = [name for name in channels if structures[name] == BONE]
        image = sample.images[channels[0]]
        if image.ndim != 2:
            raise InputError("The step bone_mask takes 2D images. Use the modality confocal.")
        signal = np.zeros(image.shape, bool)
        for name in shg or channels:
            signal |= self.threshold.mask(sample.images[name].values, region_of(sample, name))
        spacing = in_micrometres(spacing_of(image), image.attrs.get("unit"))
        least = self.width**2 / float(np.prod(spacing))
        if shg or not signal.any():
            bone = ~without_islands(~signal, least)
        else:
            bone = ~without_islands(~_gaps(signal, self.width / 2, spacing), least)
        mask = on_grid(without_islands(bone, least), image).assign_attrs({DRAWN: True})
        name = f"{BONE}_mask" if BONE in sample.images else BONE
        return replace(sample, masks={**sample.masks, name: mask})


def _gaps(signal: Mask, radius: float, spacing: tuple[float, ...]) -> Mask:
    """Return all that a disc can cover without touching the signal, and `OVERLAP` pixels more."""
    from scipy.ndimage import distance_transform_edt

    centres = distance_transform_edt(~signal, spacing) > radius
    if not centres.any():
        return centres
    return np.asarray(distance_transform_edt(~centres, spacing) <= radius + OVERLAP * max(spacing))
