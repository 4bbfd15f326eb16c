"""Takes a feature table through the evaluation and the analyses, to the data of a run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path

from xarray import DataArray

from fusion.analysis.confounding.acquisition_summary import summarise_acquisition
from fusion.analysis.confounding.control import allow_for, find_confounding
from fusion.analysis.confounding.sites_and_missing import missing_views
from fusion.analysis.confounding.split_by_patch import split_by_patch
from fusion.errors import InputError, listed, nearest
from fusion.evaluation.added_value import added_value
from fusion.evaluation.data.average_patches import average_patches, was_averaged
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.data.from_table import Excluded, prepare
from fusion.evaluation.evaluate import evaluate
from fusion.evaluation.plan import Plan, make_plan
from fusion.evaluation.search.reference import with_reference
from fusion.features.extraction.outlines import views_of_masks
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.features.screening.follow_up import follow_up_columns
from fusion.features.screening.screen_table import refuse_only_leaks
from fusion.features.table.schema import DURATION, NAMED, coordinate, covariates_of
from fusion.interfaces import Analysis, Metric, Task
from fusion.interfaces.optional import JoinsGrids
from fusion.pipeline.analyses import choose_analyses, run_analyses
from fusion.pipeline.repeats.agreement import Agreement
from fusion.pipeline.run_view import RunView
from fusion.pipeline.step_exhibits import step_exhibits
from fusion.prediction.external_test import notes_on_test_set
from fusion.prediction.file import UNNAMED
from fusion.prediction.from_run import build_predictor
from fusion.prediction.new_samples.extraction_spec import reading_of
from fusion.report.drawing.render_exhibits import render_exhibits
from fusion.results import summary, tables
from fusion.results.comparisons.reference import compare_with_reference
from fusion.results.comparisons.simple_measures import against_simple_measures
from fusion.results.hazard_ratios import hazard_ratios
from fusion.results.procedure import what_was_done
from fusion.results.provenance import provenance
from fusion.results.record import RunData
from fusion.spelling import normalise_name
from fusion.study import Cohort, Compare, Study
from fusion.study.entry_spec import labels_of
from fusion.tasks import Runner
from fusion.tasks.threads import single_threaded


@dataclass(frozen=True)
class Target:
    """What the user has said of the labels: the positive class, the task and the order."""

    positive: str | None
    task: Task | None
    order: Sequence[str] | None = None


def _fused_views(images: ImageSource, views: Sequence[str]) -> dict[str, list[str]]:
    """Return the channels of each view that an extractor has joined from several."""
    joining = [each.extractor for each in images.recipe.wanted]
    return {
        view: list(channels)
        for extractor in joining
        if isinstance(extractor, JoinsGrids)
        for view, channels in extractor.joined_views().items()
        if view in views and len(channels) > 1
    }


def _costs(table: DataArray, settings: Compare) -> dict[str, float]:
    """Return the views' costs, if any are given. Masks cost nothing unless they have a figure."""
    return dict.fromkeys(views_of_masks(table), 0.0) | settings.costs if settings.costs else {}


