"""The two passes over a cohort's images: all are opened before any is measured."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from fusion.cohort.manifest import Record
from fusion.cohort.names import key
from fusion.errors import nearest, refuse
from fusion.features.measurement import Job, Measurement, Opened
from fusion.features.ranges import spanning
from fusion.features.table import check_table
from fusion.interfaces import Range
from fusion.tasks import Progress, Runner

HELD_BYTES = 2**30
"""The pixels that wait in memory between the passes, shared equally among the samples."""


def open_samples(
    job: Job, records: Sequence[Record], runner: Runner, hold: bool, problems: list[str]
) -> list[Opened]:
    """The samples that can be used. What is wrong with the others is added to `problems`."""
    hold = hold and not runner.cluster  # Its workers read files faster than they are sent them.
    task = partial(job.open, room=hold * HELD_BYTES // max(len(records), 1))
    threads = _threadsafe(job, records)
    samples: list[Opened] = []
    start = 0
    while start < len(records):  # In growing batches, so that too many patches are refused early.
        batch = records[start : 4 * start + 8]
        report = runner.progress and partial(_report, runner.progress, start, len(records))
        for answer in replace(runner, progress=report).map(task, batch, "Opening files", threads):
            if isinstance(answer, Opened):
                samples.append(answer)
            else:
                problems += answer
        check_table(sum(sample.outline.rows for sample in samples), 1)
        start += len(batch)
    problems += _shared_pixels(samples)
    return samples


def with_ranges(job: Job, samples: Sequence[Opened], problems: list[str]) -> Job:
    """With an intensity range for each channel that needs one. A test set has no say in it."""
    extents: dict[str, list[Range | None]] = {}
    spelling: dict[str, str] = {}
    for sample in samples:
        for block in (block for blocks in sample.outline.blocks for block in blocks):
            for channel, extent in block.extents.items():
                own = extents.setdefault(spelling.setdefault(key(channel), channel), [])
                own += [] if sample.record.external else [extent]
    given = job.recipe.ranges
    problems += [
        f"[ranges] names '{name}', which is no channel that needs one. {nearest(name, extents)}"
        for name in given
        if extents and key(name) not in spelling
    ]
    unset = {name: each for name, each in extents.items() if key(name) not in map(key, given)}
    ranges = {**given, **{name: spanning(each) for name, each in unset.items()}}
    return replace(job, recipe=replace(job.recipe, ranges=ranges))


def measure_samples(job: Job, samples: Sequence[Opened], runner: Runner) -> list[Measurement]:
    threads = _threadsafe(job, [each.record for each in samples if each.pending and not each.held])
    answers = runner.map(job.finish, samples, "Extracting features", threads)
    refuse([problem for answer in answers if isinstance(answer, list) for problem in answer])
    return [answer for answer in answers if isinstance(answer, Measurement)]


def _report(progress: Progress, before: int, total: int, stage: str, done: int, _: int) -> None:
    progress(stage, before + done, total)


def _threadsafe(job: Job, records: Iterable[Record]) -> bool:
    recipe = job.recipe
    files = {f.path for each in records for f in (*each.images.values(), *each.masks.values())}
    entries = [
        *filter(None, map(recipe.loader.readers.reader_of, files)),
        *recipe.entries,
    ]
    return all(entry.threadsafe for entry in entries)


def _shared_pixels(samples: Sequence[Opened]) -> list[str]:
    owners: dict[str, tuple[Record, str]] = {}
    problems = []
    for sample in samples:
        record = sample.record
        for column, pixels in sample.outline.facts.pixels.items():
            owner, its_column = owners.setdefault(pixels, (record, column))
            if key(owner.subject) != key(record.subject):
                problems.append(
                    f"{record.place}: {record.images[column]} of {record.subject} has the same "
                    f"pixels as {owner.images[its_column]} of {owner.subject}, which would leak. "
                    "Remove the copy, or correct its subject."
                )
    return problems
