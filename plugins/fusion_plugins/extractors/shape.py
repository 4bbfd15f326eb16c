"""Measures the size and shape of a mask."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from fusion import Floats, Integers, Mask, Region
from fusion_plugins.extractors.geometry.boundary import Boundary, boundary
from fusion_plugins.extractors.geometry.diameters import diameters, outer_vertices, widest_plane
from fusion_plugins.extractors.geometry.enclosures import enclosures
from fusion_plugins.extractors.geometry.mesh import area_and_volume, perimeter_and_area
from fusion_plugins.extractors.preprocessing.settings import Preprocessed

FEATURES_2D = (
    "Elongation",
    "MajorAxisLength",
    "MaximumDiameter",
    "MeshSurface",
    "MinorAxisLength",
    "Perimeter",
    "PerimeterSurfaceRatio",
    "PixelSurface",
    "Sphericity",
)
FEATURES_3D = (
    "Elongation",
    "Flatness",
    "LeastAxisLength",
    "MajorAxisLength",
    "Maximum2DDiameterColumn",
    "Maximum2DDiameterRow",
    "Maximum2DDiameterSlice",
    "Maximum3DDiameter",
    "MeshVolume",
    "MinorAxisLength",
    "Sphericity",
    "SurfaceArea",
    "SurfaceVolumeRatio",
    "VoxelVolume",
)
_SOLIDS = ("AABB", "AEE", "ConvexHull", "MVEE", "OMBB")
FURTHER_3D = (
    *("Asphericity", "Compactness1", "Compactness2", "SphericalDisproportion"),
    *(f"{measure}Density{solid}" for measure in ("Area", "Volume") for solid in _SOLIDS),
)
"""The features that IBSI defines, and PyRadiomics lacks or leaves out by default."""
UNITS = {
    **{
        name: "{}"
        for name in (*FEATURES_2D, *FEATURES_3D)
        if "Length" in name or "Diameter" in name
    },
    "Perimeter": "{}",
    **dict.fromkeys(("MeshSurface", "PixelSurface", "SurfaceArea"), "{}²"),
    **dict.fromkeys(("MeshVolume", "VoxelVolume"), "{}³"),
    **dict.fromkeys(("PerimeterSurfaceRatio", "SurfaceVolumeRatio"), "1/{}"),
}
"""The unit of each feature that has one, with a place for the unit of length."""
_ROUNDING = 1e-15
"""A variance below this share of the largest is the eigenvalue solver's rounding error."""


class Shape(Preprocessed):
    """PyRadiomics' 9 shape features of a 2D mask or 14 of a 3D one, in the units of the spacing.

    After Zwanenburg et al. (2020), doi:10.1148/radiol.2020191145. NaN and infinite pixels are not
    part of a region, so they make holes in its shape.

    The outline of one pixel is a rhombus through the middles of its sides:

    >>> pixel = Region.of([[1]], spacing=(6, 8))
    >>> row = dict(zip(Shape().features(2), Shape().extract([pixel])[0].tolist()))
    >>> row["shape2D_MeshSurface"], row["shape2D_Perimeter"], row["shape2D_MaximumDiameter"]
    (24.0, 20.0, 8.0)
    """

    level = "object"
    threadsafe = True

    all_features: bool = False
    """Also measure the 14 other features of IBSI 1 that need no intensities, if the mask is 3D."""

    def idle_settings(self) -> Sequence[str]:
        return [*super().idle_settings(), *([] if self.all_features else ["all_features"])]

    def features(self, ndim: int) -> Sequence[str]:
        return [f"{'shape2D' if ndim == 2 else 'shape'}_{name}" for name in self._names(ndim)]

    def _names(self, ndim: int) -> Sequence[str]:
        if ndim == 2:
            return FEATURES_2D
        return (*FEATURES_3D, *FURTHER_3D) if self.all_features else FEATURES_3D

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        prefix = "shape2D" if ndim == 2 else "shape"
        return {f"{prefix}_{name}": unit.format(length) for name, unit in UNITS.items()}

    def extract(self, regions: Sequence[Region]) -> Floats:
        rows, ddof = [], int(self.convention == "ibsi")
        for region in regions:
            if ready := self.prepared(region, mask_only=True):
                mask, spacing = ready.mask, np.array(ready.spacing, float)
                if mask.ndim == 2:
                    found = _measure_2d(mask, spacing, ddof)
                else:
                    found = _measure_3d(mask, spacing, ddof, self.all_features)
                rows.append([found[name] for name in self._names(mask.ndim)])
            else:
                rows.append([math.nan] * len(self.features(region.image.ndim)))
        return np.array(rows)


