"""Measures the information in a feature table's views, and writes its report."""

from collections.abc import Mapping
from dataclasses import replace
from inspect import getdoc
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from xarray import DataArray

from fusion.analysis.information.comparisons import comparisons_of, metrics_of, named_metrics
from fusion.analysis.information.measures import FEWEST_UNITS, Content, content_of
from fusion.errors import InputError, listed
from fusion.evaluation.outcomes import order_of
from fusion.features.extraction.settings.recipe import ImageSource
from fusion.features.screening.duplicates import distinct_subjects
from fusion.features.screening.screen_table import screen_table
from fusion.features.table.from_arrays import table_of
from fusion.features.table.schema import DURATION, coordinate, levels_of
from fusion.interfaces import Entry, Floats, Integers, Model
from fusion.pipeline.compare import Target, compare_table, study_of_table
from fusion.pipeline.input_files import input_tables
from fusion.pipeline.step_exhibits import step_exhibits
from fusion.registry import create, defaults
from fusion.report.drawing.render_exhibits import render_exhibits
from fusion.report.information.wording import CAUTION, answers, fit_notes, unmeasured_notes
from fusion.report.methods.information import PREDICTIVE_REPEATS
from fusion.report.methods.paragraphs import information_paragraphs
from fusion.report.wording import gap_notes
from fusion.results.information import InformationResult, write
from fusion.results.provenance import PREDICTIVE_GAIN, recorded
from fusion.study import Compare, Information, Study
from fusion.tasks import Runner

THREADED = 1500
"""Threads only slow down an eigenvalue problem that is smaller than this."""


def measure_information(
    table: DataArray,
    settings: Information,
    runner: Runner,
    study: Study | None,
    images: ImageSource | None,
) -> InformationResult:
    """Measure every comparison that the settings ask for, with its notes and methods."""
    metrics, notes = metrics_of(settings), [CAUTION, *table.attrs.get("notes", ())]
    comparisons = comparisons_of(table, settings)
    notes += gap_notes(table.attrs.get("excluded", ())) + unmeasured_notes(comparisons)
    if categories := levels_of(table):
        notes.append(f"A spectrum needs quantities, so it leaves out: {listed(categories)}.")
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
    exhibits = (
        render_exhibits(step_exhibits(table, images.recipe, images.records)) if images else {}
    )
    entries: list[tuple[Entry, str]] = [(each, "") for each in metrics.values()]
    if any("score" in each.table for each in contents.values()):
        entries += [(create(Model, name), PREDICTIVE_GAIN) for name in defaults("predictive_gain")]
    made = recorded(entries, {}, table, study, images, input_tables(study) if study else ())
    methods = information_paragraphs(table, contents, about, settings, made)
    return InformationResult(contents, about, definitions, exhibits, study, methods)


def save_information(measured: InformationResult, folder: Path, keep_study: bool = False) -> None:
    from fusion.report.information.page import write_report  # matplotlib is slow to import.

    write(measured, folder, write_report, keep_study)


def _add_predictive_gain(
    content: Content,
    views: Mapping[str, Floats],
    table: DataArray,
    rows: Integers,
    study: Study | None,
    settings: Information,
    runner: Runner,
) -> None:
    """Add each side's score under one fixed model, so that nothing is picked for its score."""
    subjects = distinct_subjects(table, []).names
    learnt_from = np.isin(subjects, subjects[coordinate(table, "train_only")])
    train = ~(coordinate(table, "external") | learnt_from)[rows]
    about = {name: coordinate(table, name)[rows][train] for name in ("label", "subject", "sample")}
    sides = screen_table(
        table_of({name: each[train] for name, each in views.items()}, about, False).assign_attrs(
            {name: each for name, each in table.attrs.items() if name == DURATION}
        )
    )
    options = Compare.checked(
        {
            "models": defaults("predictive_gain"),
            "search": "exhaustive",
            "nested": False,
            "permutations": 0,
            "repeats": PREDICTIVE_REPEATS,
            "seed": settings.seed,
        }
    )
    target = Target(None, None)
    if study:
        target = Target(study.cohort.positive, study.cohort.task, order_of(study.cohort.order))
    quiet = replace(runner, progress=None, checkpoints=None)
    result = compare_table(sides, options, target, quiet, study_of_table(sides, options))
    scores, frame = result.scores.drop_duplicates("views").set_index("views"), content.table
    frame["score_metric"] = result.summary["metric"]
    for name, column in (("score", "value"), ("score_low", "low"), ("score_high", "high")):
        frame[name] = frame["views"].map(scores[column])
    change = frame["score"] - frame["base"].map(scores["value"])
    frame["score_gain"] = change if result.summary["higher_is_better"] else -change
