"""A study, the whole specification of a run, as it is written in `study.toml`."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

import tomli_w
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    NonNegativeFloat,
    PositiveInt,
    PrivateAttr,
    ValidationError,
    model_serializer,
    model_validator,
)

from fusion.errors import InputError, refuse
from fusion.interfaces import Entry, Extractor, Range, Step, Task
from fusion.interfaces.estimator import Estimator
from fusion.registry import catalogue, create, describe_errors, load

E = TypeVar("E", bound=Entry)
T = TypeVar("T")

FORMAT = 1
MOST_PERMUTATIONS = 99_999


def _is_object(value: Any) -> bool:
    return isinstance(value, Entry) or (hasattr(value, "fit") and not isinstance(value, type))


def _is_item(value: Any) -> bool:
    return isinstance(value, str | int | Mapping) or _is_object(value)


def _rising(ends: Range) -> Range:
    if ends[0] >= ends[1]:
        raise ValueError("give the lowest intensity, and then a higher one")
    return ends


Several = Annotated[list[T], BeforeValidator(lambda value: [value] if _is_item(value) else value)]
"""A list, which may be written as its only item."""
Text = Annotated[
    str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)
]
Search = Literal["exhaustive", "forward", "backward", "together"]
Scheme = Literal["kfold", "holdout", "leave-one-subject-out", "leave-one-site-out", "external"]
Level = Literal["subject", "sample", "patch"]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        ser_json_inf_nan="constants",
        use_attribute_docstrings=True,
    )

    @classmethod
    def checked(cls, values: Mapping[str, Any], source: str = "") -> Self:
        """Validate `values`, and report every mistake in one `InputError`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            keys: dict[tuple[str | int, ...], list[str]] = {
                (): list(cls.model_fields),
                ("cohort",): list(Cohort.model_fields),
                ("compare",): list(Compare.model_fields),
                ("information",): list(Information.model_fields),
            }
            refuse([f"{source}{sentence}" for sentence in describe_errors(error, keys)])
            raise


class Use(Section):
    """An entry and its settings: "knn", or { use = "knn", neighbours = 3 }."""

    model_config = ConfigDict(extra="allow")
    use: str

    _given: Entry | None = PrivateAttr(None)

    @model_validator(mode="wrap")
    @classmethod
    def _from_name(cls, value: Any, validate: Callable[[Any], Self]) -> Self:
        if not _is_object(value):
            return validate({"use": value} if isinstance(value, str) else value)
        use = validate({"use": " ".join(repr(value).split())})
        use._given = value if isinstance(value, Entry) else Estimator(template=value)
        return use

    @property
    def registered(self) -> bool:
        """False for an entry or an estimator passed from Python, which no file can name."""
        return self._given is None

    @model_serializer(mode="wrap")
    def _to_name(self, fields: Any) -> Any:
        written = fields(self)
        return self.use if len(written) == 1 and type(self) is Use else written

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def label(self) -> str:
        """Its name in tables, such as "knn(neighbours=3)"."""
        settings = ", ".join(f"{key}={value}" for key, value in self.settings.items())
        return f"{self.use}({settings})" if settings else self.use

    def create(self, interface: type[E]) -> E:
        if self._given is None:
            return create(interface, self.use, **self.settings)
        if not isinstance(self._given, interface):
            raise InputError(f"{self.use} is not a {interface.kind}. Pass a name, or one that is.")
        return self._given

    def pinned(self, interface: type[Entry]) -> Self:
        """With the settings that the entry would choose for itself."""
        try:
            return self.model_copy(update=self.create(interface).pinned())
        except InputError:  # It is reported with the study's other problems.
            return self

    def with_paths(self, kind: str, change: Callable[[Path], Path]) -> Self:
        """With `change` applied to the settings that the entry declares as a `Path`."""
        texts = {key: text for key, text in self.settings.items() if isinstance(text, str | Path)}
        changed = {}
        with suppress(InputError):  # An entry that cannot be loaded is reported when it is created.
            fields = load(catalogue().find(kind, self.use)).model_fields if texts else {}
            for key in texts.keys() & fields.keys():
                if Path in (fields[key].annotation, *get_args(fields[key].annotation)):
                    changed[key] = str(change(Path(texts[key])))
        return self.model_copy(update=changed)


class ModalityUse(Use):
    bands: dict[str, Text] = {}
    """The manifest column, or `column_channel`, of each band."""


class Cohort(Section):
    """Which samples there are, and what is known of them."""

    manifest: Path
    """The table of samples, from the study file's folder."""
    label: str | None = None
    """The column to predict. Only `fusion extract` and `[information]` do without."""
    positive: Text | None = None
    """The positive one of two classes."""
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
    mask_label: int | str | None = Field(default=None, union_mode="left_to_right")
    """The mask value that is the region, the name of a drawn structure, or "all"."""
    spacing: float | list[float] | None = None
    """The pixel size of files that state none: one number, [y, x] or [z, y, x]."""
    unit: str | None = None
    """Of `spacing`: "µm", "um" or "mm"."""

    @model_validator(mode="after")
    def _one_way_to_subjects(self) -> Self:
        if bool(self.subject) == self.subject_per_row:
            raise ValueError(
                "name the column that tells whose sample each row is (subject, or --subject), or "
                "else state that every row is a different subject (subject_per_row = true, or "
                "--subject-per-row)"
            )
        return self


