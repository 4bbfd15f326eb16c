"""The keys of `[cohort]`, `[compare]` and `[information]`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveInt,
    model_validator,
)

from fusion.interfaces import CONVENTIONS, Task
from fusion.study.base import Section, Several, Text
from fusion.study.entry_spec import EntrySpec

MOST_PERMUTATIONS = 99_999

Search = Literal["exhaustive", "forward", "backward", "together"]
Scheme = Literal["kfold", "holdout", "leave-one-subject-out", "leave-one-site-out", "external"]
Plane = Literal["axial", "coronal", "sagittal", "stored"]
Level = Literal["subject", "sample", "patch"]


def _micro(unit: Any) -> Any:
    """Accept micrometres as people type them: with a Greek mu, or a u."""
    return "µm" if unit in ("μm", "um") else unit


def _pixel_size(given: Any) -> list[float]:
    """Accept a number, a list of up to three, or `false`, which keeps every axis as it is."""
    sizes = given.split("x") if isinstance(given, str) else given
    with suppress(TypeError, ValueError):
        numbers = [float(size) for size in (sizes if isinstance(sizes, Iterable) else [sizes])]
        if given is not True and 0 < len(numbers) <= 3 and all(0 <= n < math.inf for n in numbers):
            return numbers
    raise ValueError(
        "give a pixel size as one number, [y, x] or [z, y, x], or one for each column, as in "
        "{ ct = [3, 1, 1] }, or false to measure every file at its own size"
    )


def _resampling(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {column: _pixel_size(size) for column, size in given.items()}
    return given if given is None or isinstance(given, bool) else _pixel_size(given)


Resampling = Annotated[
    bool | list[float] | dict[str, list[float]] | None, BeforeValidator(_resampling)
]


class Cohort(Section):
    """Which samples there are, and what is known of them."""

    manifest: Path
    """The table of samples, from the study file's folder."""
    tables: Several[Path] | None = None
    """Further sheets, such as a clinical workbook. They are joined by subject, and their columns
    are then used like the manifest's own. Option: `--table`."""
    label: str | None = None
    """The column to predict. Only `fusion extract` and `[information]` do without."""
    duration: str | None = None
    """Instead of `label`: the column with the time to an event, or else to the last follow-up."""
    event: str | None = None
    """With `duration`: the column that says whether the event happened, such as 1 and 0."""
    event_values: Several[Text] | None = None
    """The values of `event` that mean that it happened, if that is not clear from them."""
    positive: Text | None = None
    """The positive one of two classes."""
    versus_rest: Several[Text] | None = None
    """The values of the label that form the positive class, against all others. Wildcards work."""
    blank_means: Literal["none", "unknown"] | None = None
    """With `versus_rest`: whether a label that is a dash, or empty, is one of the others or is left
    out. It must be stated if there are any."""
    order: list[Text] | None = None
    """The classes from first to last, where they are stages: ["healthy", "early", "late"]."""
    task: Task | None = None
    """By default it is read from the labels."""
    subject: str | None = None
    """The column that tells whose sample each row is."""
    subject_per_row: bool = False
    """Instead of `subject`: every row is a different subject."""
    sample: str | None = None
    """The column that names samples."""
    site: str | None = None
    """The column with the site or batch."""
    covariates: Several[str] | None = None
    """Columns, such as age, that the score is checked against. They are never features."""
    categories: Several[str] | None = None
    """Columns of views that are categories although they hold numbers, such as a code for the
    histology. Wildcards work. Columns of words need not be listed. Option: `--category`."""
    test: Path | None = None
    """The manifest of an external test set."""
    test_where: dict[str, Text] | None = None
    """Instead, test rows match every pair: { cohort = "validation" }, or `--test COL=VALUE`."""
    decimal: Literal[".", ","] | None = None
    """The tables' decimal mark, where `1,234` could be either."""
    images: Several[str] | None = None
    """The image columns to use. All by default; [] for none."""
    axes: str | None = None
    """The axes of unlabelled stacks, such as "zyx"."""
    scene: Text | None = None
    """The scene, series or variable of files that hold several, by name or by number from 1."""
    time: int | None = Field(default=None, ge=1)
    """The time point of files that hold several, from 1."""
    level: int | None = Field(default=None, ge=0)
    """The level of a pyramid to read. 0 is the finest."""
    stored_units: bool = False
    """Leave DICOM PET in the units of its files, such as Bq/ml, and do not convert it to SUV."""
    mask_label: int | str | None = Field(default=None, union_mode="left_to_right")
    """The mask value that is the region, the name of a drawn structure, or "all"."""
    rim: float | None = Field(default=None, gt=0, le=100)
    """Also measure the tissue within this many millimetres of each mask, as a view of its own. It
    is short for the step `rim`, which has more settings."""
    nuclei: Text | None = None
    """The channel with the nuclear stain, or the mask column with the nuclei. Each cell is then a
    row, with its measurements. It is short for the step `cells`, which has more settings."""
    lesions: Literal["mean", "volume", "largest"] | None = None
    """Measure each lesion alone, and pool a subject's: by their mean, by their mean weighted by
    volume, or by taking the largest."""
    lesion_size: str | None = None
    """The column with each row's lesion volume, by which the features of `[views]` are pooled."""
    visit: str | None = None
    """The column that tells each row's time point. The change between two becomes a view."""
    visits: Annotated[list[Text], Field(min_length=2, max_length=2)] | None = None
    """The earlier and the later time point: ["pre", "post"]. Without `visit`, they are words in
    the names of columns or views, as in `ct_pre` and `ct_post`. With it, they are needed only if
    the cells do not tell their order. ["first", "last"] picks from each subject's dates."""
    change: Literal["difference", "relative"] | None = None
    """The later value less the earlier, which is the default, or that over the earlier's size."""
    spacing: float | list[float] | None = None
    """The pixel size of files that state none: one number, [y, x] or [z, y, x]."""
    unit: str | None = None
    """Of `spacing`: "µm", "um" or "mm"."""
    length_unit: Annotated[Literal["µm", "mm", "pixel"], BeforeValidator(_micro)] | None = None
    """The unit of every length in features and settings. By default that of most files. With
    "pixel", the files' pixel sizes are ignored."""
    pixel_images: Several[str] | None = None
    """The image columns that are measured in pixels all the same. Those in which no file states a
    pixel size are added."""
    colour_images: Several[str] | None = None
    """The image columns whose grey files also have three colours. By default those in which any
    file has colours."""
    channels_in_order: Several[str] | None = None
    """The image columns whose unnamed channels you know to be in the same order in every file.
    They are then matched by position, without a check."""
    planes: dict[str, Plane] | None = None
    """The plane in which each column's volumes are sliced: { mri = "sagittal" }. By default that in
    which most were acquired. With "stored", voxels keep the order of their file."""
    resample: Resampling = None
    """The pixel size that images are resampled to, in `length_unit`: one number, [y, x] or
    [z, y, x], or one for each column, as in { ct = [3, 1, 1] }. 0 keeps an axis as it is, and false
    all images. By default each column's coarsest size, apart from that of a few odd files."""
    conventions: int | None = Field(default=None, ge=1, le=CONVENTIONS)
    """The edition of the rules by which files become images. By default the newest."""

    @model_validator(mode="after")
    def _one_way_to_subjects(self) -> Self:
        if bool(self.subject) == self.subject_per_row:
            raise ValueError(
                "name the column that tells whose sample each row is (subject, or --subject), or "
                "else state that every row is a different subject (subject_per_row = true, or "
                "--subject-per-row)"
            )
        return self

    @model_validator(mode="after")
    def _rest_is_of_a_label(self) -> Self:
        if self.versus_rest and not self.label:
            raise ValueError("versus_rest lists values of the label, so name the label's column")
        if self.blank_means and not self.versus_rest:
            raise ValueError("blank_means goes with versus_rest, so set both or neither")
        return self

    @property
    def has_outcome(self) -> bool:
        """Whether it names something to predict."""
        return bool(self.label or self.duration)

    @property
    def merges_rows(self) -> bool:
        """Whether each subject's rows become one, as its lesions or its visits do."""
        return bool(self.lesions or self.visit)

    @property
    def visits_in_names(self) -> list[str]:
        """The two visits, if they are words in the names of columns and not rows of their own."""
        return [] if self.visit else self.visits or []

    @model_validator(mode="after")
    def _one_outcome(self) -> Self:
        if (self.duration or self.event or self.event_values) and not (
            self.duration and self.event
        ):
            raise ValueError(
                "a time to an event needs two columns: the time (duration, or --duration), and "
                "whether the event happened (event, or --event)"
            )
        if self.duration and self.label:
            raise ValueError("name either a label, or a duration and an event, but not both")
        return self

    @model_validator(mode="after")
    def _lesions_and_visits_are_complete(self) -> Self:
        if self.lesion_size and not self.lesions:
            raise ValueError("lesion_size needs a way to pool the lesions (lesions, or --lesions)")
        if self.change and not (self.visit or self.visits):
            raise ValueError("a change needs two time points (visits, or --visits pre,post)")
        if self.visits and len({name.strip().casefold() for name in self.visits} - {""}) < 2:
            raise ValueError("give two different visits, the earlier one first")
        return self

    @model_validator(mode="after")
    def _sizes_are_not_ignored(self) -> Self:
        if self.spacing is not None and self.length_unit == "pixel":
            raise ValueError('length_unit = "pixel" would ignore spacing, so remove one of them')
        return self


