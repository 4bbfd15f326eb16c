"""The passes over a cohort's images. No pixels are kept from one to the next.

Every file is read before anything is measured. Costly steps run once, in the task that also
measures; only an extractor that waits for the cohort's ranges needs them again.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from fusion.cohort.manifest.rows import ManifestRow
from fusion.cohort.manifest.visits import pair_visits
from fusion.errors import InputError, nearest, refuse
from fusion.features.extraction.sample_job import (
    ExtractionJob,
    Measurement,
    PendingSample,
    ScreenedSample,
)
from fusion.features.extraction.steps.intensity_ranges import spanning
from fusion.features.table.schema import check_table
from fusion.interfaces import Range
from fusion.spelling import identifier_key, normalise_name
from fusion.tasks import Progress, Runner

Vet = Callable[[Sequence[Measurement]], object]
"""Is given one measurement for each row, and raises if a run on them would be refused."""


def screen_samples(
    job: ExtractionJob, records: Sequence[ManifestRow], runner: Runner, problems: list[str]
) -> list[ScreenedSample]:
    """Read every file, and add what is wrong with the unusable samples to `problems`."""
    answers = runner.map(job.screen, records, "Opening files", is_threadsafe(job, records))
    sound = [answer for answer in answers if isinstance(answer, ScreenedSample)]
    problems += [problem for answer in answers if isinstance(answer, list) for problem in answer]
    problems += _shared_pixels(job, ((each.record, each.pixels) for each in sound))
    return sound


def open_samples(
    job: ExtractionJob,
    records: Sequence[ManifestRow],
    runner: Runner,
    problems: list[str],
    vet: Vet | None = None,
    is_screened: bool = False,
) -> list[PendingSample]:
    """Open the usable samples, and add what is wrong with the others to `problems`.

    With `vet`, costly samples are measured while they are prepared. That stops at the first
    problem, or if a cohort like its first few samples would be refused. All files are read before
    it, unless the records come from `screen_samples`.
    """
    threads = is_threadsafe(job, records)
    measuring = bool(vet) and job.recipe.is_costly
    if measuring and not is_screened:
        records = [each.record for each in screen_samples(job, records, runner, problems)]
    if measuring and problems:
        return []
    stage = "Extracting features" if measuring else "Opening files"
    samples: list[PendingSample] = []
    start = 0
    while start < len(records):  # In growing batches, so that too many patches are refused early.
        batch = records[start : 4 * start + 8]
        task = partial(job.open, measuring=measuring and not problems)
        report = runner.progress and partial(_report, runner.progress, start, len(records))
        for answer in replace(runner, progress=report).map(task, batch, stage, threads):
            if isinstance(answer, PendingSample):
                samples.append(answer)
            else:
                problems += answer
        check_table(sum(sample.outline.rows for sample in samples), 1)
        if vet and measuring and not (start or problems) and len(batch) < len(records):
            outlines = [_without_values(sample.outline) for sample in samples]
            try:
                vet([outlines[at % len(outlines)] for at in range(len(records))])
            except InputError:  # Only the true outline can tell, and that is made next.
                measuring = False
        start += len(batch)
    problems += _shared_pixels(job, ((s.record, s.outline.facts.pixels) for s in samples))
    return samples


def _without_values(found: Measurement) -> Measurement:
    """Return zeros in place of the features, so that rows which share them are no duplicates."""
    blocks = [[replace(block, values=0 * block.values) for block in own] for own in found.blocks]
    return replace(found, blocks=blocks)


def with_ranges(
    job: ExtractionJob, samples: Sequence[PendingSample], problems: list[str]
) -> ExtractionJob:
    """Return the job with the intensity ranges that it needs, set without the test set."""
    extents: dict[str, list[Range | None]] = {}
    spelling: dict[str, str] = {}
    for sample in samples:
        for block in (block for blocks in sample.outline.blocks for block in blocks):
            for channel, extent in block.extents.items():
                own = extents.setdefault(spelling.setdefault(normalise_name(channel), channel), [])
                own += [] if sample.record.external else [extent]
    given = job.recipe.ranges
    problems += [
        f"[ranges] names '{name}', which is no channel that needs one. {nearest(name, extents)}"
        for name in given
        if extents and normalise_name(name) not in spelling
    ]
    other = pair_visits(extents, job.recipe.visits)
    unset = {
        name: each + extents[other.get(name, name)]
        for name, each in extents.items()
        if normalise_name(name) not in map(normalise_name, given)
    }
    ranges = {**given, **{name: spanning(each) for name, each in unset.items()}}
    return replace(job, recipe=replace(job.recipe, ranges=ranges))


def try_measuring(
    job: ExtractionJob, samples: Sequence[PendingSample], runner: Runner
) -> list[Measurement | list[str]]:
    """Return each sample's measurement, or the reasons why an extractor refuses it."""
    waiting = [sample for sample in samples if sample.pending]
    threads = is_threadsafe(job, [sample.record for sample in waiting])
    stage = "Extracting features" if waiting else ""
    answers = iter(runner.map(job.finish, waiting, stage, threads))
    return [next(answers) if sample.pending else sample.outline for sample in samples]


def measure_samples(
    job: ExtractionJob, samples: Sequence[PendingSample], runner: Runner
) -> list[Measurement]:
    answers = try_measuring(job, samples, runner)
    refuse([problem for answer in answers if isinstance(answer, list) for problem in answer])
    return [answer for answer in answers if isinstance(answer, Measurement)]


def _report(progress: Progress, before: int, total: int, stage: str, done: int, _: int) -> None:
    progress(stage, before + done, total)


def is_threadsafe(job: ExtractionJob, records: Iterable[ManifestRow]) -> bool:
    recipe = job.recipe
    files = {f.path for each in records for f in (*each.images.values(), *each.masks.values())}
    entries = [
        *filter(None, map(recipe.loader.readers.reader_of, files)),
        *recipe.entries,
    ]
    return all(entry.threadsafe for entry in entries)


def _shared_pixels(
    job: ExtractionJob, samples: Iterable[tuple[ManifestRow, Mapping[str, str]]]
) -> list[str]:
    owners: dict[str, tuple[ManifestRow, str]] = {}
    problems, calibrations = [], job.recipe.loader.calibrations
    for record, digests in samples:
        for column, pixels in (each for each in digests.items() if each[0] not in calibrations):
            owner, its_column = owners.setdefault(pixels, (record, column))
            if identifier_key(owner.subject) != identifier_key(record.subject):
                problems.append(
                    f"{record.place}: {record.images[column]} of {record.subject} has the same "
                    f"pixels as {owner.images[its_column]} of {owner.subject}, which would leak. "
                    "Remove the copy, or correct its subject."
                )
    return problems
