"""Lets an extractor put the grey levels of all regions on one scale."""

from typing import Annotated, Any, Literal

from pydantic import ValidatorFunctionWrapHandler, WrapValidator

from fusion import Region
from fusion_plugins.extractors.texture.levels.settings import IntensityRange
from fusion_plugins.extractors.texture.levels.stray_pixels import GreyLevels

COHORT = "cohort"


def _with_one_message(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    try:
        return check(value)
    except ValueError:
        raise ValueError(f'give [low, high] with low below high, or "{COHORT}"') from None


class ScaledGreyLevels(GreyLevels):
    """The base of extractors whose grey levels can span a channel's range across the cohort."""

    intensity_range: Annotated[
        IntensityRange | Literal["cohort"] | None, WrapValidator(_with_one_message)
    ] = None
    """The [low, high] of the grey levels in all regions, or "cohort" for each channel's range
    across the cohort. By default, each region's own extremes."""

    @property
    def needs_range(self) -> bool:  # type: ignore[override]
        return self.intensity_range == COHORT

    def limits(self, region: Region) -> IntensityRange | None:
        """Return the ends of the region's grey scale, or None if it is to use its own extremes."""
        return region.ranges[0] if isinstance(self.intensity_range, str) else self.intensity_range
