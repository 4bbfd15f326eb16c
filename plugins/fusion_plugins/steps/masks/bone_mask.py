"""Draws the bone in confocal and multiphoton images."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from fusion import InputError, Mask, Sample, Step, spacing_of
from fusion_plugins.imaging.distances import grow, pixels_within
from fusion_plugins.imaging.grids import channels_by_grid, on_grid, region_of
from fusion_plugins.imaging.lengths import in_micrometres
from fusion_plugins.imaging.masks import without_islands
from fusion_plugins.modalities.markers import BONE, looks_like, mask_of, structure_of
from fusion_plugins.segmenters.threshold import Threshold
from fusion_plugins.steps.masks.acellular import acellular_areas
from fusion_plugins.steps.masks.bone_glow import glowing_bone
from fusion_plugins.steps.masks.stained_cells import stained_cells

OVERLAP = 2
"""How many pixels the bone reaches beyond the dark areas.

Those end where the cells begin, so no cell would otherwise cover the bone's contour.
"""
DRAWN = "drawn_by_bone_mask"
"""The attribute by which a later use of the step knows the mask that it may replace."""


class BoneMask(Step):
    """Adds the mask `bone`: where SHG is bright, or without SHG, where there are hardly any cells.

    A mask of that name from the manifest or a segmenter is kept.
    """

    threadsafe = True

    width: float = Field(default=20, ge=0, allow_inf_nan=False)
    """Holes and islands smaller than a square of this side are removed. Without SHG it is also the
    finest detail, about three nuclei wide. It is in µm, or in pixels if their size is unknown.
    """
    threshold: Threshold = Threshold()
    """Settings of the segmenter `threshold`, which finds each channel's signal."""
    method: Literal["smooth", "discs"] = "smooth"
    """Without SHG: `smooth` weighs each dark area against the crowding of the marrow and the length
    of its outline. `discs` takes what a disc of diameter `width` covers without touching a cell.
    """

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
        signals = {
            name: self.threshold.mask(sample.images[name].values, region_of(sample, name))
            for name in shg or channels
        }
        bone = np.any(list(signals.values()), axis=0)
        spacing = in_micrometres(spacing_of(image), image.attrs.get("unit"))
        least = self.width**2 / float(np.prod(spacing))
        if not shg and bone.any():
            if self.method == "discs":
                bone = _gaps(bone, self.width / 2, spacing)
            else:
                areas = without_islands(self._acellular(sample, signals, spacing), least)
                bone = grow(areas, spacing, OVERLAP * max(spacing))
        bone = without_islands(~without_islands(~bone, least), least)
        mask = on_grid(bone, image).assign_attrs({DRAWN: True})
        name = f"{BONE}_mask" if BONE in sample.images else BONE
        return replace(sample, masks={**sample.masks, name: mask})

    def _acellular(
        self, sample: Sample, signals: dict[str, Mask], spacing: tuple[float, ...]
    ) -> Mask:
        seen = (
            region_of(sample, name) & np.isfinite(sample.images[name].values) for name in signals
        )
        inside = np.all(list(seen), axis=0)
        glow = np.zeros_like(inside)
        if isinstance(self.threshold.level, str) and self.threshold.objects == "bright":
            window = [2 * max(count, 1) + 1 for count in pixels_within(self.width / 2, spacing)]
            images = {name: sample.images[name].values for name in signals}
            signals = {n: stained_cells(images[n], signals[n], inside, window) for n in signals}
            glow = glowing_bone(images, _marrow_channels(signals), inside, window)
            glow = without_islands(glow, self.width**2 / float(np.prod(spacing)))
            signals = {name: signal & ~glow for name, signal in signals.items()}
        in_marrow = _marrow_channels(signals)
        cells, lining = np.zeros((2, *inside.shape), bool)
        for name, signal in signals.items():
            (cells if name in in_marrow else lining)[signal] = True
        return np.asarray(glow | acellular_areas(cells, lining, inside, spacing, self.width))


def _marrow_channels(signals: dict[str, Mask]) -> list[str]:
    """Return the channels that show marrow. The others may show cells that line the bone.

    Where no channel is named for nuclei, they are the unknown stain with the longest outline.
    """
    structures = {name: looks_like(name) for name in signals}
    found = [name for name in signals if structures[name] in ("nuclei", "vessels")]
    unknown = [name for name in signals if structures[name] is None]
    if unknown and "nuclei" not in structures.values():
        found.append(max(unknown, key=lambda name: np.count_nonzero(np.diff(signals[name]))))
    return found


def _gaps(signal: Mask, radius: float, spacing: tuple[float, ...]) -> Mask:
    """Return all that a disc can cover without touching the signal, and `OVERLAP` pixels more."""
    from scipy.ndimage import distance_transform_edt

    centres = distance_transform_edt(~signal, spacing) > radius
    if not centres.any():
        return centres
    return np.asarray(distance_transform_edt(~centres, spacing) <= radius + OVERLAP * max(spacing))
