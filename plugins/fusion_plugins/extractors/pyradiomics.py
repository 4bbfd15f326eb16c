"""Runs the PyRadiomics library itself, driven by its own parameter files."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import field_validator

from fusion import Extractor, Floats, InputError, Region
from fusion_plugins.extractors.preprocessing.resampling import lattice
from fusion_plugins.extractors.radiomics import Radiomics
from fusion_plugins.extractors.shape import Shape
from fusion_plugins.imaging.pixels import to_itk, usable

# The library raises a plain ValueError for these and for faulty settings alike.
_TOO_SMALL = re.compile(
    "only contains 1 segmented voxel|too few dimensions|ROI is too small|excluded too many voxels"
    "|not present in mask"
)


class PyRadiomics(Extractor):
    """Whatever a PyRadiomics parameter file asks for, under the library's own column names.

    Van Griethuysen et al. (2017), doi:10.1158/0008-5472.CAN-17-0339.
    """

    reads_context = True

    parameters: Path | None = None
    """A PyRadiomics parameter file (YAML or JSON). By default the library's own settings, such as
    a bin width of 25."""

    @field_validator("parameters")
    @classmethod
    def _check_parameters(cls, path: Path | None) -> Path | None:
        try:
            _library(path)
        except Exception as error:  # Its YAML reader and its schema checker share no base class.
            cause = " ".join(str(getattr(error, "msg", error)).split())
            raise ValueError(f"PyRadiomics cannot use it; correct the file: {cause}") from None
        return path

    def features(self, ndim: int) -> Sequence[str]:
        return _columns(_library(self.parameters), ndim)

    def tags(self, feature: str) -> Mapping[str, str]:
        image, family, _ = feature.rsplit("_", 2)
        return {"family": family, "filter": image}

    def feature_units(self, ndim: int, length: str, value: str) -> Mapping[str, str]:
        units = dict(Shape().feature_units(ndim, length, value))
        if not _library(self.parameters).settings["normalize"]:
            units |= Radiomics().feature_units(ndim, length, value)
        return {f"original_{name}": unit for name, unit in units.items()}

    def extract(self, regions: Sequence[Region]) -> Floats:
        library, names = _library(self.parameters), self.features(regions[0].image.ndim)
        rows = (_execute(library, region) for region in regions)
        # With some versions of NumPy, the axis lengths are complex with no imaginary part.
        return np.array([[np.real(row.get(name, np.nan)) for name in names] for row in rows], float)


def _library(path: Path | None) -> Any:
    return _configure(path, path.read_bytes() if path else b"")


@lru_cache(16)
def _configure(path: Path | None, content: bytes) -> Any:
    """Return PyRadiomics' extractor for a parameter file. `content` makes the cache notice
    edits.
    """
    import radiomics
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    radiomics.setVerbosity(logging.CRITICAL)  # Otherwise it prints remarks for every region.
    library = RadiomicsFeatureExtractor(str(path)) if path else RadiomicsFeatureExtractor()
    library.settings.update(additionalInfo=False, label=1, correctMask=True)
    return library


def _execute(library: Any, region: Region) -> Mapping[str, Any]:
    """Return the library's features, which are empty for a region that it finds too small."""
    if sizes := library.settings["resampledPixelSpacing"]:
        # Only its checks of the new grid's size are wanted here.
        lattice(region, sizes[::-1], "pyradiomics", library.settings["padDistance"])
    mask = region.mask.astype(np.uint8)
    if mask.all():
        # It refuses a mask without background. `correctMask` takes this column off again.
        mask = np.pad(mask, [(0, 0)] * (mask.ndim - 1) + [(0, 1)])
    image = to_itk(usable(region.image, region.padded), region.spacing)
    try:
        return dict(library.execute(image, to_itk(mask, region.spacing)))
    except (ValueError, AssertionError, LookupError, RuntimeError) as error:
        if _TOO_SMALL.search(str(error)):
            return {}
        raise InputError(
            f"PyRadiomics failed on an image of shape {mask.shape}: {error}. "
            "Check that the parameter file suits this image."
        ) from None


@lru_cache(16)
def _columns(library: Any, ndim: int) -> tuple[str, ...]:
    from radiomics import getFeatureClasses

    families = {}
    for family, chosen in library.enabledFeatures.items():
        deprecated = getFeatureClasses()[family].getFeatureNames()
        families[family] = chosen or [name for name, old in deprecated.items() if not old]
    shapes = {"shape": ndim == 3, "shape2D": ndim == 2 or library.settings["force2D"]}
    pairs = [("original", family) for family in families if shapes.get(family)]
    textures = [family for family in families if family not in shapes]
    pairs += [(image, family) for image in _image_names(library, ndim) for family in textures]
    return tuple(f"{image}_{family}_{name}" for image, family in pairs for name in families[family])


def _image_names(library: Any, ndim: int) -> Iterator[str]:
    """Yield the names of the filtered images.

    The library names an image only as it makes it, so it is given a small ramp to filter.
    """
    from radiomics import imageoperations

    ramp = np.arange(1.0, 8**ndim + 1).reshape((8,) * ndim)
    for kind, own in library.enabledImagetypes.items():
        settings = {**library.settings, **(own or {})}
        spacing = (max(settings.get("sigma") or [1.0]),) * ndim
        image, mask = to_itk(ramp, spacing), to_itk(np.ones(ramp.shape, np.uint8), spacing)
        for _, name, _ in getattr(imageoperations, f"get{kind}Image")(image, mask, **settings):
            yield name
