"""Fits the steps and modalities that learn from the cohort, without labels or a test set."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, TypeVar

from numpy.typing import NDArray

from fusion.cohort.images.loading.modality_bands import ModalityBands
from fusion.cohort.manifest.rows import ManifestRow
from fusion.errors import InputError, refuse
from fusion.features.cache.store import check_unchanged, digest
from fusion.features.extraction.open_sample import open_sample
from fusion.features.extraction.sample_job import ExtractionJob
from fusion.features.extraction.settings.proposals import with_extraction_defaults
from fusion.features.extraction.settings.recipe import Recipe
from fusion.features.extraction.steps.early_steps import PlacedStep, steps_in_order
from fusion.features.extraction.whole_cohort.given_bands import bands_given_to
from fusion.features.extraction.whole_cohort.passes import is_threadsafe
from fusion.interfaces import Entry, Sample, Step
from fusion.interfaces.imaging.band_options import FitsBands
from fusion.interfaces.optional import FitsCohort, Stage, stage_of
from fusion.study import EntrySpec, Study
from fusion.tasks import Runner

Summary = Mapping[str, NDArray[Any]]
E = TypeVar("E", bound=Entry)
MODALITY = -1
"""The position under which a modality's own fitted settings are kept, before those of its steps."""


def unfitted_steps(recipe: Recipe) -> list[PlacedStep | ModalityBands]:
    """Return the steps and the modalities that are yet to be fitted, in the order of their acts."""
    placed = steps_in_order(recipe)
    steps = [each for each in placed if isinstance(each.step, FitsCohort) and each.step.needs_fit()]
    early = sum(stage_of(each.step) in ("detector", "bands") for each in steps)
    sources = recipe.loader.sources
    learning = [s for s in sources if isinstance(s.modality, FitsBands) and s.modality.needs_fit()]
    return [*steps[:early], *learning, *steps[early:]]


def training_rows(records: Sequence[ManifestRow]) -> list[ManifestRow]:
    """Return the rows to learn from. The manifest's order must not change a sum's last digit."""
    return sorted((r for r in records if not r.external), key=lambda r: (r.sample, r.subject))


def fit_steps(job: ExtractionJob, records: Sequence[ManifestRow], runner: Runner) -> ExtractionJob:
    """Return the job with its entries fitted, each to the samples as earlier ones leave them."""
    training = training_rows(records)
    for placed in unfitted_steps(job.recipe):
        if isinstance(placed, PlacedStep):
            entry: Entry = placed.step
            place, count = (placed.source, placed.position), 0
            summarise = partial(_summary_for_step, job.recipe, placed)
        else:
            entry, place, count = placed.modality, (placed.name, MODALITY), len(training)
            summarise = partial(_summary_for_modality, job.recipe, placed, count)
        assert isinstance(entry, FitsCohort | FitsBands)
        task = partial(cached_summary, job, summarise, (*place, count))
        answers = runner.map(task, training, "Fitting steps", is_threadsafe(job, training))
        refuse([answer for answer in answers if isinstance(answer, str)])
        settings = entry.fit([each for each in answers if isinstance(each, Mapping) and each])
        if isinstance(placed, PlacedStep):
            recipe = _with_step(job.recipe, placed, with_settings(placed.step, settings))
        else:
            source = replace(placed, modality=with_settings(placed.modality, settings))
            recipe = job.recipe
            sources = [source if s.name == source.name else s for s in recipe.loader.sources]
            recipe = replace(recipe, loader=replace(recipe.loader, sources=sources))
        job = replace(ExtractionJob.of(recipe, job.cache), fitted={**job.fitted, place: settings})
    return job


def with_settings(entry: E, settings: Mapping[str, Any]) -> E:
    """Return a copy of the entry with these settings added to those that it was given."""
    given = {name: getattr(entry, name) for name in entry.model_fields_set}
    return type(entry)(**{**given, **settings})


def with_fitted_settings(study: Study, job: ExtractionJob) -> Study:
    """Return the study with the settings that its steps took from the cohort."""
    if not job.fitted:
        return study
    study = with_extraction_defaults(study)

    def fill(source: str, uses: Sequence[EntrySpec]) -> list[EntrySpec]:
        return [use.model_copy(update=job.fitted.get((source, at))) for at, use in enumerate(uses)]

    modalities = {
        name: use.model_copy(
            update={**job.fitted.get((name, MODALITY), {}), "steps": fill(name, use.steps or ())}
        )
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


def _summary_for_step(recipe: Recipe, placed: PlacedStep, record: ManifestRow) -> Summary:
    assert isinstance(placed.step, FitsCohort)
    try:
        open_sample(_with_step(recipe, placed, _Stop(at=stage_of(placed.step))), record)
    except _ReachedStepError as reached:
        return placed.step.summarise(reached.args[0])
    return {}  # A sample may lack every channel that the step is for.


def _summary_for_modality(
    recipe: Recipe, source: ModalityBands, samples: int, record: ManifestRow
) -> Summary:
    assert isinstance(source.modality, FitsBands)
    bands = bands_given_to(source, recipe, record)
    return source.modality.summarise_bands(bands, samples) if bands else {}


def cached_summary(
    job: ExtractionJob,
    summarise: Callable[[ManifestRow], Summary],
    asker: Sequence[object],
    record: ManifestRow,
) -> Summary | str:
    """Return an entry's summary of one sample, or what is wrong with the sample."""
    record, sample_key = job.key_of(record)
    key = digest(sample_key, "summary", *asker, repr(job.recipe.loader.common))
    if job.cache and (kept := job.cache.get(key)):
        return {name: kept[1][str(at)] for at, name in enumerate(kept[0])}
    try:
        summary = summarise(record)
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
