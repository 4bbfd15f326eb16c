"""Validates a study and describes it, without running it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Never

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.analysis.confounding.acquisition import describe
from fusion.analysis.confounding.acquisition_summary import describe_confounding
from fusion.analysis.confounding.batches import find_batches
from fusion.analysis.confounding.control import Status, find_confounding
from fusion.analysis.information.comparisons import comparisons_of, seconds_of
from fusion.cluster import runner_for
from fusion.errors import InputError, listed
from fusion.evaluation.data.dataset import Dataset
from fusion.features.extraction.sample_job import PendingSample
from fusion.features.screening.duplicates import distinct_subjects
from fusion.features.table.schema import coordinate
from fusion.interfaces import Task
from fusion.pipeline.batches import note_batches_of_check
from fusion.pipeline.check_sheet import spread, write_sheet
from fusion.pipeline.compare import Target, plan_table
from fusion.pipeline.input_files import as_paths, input_files
from fusion.pipeline.preflight import (
    Preflight,
    as_study,
    collecting,
    named_columns,
    refuse_all,
    run_preflight,
)
from fusion.pipeline.repeats.measure import perturbations_of
from fusion.report.check import foretell, in_words, tabulate
from fusion.report.figures import contact_sheet
from fusion.report.information.wording import unmeasured_notes
from fusion.report.wording import counts, gap_notes
from fusion.study import Cohort, Compare, Information, Study
from fusion.tasks import Progress, Runner
from fusion.tasks.failures import blaming_plugins

TRIALS = 5
TRIAL_SECONDS = 5
"""No further sample is timed after this long."""
LONG_SECONDS, MANY_PIXELS = 20, 10_000_000
"""A first sample that is this slow and large is not timed again to tell loading from measuring.

