"""Reads a study's input, and joins it with the measurements of its images into a table."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from xarray import DataArray

from fusion.cohort.images.common_form import CommonForm
from fusion.cohort.images.reading.readers import Readers
from fusion.cohort.manifest.events import event_notes
from fusion.cohort.manifest.further_tables import JoinedSheets
from fusion.cohort.manifest.rows import (
    Manifest,
    ManifestRow,
    shared_files,
    with_cells,
    with_other_masks,
)
from fusion.cohort.manifest.sample_names import without_shared_folders
from fusion.cohort.manifest.time_labels import time_as_label
from fusion.cohort.manifest.versus_rest import with_two_classes
from fusion.cohort.manifest.visits import order_visits
from fusion.cohort.tables.sheets import Sheet
from fusion.errors import InputError, listed, refuse
from fusion.features.cache.store import Cache
from fusion.features.extraction.sample_job import Measurement
from fusion.features.extraction.settings.cells import with_cell_step
from fusion.features.extraction.settings.lesions_and_visits import (
    find_unlike_visits,
    with_lesion_step,
    with_rim_step,
)
from fusion.features.extraction.settings.recipe import Recipe, make_recipe
from fusion.features.extraction.settings.stated_modalities import with_stated_modalities
from fusion.features.extraction.whole_cohort.common_form import conversion_notes
from fusion.features.inspection.descriptors import describe_acquisition
from fusion.features.inspection.images_by_subject import digests_by_subject, refuse_other_values
from fusion.features.inspection.measurement_notes import note_findings, note_irregularities
from fusion.features.inspection.protocols import list_protocols
from fusion.features.inspection.unused_masks import idle_masks, reserved_masks
from fusion.features.repeats.repeat import Repeats
from fusion.features.repeats.set_aside import Originals, hide_repeats
from fusion.features.repeats.undeclared import note_undeclared
from fusion.features.table.by_subject.combine import combine_rows
from fusion.features.table.by_subject.lesions import pool_within_samples
from fusion.features.table.category_columns import ColumnRules
from fusion.features.table.from_files import given_view, with_objects
from fusion.features.table.from_measurements import TableLayout, lay_out
from fusion.features.table.schema import (
    ACQUISITION,
    CELLS,
    COVARIATE,
    DURATION,
    PLACE,
    ROW_DEFAULTS,
    SIMPLE,
    TIME_AS_LABEL,
    FeatureInfo,
    check_table,
    has_places,
    new_table,
)
from fusion.features.table.simple_columns import simple_columns
from fusion.interfaces import Floats
from fusion.interfaces.optional import KnowsConventions, KnowsImages
from fusion.spelling import identifier_key, normalise_name
from fusion.study import Study
from fusion.study.earlier_defaults import EARLIER
from fusion.study.robustness import Robustness
from fusion.tasks import Runner


class Known(NamedTuple):
    """What a manifest of new samples takes from the study that trained on others."""

    images: list[str]
    masks: list[str]
    sheet: Sheet
    """The new manifest with its further tables, and with the headers under which it is read."""
    features: Collection[str] = ()
    """The predictor's features, which stay features whatever the new values look like."""
    changing: Collection[str] = ()
    """The channels that had a change between visits."""


