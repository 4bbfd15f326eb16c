"""A feature table to a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xarray import DataArray

from fusion.analysis.confounders import missing_views
from fusion.analysis.covariates.checks import covariate_checks
from fusion.analysis.leakage import split_by_patch
from fusion.analysis.procedure import what_was_done
from fusion.api.result import Result
from fusion.api.showing_steps import step_exhibits
from fusion.cluster import runner_for
from fusion.cohort.names import key
from fusion.errors import InputError, listed, nearest
from fusion.evaluation.averaging import average_patches
from fusion.evaluation.dataset import Dataset
from fusion.evaluation.engine import evaluate
from fusion.evaluation.labels import check_task, order_of
from fusion.evaluation.plan import Plan, make_plan
from fusion.evaluation.prepare import Excluded, prepare
from fusion.features.in_memory import covariate_rows, table_of
from fusion.features.reading import reading_of
from fusion.features.screening import refuse_only_leaks, screen_table
from fusion.features.table import check_passed, coordinate, covariates_of
from fusion.interfaces import Metric, Task
from fusion.report.exhibits import rendered
from fusion.results import summary, tables
from fusion.results.keeping import keep, was_averaged
from fusion.results.predictor import UNNAMED
from fusion.results.provenance import provenance
from fusion.study import Cohort, Compare, Study
from fusion.study.uses import labels_of
from fusion.tasks import Progress, Runner
from fusion.tasks.failures import blaming_plugins

if TYPE_CHECKING:
    from fusion.results.hashes import Images

Column = Sequence[Any] | Any


@blaming_plugins()
def compare(
    views: Mapping[str, Any] | DataArray,
    labels: Column | None = None,
    subjects: Column | None = None,
    *,
    subject_per_row: bool = False,
    samples: Column | None = None,
    sites: Column | None = None,
    covariates: Any = None,
    test: Column | None = None,
    augmented: Column | None = None,
    positive: Any = None,
    order: Column | None = None,
    task: Task | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Compare the views and their combinations.

    `views` maps each name to a (rows, features) array or DataFrame, with NaN for what is missing.
    `labels`, `subjects`, `samples` and `sites` have one value for each row; `test` and `augmented`
    are true for the rows of an external test set, and for rows that only train. A table from
    `feature_table` carries all of these itself. `order` lists the classes from first to last, where
    they are stages. `covariates` is a DataFrame or dict of columns, such as age and sex, that the
    score is checked against.

    The other keywords are those of `[compare]` in a study file, such as `models`, `strategies`,
    `search`, `folds`, `repeats`, `nested`, `permutations` and `seed`. A model may also be a
    scikit-learn estimator. `jobs` is the number of cores, all by default, and `scheduler` the
    address of a Dask scheduler whose workers take the tasks.
    """
    rows = {"label": labels, "subject": subjects, "sample": samples, "site": sites}
    rows |= {"external": test, "augmented": augmented, **covariate_rows(covariates)}
    options = Compare.checked(settings)
    target = Target(None if positive is None else str(positive), task, order_of(order))
    check_task(task)
    runner = runner_for(jobs, progress, scheduler)
    if not isinstance(views, DataArray):
        table = screen_table(table_of(views, rows, subject_per_row))
        return compare_table(table, options, target, runner, _study_of(table, options))
    check_passed(views, subject_per_row or any(values is not None for values in rows.values()))
    return compare_table(screen_table(views), options, target, runner, None)


@dataclass(frozen=True)
class Target:
    """How to read the labels."""

    positive: str | None
    task: Task | None
    order: Sequence[str] | None = None


def plan_table(
    table: DataArray, settings: Compare, target: Target, notes: list[str]
) -> tuple[Dataset, Excluded, Plan]:
    """The dataset before any averaging, what it leaves out, and the plan."""
    whole, excluded = prepare(
        table, settings, target.positive, target.task, notes, stages=target.order
    )
    if settings.costs and (unpriced := [v for v in whole.views if v not in settings.costs]):
        strays = [name for name in settings.costs if name not in whole.views]
        hints = "".join(f" '{name}' is no view. {nearest(name, unpriced)}" for name in strays)
        raise InputError(
            f"Costs need a figure for every view. Add one for: {listed(unpriced)}.{hints}"
        )
    plan = make_plan(average_patches(whole, settings.seed, notes), settings, notes)
    refuse_only_leaks(table)
    return whole, excluded, plan


