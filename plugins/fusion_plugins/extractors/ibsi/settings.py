"""The settings by which `radiomics` chooses among the feature families of IBSI."""

from functools import cache
from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import Field, model_validator

from fusion import Extractor
from fusion_plugins.extractors.ibsi import morphology, peaks, statistics, textures, volume_histogram
from fusion_plugins.extractors.ibsi.diagnostics import diagnostic_names
from fusion_plugins.extractors.preprocessing.settings import Positive
from fusion_plugins.extractors.texture import standard
from fusion_plugins.extractors.texture.levels.settings import ONE_OR_MORE

Family: TypeAlias = Literal[
    "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm",
    "gldzm", "histogram", "ivh", "morphology", "peak", "diagnostics",
]  # fmt: skip
FAMILIES: tuple[Family, ...] = get_args(Family)
DEFAULT_FAMILIES = FAMILIES[: FAMILIES.index("gldzm")]
UNFILTERED_FAMILIES = ("morphology", "peak", "diagnostics")
SYNONYMS = {
    "glcm_Dissimilarity": "glcm_DifferenceAverage",
    "glcm_SumVariance": "glcm_ClusterTendency",
}
"""Features that IBSI lists under two names, since they are equal for a symmetric matrix."""
_FURTHER = {
    **textures.FEATURES,
    "firstorder": statistics.ADDED,
    "glcm": tuple(name.removeprefix("glcm_") for name in SYNONYMS),
    "histogram": statistics.HISTOGRAM,
    "ivh": volume_histogram.FEATURES,
    "morphology": morphology.FEATURES,
    "peak": peaks.FEATURES,
}


class FeatureChoice(Extractor):
    """The base of `radiomics` that says which features are measured, and IBSI's ways to do so."""

    all_features: bool = False
    """Measure all the features of IBSI 1 that depend on intensities, beside PyRadiomics' 93."""
    families: Annotated[tuple[Family, ...], ONE_OR_MORE] = ()
    """Measure only these families. Those of PyRadiomics gain IBSI's further features with
    `all_features`, and "diagnostics" is measured only if it is named here."""
    by_slice: bool = False
    """In a volume, look for neighbours and take wavelets within each slice only."""
    slices: Literal["merged", "averaged"] = "merged"
    """With `by_slice`: merge the slices' matrices (IBSI's 2.5D), or average their features (2D)."""
    ivh_bins: Annotated[int, Field(ge=2, le=2**20)] | None = None
    """The number of bins of the intensity-volume histogram, whose intensities are then the bins'
    numbers. IBSI advises 1000 for arbitrary units."""
    ivh_bin_width: Positive | None = None
    """The width of those bins, in place of their number. IBSI suggests 0.1 for SUV. With neither,
    the intensities are not binned."""
    peak_radius: Positive | None = None
    """The radius of the ball that an intensity peak averages, in the image's unit of length. By
    default, that of 1 cm³."""

    @model_validator(mode="after")
    def _check_choice(self) -> Self:
        if self.ivh_bins and self.ivh_bin_width:
            raise ValueError("give ivh_bins or ivh_bin_width, not both")
        if self.slices == "averaged" and not self.by_slice:
            raise ValueError('give slices = "averaged" together with by_slice = true')
        for name in () if self.families else self._unused_settings():
            if getattr(self, name):
                family = name.partition("_")[0]
                raise ValueError(f'give {name} with all_features = true or families = "{family}"')
        return self

    @property
    def chosen_families(self) -> tuple[Family, ...]:
        """The families that are measured, in the order of the columns."""
        if self.families:
            return tuple(family for family in FAMILIES if family in self.families)
        return FAMILIES[:-1] if self.all_features else DEFAULT_FAMILIES

    @property
    def is_standard(self) -> bool:
        """Whether the columns are those of `standard.measure`, and nothing else."""
        return not (self.all_features or self.families or self.slices == "averaged")

    def columns(self, ndim: int, is_filtered: bool = False) -> tuple[str, ...]:
        """Return the names of one image's features."""
        families = [
            f for f in self.chosen_families if not (is_filtered and f in UNFILTERED_FAMILIES)
        ]
        return _columns(tuple(families), self.all_features, ndim)

    def idle_choices(self) -> list[str]:
        """Return those of these settings that a run's methods need not state."""
        idle = [name for name in ("all_features", "families") if not getattr(self, name)]
        return [*idle, *self._unused_settings(), *([] if self.by_slice else ["slices"])]

    def _unused_settings(self) -> list[str]:
        names = ("ivh_bins", "ivh_bin_width", "peak_radius")
        return [name for name in names if name.partition("_")[0] not in self.chosen_families]


@cache
def _columns(families: tuple[Family, ...], all_features: bool, ndim: int) -> tuple[str, ...]:
    columns = []
    for family in families:
        names = {name for name in standard.NAMES if name.startswith(f"{family}_")}
        if all_features or not names:
            further = diagnostic_names(ndim) if family == "diagnostics" else _FURTHER[family]
            names |= {f"{family}_{name}" for name in further}
        columns += sorted(names)
    return tuple(columns)