class Compare(Section):
    """What is compared, and how. What is left unset is chosen to suit the cohort."""

    strategies: Several[EntrySpec] = []
    """The ways to fuse views."""
    models: Several[EntrySpec] = []
    """The models to try."""
    metrics: Several[EntrySpec] = []
    """The scores. The first picks the candidates."""
    selectors: Several[EntrySpec] = []
    """The ways to rank features. Without one, models get them all."""
    keep: Several[PositiveInt] = []
    """The numbers of ranked features to try. By default 2, 4, 8, 16 and 32."""
    cleanse: bool = False
    """Drop nearly constant and correlated features in each fold."""
    tune: bool = False
    """Make each point of a model's grid a candidate."""
    by: str = "channel"
    """What forms a view: `channel`, `modality`, `extractor`, or a tag such as `family`."""
    reference: Several[Text] | None = None
    """The views that are had anyway, such as the clinical one. The run says what the others add."""
    search: Search | None = None
    """Which sets of views are tried. By default all, unless the run is large."""
    scheme: Scheme | None = None
    """How subjects are split. By default `kfold`, or `external` with a test set."""
    folds: int = Field(default=5, ge=2)
    """Of `kfold`. Never more than the smallest class has subjects."""
    repeats: int | None = Field(default=None, ge=1, le=1000)
    """Of the scheme. By default 10, or 50 for `holdout`, unless the run is large."""
    nested: bool = True
    """Repeat the choice of a candidate in each training set, for the score to quote."""
    permutations: int | None = Field(default=None, ge=0, le=MOST_PERMUTATIONS)
    """Labellings for the p-value. By default 999, unless the run is large. 0 for none."""
    refit_permutations: bool = False
    """Make the p-value cover every model, by fitting again for each labelling. Slow."""
    permutation_models: Several[EntrySpec] | None = None
    """The models that stand in, in the p-value, for any of `models` that is slow to permute. By
    default the default models."""
    permutation_strategies: Several[EntrySpec] | None = None
    """The same for strategies, if none of `strategies` is linear."""
    level: Level | None = None
    """What is scored. By default subjects, or samples where labels vary within subjects."""
    horizon: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """For a time to an event, the time at which survival is reported, in the durations' unit. By
    default a round time near the median duration."""
    harmonise: bool = False
    """Remove site effects with ComBat, fitted on the training rows."""
    ignore_acquisition: Several[str] | None = None
    """Differences in acquisition that are really biology, and so are not adjusted for, with
    wildcards if you like: ["saturation of *"]. With "site", sites are scored together."""
    balance: bool = False
    """Train on equally many subjects of each class."""
    explain: bool = False
    """Add importances, group tests and pictures."""
    analyses: Several[EntrySpec] | None = None
    """Analyses to run besides those that run unasked, or settings for one of those."""
    skipped_analyses: Several[str] | None = None
    """Analyses to leave out, such as a slow one that `explain` would run."""
    costs: dict[str, NonNegativeFloat] = {}
    """What acquiring each view costs, to find the best set for a budget."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the splits, the permutations and the models."""


class Information(Section):
    """How the information in the views is measured, without labels."""

    metrics: Several[EntrySpec] = []
    """The measures. The first chooses each combination's base, and words the answers."""
    by: str | None = None
    """What forms a view, without `comparisons`. By default a modality, or a channel if there is
    only one. An image column with no modality counts as one."""
    comparisons: dict[str, dict[str, Several[Text]]] = {}
    """Each has named sides, and a side lists modalities or channels, with wildcards if you like.
    By default there is one, of all views."""
    standardise: bool = True
    """Scale each feature to unit variance. Otherwise features are only centred."""
    controls: bool = True
    """Also score a copy of a view, and a view of noise."""
    resamples: int = Field(default=20, ge=0, le=1000)
    """For the intervals. 0 gives none."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the noise, the resamples and the folds."""

    @model_validator(mode="after")
    def _enough_resamples(self) -> Self:
        if 0 < self.resamples < 5:
            raise ValueError("give at least 5 resamples, or 0 for no intervals")
        return self
