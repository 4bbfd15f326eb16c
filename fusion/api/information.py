"""Arrays, a feature table or a study to the information in its views."""

from collections.abc import Mapping, Sized
from inspect import getdoc
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from xarray import DataArray

from fusion.analysis.information.comparisons import comparisons_of, metrics_of, named_metrics
from fusion.analysis.information.measures import FEWEST_UNITS, Content, content_of
from fusion.api.compare import ColumnLike, compare
from fusion.cluster import runner_for
from fusion.cohort.tables.sheets import SUFFIXES
from fusion.errors import InputError
from fusion.features.screening.duplicates import distinct_subjects
from fusion.features.screening.screen_table import screen_table
from fusion.features.table.from_arrays import table_of
from fusion.features.table.limits import check_views
from fusion.features.table.schema import check_passed, coordinate
from fusion.interfaces import Entry, Floats, Integers, Model
from fusion.pipeline.exhibits.steps import step_exhibits
from fusion.pipeline.extract import measure_study, with_tiles
from fusion.pipeline.input_files import input_files, input_tables
from fusion.pipeline.preflight import as_study, named_columns
from fusion.pipeline.resume import resuming
from fusion.registry import create, defaults
from fusion.report.drawing.render_exhibits import render_exhibits
from fusion.report.information.wording import CAUTION, answers, fit_notes, unmeasured_notes
from fusion.report.methods.paragraphs import PREDICTIVE_REPEATS, information_paragraphs
from fusion.report.wording import gap_notes
from fusion.results.folder import check_free, holds_edited_study
from fusion.results.information import FILES, InformationResult, write
from fusion.results.provenance import PREDICTIVE_GAIN, recorded
from fusion.study import Information, Study
from fusion.tasks import Progress, Runner
from fusion.tasks.failures import blaming_plugins

if TYPE_CHECKING:
    from fusion.results.input_hashes import Images

THREADED = 1500
"""Threads only slow down an eigenvalue problem that is smaller than this."""


