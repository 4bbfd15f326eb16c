"""Measures new samples, so that one that cannot be measured does not hold up the others."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import TypeVar

from xarray import DataArray

from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import refuse
from fusion.features.cache.store import Cache
from fusion.features.extraction.sample_job import ExtractionJob, Measurement, PendingSample
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.features.extraction.whole_cohort.common_form import missing_pixel_sizes
from fusion.features.extraction.whole_cohort.passes import is_threadsafe
from fusion.features.table.from_study import Inputs
from fusion.features.table.schema import coordinate
from fusion.spelling import identifier_key
from fusion.tasks import Runner

T = TypeVar("T")
BySample = dict[tuple[str, str], list[T]]


def measure_new(
    inputs: Inputs, patches: bool, cache: Cache | None, runner: Runner, all_or_nothing: bool
) -> tuple[ImageSource, DataArray]:
    """Return the samples' images and their feature table.

    `patches` says whether patches stayed rows in training.

    A sample that cannot be measured has no features. If that is every sample, or with
    `all_or_nothing` any sample, the causes are raised. Two attributes describe samples, by subject
    and sample name: `unusable` has those causes, and `files` the `SampleInfo` of each of their
    rows. The attribute `resampled_to` has the pixel size of each column that was given one.
    """
    refuse(inputs.problems)
    inputs.recognise(cache, runner)
    job, records = ExtractionJob.of(inputs.recipe, cache), inputs.records
    loader, threads = inputs.recipe.loader, is_threadsafe(job, records)
    answers = runner.map(partial(_measure, job), records, "Extracting features", threads)
    problems = [problem for each in answers if isinstance(each, list) for problem in each]
    sound = [
        PendingSample(record, answer, {})
        for record, answer in zip(records, answers, strict=True)
        if isinstance(answer, Measurement)
    ]
    if all_or_nothing:
        refuse(problems + missing_pixel_sizes(loader.common, sound, is_trained=True))
    elif not any(each.record.images for each in sound):
        refuse(problems)

    found = []
    files: BySample[object] = defaultdict(list)
    unusable: BySample[str] = defaultdict(list)
    for record, answer in zip(records, answers, strict=True):
        name = record.subject, record.sample
        if isinstance(answer, list):
            causes = (each.removeprefix(f"{record.place}: ") for each in answer)
            unusable[name] += [f"It could not be measured. {cause}" for cause in causes]
            answer = _measure(job, record.without([*loader.images, *loader.masks]))
        if isinstance(answer, list):  # Even without its files, so the fault is not in them.
            refuse(answer)
        else:
            found.append(answer)
            files[name].append(answer.facts)
    sizes = {column: size for column in loader.images if (size := loader.common.size_of(column))}
    table = _lay_out(inputs, found, patches or bool(inputs.study.cohort.visit))
    if inputs.study.cohort.merges_rows:
        unusable, files = _by_subject(unusable, table), _by_subject(files, table)
    images = ImageSource(inputs.recipe, records, [each.facts.layout for each in found])
    return images, table.assign_attrs(
        unusable=dict(unusable), files=dict(files), resampled_to=sizes
    )


def _by_subject(of_samples: BySample[T], table: DataArray) -> BySample[T]:
    """Give each subject's only row all that is known of the samples that were merged into it."""
    names = zip(*(coordinate(table, each).tolist() for each in ("subject", "sample")), strict=True)
    rows = {identifier_key(name[0]): name for name in names}
    merged: BySample[T] = defaultdict(list)
    for name, known in of_samples.items():
        merged[rows.get(identifier_key(name[0]), name)] += known
    return merged


def _measure(job: ExtractionJob, record: ManifestRow) -> Measurement | list[str]:
    """Measure one sample, or say what is wrong with it. A predictor has its ranges already."""
    opened = job.open(record, measuring=True)
    return job.finish(opened) if isinstance(opened, PendingSample) else opened


def _lay_out(inputs: Inputs, found: list[Measurement], patches: bool) -> DataArray:
    # An extractor of channels that were not read has measured nothing, which is no mistake here.
    wanted = inputs.recipe.wanted
    busy = [at for at in range(len(wanted)) if any(each.blocks[at] for each in found)]
    inputs.recipe = replace(inputs.recipe, wanted=[wanted[at] for at in busy])
    for at, each in enumerate(found):
        tiled = any(block.patches for blocks in each.blocks for block in blocks)
        facts = replace(each.facts, aligned=each.facts.aligned and (patches or not tiled))
        found[at] = replace(each, facts=facts, blocks=[each.blocks[number] for number in busy])
    return inputs.table(found)