class Inputs:
    """A study's tables and entries, read and checked before any image is opened."""

    def __init__(
        self,
        study: Study,
        problems: Sequence[str] = (),
        known: Known | None = None,
        finds_modalities: bool = False,
    ) -> None:
        """What is wrong joins `problems`. Only a manifest that cannot be read is refused here.

        With `finds_modalities`, the attribute `study` gains the modalities that the files state,
        and the steps that `rim`, `nuclei` and `lesions` stand for.
        """
        cohort, found = study.cohort, list(problems)
        readers = Readers.installed()
        joined = JoinedSheets([known.sheet] if known else [], cohort, readers, study.views)
        self.manifests = joined.parse(found) if known else joined.read(found)
        self.notes, self.joins = joined.notes(), joined.tables
        if cohort.event and not known:
            self.notes += _describe_events(self.manifests)
        try:
            self.manifests = with_two_classes(self.manifests, cohort, self.notes)
        except InputError as error:
            refuse([*found, str(error)])
        for each in self.manifests if known else ():  # No label may bear on a prediction.
            each.records[:] = [replace(record, label="") for record in each.records]
        whole = self.manifests = with_objects(self.manifests, study.views)
        if study.robustness:
            self.manifests = hide_repeats(whole, study.robustness)
        images = list(dict.fromkeys(name for each in self.manifests for name in each.images))
        masks = list(dict.fromkeys(name for each in self.manifests for name in each.masks))
        images, masks = (known.images, known.masks) if known else (images, masks)
        if finds_modalities:
            study = with_stated_modalities(study, readers, images, self.manifests[0].records)
            study = with_cell_step(with_rim_step(study))
            study = with_lesion_step(study) if images else study
            found += find_unlike_visits(study, images)
        self.study = study = order_visits(study, self.manifests, bool(known), found)
        self.changing = known.changing if known else None
        self.label_attrs = _describe_labels(study, self.manifests[0])
        """The table's attributes that describe its labels."""
        self.recipe = _make_recipe(study, readers, images, masks, found)
        numbers = [*self.recipe.columns]
        # New subjects who have one lesion each need no sizes.
        if cohort.lesion_size and not (known and known.sheet.find(cohort.lesion_size) is None):
            numbers.append(cohort.lesion_size)
        self.manifests = [with_cells(m, numbers, cohort.decimal, found) for m in self.manifests]
        self.records = _records(self.manifests, cohort.subject_per_row)
        answers = self.recipe.reference_columns
        if unread := [name for name in (*images, *masks) if normalise_name(name) in answers]:
            self.leave_out(unread)
            images = [*self.recipe.loader.images]
            self.notes.append(
                f"Not read, because a segmenter learnt its masks from a column of that name: "
                f"{listed(unread)}. To use it as a region or an image, rename it."
            )
        self.numbered_subjects = cohort.subject_per_row and self.manifests[0].numbered
        found += shared_files(self.records, self.recipe.loader.calibrations)
        if not known:  # New samples may have plain masks where those in training had names.
            files = [file for record in self.records for file in record.masks.values()]
            found += readers.check_mask_name(files, self.recipe.loader.choices)
        names = Counter((identifier_key(record.subject), record.patch) for record in self.records)
        if cohort.subject_per_row and (twice := [name for (name, _), n in names.items() if n > 1]):
            self.notes.append(
                f"Rows with the same sample name count as one subject: {listed(twice, 5)}."
            )
        self.given = self._read_views(known, found)
        self.repeats = Repeats()
        if study.robustness and not found:
            self._set_repeats_aside(study.robustness, whole, found)
        if not (found or known):
            self.notes += note_undeclared(self.manifests[0])
        self.find_other_masks()
        if not (images or study.views or known):
            found.append(
                f"{cohort.manifest} has no column of image files. For columns of numbers, name "
                "each view with --view NAME=GLOB, such as --view 'ct=CT_*'. Its columns are: "
                f"{listed(self.manifests[0].sheet.headers)}."
            )
        if not images and (study.steps or study.features):
            found.append(f"Steps and extractors need images, and {cohort.manifest} lists none.")
        self.problems = found + joined.passed_over if found else found

    def _read_views(
        self, known: Known | None, problems: list[str]
    ) -> list[tuple[Floats, list[FeatureInfo]]]:
        """Return the values and the columns of each view that the study gives as a table."""
        given, rules = [], ColumnRules.of_study(self.study, known.features if known else ())
        for name, patterns in self.study.views.items():
            try:
                given.append(given_view(name, patterns, self.manifests, rules, self.notes))
            except InputError as error:
                problems.append(str(error))
        if not (problems or known):
            problems += rules.unmatched(column for _, columns in given for column in columns)
        return given

    def _set_repeats_aside(
        self, settings: Robustness, whole: list[Manifest], problems: list[str]
    ) -> None:
        kept = Originals(
            self.study, whole, self.manifests, self.records, self.given, self.notes, problems
        )
        try:
            self.repeats = kept.set_aside(settings)
        except InputError as error:
            problems.append(str(error))
        self.manifests, self.records, self.given = kept.manifests, kept.records, kept.given

    def find_other_masks(self) -> None:
        """Tell each record of the masks that other rows have for its images, if a step asks."""
        if self.recipe.loader.finds_other_regions:
            self.records = with_other_masks(self.records)

    def leave_out(self, columns: Sequence[str]) -> None:
        """Read neither images nor masks from these columns."""
        self.recipe = replace(self.recipe, loader=self.recipe.loader.without(columns))
        self.records = [record.without(columns) for record in self.records]

    def recognise(self, cache: Cache | None, runner: Runner) -> None:
        """Tell each record which of the images that the steps learnt from its subject has."""
        loader, steps = self.recipe.loader, self.recipe.all_steps
        known = {each for s in steps if isinstance(s, KnowsImages) for each in s.known_images()}
        if known:
            editions = {s.learnt_conventions() for s in steps if isinstance(s, KnowsConventions)}
            for edition in editions:
                refuse_other_values(loader, edition, self.records, cache, runner)
            owned = digests_by_subject(loader, self.records, cache, runner)
            self.records = [
                replace(r, known=owned[identifier_key(r.subject)] & known) for r in self.records
            ]

    def table(self, measurements: Sequence[Measurement]) -> DataArray:
        """Lay out what the images gave, and join the given views to it."""
        records, notes = self.records, list(self.notes)
        count = len(records)
        layout = TableLayout(
            np.arange(count), [""] * count, [False] * count, np.empty((count, 0)), []
        )
        excluded, weights, cohort = [], layout.values, self.study.cohort
        if self.recipe.loader.images:
            notes += idle_masks(self.recipe, measurements)
            forms = [each.facts.forms for each in measurements]
            notes += conversion_notes(self.recipe.loader.common, forms)
            notes += note_findings(self.recipe, measurements)
            pooled = measurements
            if cohort.lesions:
                pooled, weights = pool_within_samples(pooled, self.recipe.wanted, cohort.lesions)
            layout = lay_out(pooled, self.recipe.wanted, notes)
            notes += note_irregularities(records, measurements, self.recipe.wanted)
            excluded = [
                {"subject": record.subject, "sample": record.sample, "view": view, "reason": why}
                for record, measurement in zip(records, measurements, strict=True)
                for view, why in measurement.facts.missing.items()
            ]
        given = sum(len(columns) for _, columns in self.given)
        check_table(len(layout.record), len(layout.columns) + given)
        facts = [each.facts for each in measurements]
        acquisition = describe_acquisition(facts, self.recipe.loader.images)
        simple, baselines = simple_columns(self.recipe, [each.simple for each in facts], layout)
        rows = _describe_rows(records, measurements, layout)
        rows |= {ACQUISITION + name: v[layout.record] for name, v in acquisition.values.items()}
        rows |= {SIMPLE + name: values for name, values in simple.items()}
        if not (cohort.merges_rows or cohort.visits):
            rows |= {PLACE + name: values for name, values in layout.places.items()}
        table = new_table(
            np.hstack([layout.values, *(values[layout.record] for values, _ in self.given)]),
            rows,
            [*layout.columns, *(column for _, columns in self.given for column in columns)],
            excluded=excluded,
            notes=notes,
            numbered_subjects=self.numbered_subjects,
            **self.label_attrs,
        )
        if layout.places or has_places(self.manifests[0].sheet.headers):
            table.attrs[CELLS] = True
        if self.joins:
            table.attrs["tables"] = self.joins
        if protocols := list_protocols(records, facts, self.recipe.loader.images):
            table.attrs["protocols"] = protocols
        if acquisition.units:
            table.attrs["acquisition_units"] = acquisition.units
        if any(each.facts.findings for each in measurements):
            table.attrs["findings"] = [
                {"subject": record.subject, "sample": record.sample, **each.facts.findings}
                for record, each in zip(records, measurements, strict=True)
            ]
        if baselines:
            table.attrs["baselines"] = baselines
        of_rows = [records[at] for at in layout.record]
        return combine_rows(table, cohort, of_rows, weights, self.recipe.wanted, self.changing)