def compare_table(
    table: DataArray,
    settings: Compare,
    target: Target,
    runner: Runner,
    study: Study | None,
    images: "Images | None" = None,
    files: Sequence[Path] = (),
) -> Result:
    """`files` are the tables that the study read."""
    notes = list(table.attrs.get("notes", ()))
    whole, excluded, plan = plan_table(table, settings, target, notes)
    averaged = was_averaged(plan.contest.data, whole)
    made_with = provenance(plan, settings, averaged, table, study, images, files)
    evaluation = evaluate(plan, runner)
    if plan.permutations and evaluation.test is None:
        notes.append("There is no p-value: no site holds two different labels to exchange.")

    title = study.title if study else ""
    registered = (study or _study_of(table, settings)).registered
    if not registered:
        study = None
        notes.append(UNNAMED)
    if failed := evaluation.board.failed:
        (family, _), cause = next(iter(failed.items()))
        notes.append(
            f"{len(failed):,} of the candidates failed to fit, and have no score. The first was "
            f"{family.model} with {family.strategy}: {cause}"
        )

    asked = labels_of([use.with_defaults(Metric) for use in settings.metrics])
    metrics = list(dict.fromkeys(asked)) or list(plan.metrics)[:1]
    scores = tables.scores(evaluation, metrics)
    baseline = None
    if about := table.attrs.get("baseline"):
        alone, _ = prepare(
            table, settings, target.positive, target.task, [], baseline=True, stages=target.order
        )
        baseline = about | summary.against_baseline(evaluation, alone)
    done = what_was_done(evaluation, whole)
    harmonised = bool(done["harmonised"] and done["harmonised"]["sites"])
    if settings.harmonise and not harmonised:
        notes.append("No site was harmonised: that needs two sites whose training rows vary.")
    found = summary.summarise(
        evaluation,
        scores,
        settings.costs,
        harmonised,
        samples=int(whole.sample[-1]) + 1,
        rows=whole.rows,
        missing=missing_views(whole),
        split_by_patch=split_by_patch(whole, plan, runner) if plan.nested else None,
        baseline=baseline,
        covariates=covariate_checks(evaluation, table, notes),
        title=title,
        excluded=[*table.attrs.get("excluded", ()), *excluded],
        notes=notes,
    )
    exhibits = step_exhibits(table, *images) if images else []
    if whole.ordered:
        from fusion.api.describing import describe_stages  # It brings matplotlib and more.

        exhibits += describe_stages(table, whole, settings.by)
    if settings.explain:
        from fusion.api.explaining import Evidence, explain  # It brings matplotlib and more.

        exhibits += explain(Evidence(table, whole, evaluation, images, runner))
    predictions = tables.predictions(evaluation, runner)
    if images:
        from fusion.api.showing_mistakes import thumbnails  # It brings matplotlib.

        exhibits += thumbnails(found, predictions, *images)
    return Result(
        explanations=rendered(exhibits),
        summary=found,
        scores=scores,
        predictions=predictions,
        held_out=tables.held_out(evaluation),
        features=table,
        provenance=replace(made_with, done=done),
        kept=keep(evaluation, whole, reading_of(study, table, images)) if registered else UNNAMED,
        study=study and _resolved(study, plan, metrics),
    )


def _resolved(study: Study, plan: Plan, metrics: Sequence[str]) -> Study:
    """The study with every choice that the run made for it."""
    given, contest = study.compare, plan.contest
    chosen = {
        "strategies": list(plan.uses["strategy"].values()),
        "models": list(plan.uses["model"].values()),
        "selectors": list(plan.uses["selector"].values()),
        "metrics": [plan.uses["metric"][label] for label in metrics],
        "keep": given.keep or plan.keep,
        "search": contest.search,
        "scheme": plan.scheme,
        "repeats": plan.repeats,
        "permutations": plan.permutations,
        "permutation_strategies": plan.stand_ins.get("strategy"),
        "permutation_models": plan.stand_ins.get("model"),
        "level": contest.data.level,
    }
    task = contest.data.task
    labels = {"task": task, "positive": contest.data.classes[1] if task == "binary" else None}
    order = {"order": list(contest.data.classes) if contest.data.ordered else None}
    return study.model_copy(
        update={
            "compare": given.model_copy(update=chosen),
            "cohort": study.cohort.model_copy(update=labels | order),
        }
    )


def _study_of(table: DataArray, settings: Compare) -> Study:
    """The study that repeats this comparison from the run's own `features.csv`."""
    columns: dict[str, list[str]] = {}
    for view, name in zip(
        *(coordinate(table, c).tolist() for c in ("channel", "name")), strict=True
    ):
        columns.setdefault(view, []).append(name)
    views, headers = {}, coordinate(table, "name").tolist()
    for view, names in columns.items():
        pattern = f"{escape(view)}_*"
        matched = [name for name in headers if fnmatchcase(key(name), key(pattern))]
        views[view] = [pattern] if matched == names else names
    numbered = table.attrs.get("numbered_subjects", False)
    cohort = Cohort(
        manifest=Path("features.csv"),
        label="label",
        subject=None if numbered else "subject",
        subject_per_row=numbered,
        site="site" if coordinate(table, "site")[0] else None,
        covariates=list(covariates_of(table)) or None,
        test_where={"external": "True"} if coordinate(table, "external").any() else None,
    )
    return Study(cohort=cohort, views=views, compare=settings)
