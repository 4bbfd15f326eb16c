"""The settings of any extractor that can resample and resegment its regions."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field, field_validator

from fusion import Extractor, Region
from fusion_plugins.extractors.preprocessing.intensities import resegment
from fusion_plugins.extractors.preprocessing.resampling import (
    Convention,
    Interpolation,
    lattice,
    resample_image,
    resample_mask,
)
from fusion_plugins.extractors.texture.levels.settings import ONE_OR_MORE

WIDEST_MARGIN = 2**20
Positive: TypeAlias = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Size: TypeAlias = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Preprocessed(Extractor):
    """The base of extractors that can resample and resegment a region before they measure it."""

    resample: Annotated[tuple[Size, ...], ONE_OR_MORE, Field(max_length=3)] = ()
    """A new pixel size in the image's unit: one number, or [z, y, x]. 0 keeps an axis as it is."""
    interpolation: Interpolation = "spline"
    """How intensities are resampled. The spline is cubic."""
    convention: Convention = "pyradiomics"
    """Whose rules place the new grid, resample the mask and scale the axis lengths of a shape."""
    rounded: bool = False
    """Round interpolated intensities to whole numbers, as IBSI does for Hounsfield units."""
    margin: Annotated[int, Field(ge=0, le=WIDEST_MARGIN)] = 5
    """The number of resampled pixels to keep around the mask's box, for PyRadiomics' filters."""
    resegment_range: tuple[float, float] | None = None
    """Keep only the pixels from low to high, both included. Either may be inf or -inf."""
    resegment_sigma: Positive | None = None
    """Then keep only those within this many standard deviations of their mean."""

    @field_validator("resegment_range")
    @classmethod
    def _check_order(cls, limits: Any) -> Any:
        if limits and not limits[0] <= limits[1]:
            raise ValueError("give [low, high] with low not above high")
        return limits

    @property
    def reads_context(self) -> bool:  # type: ignore[override]
        return bool(self.resample)

    def resamples(self) -> bool:
        return any(self.resample)

    def idle_settings(self) -> Sequence[str]:
        return () if self.resample else ("interpolation", "rounded", "margin")

    def prepared(self, region: Region, *, mask_only: bool = False) -> Region | None:
        """Return the region after resampling and then resegmenting, or None if no pixel is left.

        With `mask_only`, the caller will not read the intensities, which saves interpolating them.
        """
        mask_only = mask_only and not (self.resegment_range or self.resegment_sigma)
        resampled = self.resampled(region, mask_only=mask_only)
        return resampled and self.resegmented(resampled)

    def resampled(self, region: Region, *, mask_only: bool = False) -> Region | None:
        """Return the region on its new grid, or None if no pixel is left."""
        if not self.resample:
            return region
        onto = lattice(region, self.resample, self.convention, self.margin)
        mask = resample_mask(region, onto, self.convention)
        if mask_only:
            region = Region(mask, mask, onto.spacing)
        else:
            image = resample_image(region, onto, self.convention, self.interpolation, self.rounded)
            region = Region.of(image, mask, onto.spacing)
        return region if region.mask.any() else None

    def widened(self, region: Region, ready: Region, margin: int) -> Region:
        """Return `ready`, which `prepared` made of `region`, with more resampled pixels around."""
        near, far = (
            lattice(region, self.resample, self.convention, each) for each in (self.margin, margin)
        )
        image = resample_image(region, far, self.convention, self.interpolation, self.rounded)
        starts = np.rint(np.subtract(near.origin, far.origin) / far.spacing).astype(int)
        mask = np.zeros(image.shape, bool)
        mask[tuple(map(slice, starts, starts + ready.mask.shape))] = ready.mask
        return Region(image, mask, far.spacing)

    def resegmented(self, region: Region) -> Region | None:
        """Return the region without the unwanted intensities, or None if no pixel is left."""
        if not (self.resegment_range or self.resegment_sigma):
            return region
        region = resegment(region, self.resegment_range, self.resegment_sigma)
        return region if region.mask.any() else None