A small one is, since its time may have gone into compiling code or loading a network.
"""
FIXED_SECONDS = 2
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
            lines.append(in_words(self.acquisition).to_string())
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


@blaming_plugins()
def check(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    tables: str | Path | Sequence[str | Path] | None = None,
    label: str | None = None,
    duration: str | None = None,
    event: str | None = None,
    event_values: str | float | Sequence[str | float] | None = None,
    positive: str | float | None = None,
    versus_rest: str | Sequence[str | float] | None = None,
    blank_means: str | None = None,
    order: Sequence[str | float] | None = None,
    task: Task | None = None,
    subject: str | None = None,
    subject_per_row: bool | None = None,
    sample: str | None = None,
    site: str | None = None,
    covariates: str | Sequence[str] | None = None,
    categories: str | Sequence[str] | None = None,
    test: str | Path | None = None,
    test_where: Mapping[str, str | float] | None = None,
    decimal: str | None = None,
    images: str | Sequence[str] | None = None,
    axes: str | None = None,
    scene: str | int | None = None,
    time: int | None = None,
    level: int | None = None,
    stored_units: bool | None = None,
    mask_label: int | str | None = None,
    rim: float | None = None,
    lesions: str | None = None,
    lesion_size: str | None = None,
    visit: str | None = None,
    visits: Sequence[str | float] | None = None,
    change: str | None = None,
    spacing: float | Sequence[float] | None = None,
    unit: str | None = None,
    length_unit: str | None = None,
    pixel_images: str | Sequence[str] | None = None,
    colour_images: str | Sequence[str] | None = None,
    channels_in_order: str | Sequence[str] | None = None,
    planes: Mapping[str, str] | None = None,
    resample: bool | float | Sequence[float] | Mapping[str, float | Sequence[float]] | None = None,
    conventions: int | None = None,
    ignore_acquisition: str | Sequence[str] | None = None,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **unknown: Never,
) -> Check:
    """Validate a study or a manifest, and estimate how long it will take to run.

    The keywords from `tables` to `conventions` are the keys of `[cohort]` in a study file. They and
    `ignore_acquisition` go with a manifest only, since a study states its own.

    Parameters
    ----------
    study : Study, str or Path
        A study, the path of its file, or the path of a manifest.
    out : str or Path, optional
        A PNG file for plots of the acquisition, and a contact sheet of the prepared images.
    tables : path or list of paths, optional
        Further sheets, such as a clinical workbook, which are joined by subject.
    label, subject : str, optional
        The column to predict, and the column that tells whose sample each row is. Columns that are
        called "label" and "subject" need not be named.
    subject_per_row : bool, optional
        Instead of `subject`, states that every row is a different subject.
    duration, event : str, optional
        Instead of `label`, the columns with a time to an event, and with whether it happened.
    event_values, positive, order, task : optional
        How to read the labels, as for `compare`.
    versus_rest : str or list, optional
        The values of the label that form the positive class, against all others.
    blank_means : {"none", "unknown"}, optional
        With `versus_rest`, whether a dash or an empty label is one of the others, or is left out.
    sample, site : str, optional
        The columns that name each row's sample and its site or batch.
    covariates : str or list of str, optional
        Columns, such as age, that the score is checked against.
    categories : str or list of str, optional
        Columns of views that are categories although they hold numbers.
    test : str or Path, optional
        The manifest of an external test set.
    test_where : mapping, optional
        Instead of `test`, the columns and values that mark the test rows.
    decimal : {".", ","}, optional
        The tables' decimal mark, where it is ambiguous.
    images : str or list of str, optional
        The image columns to use. By default, all of them.
    axes, scene, time, level, stored_units, spacing, unit : optional
        How to read each image, as for `read_image`.
    mask_label : int or str, optional
        The mask value that is the region, the name of a drawn structure, or "all".
    rim : float, optional
        The width in millimetres of a rim around each mask, which becomes a view.
    lesions, lesion_size : str, optional
        How to pool a subject's lesions, and the column with their sizes in a table of features.
    visit, visits, change : optional
        The column of time points, the earlier and the later one, and how their change is taken.
    length_unit : {"µm", "mm", "pixel"}, optional
        The unit of every length in features and settings. By default, that of most files.
    pixel_images, colour_images : str or list of str, optional
        The image columns that are measured in pixels, and those that are read in three colours.
    channels_in_order : str or list of str, optional
        The image columns whose unnamed channels are matched by position, without a check.
    planes : mapping, optional
        The plane, such as "sagittal", in which each column's volumes are sliced.
    resample : bool, float, list of float or mapping, optional
        The pixel size that images are resampled to, or one for each column, or False for none.
    conventions : int, optional
        The edition of the rules by which files become images. By default, the newest.
    ignore_acquisition : str or list of str, optional
        Differences in acquisition that are really biology, as for `compare`.
    force : bool
        Whether to replace an earlier output.
    jobs : int, optional
        The number of cores to use. By default, all of them.
    scheduler : str, optional
        The address of a Dask scheduler whose workers take the tasks.
    progress : callable, optional
        Called with the name of a stage, the steps done and their total.
    **unknown
        Any other keyword is refused, with the nearest valid name.

    Returns
    -------
    Check
        The counts of `subjects`, `classes`, `samples`, `rows` and `candidates`, the `views`, a
        table of the `channels`, the estimated `seconds` of each stage, and `notes`. `acquisition`
        is a table of what varies in the acquisition, and `confounding` says whether it follows the
        label.

    Raises
    ------
    InputError
        It lists all the problems that were found.
    """
    cohort = Cohort.given_in(locals()) | unknown
    compare = Compare.given_in({"ignore_acquisition": ignore_acquisition})

    if not isinstance(study, Study) and Path(study).suffix.lower() != ".toml":
        usual = named_columns(
            Path(study), bool(subject_per_row), subject, label, duration, tables=as_paths(tables)
        )
        if label or duration or event:
            usual = {role: name for role, name in usual.items() if role == "subject"}
        sections = {"cohort": {"manifest": study, **usual, **cohort}}
        study = Study.checked(sections | ({"compare": compare} if compare else {}))
    elif cohort:
        raise InputError(f"A study states its own cohort. Leave out: {listed(cohort)}.")
    elif compare:
        raise InputError("A study states its own `ignore_acquisition`. Set it under [compare].")
    study, runner = as_study(study), runner_for(jobs, progress, scheduler)
    if out is not None:
        contact_sheet.check_free(Path(out), force, input_files(study))

    found = run_preflight(study, runner, None, "check")
    problems, cores = found.problems, min(runner.workers, Runner().workers) ** CORE_USE
    tables_and_files_fit, data = not problems, None
    first_use, extraction = _time_extraction(found)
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
    sheet = Path(out) if out is not None and found.samples else None
    if sheet:
        write_sheet(sheet, found, table, batches, list(last.acquisition.index))
    if study.robustness:  # Each repeat is measured as its original is.
        again = sum(len(each.records) for each in found.inputs.repeats.supplied) / len(
            found.inputs.records
        )
        extraction *= 1 + again + len(perturbations_of(study.robustness))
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
    subjects = distinct_subjects(table, []).names[rows].tolist()
    return Check(
        subjects=len(set(subjects)),
        classes={},
        samples=len(set(zip(subjects, coordinate(table, "sample")[rows], strict=True))),
        rows=len(rows),
        views=list(dict.fromkeys(side for each in comparisons for side in each.sides)),
        channels=pd.DataFrame(),
        candidates=0,
        seconds={"information": FIXED_SECONDS + seconds_of(comparisons, settings)},
        notes=unmeasured_notes(comparisons),
        contact_sheet=None,
    )


def _check_repeats(table: DataArray) -> Check:
    subjects = distinct_subjects(table, []).names.tolist()
    return Check(
        subjects=len(set(subjects)),
        classes={},
        samples=len(set(zip(subjects, coordinate(table, "sample"), strict=True))),
        rows=len(table),
        views=list(dict.fromkeys(coordinate(table, "channel").tolist())),
        channels=pd.DataFrame(),
        candidates=0,
        seconds={"robustness": FIXED_SECONDS},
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
        forecast=foretell(training, test) if control.training.known else "",
        outcome=data.outcome.describe(data.outcome.count_events(data.holds)),
    )
    return found, data


def _time_extraction(found: Preflight) -> tuple[float, float]:
    """Estimate the seconds for loading the extractors, and for measuring the whole cohort.

    A few samples are measured to find out. If one is refused, that joins `found.problems`.
    """

    def pixels(sample: PendingSample) -> int:
        return sum(int(np.prod(band.shape)) for band in sample.outline.facts.bands.values())

    by_size = sorted(found.samples, key=pixels)
    trials = spread(by_size, TRIALS)
    trials = trials[len(trials) // 2 :] + trials[: len(trials) // 2]  # The median one first.
    seconds: list[float] = []
    for sample in trials[:1] + trials:
        start = time.perf_counter()
        if isinstance(answer := found.job.finish(sample), list):
            found.problems.extend(answer)
        seconds.append(time.perf_counter() - start)
        if seconds[0] > LONG_SECONDS and pixels(trials[0]) > MANY_PIXELS:
            return 0.0, seconds[0] * len(by_size)
        if sum(seconds[1:]) > TRIAL_SECONDS:
            break
    if not seconds:
        return 0.0, 0.0
    return max(seconds[0] - seconds[1], 0), float(np.mean(seconds[1:])) * len(by_size)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