def plan_table(
    table: DataArray,
    settings: Compare,
    target: Target,
    notes: list[str],
    with_filter: Callable[[Dataset], Dataset] | None = None,
) -> tuple[Dataset, Excluded, Plan]:
    """Return the dataset before any averaging, the samples that it leaves out, and the plan."""
    choose_analyses(settings)
    whole, excluded = prepare(
        table, settings, target.positive, target.task, notes, stages=target.order
    )
    whole = with_filter(whole) if with_filter else whole
    costs = _costs(table, settings)
    if costs and (unpriced := [v for v in whole.views if v not in costs]):
        strays = [name for name in settings.costs if name not in whole.views]
        hints = "".join(f" '{name}' is no view. {nearest(name, unpriced)}" for name in strays)
        raise InputError(
            f"Costs need a figure for every view. Add one for: {listed(unpriced)}.{hints}"
        )
    plan = make_plan(average_patches(whole, settings.seed, notes), settings, notes)
    plan = replace(plan, search_space=with_reference(plan.search_space, settings.reference))
    refuse_only_leaks(table)
    return whole, excluded, plan


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep BLAS from spinning on other cores between the tasks, whose matrices are small."""
    with single_threaded():
        yield


@_one_thread()
def compare_table(
    table: DataArray,
    settings: Compare,
    target: Target,
    runner: Runner,
    study: Study | None,
    images: ImageSource | None = None,
    files: Sequence[Path] = (),
    agreement: Agreement | None = None,
) -> RunData:
    """Score the candidates, and run the analyses. `files` are the tables that the study read."""
    notes = list(table.attrs.get("notes", ()))
    with_filter = agreement.with_filter if agreement else None
    whole, excluded, plan = plan_table(table, settings, target, notes, with_filter)
    control = find_confounding(table, whole, settings.ignore_acquisition, settings.seed)
    plan = allow_for(plan, control, len(table), notes)
    averaged = was_averaged(plan.search_space.data, whole)
    made_with = provenance(plan, settings, averaged, table, study, images, files)
    evaluation = evaluate(plan, runner)
    if plan.nested and not evaluation.nested:
        notes.append(
            "There is no estimate: no split held out subjects who have different labels and the "
            "same site and acquisition. Use more repeats, fewer folds or larger batches."
        )
    plan = evaluation.plan
    if plan.permutations and plan.is_tested and evaluation.test is None:
        notes.append("There is no p-value: no subjects with different labels were acquired alike.")

    title, outcome_columns = (study.title, _outcome_columns(study.cohort)) if study else ("", [])
    registered = (study or study_of_table(table, settings)).registered
    if not registered:
        study = None
        notes.append(UNNAMED)
    if failed := evaluation.scoreboard.failed:
        (family, _), cause = next(iter(failed.items()))
        notes.append(
            f"{len(failed):,} of the candidates failed to fit, and have no score. The first was "
            f"{family.model} with {family.strategy}: {cause}"
        )

    asked = labels_of([use.with_defaults(Metric) for use in settings.metrics])
    metrics = list(dict.fromkeys(asked)) or list(plan.metrics)[:1]
    scores = tables.scores(evaluation, metrics)
    done = what_was_done(evaluation, whole)
    harmonised = bool(done["harmonised"] and done["harmonised"]["sites"])
    if settings.harmonise and not harmonised:
        notes.append("No site was harmonised: that needs two sites whose training rows vary.")
    added = None
    if plan.is_tested:
        added = added_value(plan.permuted.data, runner, reference=plan.search_space.reference)
    found = summary.summarise(
        evaluation,
        scores,
        _costs(table, settings),
        harmonised,
        added,
        reference=compare_with_reference(evaluation, table, settings.by, runner),
        samples=int(whole.sample[-1]) + 1,
        rows=whole.rows,
        missing=missing_views(whole),
        acquisition=summarise_acquisition(control, evaluation),
        split_by_patch=split_by_patch(whole, plan, runner) if plan.nested else None,
        **against_simple_measures(evaluation, whole, table),
        covariates=None,  # The format fixes its place. An analysis fills it in.
        robustness=None,
        fused_views=_fused_views(images, plan.search_space.data.views) if images else {},
        title=title,
        outcome_columns=outcome_columns,
        tables=table.attrs.get("tables", []),
        excluded=[*table.attrs.get("excluded", ()), *excluded],
        notes=notes,
    )
    kept = None
    if registered:
        reading = reading_of(study, table, images)
        kept = build_predictor(
            evaluation, whole, reading, control.training, settings.ignore_acquisition
        )
        found["notes"] += notes_on_test_set(kept, table)
    exhibits = step_exhibits(table, images.recipe, images.records) if images else []
    predictions = tables.predictions(evaluation, runner)
    found["hazard_ratios"] = hazard_ratios(predictions, plan.scheme)
    record = RunData(
        sections=[],
        explanations=render_exhibits(exhibits),
        summary=found,
        scores=scores,
        predictions=predictions,
        held_out=tables.held_out(evaluation),
        features=table,
        provenance=replace(made_with, done=done),
        kept=kept or UNNAMED,
        study=study and _resolved(study, plan, metrics),
    )
    return run_analyses(
        record,
        settings,
        lambda so_far: RunView(so_far, settings, whole, evaluation, images, runner, agreement),
    )


def _resolved(study: Study, plan: Plan, metrics: Sequence[str]) -> Study:
    """Return the study with every choice that the run made for it."""
    given, search_space = study.compare, plan.search_space
    chosen = {
        "strategies": list(plan.uses["strategy"].values()),
        "models": list(plan.uses["model"].values()),
        "selectors": list(plan.uses["selector"].values()),
        "metrics": [plan.uses["metric"][label] for label in metrics],
        # An analysis that was passed as an object has no name that a study file could hold.
        "analyses": [u.with_defaults(Analysis) for u in given.analyses or () if u.registered]
        or None,
        "keep": given.keep or plan.keep,
        "search": search_space.search,
        "scheme": plan.scheme,
        "repeats": plan.repeats,
        "permutations": plan.permutations,
        "permutation_strategies": plan.stand_ins.get("strategy"),
        "permutation_models": plan.stand_ins.get("model"),
        "level": search_space.data.level,
        "horizon": search_space.data.outcome.horizon,
    }
    outcome = search_space.data.outcome
    labels = {"task": outcome.task, "positive": outcome.positive, "order": outcome.order}
    return study.model_copy(
        update={
            "compare": given.model_copy(update=chosen),
            "cohort": study.cohort.model_copy(update=labels),
        }
    )


def _outcome_columns(cohort: Cohort) -> list[str]:
    """Return the headers that say what the outcome is. One such as `label` says nothing."""
    named = {role: getattr(cohort, role) for role in ("label", "duration", "event")}
    return [header for role, header in named.items() if header and normalise_name(header) != role]


def study_of_table(table: DataArray, settings: Compare) -> Study:
    """Return the study that repeats this comparison from the run's own `features.csv`."""
    columns: dict[str, list[str]] = {}
    for view, name in zip(
        *(coordinate(table, c).tolist() for c in ("channel", "name")), strict=True
    ):
        columns.setdefault(view, []).append(name)
    views, headers = {}, coordinate(table, "name").tolist()
    in_full = {*table.attrs.get(NAMED, ()), *follow_up_columns(headers)}
    for view, names in columns.items():
        pattern = f"{escape(view)}_*"
        matched = [
            name for name in headers if fnmatchcase(normalise_name(name), normalise_name(pattern))
        ]
        is_plain = matched == names and in_full.isdisjoint(names)
        views[view] = [pattern] if is_plain else names
    numbered, timed = table.attrs.get("numbered_subjects", False), DURATION in table.attrs
    cohort = Cohort(
        manifest=Path("features.csv"),
        label=None if timed else "label",
        duration="duration" if timed else None,
        event="event" if timed else None,
        subject=None if numbered else "subject",
        subject_per_row=numbered,
        site="site" if coordinate(table, "site")[0] else None,
        covariates=list(covariates_of(table)) or None,
        test_where={"external": "True"} if coordinate(table, "external").any() else None,
    )
    return Study(cohort=cohort, views=views, compare=settings)
