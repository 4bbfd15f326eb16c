"""Fits the steps that take a setting from the cohort, without labels and without a test set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from numpy.typing import NDArray

from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError, refuse
from fusion.features.cache.store import check_unchanged, digest
from fusion.features.extraction.cohort_passes import is_threadsafe
from fusion.features.extraction.open_sample import open_sample
from fusion.features.extraction.sample_job import ExtractionJob
from fusion.features.extraction.settings.proposals import with_extraction_defaults
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.steps.early_steps import PlacedStep, steps_in_order
from fusion.interfaces import Sample, Step
from fusion.interfaces.optional import FitsCohort, Stage, stage_of
from fusion.study import EntrySpec, Study
from fusion.tasks import Runner

Summary = Mapping[str, NDArray[Any]]


def unfitted_steps(recipe: Recipe) -> list[PlacedStep]:
    placed = steps_in_order(recipe)
    return [each for each in placed if isinstance(each.step, FitsCohort) and each.step.needs_fit()]


def fit_steps(job: ExtractionJob, records: Sequence[ManifestRow], runner: Runner) -> ExtractionJob:
    """Return the job with its steps fitted, each to the samples as the earlier ones leave them."""
    # The manifest's order must not change a sum, even in its last digit.
    training = sorted((r for r in records if not r.external), key=lambda r: (r.sample, r.subject))
    for placed in unfitted_steps(job.recipe):
        step, task = placed.step, partial(_summarise, job, placed)
        assert isinstance(step, FitsCohort)
        answers = runner.map(task, training, "Fitting steps", is_threadsafe(job, training))
        refuse([answer for answer in answers if isinstance(answer, str)])
        settings = step.fit([each for each in answers if isinstance(each, Mapping) and each])
        given = {name: getattr(step, name) for name in step.model_fields_set}
        recipe = _with_step(job.recipe, placed, type(step)(**{**given, **settings}))
        fitted = {**job.fitted, (placed.source, placed.position): settings}
        job = replace(ExtractionJob.of(recipe, job.cache), fitted=fitted)
    return job


def with_fitted_settings(study: Study, job: ExtractionJob) -> Study:
    """Return the study with the settings that its steps took from the cohort."""
    if not job.fitted:
        return study
    study = with_extraction_defaults(study)

    def fill(source: str, uses: Sequence[EntrySpec]) -> list[EntrySpec]:
        return [use.model_copy(update=job.fitted.get((source, at))) for at, use in enumerate(uses)]

    modalities = {
        name: use.model_copy(update={"steps": fill(name, use.steps or ())})
        for name, use in study.modalities.items()
    }
    return study.model_copy(update={"steps": fill("", study.steps), "modalities": modalities})


class _ReachedStepError(Exception):
    """Ends the preparation of a sample, and carries the sample as it was by then."""


class _Stop(Step):
    """Stands in for a step, to get the sample that the step would be given."""

    at: Stage | None

    def stage(self) -> Stage | None:
        return self.at

    def apply(self, sample: Sample) -> NoReturn:
        raise _ReachedStepError(sample)


def _summarise(job: ExtractionJob, placed: PlacedStep, record: ManifestRow) -> Summary | str:
    """Return the step's summary of one sample, or what is wrong with the sample."""
    assert isinstance(placed.step, FitsCohort)
    record, sample_key = job.key_of(record)
    common = job.recipe.loader.common
    key = digest(sample_key, "summary", placed.source, placed.position, repr(common))
    if job.cache and (kept := job.cache.get(key)):
        return {name: kept[1][str(at)] for at, name in enumerate(kept[0])}
    summary: Summary = {}  # A sample may lack every channel that the step is for.
    try:
        open_sample(_with_step(job.recipe, placed, _Stop(at=stage_of(placed.step))), record)
    except _ReachedStepError as reached:
        summary = placed.step.summarise(reached.args[0])
    except InputError as error:
        return f"{record.place}: {error}"
    if job.cache:
        check_unchanged(record.digests)
        job.cache.put(key, list(summary), {str(at): a for at, a in enumerate(summary.values())})
    return summary


def _with_step(recipe: Recipe, placed: PlacedStep, step: Step) -> Recipe:
    steps = list(recipe.own_steps[placed.source] if placed.source else recipe.steps)
    steps[placed.position] = step
    if placed.source:
        return replace(recipe, own_steps={**recipe.own_steps, placed.source: steps})
    return replace(recipe, steps=steps)
