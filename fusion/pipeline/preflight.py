"""The checks that come before any feature is measured, in `check` and in every run."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from xarray import DataArray

from fusion.analysis.confounding.acquisition import Channels, acquisition_notes, by_channel
from fusion.analysis.information.comparisons import comparisons_of, metrics_of
from fusion.cohort.manifest.events import TIME_ROLES
from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.tables.read import read_every_sheet, read_sheet
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import MOST_LISTED, InputError, Stopped, nearest, refuse
from fusion.evaluation.search.resolve_entries import check_entries
from fusion.features.cache.store import Cache
from fusion.features.extraction.sample_job import ExtractionJob, Measurement, PendingSample
from fusion.features.extraction.whole_cohort.common_form import (
    missing_pixel_sizes,
    open_in_common_form,
)
from fusion.features.extraction.whole_cohort.fit_extractors import with_fitted_extractors
from fusion.features.extraction.whole_cohort.fit_steps import with_fitted_settings
from fusion.features.extraction.whole_cohort.passes import measure_samples, with_ranges
from fusion.features.inspection.channel_order import Described, check_channels, gather_signatures
from fusion.features.inspection.misplaced_masks import idle_mask_columns, masks_among_images
from fusion.features.inspection.unknown_scopes import find_unknown_scopes
from fusion.features.screening.screen_table import screen_table
from fusion.features.table.from_study import Inputs
from fusion.features.table.schema import FeatureInfo, new_table
from fusion.pipeline.compare import Target, plan_table
from fusion.pipeline.repeats.measure import check_repeats
from fusion.spelling import BLANKS, normalise_name
from fusion.study import Cohort, Study
from fusion.tasks import Runner

MOST_REPEATED = 3


@dataclass(frozen=True)
class Preflight:
    study: Study
    inputs: Inputs
    job: ExtractionJob
    samples: list[PendingSample]
    problems: list[str]
    """What is wrong with the study. Only a "check" gets any: other purposes raise them."""

    @property
    def channels(self) -> Channels:
        return by_channel((each.record, each.outline.facts.bands) for each in self.samples)

    def outline(self) -> DataArray:
        """Return the feature table, with zeros for what is yet to be measured."""
        return self._table([sample.outline for sample in self.samples])

    def extract(self, runner: Runner) -> DataArray:
        return self._table(measure_samples(self.job, self.samples, runner) if self.samples else [])

    def _table(self, measurements: Sequence[Measurement]) -> DataArray:
        table = screen_table(self.inputs.table(measurements))
        table.attrs["notes"] += acquisition_notes(self.channels, self.inputs.recipe.loader.common)
        table.attrs["signatures"] = gather_signatures(_signatures_of(self.samples))
        table.attrs["image_columns"] = list(self.inputs.recipe.loader.images)
        return table


def run_preflight(
    study: Study,
    runner: Runner,
    cache: Cache | None,
    purpose: Literal["check", "run", "extract", "outline"],
) -> Preflight:
    """Check the tables, entries and labels, and then open every file.

    To "run" or "extract", samples whose steps are costly are measured on the way.
    A check goes on whatever it finds. The others stop before the files if the tables are wrong.
    The study in the result has the settings and the intensity ranges that were left to be chosen.
    """
    study = study.pinned()
    cohort, checking = study.cohort, purpose == "check"
    target = Target(cohort.positive, cohort.task, cohort.order)
    compares = purpose in ("check", "run") and not study.compares_nothing
    own = check_entries(study.compare) if compares else []
    if compares and not cohort.has_outcome:
        own.append(
            "A comparison needs a label column. Name it with label, or --label. For a time to an "
            "event, name --duration and --event."
        )
    if study.information:
        with collecting(own):
            metrics_of(study.information)
    inputs = Inputs(study, own, finds_modalities=True)
    study, cohort = inputs.study, inputs.study.cohort
    problems, has_images = inputs.problems, bool(inputs.recipe.loader.images)
    problems += idle_mask_columns(inputs.manifests, inputs.recipe)
    problems += _unknown_columns(cohort, inputs.recipe.loader.images)
    if study.robustness:
        with collecting(problems):
            check_repeats(study.robustness, inputs)
    if compares and (has_images or problems):
        with collecting(problems):
            _check_labels(inputs, study, target)
    if not checking:
        refuse_all(problems)

    def check_plan(measurements: Sequence[Measurement]) -> None:
        outline = inputs.table(measurements)
        if purpose == "run":
            plan_table(outline, study.compare, target, [])

    def check_early(measurements: Sequence[Measurement]) -> None:
        check_plan(measurements)
        if study.information:
            comparisons_of(inputs.table(measurements), study.information)

    job = ExtractionJob.of(inputs.recipe, cache)
    samples: list[PendingSample] = []
    if has_images:
        inputs.recognise(cache, runner)
        records = [_readable(inputs, r) for r in inputs.records] if problems else inputs.records
        with collecting(problems):
            measures = purpose in ("run", "extract")
            early = check_early if measures else None
            job, samples = open_in_common_form(job, records, runner, problems, early)
        loader = job.recipe.loader
        problems += missing_pixel_sizes(loader.common, samples)
        if cohort.images is None and loader.choices.conventions > 1:
            problems += masks_among_images(job.recipe, samples)
        if loader.choices.conventions > 1:
            problems += check_channels(_signatures_of(samples), cohort.channels_in_order or ())
        problems += find_unknown_scopes(study, job.recipe, [each.outline.facts for each in samples])
        job = with_ranges(job, samples, problems)
        inputs.recipe = job.recipe
        read_as = {"conventions": loader.choices.conventions, **asdict(loader.common)}
        cohort = cohort.model_copy(update=read_as)
        study = study.model_copy(update={"ranges": job.recipe.ranges, "cohort": cohort})
        study = with_fitted_extractors(with_fitted_settings(study, job), job)
    found = Preflight(study, inputs, job, samples, problems)
    if not checking:
        refuse_all(problems)
        if any(sample.pending for sample in samples):
            check_plan([sample.outline for sample in samples])
    return found


@contextmanager
def collecting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except Stopped:  # The workers failed, which is no problem of the study.
        raise
    except InputError as error:
        problems.append(str(error))


def refuse_all(problems: Sequence[str]) -> None:
    """Raise all problems at once. If there are too many to list, each kind gets its turn."""
    places: dict[str, list[str]] = {}
    for problem in dict.fromkeys(problems):  # A mistake in the study recurs in every row.
        places.setdefault(re.sub(r"^.*?, row \d+: ", "", problem), []).append(problem)
    problems = []
    for first, *rest in places.values():
        many = len(rest) >= MOST_REPEATED
        problems += [f"{first} So it is in {len(rest):,} more rows."] if many else [first, *rest]
    seen: Counter[str] = Counter()

    def turn(problem: str) -> int:
        kind = re.sub(r"\S*[\d/\\]\S*", "", problem)
        seen[kind] += 1
        return seen[kind]

    refuse(sorted(dict.fromkeys(problems), key=turn) if len(problems) > MOST_LISTED else problems)


def as_study(study: Study | str | Path) -> Study:
    """Return the study with absolute paths. In a result, a relative path means the run folder."""
    return (study if isinstance(study, Study) else Study.read(study)).located()


def named_columns(
    manifest: Path, subject_per_row: bool, *given: str | None, tables: Sequence[Path] = ()
) -> dict[str, str]:
    """Return the columns that are headed "subject", and "label" or "duration" and "event".

    `given` are the columns that the user has named, which tell a workbook's sheets apart.
    """
    expected = [*filter(None, given)] or ["subject", "label"]
    sheet = read_sheet(manifest, expected)
    further = (each for path in tables for each in read_every_sheet(path, expected, None))
    is_timed = sheet.find("label") is None and None not in map(sheet.find, TIME_ROLES)
    roles = [*(() if subject_per_row else ["subject"]), *(TIME_ROLES if is_timed else ["label"])]
    found = {role: role for role in roles if sheet.find(role) is not None}
    if any(isinstance(each, Sheet) and each.find("label") is not None for each in further):
        found["label"] = "label"
    return found


def _signatures_of(samples: Sequence[PendingSample]) -> Described:
    return [(each.record, each.outline.facts.signatures) for each in samples]


def _unknown_columns(cohort: Cohort, images: Sequence[str]) -> list[str]:
    settings = ("pixel_images", "colour_images", "channels_in_order", "planes")
    named = {name: getattr(cohort, name) for name in settings}
    named["resample"] = cohort.resample if isinstance(cohort.resample, dict) else None
    return [
        f"`{setting}` names '{name}', which is no image column. {nearest(name, images)}"
        for setting, names in named.items()
        for name in names or ()
        if normalise_name(name) not in map(normalise_name, images)
    ]


def _readable(inputs: Inputs, record: ManifestRow) -> ManifestRow:
    """Return the row without its files of unknown kinds, which have already been reported."""
    reader_of = inputs.recipe.loader.readers.reader_of
    return replace(
        record,
        images={name: file for name, file in record.images.items() if reader_of(file.path)},
        masks={name: file for name, file in record.masks.items() if reader_of(file.path)},
    )


def _check_labels(inputs: Inputs, study: Study, target: Target) -> None:
    """Refuse unusable labels before the images are opened, by planning a run without them."""
    records = inputs.records
    if not all(manifest.has_outcome for manifest in inputs.manifests):
        return
    if all(normalise_name(record.label) in BLANKS for record in records):
        if study.cohort.duration and inputs.problems:  # They say why no time could be read.
            return
        raise InputError(f"{study.cohort.manifest}: no row has a label. Fill in the label column.")
    rows = {
        name: [getattr(record, name) for record in records]
        for name in ("sample", "label", "site", "external")
    }
    # A missing subject has been reported, and must not also pass for a class that is too small.
    rows["subject"] = [record.subject or record.place for record in records]
    blank = new_table(
        np.zeros((len(records), 1)), rows, [FeatureInfo("", "images")], **inputs.label_attrs
    )
    plain: dict[str, object] = {"by": "channel", "models": [], "costs": {}, "reference": None}
    if inputs.problems:
        plain |= {"strategies": [], "metrics": [], "scheme": None, "harmonise": False}
    plan_table(blank, study.compare.model_copy(update=plain), target, [])
