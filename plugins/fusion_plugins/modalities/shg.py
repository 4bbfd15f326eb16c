"""Second-harmonic generation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from fusion import Modality
from fusion_plugins.modalities.bands import check_grid, named

if TYPE_CHECKING:
    from xarray import DataArray

DIRECTIONAL = {
    "orientation": ("mean_*", "share_*", "entropy"),
    # Runs, zones and neighbourhoods follow the pixel grid, so fibres along it join up into longer
    # ones than oblique fibres do. The same goes for the diagonal of the co-occurrence matrix.
    "radiomics": (
        *("*glrlm_*", "*glszm_*", "*gldm_*", "*ngtdm_*"),
        *("*glcm_Id*", "*glcm_InverseVariance", "*glcm_Difference*", "*glcm_Imc*", "*glcm_MCC"),
        *("*glcm_JointEnergy", "*glcm_JointEntropy", "*glcm_MaximumProbability"),
    ),
    "shape": ("*DiameterColumn", "*DiameterRow"),
}
"""The features of each default extractor that depend on the angle at which a slide is mounted."""


class Shg(Modality):
    """Fibrillar collagen. Each band is a channel, and its fibres' orientation is measured too.

    The feature set `default` leaves out the features that change when the slide is turned.
    """

    threadsafe = True
    local = True
    extractors = ("orientation",)
    example_bands = ("shg",)

    keep_directional: bool = False
    """Keep the features that change when the slide is turned, such as the fibres' mean angle. That
    suits specimens that are all mounted alike, or unwrapped by `polar_sectors`."""

    def skipped_features(self, name: str) -> Sequence[str]:
        return () if self.keep_directional else DIRECTIONAL.get(name, ())

    def describe_for_methods(self, channels: str) -> str:
        if self.keep_directional:
            return ""
        return f"The default features of {channels} left out those that follow the slide's angle."

    def extractor_settings(self) -> Mapping[str, Mapping[str, Any]]:
        return {"orientation": {"smoothing": 1.0, "even_blocks": True}}

    def channels(self, bands: Mapping[str, DataArray]) -> Mapping[str, DataArray]:
        check_grid(bands)
        return named("shg", bands)
