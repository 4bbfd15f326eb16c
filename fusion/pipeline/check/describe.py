"""Describes what a study holds, and what running it will take."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.analysis.confounding.acquisition import describe
from fusion.analysis.confounding.acquisition_summary import describe_confounding
from fusion.analysis.confounding.batches import find_batches
from fusion.analysis.confounding.control import Status, find_confounding
from fusion.analysis.confounding.descriptors import SITE
from fusion.analysis.information.comparisons import comparisons_of, seconds_of
from fusion.errors import listed
from fusion.evaluation.data.dataset import Dataset
from fusion.features.screening.duplicates import distinct_subjects
from fusion.features.table.schema import coordinate
from fusion.interfaces import Integers
from fusion.pipeline.batches import note_batches_of_check
from fusion.pipeline.check.sheet import write_sheet
from fusion.pipeline.check.timing import time_extraction
from fusion.pipeline.compare import Target, plan_table
from fusion.pipeline.preflight import (
    collecting,
    refuse_all,
    run_preflight,
)
from fusion.pipeline.repeats.measure import perturbations_of
from fusion.report.check import foretell, in_words, tabulate
from fusion.report.information.wording import unmeasured_notes
from fusion.report.terms import Terms
from fusion.report.wording import counts, gap_notes
from fusion.study import Information, Study
from fusion.tasks import Runner

FIXED_SECONDS = 2.0
"""The time that it takes to start up and to write the report."""
CORE_USE = 0.7
"""The power of the number of cores by which a stage speeds up: parts of each use only one."""


@dataclass(frozen=True, repr=False)
class Check:
    """What a study without problems holds, and what running it will take."""

    subjects: int
    classes: dict[str, int]
    """Subjects in each class. Empty for a continuous target, or without labels."""
    samples: int
    rows: int
    views: list[str]
    channels: pd.DataFrame
    """The shapes, pixel sizes, numeric types and saturation of each channel as stored."""
    candidates: int
    """The number of candidates. It is 0 for a study that has no label."""
    seconds: dict[str, float]
    """A rough estimate for each stage of a run, with nothing cached."""
    notes: list[str]
    contact_sheet: Path | None
    acquisition: pd.DataFrame = field(default_factory=pd.DataFrame)
    """What varies in the acquisition: its values in each class, `p_value` and `follows_label`."""
    confounding: Status = "uniform"
    """Whether the acquisition is "uniform", "unrelated" to the label, will be "adjusted" for, or is
    "inseparable" from the label."""
    forecast: str = ""
    """What that means for a run, in words."""
    outcome: str = "no labels"
    """What is predicted, in words."""
    site: str = SITE
    """The header of the column that was named as the site."""

    @property
    def overview(self) -> list[tuple[str, str]]:
        stages = listed(f"{stage} {_duration(each)}" for stage, each in self.seconds.items())
        patches = f", in {self.rows:,} patches" if self.rows > self.samples else ""
        return [
            ("Subjects", f"{self.subjects:,}: {counts(self.classes) or self.outcome}"),
            ("Samples", f"{self.samples:,}{patches}"),
            ("Views", listed(self.views)),
            *([("Candidates", f"{self.candidates:,}")] if self.candidates else []),
            *([("Acquisition", self.forecast)] if self.forecast else []),
            ("Time", f"roughly {_duration(sum(self.seconds.values()))} ({stages})"),
        ]

    def __repr__(self) -> str:
        lines = [f"{name}: {text}" for name, text in self.overview]
        if len(self.channels):
            lines.append(self.channels.to_string())
        if len(self.acquisition):
            lines.append(in_words(self.acquisition, self.site).to_string())
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


def check_study(study: Study, out: Path | None, runner: Runner) -> Check:
    """Refuse a study with all of its problems, or describe it. `out` is for the contact sheet."""
    found = run_preflight(study, runner, None, "check")
    problems, cores = found.problems, min(runner.workers, Runner().workers) ** CORE_USE
    tables_and_files_fit, data = not problems, None
    first_use, extraction = time_extraction(found)
    if tables_and_files_fit:
        with collecting(problems):
            table = found.outline()
            checks = [_check_information(table, study.information)] if study.information else []
            if study.compares_nothing and not checks:
                checks.append(_check_repeats(table))
            if not study.compares_nothing:
                comparison, data = _check_comparison(table, study, cores)
                checks.append(comparison)
    refuse_all(problems)

    notes = [*table.attrs["notes"], *gap_notes(table.attrs["excluded"])]
    batches = find_batches(found.inputs, table)
    notes = note_batches_of_check(batches, table, data, study) + notes
    last = checks[-1]
    sheet = out if found.samples else None
    if sheet:
        write_sheet(sheet, found, table, batches, list(last.acquisition.index))
    if study.robustness:  # Each repeat is measured as its original is.
        repeated = sum(len(each.records) for each in found.inputs.repeats.supplied)
        perturbations = len(perturbations_of(study.robustness))
        extraction *= 1 + repeated / len(found.inputs.records) + perturbations
    seconds = {"extraction": first_use + extraction / cores} if found.samples else {}
    return replace(
        last,
        channels=describe(found.channels),
        seconds=seconds | {stage: t for each in checks for stage, t in each.seconds.items()},
        notes=notes + [note for each in checks for note in each.notes],
        contact_sheet=sheet,
    )


def _check_information(table: DataArray, settings: Information) -> Check:
    comparisons = comparisons_of(table, settings)
    rows = np.unique(np.concatenate([each.rows for each in comparisons]))
    views = (side for each in comparisons for side in each.sides)
    seconds = {"information": FIXED_SECONDS + seconds_of(comparisons, settings)}
    found = _check_unlabelled(table, rows, views, seconds)
    return replace(found, notes=unmeasured_notes(comparisons))


def _check_repeats(table: DataArray) -> Check:
    views, seconds = coordinate(table, "channel").tolist(), {"robustness": FIXED_SECONDS}
    return _check_unlabelled(table, np.arange(len(table)), views, seconds)


def _check_unlabelled(
    table: DataArray, rows: Integers, views: Iterable[str], seconds: dict[str, float]
) -> Check:
    """Describe some rows of a study that compares no models."""
    subjects = distinct_subjects(table, []).names[rows].tolist()
    return Check(
        subjects=len(set(subjects)),
        classes={},
        samples=len(set(zip(subjects, coordinate(table, "sample")[rows], strict=True))),
        rows=len(rows),
        views=list(dict.fromkeys(views)),
        channels=pd.DataFrame(),
        candidates=0,
        seconds=seconds,
        notes=[],
        contact_sheet=None,
    )


def _check_comparison(table: DataArray, study: Study, cores: float) -> tuple[Check, Dataset]:
    cohort, notes = study.cohort, list[str]()
    target = Target(cohort.positive, cohort.task, cohort.order)
    data, excluded, plan = plan_table(table, study.compare, target, notes)
    control = find_confounding(table, data, study.compare.ignore_acquisition, study.compare.seed)
    training = describe_confounding(control.training)
    test = describe_confounding(control.test) if control.test else None
    terms = Terms(site=cohort.site or SITE)
    found = Check(
        subjects=data.subjects,
        classes=data.class_counts,
        samples=int(data.sample[-1]) + 1,
        rows=data.rows,
        views=list(data.views),
        channels=pd.DataFrame(),
        candidates=plan.candidates,
        seconds={"comparison": FIXED_SECONDS + plan.seconds / cores},
        notes=notes + gap_notes(excluded),
        contact_sheet=None,
        acquisition=tabulate(training),
        confounding=training["status"],
        forecast=foretell(training, test, terms) if control.training.known else "",
        outcome=data.outcome.describe(data.outcome.count_events(data.holds)),
        site=terms.site,
    )
    return found, data


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
