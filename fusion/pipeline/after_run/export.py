"""Repeats a run's comparison with models that can be stored as parameters, and exports the best."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from typing import Any

from fusion.analysis.confounding.control import Control
from fusion.errors import InputError, listed, refuse
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation, evaluate
from fusion.evaluation.fitting.rare_values import FEWEST_SUBJECTS
from fusion.evaluation.outcomes import stored_outcome
from fusion.evaluation.search.nested import ESTIMATE
from fusion.interfaces import Entry, Model, Strategy
from fusion.interfaces.parameters.equation import AveragesFits, HasEquation
from fusion.pipeline.after_run.reopen import replan, run_settings
from fusion.prediction.exported.content import Content, content_of, predictor_of
from fusion.prediction.from_run import build_predictor
from fusion.prediction.new_samples.extraction_spec import ExtractionSpec, reading_of
from fusion.registry import create, defaults
from fusion.report.export import equation_lines
from fusion.results.comparisons.gains import figures_of
from fusion.results.record import RunData
from fusion.study import Compare, EntrySpec
from fusion.tasks import Runner
from fusion.tasks.threads import single_threaded

SMALLEST_COHORT, SMALL_COHORT = 8, 20


def export_run(record: RunData, models: Sequence[EntrySpec], runner: Runner) -> Content:
    """Score the exportable procedure on the run's splits, and fit it to all training subjects."""
    notes: list[str] = []
    reading, settings = _reading(record), _exportable_settings(record, models, notes)
    with single_threaded():
        whole, plan, control = replan(record, settings)
        _check_size(whole, notes)
        search_space = replace(plan.search_space, hides_rare_values=True)
        evaluation = evaluate(replace(plan, search_space=search_space), runner)
        saved = build_predictor(
            evaluation, whole, reading, control.training, settings.ignore_acquisition
        )
        summary = _summarise(record, evaluation, control, notes)
        content = content_of(saved, evaluation.plan.search_space, record.features, summary)
    lines = equation_lines(predictor_of(content))
    return replace(content, values={"summary": summary, "equation": lines, **content.values})


def _reading(record: RunData) -> ExtractionSpec:
    """A run that was passed a model as an object has no predictor, but its features have names."""
    if isinstance(record.kept, str) and not record.study:
        return reading_of(None, record.features, None)
    return record.saved().reading


def _exportable_settings(record: RunData, models: Sequence[EntrySpec], notes: list[str]) -> Compare:
    """Return the run's settings, with other entries in place of those that need training rows."""
    settings, outcome = run_settings(record, []), stored_outcome(record.summary)
    usual = [n for n in defaults("export_models") if not outcome.check_entry(n, create(Model, n))]
    refuse(
        [
            f"The model '{use.label}' cannot be exported, since it is not registered as an "
            f"equation. Choose one that is, such as {listed(usual)}."
            for use in models
            if not (use.registered and isinstance(use.create(Model), HasEquation))
        ]
    )
    if settings.harmonise:
        notes.append(
            "The run harmonised its sites. This predictor does not, since it is meant for other "
            "sites, and its score is that without harmonising."
        )
    changes = {
        "models": models
        or _replace_unexportable(settings.models, Model, HasEquation, usual, notes),
        "strategies": _replace_unexportable(
            settings.strategies, Strategy, AveragesFits, defaults("strategies"), notes
        ),
        "harmonise": False,
        "nested": True,
        "reference": None,
        "permutations": 0,
        "refit_permutations": True,  # With no permutations, this only spares their stand-ins.
    }
    return settings.model_copy(update=changes)


def _replace_unexportable(
    uses: Sequence[EntrySpec],
    kind: type[Entry],
    ability: type,
    usual: Sequence[str],
    notes: list[str],
) -> list[EntrySpec]:
    """Return the entries that have this ability, with the `usual` ones in place of any others."""
    kept = [use for use in uses if use.registered and isinstance(use.create(kind), ability)]
    if uses and len(kept) == len(uses):
        return kept
    if lost := dict.fromkeys(use.use for use in uses if use not in kept):
        notes.append(
            f"The run's {listed(lost)} cannot be stored as parameters, so the export tried "
            f"{listed(usual)} instead."
        )
    names = {use.use for use in kept}
    return [*(EntrySpec(use=name) for name in usual if name not in names), *kept]


def _check_size(data: Dataset, notes: list[str]) -> None:
    """Refuse a cohort, or a class, that is too small to hide its subjects among each other."""
    if (subjects := int((~data.is_external).sum())) < SMALLEST_COHORT:
        raise InputError(
            f"An equation from {subjects} subjects would give their features away. Exporting needs "
            f"at least {SMALLEST_COHORT}."
        )
    if subjects < SMALL_COHORT:
        notes.append(f"With only {subjects} subjects, the parameters say much about each of them.")
    counts = data.holds[~data.is_external].sum(axis=0)
    rare = [
        name for name, n in zip(data.outcome.classes, counts, strict=False) if n < FEWEST_SUBJECTS
    ]
    if rare:
        raise InputError(
            f"These classes have fewer than {FEWEST_SUBJECTS} subjects, whose features an equation "
            f"would give away: {listed(rare)}. Add subjects, or join classes, and run again."
        )


def _summarise(
    record: RunData, evaluation: Evaluation, control: Control, notes: list[str]
) -> dict[str, Any]:
    plan, estimate = evaluation.plan, None
    data, (name, metric) = plan.search_space.data, next(iter(plan.metrics.items()))
    if evaluation.nested:
        found = figures_of(evaluation, metric, evaluation.choices(metric))[ESTIMATE]
        estimate = {key: float(each) if isfinite(each) else None for key, each in found.items()}
    else:
        causes = [*control.training.causes, *(control.test.causes if control.test else ())]
        why = f"the label cannot be told from the {listed(causes, 5)}"
        notes.append(f"There is no score: {why if causes else 'there are too few subjects'}.")
    training = data.take(~data.external)
    return {
        "subjects": training.subjects,
        "counts": training.class_counts | data.outcome.count_events(training.holds),
        "metric": name,
        "estimate": estimate,
        "run_estimate": record.summary["estimate"],
        "scheme": plan.scheme,
        "splits": len(evaluation.nested_splits),
        "candidates": len(evaluation.ranking),
        "scored_within": data.group is not None,
        "notes": notes,
    }