def _describe_rows(
    records: Sequence[ManifestRow], measurements: Sequence[Measurement], layout: TableLayout
) -> dict[str, np.ndarray]:
    """Return each row's subject, sample, label, covariates and so on."""
    rows = {
        name: np.array([getattr(record, name) for record in records])[layout.record]
        for name in ROW_DEFAULTS
    }
    for name in records[0].covariates:
        texts = np.array([record.covariates[name] for record in records])
        rows[COVARIATE + name] = texts[layout.record]
    if measurements:
        seen = np.array([each.facts.train_only for each in measurements])
        rows["train_only"] |= seen[layout.record]
    rows["patch"] = np.strings.add(rows["patch"], layout.patch)
    rows["augmented"] |= layout.augmented
    return rows


def _make_recipe(
    study: Study, readers: Readers, images: list[str], masks: list[str], problems: list[str]
) -> Recipe:
    """Return the study's recipe, with a loader that gives its images their common form."""
    recipe, cohort = make_recipe(study, readers, images, masks, problems), study.cohort
    common = CommonForm(
        cohort.length_unit,
        cohort.colour_images,
        cohort.planes,
        cohort.pixel_images,
        cohort.resample,
    )
    loader = replace(recipe.loader, common=common, reserved_masks=reserved_masks(recipe))
    if any(step.needs_other_regions for step in recipe.all_steps):
        loader = replace(loader, finds_other_regions=True)
    return replace(recipe, loader=loader)


def _describe_events(manifests: Sequence[Manifest]) -> list[str]:
    timed = [each for each in manifests if "event" in each.roles]
    events = [text for each in timed for text in each.sheet.texts(each.roles["event"])]
    return event_notes(events, [record.label for each in timed for record in each.records])


def _describe_labels(study: Study, manifest: Manifest) -> dict[str, str]:
    """Return the attributes that say that the labels are, or seem to be, times to an event."""
    if study.cohort.duration:
        return {DURATION: study.cohort.duration}
    if "label" not in manifest.roles or study.cohort.task or study.defaults == EARLIER:
        return {}
    refusal = time_as_label(
        manifest.role_headers["label"],
        (record.label for record in manifest.records),
        dict(zip(manifest.sheet.headers, manifest.sheet.columns, strict=True)),
    )
    return {TIME_AS_LABEL: refusal} if refusal else {}


def _records(manifests: Sequence[Manifest], subject_per_row: bool) -> list[ManifestRow]:
    records = list(manifests[0].records)
    for test in manifests[1:]:
        # Row 5 of the test set is not the subject in row 5 of the training set.
        rename = subject_per_row and test.numbered
        records += [replace(r, subject=f"test {r.subject}") if rename else r for r in test.records]
    return without_shared_folders(records)
