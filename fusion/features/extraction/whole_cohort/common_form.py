"""Opens a cohort's samples, and brings those saved differently to the form of the rest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from fusion.cohort.images.common_form import CommonForm, Forms, by_column
from fusion.cohort.images.loading.load_sample import Loader
from fusion.cohort.images.pixel_sizes import ODD_SHARE, size_in_words
from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.manifest.visits import pair_visits
from fusion.errors import InputError, listed
from fusion.features.extraction.by_window import read_alike
from fusion.features.extraction.open_sample import forms_of
from fusion.features.extraction.sample_job import ExtractionJob, PendingSample
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.whole_cohort.fit_extractors import (
    fit_extractors,
    unfitted_extractors,
)
from fusion.features.extraction.whole_cohort.fit_steps import fit_steps, unfitted_steps
from fusion.features.extraction.whole_cohort.passes import (
    Vet,
    is_threadsafe,
    open_samples,
    screen_samples,
)
from fusion.interfaces.optional import Resamples, stage_of
from fusion.tasks import Runner

PROBED = 16
"""How many samples decide the form where it cannot wait for a pass over all of them."""
MOST_SHRINKING = 20
"""No pixel size is chosen unasked that is more than this many times that of many files."""


def open_in_common_form(
    job: ExtractionJob,
    records: Sequence[ManifestRow],
    runner: Runner,
    problems: list[str],
    vet: Vet | None,
) -> tuple[ExtractionJob, list[PendingSample]]:
    """Open the samples in the cohort's common form, and return the job that reads so.

    Most cohorts were saved alike, so all samples are first opened as they are, and only those that
    turn out to differ are opened again. Samples that are costly to prepare are instead only read at
    first, so that each is prepared once. Entries that learn from the cohort are fitted in between.
    A test set has no say in the form or the fit.
    """
    if job.recipe.loader.choices.conventions == 1:
        job = job if problems else _fit(job, records, runner)
        return job, open_samples(job, records, runner, problems, vet)
    faults = list(problems)
    if (vet and job.recipe.is_costly) or unfitted_steps(job.recipe) or unfitted_extractors(job):
        screened = screen_samples(job, records, runner, faults)
        known = {each.record.place: each.forms for each in screened}
        job = _in_common_form(job, records, known, runner, problems)
        if len(screened) < len(records) or faults != problems:
            return job, open_samples(job, records, runner, problems, vet)
        records = [each.record for each in screened]
        job = job if problems else _fit(job, records, runner)
        return job, open_samples(job, records, runner, problems, vet, is_screened=True)

    samples = open_samples(replace(job, is_provisional=True), records, runner, faults)
    known = {each.record.place: each.outline.facts.forms for each in samples}
    is_sound = faults == problems
    job = _in_common_form(job, records, known, runner, problems)
    if not is_sound:
        # A sample may have been refused only for its form, as a grey file is by a colour modality.
        return job, open_samples(job, records, runner, problems)
    unlike = [each.record for each in samples if not read_alike(job.recipe, each.outline.facts)]
    again = {each.record.place: each for each in open_samples(job, unlike, runner, problems)}
    return job, [again.get(each.record.place, each) for each in samples]


def _fit(job: ExtractionJob, records: Sequence[ManifestRow], runner: Runner) -> ExtractionJob:
    return fit_extractors(fit_steps(job, records, runner), records, runner)


def _in_common_form(
    job: ExtractionJob,
    records: Sequence[ManifestRow],
    known: Mapping[str, Forms],
    runner: Runner,
    problems: list[str],
) -> ExtractionJob:
    """Decide the form from all training samples. `known` has the forms of some, by place."""
    loader, training = job.recipe.loader, [each for each in records if not each.external]
    forms = [known[each.place] for each in training if each.place in known]
    if refused := [each for each in training if each.place not in known]:
        forms += runner.map(partial(_read_forms, loader), refused, "", is_threadsafe(job, refused))
    if other := pair_visits(loader.images, job.recipe.visits):  # Both visits decide for each.
        forms += [{other.get(column, column): f for column, f in each.items()} for each in forms]
    common = loader.common.decided_by(forms)
    if common.resample is None and _is_left_to_extractors(job.recipe):
        common = replace(common, resample=False)
    sized = common.with_pixel_sizes(forms)
    if any(forms):  # Otherwise no file could be read, which is reported as such.
        problems += _unsized_columns(common) + _implausible_sizes(common, sized, forms)
    return replace(job, recipe=replace(job.recipe, loader=replace(loader, common=sized)))


def _is_left_to_extractors(recipe: Recipe) -> bool:
    """Tell whether only extractors read the pixels, and all of them resample their regions.

    Resampling first would then interpolate twice, and move their values off the standard's.
    """
    extractors = [each.extractor for each in recipe.wanted]
    is_early = all(map(stage_of, recipe.steps))
    return is_early and all(isinstance(e, Resamples) and e.resamples() for e in extractors)


def _unsized_columns(common: CommonForm) -> list[str]:
    """Refuse a `resample` for images that are measured in pixels, since it would do nothing."""
    if isinstance(common.resample, Mapping):
        named = [c for c, size in common.resample.items() if any(size)]
        unsized = [column for column in named if common.unit_of(column) == "pixel"]
    else:
        is_idle = common.length_unit == "pixel" and any(common.size_of("") or ())
        unsized = ["any column"] if is_idle else []
    return [
        f"`resample` needs the pixel size of {column}, which is measured in pixels. Give the "
        "files' own size with `spacing` and `unit`, or remove `resample`."
        for column in unsized
    ]


def _implausible_sizes(given: CommonForm, chosen: CommonForm, forms: Sequence[Forms]) -> list[str]:
    """Refuse a chosen size at which many files would lose nearly all of their pixels."""
    problems = []
    for column, files in by_column(forms).items():
        scales = [max(chosen.scales(column, form)[-2:], default=1) for form in files]
        shrunk = [scale for scale in scales if scale > MOST_SHRINKING]
        if not given.size_of(column) and len(shrunk) > ODD_SHARE * len(files):
            problems.append(
                f"The pixel sizes that the files of {column} state differ {max(shrunk):.0f}-fold, "
                "so some are probably wrong. Correct them, or ignore them by naming the column in "
                "`pixel_images`. If they are right, choose one size with `resample`."
            )
    return problems


def probe_forms(loader: Loader, records: Sequence[ManifestRow]) -> list[Forms]:
    """Return the forms of a few training samples, from all over the manifest."""
    records = sorted((each for each in records if not each.external), key=lambda each: each.sample)
    return [_read_forms(loader, record) for record in records[:: len(records) // PROBED + 1]]


def _read_forms(loader: Loader, record: ManifestRow) -> Forms:
    with suppress(InputError, PermissionError):  # Opening the sample reports it.
        return forms_of(loader.open(record))
    return {}


def missing_pixel_sizes(
    common: CommonForm, samples: Sequence[PendingSample], is_trained: bool = False
) -> list[str]:
    """Return a problem for each column that has a unit of length, and files without a pixel size.

    With `is_trained`, the samples are new to a predictor, whose settings can no longer change.
    """
    lacking = defaultdict(list)
    for sample in samples:
        for column, form in sample.outline.facts.forms.items():
            if form["unit"] == "pixel" and common.unit_of(column) not in (None, "pixel"):
                lacking[column].append(sample.record.images[column].path.name)
    remedy = (
        "Save them with their pixel size, as the training images were."
        if is_trained
        else "Give the missing size with `spacing` and `unit`, or name the column in "
        '`pixel_images`, or set length_unit = "pixel" to measure every image in pixels.'
    )
    return [
        f"Other files of the column {column} state a pixel size, and these do not: "
        f"{listed(names, 5)}. Their features would be in different units. {remedy}"
        for column, names in lacking.items()
    ]


def conversion_notes(common: CommonForm, samples: Sequence[Forms]) -> list[str]:
    """Say which files were converted to another unit or pixel size."""
    return [*_unit_notes(common, samples), *_resampling_notes(common, samples)]


def _resampling_notes(common: CommonForm, samples: Sequence[Forms]) -> list[str]:
    notes = []
    for column, forms in by_column(samples).items():
        if changed := [scales for form in forms if (scales := common.scales(column, form))]:
            size = size_in_words(common.size_of(column) or (), str(common.length_unit))
            were = "were" if len(changed) > 1 else "was"
            note = f"{len(changed)} of {len(forms)} files of {column} {were} resampled to {size}."
            if enlarged := sum(min(scales) < 1 for scales in changed):
                which = f"{enlarged} of them" if len(changed) > 1 else "It"
                lack = "they lack" if enlarged > 1 else "it lacks"
                note += f" {which} had larger pixels than that, so {lack} fine detail."
            notes.append(note)
    return notes


def _unit_notes(common: CommonForm, samples: Sequence[Forms]) -> list[str]:
    """Say which columns had lengths in another unit, since settings are read in the cohort's."""
    converted = [
        column
        for column, forms in by_column(samples).items()
        if common.unit_of(column) not in (None, "pixel")
        and any(form["unit"] not in (common.length_unit, "pixel") for form in forms)
    ]
    if not converted:
        return []
    return [
        f"Lengths are in {common.length_unit}, in features and in settings alike. Some files of "
        f"{listed(converted)} state another unit, and were converted."
    ]