@blaming_plugins()
def information(
    views: Mapping[str, Any] | DataArray | Study | str | Path,
    labels: ColumnLike | None = None,
    subjects: ColumnLike | None = None,
    *,
    out: str | Path | None = None,
    force: bool = False,
    cache: bool = True,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Measure the information in each view and combination: one row each, such as "he+cars".

    `views` maps names to (rows, features) arrays or DataFrames, or is a feature table, a study,
    its file or a manifest. With arrays, `subjects` says which rows belong together, and are
    resampled together; `labels` adds the predictive gain. `out` is a folder for the report.

    The other keywords are those of `[information]` in a study file: `metrics`, `by`,
    `comparisons`, `standardise`, `controls`, `resamples` and `seed`.
    """
    runner = runner_for(jobs, progress, scheduler)
    study = _study(views, runner, cache) if isinstance(views, Study | str | Path) else None
    stated = study.information if study else None
    options = Information.checked({**dict(stated or ()), **settings})
    if not isinstance(views, Mapping) and (labels is not None or subjects is not None):
        raise InputError("Only a dict of arrays takes labels and subjects. Leave those out.")
    if out is not None:
        check_free(Path(out), force, input_files(study) if study else (), FILES)
    keep_study = bool(out and study and not settings and holds_edited_study(Path(out), study))
    images = None
    with resuming(out, runner, cache) as (runner, store):
        if study:
            study = study.model_copy(update={"information": options})
            study, table, images = measure_study(study, runner, store, "extract")
        elif isinstance(views, DataArray):
            check_passed(views)
            table = screen_table(views)
        else:
            table = screen_table(_table(views, labels, subjects))
        measured = inform(table, options, runner, study, images if out is not None else None)
        if out is not None:
            save(measured, Path(out), keep_study)
    frame = measured.table.set_index("views")
    frame.attrs.update(measured.about.items())
    return frame


def inform(
    table: DataArray,
    settings: Information,
    runner: Runner,
    study: Study | None,
    images: "Images | None",
) -> InformationResult:
    metrics, notes = metrics_of(settings), [CAUTION, *table.attrs.get("notes", ())]
    comparisons = comparisons_of(table, settings)
    notes += gap_notes(table.attrs.get("excluded", ())) + unmeasured_notes(comparisons)
    used = np.unique(np.concatenate([each.rows for each in comparisons]))
    subjects = distinct_subjects(table, notes).names
    real = int(np.sum(~coordinate(table, "augmented") & np.isfinite(table.values).any(axis=1)))
    samples = set(zip(subjects[used], coordinate(table, "sample")[used], strict=True))
    if (
        study
        and study.steps
        and len(samples) == len(used)
        and all(coordinate(table, "patch")[used])
    ):
        notes.append("Each image gave one patch, as it does where the tiles do not fit into it.")
    contents = {}
    for done, each in enumerate(comparisons):
        if runner.progress:
            runner.progress("Measuring information", done, len(comparisons))
        views = {side: table.values[np.ix_(each.rows, at)] for side, at in each.sides.items()}
        units = np.unique(subjects[each.rows], return_inverse=True)[1]
        size = min(len(each.rows), sum(map(len, each.sides.values())))
        with threadpool_limits(runner.workers if size > THREADED else 1):
            content = content_of(views, units, metrics, settings)
        contents[each.name, each.extractor] = content
        if lacking := real - len(each.rows):
            notes.append(
                f"{each.name}: {lacking:,} of {real:,} rows lack a view, and were left out."
            )
        if settings.resamples and units.max() + 1 < FEWEST_UNITS:
            notes.append(f"{each.name} has no intervals: they need {FEWEST_UNITS} subjects.")
        if max(frame.shape[1] for frame in views.values()) >= len(each.rows):
            notes.append(
                "Where features outnumber rows, as they do here, the number of rows caps the "
                "measures. Compare them only within this report, or use more patches."
            )
        if (coordinate(table, "label") != "").any():
            try:
                _add_predictive_gain(content, views, table, each.rows, study, settings, runner)
            except InputError as error:
                notes.append(f"There is no predictive gain. {error}")
    notes += fit_notes(contents, list(metrics))
    if study:
        resolved = settings.model_copy(update={"metrics": named_metrics(settings)})
        study = study.model_copy(update={"information": resolved})
    about = {
        "title": study.title if study else "",
        "subjects": len(set(subjects[used])),
        "rows": len(used),
        "metrics": list(metrics),
        "standardised": settings.standardise,
        "answers": answers(contents, next(iter(metrics))),
        "notes": list(dict.fromkeys(notes)),
    }
    definitions = {name: getdoc(metric) or "" for name, metric in metrics.items()}
    exhibits = render_exhibits(step_exhibits(table, *images)) if images else {}
    entries: list[tuple[Entry, str]] = [(each, "") for each in metrics.values()]
    if any("score" in each.table for each in contents.values()):
        entries += [(create(Model, name), PREDICTIVE_GAIN) for name in defaults("predictive_gain")]
    made = recorded(entries, {}, table, study, images, input_tables(study) if study else ())
    methods = information_paragraphs(table, contents, about, settings, made)
    return InformationResult(contents, about, definitions, exhibits, study, methods)


def save(measured: InformationResult, folder: Path, keep_study: bool = False) -> None:
    from fusion.report.information.page import write_report  # matplotlib is slow to import.

    write(measured, folder, write_report, keep_study)


def _study(source: Study | str | Path, runner: Runner, cache: bool) -> Study:
    """A manifest is read as the command reads it: a few uncut images are cut into patches."""
    if isinstance(source, Study) or Path(source).suffix.lower() not in SUFFIXES:
        return as_study(source)
    named = named_columns(Path(source), False)
    cohort = {"manifest": source, "subject_per_row": "subject" not in named, **named}
    return with_tiles(as_study(Study.checked({"cohort": cohort})), None, runner, cache)


def _table(views: Any, labels: ColumnLike | None, subjects: ColumnLike | None) -> DataArray:
    if isinstance(views, Mapping):
        check_views(views, {})
    if labels is None and isinstance(views, Mapping) and views:
        first = next(iter(views.values()))
        labels = [""] * (len(first) if isinstance(first, Sized) else 1)
        if isinstance(first, pd.DataFrame | pd.Series):
            labels = pd.Series(labels, first.index)
    return table_of(views, {"label": labels, "subject": subjects}, subjects is None)


def _add_predictive_gain(
    content: Content,
    views: Mapping[str, Floats],
    table: DataArray,
    rows: Integers,
    study: Study | None,
    settings: Information,
    runner: Runner,
) -> None:
    """One fixed model on the same sides and folds, so that nothing is picked for its score."""
    subjects = distinct_subjects(table, []).names
    learnt_from = np.isin(subjects, subjects[coordinate(table, "train_only")])
    train = ~(coordinate(table, "external") | learnt_from)[rows]
    about = {name: coordinate(table, name)[rows][train] for name in ("label", "subject", "sample")}
    result = compare(
        {name: values[train] for name, values in views.items()},
        about["label"],
        about["subject"],
        samples=about["sample"],
        positive=study.cohort.positive if study else None,
        order=study.cohort.order if study else None,
        task=study.cohort.task if study else None,
        models=defaults("predictive_gain"),
        search="exhaustive",
        nested=False,
        permutations=0,
        repeats=PREDICTIVE_REPEATS,
        seed=settings.seed,
        jobs=runner.workers,
        scheduler=runner.cluster.address if runner.cluster else None,
    )
    scores, frame = result.scores.drop_duplicates("views").set_index("views"), content.table
    frame["score_metric"] = result.summary["metric"]
    for name, column in (("score", "value"), ("score_low", "low"), ("score_high", "high")):
        frame[name] = frame["views"].map(scores[column])
    change = frame["score"] - frame["base"].map(scores["value"])
    frame["score_gain"] = change if result.summary["higher_is_better"] else -change
