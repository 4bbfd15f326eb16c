"""A study, validated and described without running it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.analysis.confounding.acquisition import describe
from fusion.analysis.information.comparisons import comparisons_of, seconds_of
from fusion.cluster import runner_for
from fusion.cohort.manifest.classes import class_key
from fusion.errors import InputError, listed
from fusion.features.extraction.open_sample import picture
from fusion.features.extraction.sample_job import PendingSample
from fusion.features.screening.duplicates import distinct_subjects
from fusion.features.table.schema import coordinate
from fusion.pipeline.compare import Target, plan_table
from fusion.pipeline.input_files import input_files
from fusion.pipeline.preflight import (
    Preflight,
    as_study,
    collecting,
    named_columns,
    refuse_all,
    run_preflight,
)
from fusion.report.information.wording import unmeasured_notes
from fusion.report.wording import counts, gap_notes
from fusion.study import Information, Study
from fusion.tasks import Progress, Runner
from fusion.tasks.failures import blaming_plugins

TRIALS = 5
TRIAL_SECONDS = 5
"""No further sample is timed after this long."""
LONG_SECONDS = 20
"""A first sample that takes this long is not timed again to tell loading from measuring."""
FIXED_SECONDS = 2
"""For starting up and writing the report."""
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
    """0 for a study that only measures information."""
    seconds: dict[str, float]
    """A rough estimate for each stage of a run, with nothing cached."""
    notes: list[str]
    contact_sheet: Path | None

    @property
    def overview(self) -> list[tuple[str, str]]:
        stages = listed(f"{stage} {_duration(each)}" for stage, each in self.seconds.items())
        patches = f", in {self.rows:,} patches" * (self.rows > self.samples)
        target = "a continuous target" if self.candidates else "no labels"
        return [
            ("Subjects", f"{self.subjects:,}: {counts(self.classes) or target}"),
            ("Samples", f"{self.samples:,}{patches}"),
            ("Views", listed(self.views)),
            *[("Candidates", f"{self.candidates:,}")] * bool(self.candidates),
            ("Time", f"roughly {_duration(sum(self.seconds.values()))} ({stages})"),
        ]

    def __repr__(self) -> str:
        lines = [f"{name}: {text}" for name, text in self.overview]
        lines += [self.channels.to_string()] * bool(len(self.channels))
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])


@blaming_plugins()
def check(
    study: Study | str | Path,
    out: str | Path | None = None,
    *,
    force: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **cohort: Any,
) -> Check:
    """Validate a study or a manifest, and raise one `InputError` with all its problems.

    `out` is a PNG file for the contact sheet. With a manifest, the other keywords are those of
    `[cohort]`, and columns called "subject" and "label" need not be named.
    """
    from fusion.report.figures import contact_sheet

    if not isinstance(study, Study) and Path(study).suffix.lower() != ".toml":
        given = cohort.get("subject"), cohort.get("label")
        usual = named_columns(Path(study), cohort.get("subject_per_row", False), *given)
        study = Study.checked({"cohort": {"manifest": study, **usual, **cohort}})
    elif cohort:
        raise InputError(f"A study states its own cohort. Leave out: {listed(cohort)}.")
    study, runner = as_study(study), runner_for(jobs, progress, scheduler)
    if out is not None:
        contact_sheet.check_free(Path(out), force, input_files(study))

    found = run_preflight(study, runner, None, "check")
    problems, cores = found.problems, min(runner.workers, Runner().workers) ** CORE_USE
    tables_and_files_fit = not problems
    first_use, extraction = _time_extraction(found)
    if tables_and_files_fit:
        with collecting(problems):
            table = found.outline()
            checks = [_informing(table, study.information)] if study.information else []
            checks += [] if study.only_informs else [_comparing(table, study, cores)]
    refuse_all(problems)

    notes = [*table.attrs["notes"], *gap_notes(table.attrs["excluded"])]
    sheet = Path(out) if out is not None and found.samples else None
    if sheet:
        shown = _of_each_class(found.samples, contact_sheet.room_for(len(found.channels)))
        prepared = ((s.record, picture(found.job.recipe, s.record)) for s in shown)
        contact_sheet.write(sheet, prepared, len(found.samples))
    seconds = {"extraction": first_use + extraction / cores} if found.samples else {}
    return replace(
        checks[-1],
        channels=describe(found.channels),
        seconds=seconds | {stage: t for each in checks for stage, t in each.seconds.items()},
        notes=notes + [note for each in checks for note in each.notes],
        contact_sheet=sheet,
    )


def _informing(table: DataArray, settings: Information) -> Check:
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


def _comparing(table: DataArray, study: Study, cores: float) -> Check:
    cohort, notes = study.cohort, list[str]()
    target = Target(cohort.positive, cohort.task, cohort.order)
    data, excluded, plan = plan_table(table, study.compare, target, notes)
    return Check(
        subjects=data.subjects,
        classes=dict(zip(data.classes, data.holds.sum(axis=0).tolist(), strict=True)),
        samples=int(data.sample[-1]) + 1,
        rows=data.rows,
        views=list(data.views),
        channels=pd.DataFrame(),
        candidates=plan.candidates,
        seconds={"comparison": FIXED_SECONDS + plan.seconds / cores},
        notes=notes + gap_notes(excluded),
        contact_sheet=None,
    )


def _time_extraction(found: Preflight) -> tuple[float, float]:
    """Seconds for loading the extractors, and for the cohort. Refusals join the problems."""
    by_size = sorted(
        found.samples,
        key=lambda s: sum(np.prod(band.shape) for band in s.outline.facts.bands.values()),
    )
    trials = [part[len(part) // 2] for part in _parts(by_size, TRIALS)]
    trials = trials[len(trials) // 2 :] + trials[: len(trials) // 2]  # The median one first.
    seconds: list[float] = []
    for sample in trials[:1] + trials:
        start = time.perf_counter()
        if isinstance(answer := found.job.finish(sample), list):
            found.problems.extend(answer)
        seconds.append(time.perf_counter() - start)
        if seconds[0] > LONG_SECONDS:
            return 0.0, seconds[0] * len(by_size)
        if sum(seconds[1:]) > TRIAL_SECONDS:
            break
    if not seconds:
        return 0.0, 0.0
    return max(seconds[0] - seconds[1], 0), float(np.mean(seconds[1:])) * len(by_size)


def _parts(samples: Sequence[PendingSample], most: int) -> list[Sequence[PendingSample]]:
    count = min(most, len(samples))
    return [
        samples[n * len(samples) // count : (n + 1) * len(samples) // count] for n in range(count)
    ]


def _of_each_class(samples: Sequence[PendingSample], most: int) -> list[PendingSample]:
    """Spread over the manifest, in equal numbers for each label."""
    classes: dict[str, list[PendingSample]] = {}
    for sample in sorted(samples, key=lambda sample: class_key(sample.record.label)):
        classes.setdefault(class_key(sample.record.label), []).append(sample)
    share = most if len(samples) <= most else max(1, most // len(classes))
    picked = [part[0] for each in classes.values() for part in _parts(each, share)]
    return [part[0] for part in _parts(picked, most)]


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
