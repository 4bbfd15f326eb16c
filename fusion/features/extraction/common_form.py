"""Opens a cohort's samples, and brings those saved differently to the form of the rest."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fusion.cohort.images.common_form import CommonForm, Forms, by_column
from fusion.cohort.images.load_sample import Loader
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError, listed
from fusion.features.extraction.by_window import read_alike
from fusion.features.extraction.cohort_passes import Vet, open_samples
from fusion.features.extraction.sample_job import ExtractionJob, PendingSample
from fusion.tasks import Runner

PROBED = 16
"""How many samples decide the form where it cannot wait for a pass over all of them."""


def open_in_common_form(
    job: ExtractionJob,
    records: Sequence[ManifestRow],
    runner: Runner,
    problems: list[str],
    vet: Vet | None,
) -> tuple[ExtractionJob, list[PendingSample]]:
    """Open the samples in the cohort's common form, and return the job that reads so.

    Most cohorts were saved alike, so all samples are first opened as they are, and only those that
    turn out to differ are opened again. A test set has no say in the form.
    """
    loader, faults = job.recipe.loader, list(problems)
    if loader.choices.conventions == 1:
        return job, open_samples(job, records, runner, problems, vet)
    samples = open_samples(replace(job, is_provisional=True), records, runner, faults, vet)
    training = [each.outline.facts.forms for each in samples if not each.record.external]
    common = loader.common.decided_by(training or probe_forms(loader, records))
    job = replace(job, recipe=replace(job.recipe, loader=replace(loader, common=common)))
    if faults != problems:
        # A sample may have been refused only for its form, as a grey file is by a colour modality.
        return job, open_samples(job, records, runner, problems, vet)
    unlike = [each.record for each in samples if not read_alike(job.recipe, each.outline.facts)]
    again = {each.record.place: each for each in open_samples(job, unlike, runner, problems)}
    return job, [again.get(each.record.place, each) for each in samples]


def probe_forms(loader: Loader, records: Sequence[ManifestRow]) -> list[Forms]:
    """Return the forms of a few training samples, from all over the manifest."""
    records = sorted((each for each in records if not each.external), key=lambda each: each.sample)
    forms: list[Forms] = []
    for record in records[:: len(records) // PROBED + 1]:
        with suppress(InputError, PermissionError):  # Opening the sample reports it.
            forms.append({c: image.attrs["file_form"] for c, image in loader.open(record).items()})
    return forms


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