def _measure_2d(mask: Mask, spacing: Floats, ddof: int) -> dict[str, float]:
    found = boundary(mask[None])
    pixels = found.moments[0, 0]
    perimeter, area = perimeter_and_area(found.cubes, pixels, spacing)
    _, minor, major = _axes(found.moments, np.array([1, *spacing]), ddof)
    return {
        "Elongation": minor / major if major else math.nan,
        "MajorAxisLength": major,
        "MaximumDiameter": widest_plane(found.along_x, 1.0, *spacing / 2)[0],
        "MeshSurface": area,
        "MinorAxisLength": minor,
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / area,
        "PixelSurface": pixels * spacing.prod(),
        "Sphericity": 2 * math.sqrt(math.pi * area) / perimeter,
    }


def _measure_3d(mask: Mask, spacing: Floats, ddof: int, further: bool) -> dict[str, float]:
    found = boundary(mask)
    area, volume = area_and_volume(found.cubes, spacing)
    overall, in_slice, in_column, in_row = diameters(found, spacing)
    least, minor, major = axes = _axes(found.moments, spacing, ddof)
    return {
        **(_measure_further(found, spacing, area, volume, axes) if further else {}),
        "Elongation": minor / major if major else math.nan,
        "Flatness": least / major if major else math.nan,
        "LeastAxisLength": least,
        "MajorAxisLength": major,
        "Maximum2DDiameterColumn": in_column,
        "Maximum2DDiameterRow": in_row,
        "Maximum2DDiameterSlice": in_slice,
        "Maximum3DDiameter": overall,
        "MeshVolume": volume,
        "MinorAxisLength": minor,
        "Sphericity": math.cbrt(36 * math.pi * volume**2) / area,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume if volume else math.nan,
        "VoxelVolume": found.moments[0, 0] * spacing.prod(),
    }


def _measure_further(
    found: Boundary, spacing: Floats, area: float, volume: float, axes: Floats
) -> dict[str, float]:
    """Return `FURTHER_3D`. A density is NaN where its solid is flat, as the AEE of a slice is."""
    compactness = 36 * math.pi * volume**2 / area**3
    disproportion = 1 / math.cbrt(compactness) if compactness else math.nan
    features = {
        "Asphericity": disproportion - 1,
        "Compactness1": volume / math.sqrt(math.pi * area**3),
        "Compactness2": compactness,
        "SphericalDisproportion": disproportion,
    }
    for name, solid in enclosures(outer_vertices(found, spacing), axes).items():
        features[f"AreaDensity{name}"] = area / solid.area if solid.area else math.nan
        features[f"VolumeDensity{name}"] = volume / solid.volume if solid.volume else math.nan
    return features


def _axes(moments: Integers, spacing: Floats, ddof: int) -> Floats:
    """Return the lengths of the principal axes, shortest first.

    Each is four standard deviations of the voxel centres.

    Variances divide by the number of voxels less `ddof`: 0 in PyRadiomics, 1 in IBSI's references.
    """
    exact = moments.astype(object)  # Python's integers neither overflow nor cancel.
    count, sums = exact[0, 0], exact[1:, 0]
    divisor = count * max(count - ddof, 1)
    covariance = ((count * exact[1:, 1:] - np.outer(sums, sums)) / divisor).astype(float)
    variances = np.linalg.eigvalsh(covariance * np.outer(spacing, spacing), UPLO="L")
    return 4 * np.sqrt(np.where(variances > _ROUNDING * variances[-1], variances, 0))