class Compare(Section):
    """What is compared, and how. What is left unset is chosen to suit the cohort."""

    strategies: Several[Use] = []
    """The ways to fuse views."""
    models: Several[Use] = []
    """The models to try."""
    metrics: Several[Use] = []
    """The scores. The first picks the candidates."""
    selectors: Several[Use] = []
    """The ways to rank features. Without one, models get them all."""
    keep: Several[PositiveInt] = []
    """The numbers of ranked features to try. By default 2, 4, 8, 16 and 32."""
    cleanse: bool = False
    """Drop nearly constant and correlated features in each fold."""
    tune: bool = False
    """Make each point of a model's grid a candidate."""
    by: str = "channel"
    """What forms a view: `channel`, `modality`, `extractor`, or a tag such as `family`."""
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
    level: Level | None = None
    """What is scored. By default subjects, or samples where labels vary within subjects."""
    harmonise: bool = False
    """Remove site effects with ComBat, fitted on the training rows."""
    balance: bool = False
    """Train on equally many subjects of each class."""
    explain: bool = False
    """Add importances, group tests and pictures."""
    costs: dict[str, NonNegativeFloat] = {}
    """What acquiring each view costs, to find the best set for a budget."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the splits, the permutations and the models."""


class Information(Section):
    """How the information in the views is measured, without labels."""

    metrics: Several[Use] = []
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


class Study(Section):
    """A cohort, how to measure it, and what to compare."""

    format: int = FORMAT
    """The version of this file's format."""
    title: str = ""
    """Heads the report."""
    cohort: Cohort
    """Which samples there are, and what is known of them."""
    views: dict[str, Several[str]] = {}
    """Features that exist already, as columns or table files: ct = "CT_*". Option: `--view`."""
    modalities: dict[str, ModalityUse] = {}
    """The modality of each image column, or of a set of bands. Option: `--modality`."""
    steps: list[Use] = []
    """Applied in order to every sample, after the modalities' own. Options: `--step`, `--tile`."""
    features: dict[str, Several[Use]] = {}
    """Named sets of extractors, which compete. Option, for one set: `--extractor`."""
    ranges: dict[str, Annotated[tuple[FiniteFloat, FiniteFloat], AfterValidator(_rising)]] = {}
    """A channel's intensity range, for extractors that need one: shg = [0, 4095]."""
    compare: Compare = Field(default_factory=Compare)
    """What is compared, and how."""
    information: Information | None = None
    """Measures information. An empty section asks for the defaults. Without a label, it is all
    that a run does."""

    @property
    def only_informs(self) -> bool:
        """Whether it measures information, and has no label to compare by."""
        return self.information is not None and not self.cohort.label

    @model_validator(mode="before")
    @classmethod
    def _name_modalities(cls, values: Any) -> Any:
        """A modality's key names its entry, unless `use` does."""
        if isinstance(values, Mapping) and isinstance(given := values.get("modalities"), Mapping):
            named = {
                key: {"use": key, **value} if isinstance(value, Mapping) else value
                for key, value in given.items()
            }
            return {**values, "modalities": named}
        return values

    @classmethod
    def read(cls, path: str | Path) -> Study:
        """Read a study file. Its paths are relative to its own folder."""
        path = Path(path)
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check the study file's path.") from None
        except ValueError as error:
            raise InputError(
                f"{path} is not TOML saved as UTF-8: {error}. Use straight quotes round text, "
                "ordinary spaces, and / in paths."
            ) from None
        if str(values.get("format", FORMAT)) != str(FORMAT):
            raise InputError(
                f"{path} has format = {values['format']!r}, and this release reads format = "
                f"{FORMAT}. Correct it, or upgrade fusion."
            )
        study = cls.checked(values, f"{path}: ")
        return study.within(path.parent)

    def within(self, folder: Path) -> Study:
        """With its relative paths starting from `folder`."""
        return self.with_paths(lambda file: folder / file.as_posix().replace("\\", "/"))

    def located(self) -> Study:
        """With absolute paths."""
        return self.with_paths(_absolute)

    def pinned(self) -> Study:
        """With the settings that its steps and extractors would choose for themselves."""
        sets = {name: [u.pinned(Extractor) for u in uses] for name, uses in self.features.items()}
        steps = [use.pinned(Step) for use in self.steps]
        return self.model_copy(update={"features": sets, "steps": steps})

    def to_toml(self, folder: Path) -> str:
        """The text of a study file that will lie in `folder`."""
        start = _absolute(folder)

        def relative(file: Path) -> Path:
            # A run is often moved without its cohort, so only paths inside it are relative.
            return file.relative_to(start) if file.is_relative_to(start) else file

        values = self.with_paths(relative).model_dump(mode="json", exclude_none=True)
        return tomli_w.dumps({key: value for key, value in values.items() if value})

    @property
    def registered(self) -> bool:
        """Whether every entry has a name, so that the study can be written to a file."""
        given = self.compare
        uses = [*given.strategies, *given.models, *given.metrics, *given.selectors, *self.steps]
        uses += [use for uses in self.features.values() for use in uses]
        uses += self.information.metrics if self.information else []
        return all(use.registered for use in uses)

    def with_paths(self, change: Callable[[Path], Path]) -> Study:
        paths = {"manifest": self.cohort.manifest, "test": self.cohort.test}
        changed = {name: change(file) for name, file in paths.items() if file}
        sections = {
            "cohort": self.cohort.model_copy(update=changed),
            "modalities": {
                name: use.with_paths("modality", change) for name, use in self.modalities.items()
            },
            "steps": [use.with_paths("step", change) for use in self.steps],
            "features": {
                name: [use.with_paths("extractor", change) for use in uses]
                for name, uses in self.features.items()
            },
        }
        return self.model_copy(update=sections)


def _absolute(path: Path) -> Path:
    """Links are kept, unless a ".." makes them matter."""
    return path.resolve() if ".." in path.parts else path.absolute()
