"""Computes the features of IBSI's morphology that depend on the intensities."""

import math

import numpy as np

from fusion import Floats, Mask, Region
from fusion_plugins.extractors.geometry.boundary import boundary
from fusion_plugins.extractors.geometry.mesh import area_and_volume, perimeter_and_area
from fusion_plugins.extractors.ibsi.autocorrelation import measure_autocorrelation
from fusion_plugins.imaging.masks import extent

FEATURES = ("CentreOfMassShift", "GearysC", "IntegratedIntensity", "MoransI")


def measure_morphology(region: Region, outline: Mask) -> dict[str, float]:
    """Return `FEATURES`. `outline` is the region's mask as it was before resegmentation."""
    box = tuple(map(slice, *extent(outline)))
    outline, mask, spacing = outline[box], region.mask[box], np.array(region.spacing, float)
    pixels = np.where(mask, region.image[box], 0).astype(float)
    total = float(pixels.sum())
    shift = math.nan
    if total:
        shift = math.hypot(*(_centre(pixels) - _centre(outline)) * spacing)
    moran, geary = measure_autocorrelation(pixels, mask, region.spacing)
    return {
        "CentreOfMassShift": shift,
        "GearysC": geary,
        "IntegratedIntensity": _enclosed(outline, spacing) * total / np.count_nonzero(mask),
        "MoransI": moran,
    }


def _centre(weights: Floats | Mask) -> Floats:
    axes = range(weights.ndim)
    sums = [weights.sum(tuple(other for other in axes if other != axis)) for axis in axes]
    return np.array([each @ np.arange(len(each)) / each.sum() for each in sums])


def _enclosed(mask: Mask, spacing: Floats) -> float:
    """Return the volume within a mask's mesh, or in 2D the area."""
    if mask.ndim == 3:
        return area_and_volume(boundary(mask).cubes, spacing)[1]
    return perimeter_and_area(boundary(mask[None]).cubes, int(mask.sum()), spacing)[1]
