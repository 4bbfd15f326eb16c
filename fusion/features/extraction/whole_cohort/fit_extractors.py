"""Fits the extractors that learn from the cohort, without labels or a test set."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError, refuse
from fusion.features.extraction.by_window import WindowedSample
from fusion.features.extraction.open_sample import open_sample
from fusion.features.extraction.regions import whole_regions_of
from fusion.features.extraction.sample_job import ExtractionJob
from fusion.features.extraction.settings.extractor_specs import ExtractorSpec
from fusion.features.extraction.settings.proposals import with_extraction_defaults
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.whole_cohort.fit_steps import (
    Summary,
    cached_summary,
    training_rows,
    with_settings,
)
from fusion.features.extraction.whole_cohort.passes import is_threadsafe
from fusion.interfaces import Extractor, Region
from fusion.interfaces.optional import FitsRegions
from fusion.spelling import identifier_key
from fusion.study import EntrySpec, Study
from fusion.study.entry_spec import labels_of
from fusion.tasks import Runner


def unfitted_extractors(job: ExtractionJob) -> list[int]:
    """Return the positions in the recipe of the extractors that are yet to be fitted."""
    extractors = enumerate(each.extractor for each in job.recipe.wanted)
    return [at for at, each in extractors if isinstance(each, FitsRegions) and each.needs_fit()]


def fit_extractors(
    job: ExtractionJob, records: Sequence[ManifestRow], runner: Runner
) -> ExtractionJob:
    """Return the job with its extractors fitted to the samples as the steps leave them."""
    if not (unfitted := unfitted_extractors(job)):
        return job
    training, wanted, fitted = training_rows(records), list(job.recipe.wanted), {}
    _refuse_namesakes([wanted[at] for at in unfitted])
    for at in unfitted:
        spec = wanted[at]
        assert isinstance(spec.extractor, FitsRegions)
        summarise = partial(_summarise_sample, job.recipe, spec)
        task = partial(cached_summary, job, summarise, [job.extractor_keys[at]])
        answers = runner.map(task, training, f"Fitting {spec.name}", is_threadsafe(job, training))
        refuse([answer for answer in answers if isinstance(answer, str)])
        subjects = defaultdict(list)
        for record, answer in zip(training, answers, strict=True):
            if isinstance(answer, Mapping) and answer and not record.augmented:
                subjects[identifier_key(record.subject)].append(answer)
        fitted[at] = spec.extractor.fit_subjects(list(subjects.values()))
        wanted[at] = replace(spec, extractor=with_settings(spec.extractor, fitted[at]))
    renewed = ExtractionJob.of(replace(job.recipe, wanted=wanted), job.cache)
    return replace(renewed, fitted=job.fitted, fitted_extractors=fitted)


def fit_to_regions(
    extractor: Extractor, regions: Sequence[Region]
) -> tuple[Extractor, Mapping[str, Any]]:
    """Return the extractor ready to measure, and what it learnt if each region is a subject."""
    if not (isinstance(extractor, FitsRegions) and extractor.needs_fit()):
        return extractor, {}
    summaries = [[extractor.summarise_region(each, 1)] for each in regions if each.mask.any()]
    settings = extractor.fit_subjects(summaries)
    return with_settings(extractor, settings), settings


def with_fitted_extractors(study: Study, job: ExtractionJob) -> Study:
    """Return the study with the settings that its extractors took from the cohort."""
    if not job.fitted_extractors:
        return study
    study = with_extraction_defaults(study)
    fitted = {job.recipe.wanted[at].label: each for at, each in job.fitted_extractors.items()}
    proposed = {name: use.extractors or [] for name, use in study.modalities.items()}
    lists = (*study.features.values(), *proposed.values())
    labels = iter(labels_of([use for uses in lists for use in uses]))

    def fill(uses: Sequence[EntrySpec]) -> list[EntrySpec]:
        return [use.model_copy(update=fitted.get(next(labels))) for use in uses]

    features = {name: fill(uses) for name, uses in study.features.items()}
    modalities = {
        name: use.model_copy(update={"extractors": fill(proposed[name])}) if proposed[name] else use
        for name, use in study.modalities.items()
    }
    return study.model_copy(update={"features": features, "modalities": modalities})


def _refuse_namesakes(specs: Sequence[ExtractorSpec]) -> None:
    """Refuse two fits under one label, of which the study file could keep only one."""
    labels = [each.label for each in specs]
    if twice := next((label for label in labels if labels.count(label) > 1), None):
        raise InputError(
            f"The extractor '{twice}' learns from the cohort, and the study gives it different "
            "channels in different places. List it once for each choice of channels, each with "
            "settings that tell it apart, such as its `name`."
        )


def _summarise_sample(recipe: Recipe, spec: ExtractorSpec, record: ManifestRow) -> Summary:
    assert isinstance(spec.extractor, FitsRegions)
    sample, _ = open_sample(recipe, record)
    parts = sample.parts() if isinstance(sample, WindowedSample) else [sample]
    count = sample.count_parts() if isinstance(sample, WindowedSample) else 1
    regions = (cut.regions[0] for part in parts for cut in whole_regions_of(part, spec))
    found = [spec.extractor.summarise_region(each, count) for each in regions if each.mask.any()]
    # A window in which a channel shows nothing may give fewer arrays, and cannot be joined.
    names = max((list(each) for each in found), key=len, default=[])
    whole = [each for each in found if list(each) == names]
    return {name: np.concatenate([each[name] for each in whole]) for name in names}
