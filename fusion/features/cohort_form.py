"""Opens a cohort's samples, and brings those saved differently to the form of the rest."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fusion.cohort.common_form import CommonForm, Forms, by_column
from fusion.cohort.manifest import Record
from fusion.cohort.samples import Loader
from fusion.errors import InputError, listed
from fusion.features.large import read_alike
from fusion.features.measurement import Job, Opened
from fusion.features.passes import Vet, open_samples
from fusion.tasks import Runner

PROBED = 16
"""How many samples decide the form where it cannot wait for a pass over all of them."""


def open_in_common_form(
    job: Job, records: Sequence[Record], runner: Runner, problems: list[str], vet: Vet | None
) -> tuple[Job, list[Opened]]:
    """As `open_samples`, with the job that reads every sample in the cohort's form.

    Most cohorts were saved alike, so all samples are first opened as they are, and only those that
    turn out to differ are opened again. A test set has no say in the form.
    """
    loader, faults = job.recipe.loader, list(problems)
    samples = open_samples(job, records, runner, faults, vet)
    if loader.choices.conventions == 1:
        problems[:] = faults
        return job, samples
    training = [each.outline.facts.forms for each in samples if not each.record.external]
    common = loader.common.decided_by(training or probe_forms(loader, records))
    job = replace(job, recipe=replace(job.recipe, loader=replace(loader, common=common)))
    unlike = [each.record for each in samples if not read_alike(job.recipe, each.outline.facts)]
    if faults != problems and (unlike or _could_mend(loader, common, records)):
        samples = open_samples(job, records, runner, problems, None)
    elif unlike:
        again = open_samples(job, unlike, runner, problems, None)
        reopened = {each.record.place: each for each in again}
        samples = [reopened.get(each.record.place, each) for each in samples]
    else:
        problems[:] = faults
    return job, samples


def probe_forms(loader: Loader, records: Sequence[Record]) -> list[Forms]:
    """Return the forms of a few training samples, from all over the manifest."""
    records = sorted((each for each in records if not each.external), key=lambda each: each.sample)
    forms: list[Forms] = []
    for record in records[:: len(records) // PROBED + 1]:
        with suppress(InputError, PermissionError):  # Opening the sample reports it.
            forms.append({c: image.attrs["file_form"] for c, image in loader.open(record).items()})
    return forms


def missing_pixel_sizes(common: CommonForm, samples: Sequence[Opened]) -> list[str]:
    """Return a problem for each column in which only some files state their pixel size."""
    if common.length_unit in (None, "pixel"):
        return []
    problems = []
    for column, forms in by_column(each.outline.facts.forms for each in samples).items():
        lacking = [
            each.record.images[column].path.name
            for each in samples
            if (form := each.outline.facts.forms.get(column)) and form["unit"] == "pixel"
        ]
        if 0 < len(lacking) < len(forms):
            problems.append(
                f"In the column {column}, {len(forms) - len(lacking):,} of {len(forms):,} files "
                f"state a pixel size, and these do not: {listed(lacking, 5)}. Their features would "
                "be in different units. Give the missing size with `spacing` and `unit`, or set "
                'length_unit = "pixel" to measure every image in pixels.'
            )
    return problems


def conversion_notes(common: CommonForm, samples: Sequence[Forms]) -> list[str]:
    """Say which columns had lengths in another unit, since settings are read in the cohort's."""
    converted = [
        column
        for column, forms in by_column(samples).items()
        if any(form["unit"] not in (common.length_unit, "pixel") for form in forms)
    ]
    if not converted or common.length_unit in (None, "pixel"):
        return []
    return [
        f"Lengths are in {common.length_unit}, in features and in settings alike. Some files of "
        f"{listed(converted)} state another unit, and were converted."
    ]


def _could_mend(loader: Loader, common: CommonForm, records: Sequence[Record]) -> bool:
    """Whether samples may have been refused only because they were not yet in the common form."""
    if common == loader.common:
        return False
    probed = probe_forms(loader, records)
    return bool(common.colour_images) or any(map(common.conversions, probed))
