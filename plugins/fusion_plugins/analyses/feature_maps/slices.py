"""Maps a feature on the slice that is shown of each typical region."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fusion import Floats, MapsWindows, Region, as_image, feature_maps
from fusion_plugins.analyses.feature_maps.leading import LeadingFeature
from fusion_plugins.analyses.image_panels import Plane, plane_of
from fusion_plugins.imaging.masks import extent

MOST_WINDOWS, MOST_SLOW_WINDOWS = 2**14, 2**10
"""The most windows in a panel: for an extractor that makes its own maps, and for any other."""
MOST_RADIUS = 30
MARGIN = 0.1
"""The share of the region's size that is shown on each side of it."""


@dataclass(frozen=True)
class MappedSlice:
    """A picture of a region, and the map of a feature on the same pixels."""

    group: str
    sample: str
    plane: Plane
    values: Floats
    radius: int
    stride: int


def map_slices(feature: LeadingFeature, radius: int | None) -> list[MappedSlice]:
    """Map the feature in each group's region. All get the same window, so that they compare."""
    regions = [region for _, region in feature.regions.values()]
    largest = max(np.count_nonzero(region.mask, axis=(-2, -1)).max() for region in regions)
    most = MOST_WINDOWS if isinstance(feature.extractor, MapsWindows) else MOST_SLOW_WINDOWS
    stride = math.ceil(math.sqrt(largest / most))
    first = max(1 if regions[0].image.ndim == 3 else 2, stride)
    # A feature of pixels that lie far apart is undefined in a small window.
    for reach in [radius] if radius else [min(first * factor, MOST_RADIUS) for factor in (1, 2, 4)]:
        slices = [
            MappedSlice(group, sample, *_map_slice(feature, region, reach, stride), reach, stride)
            for group, (sample, region) in feature.regions.items()
        ]
        if any(np.isfinite(each.values).any() for each in slices):
            break
    return slices


def _map_slice(
    feature: LeadingFeature, region: Region, radius: int, stride: int
) -> tuple[Plane, Floats]:
    dims = "zyx"[-region.image.ndim :]
    spacing = dict(zip(dims, region.spacing, strict=True))
    image = as_image(region.image, dims, spacing=spacing, unit=region.unit)
    start, stop = extent(region.mask)
    around = np.ceil(MARGIN * (stop - start)).astype(int)
    box = tuple(map(slice, np.maximum(start - around, 0), stop + around))
    box = (slice(None), *box[-2:])[-len(dims) :]  # Every slice stays, and so keeps its number.
    shown = Region(region.image[box], region.mask[box], region.spacing)
    plane = plane_of(image, shown)
    at = np.zeros(region.mask.shape, bool)
    at[... if plane.z is None else plane.z] = True
    # With every setting stated, none gives way to the published default of a direct call.
    as_in_study = feature.extractor.model_copy(update=dict(feature.extractor))
    maps = feature_maps(
        image.assign_attrs(padded=region.padded),
        as_in_study,
        mask=region.mask,
        radius=radius,
        stride=(1, stride, stride)[-len(dims) :],
        features=[feature.name],
        at=at,
        intensity_range=region.ranges[0] if region.ranges else None,
        jobs=1,
    )
    return plane, plane_of(image, replace(shown, image=maps[feature.name].values[box])).pixels
