"""A feature table, reduced to what is independent: a mean for each subject and label."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.cohort.manifest.classes import class_names, class_notes, missing_labels
from fusion.errors import InputError
from fusion.evaluation.data.dataset import starts
from fusion.evaluation.outcomes import class_numbers, read_labels, task_of
from fusion.features.screening.duplicates import distinct_subjects
from fusion.features.screening.screen_table import leaking_columns, refuse_only_leaks
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats, Integers, Mask, Task
from fusion.spelling import one_spelling

_ROUNDING = 1e-12


@dataclass(frozen=True)
class SubjectMeans:
    """Rows of a feature table or means of them, with each feature once."""

    names: NDArray[np.str_]
    channels: NDArray[np.str_]
    classes: tuple[str, ...]
    """Empty for a continuous target."""
    sites: tuple[str, ...]
    # One value for each row:
    values: Floats
    label: Floats
    """The class's number, or the continuous target."""
    subject: Integers
    sample: Integers
    site: Integers
    source: Integers
    """The row of the table; for a mean, one of its rows."""

    def take(self, rows: Integers | Mask) -> SubjectMeans:
        each = ("values", "label", "subject", "sample", "site", "source")
        return replace(self, **{name: getattr(self, name)[rows] for name in each})

    def mean_by(self, *keys: Integers | Floats) -> SubjectMeans:
        """Sorted by the keys. Missing values are passed over."""
        group = numbered(*keys)
        order = np.argsort(group, kind="stable")
        values, first = self.values[order], starts(group[order])
        with np.errstate(invalid="ignore"):
            sums = np.add.reduceat(np.nan_to_num(values), first)
            means = sums / np.add.reduceat(~np.isnan(values), first)
        # Equal values must keep their value exactly, or rounding would betray their number.
        means = np.clip(means, np.fmin.reduceat(values, first), np.fmax.reduceat(values, first))
        return replace(self.take(order[first]), values=means)

    def per_subject(self, by_site: bool = False) -> SubjectMeans:
        """Patches average into samples, and samples into each subject's mean for a label."""
        samples = self.mean_by(self.sample)
        return samples.mean_by(samples.subject, samples.label, samples.site * by_site)


def rows_of(
    table: DataArray,
    positive: str | None,
    task: Task | None,
    order: Sequence[str] | None = None,
    notes: list[str] | None = None,
    site_is_factor: bool = False,
) -> SubjectMeans:
    """Return the labelled rows, without augmented ones, copies and an external test set.

    With `site_is_factor`, the sites are the levels of a second factor, and are read as classes.
    """
    notes = [] if notes is None else notes
    if (leaks := leaking_columns(table, notes)).any():
        refuse_only_leaks(table)
        table = table[:, ~leaks]
    texts = coordinate(table, "label")
    usable = ~np.isin(texts, list(missing_labels(texts.tolist())))
    usable &= ~coordinate(table, "augmented") & np.isfinite(table.values).any(axis=1)
    source = np.flatnonzero(usable)
    if not len(source):
        raise InputError("No row has both a label and a feature value. Check the label and masks.")
    subjects, kept = distinct_subjects(table if usable.all() else table[source], notes)
    source, subject = source[kept], np.unique(subjects[kept], return_inverse=True)[1]
    levels = coordinate(table, "site")[source].tolist()
    sites, site = np.unique(
        class_names(levels) if site_is_factor else one_spelling(levels), return_inverse=True
    )
    outcome, truth = read_labels(
        texts[source].tolist(), subject.tolist(), positive, task_of(table, task), order
    )
    notes += class_notes(outcome.classes)
    label = class_numbers(truth).astype(float) if outcome.classes else truth[:, 0]
    name = np.unique(coordinate(table, "sample")[source], return_inverse=True)[1]
    once = np.sort(np.unique(coordinate(table, "name"), return_index=True)[1])
    values = np.asarray(table.values[np.ix_(source, once)], dtype=float)
    values[np.isinf(values)] = np.nan
    return SubjectMeans(
        names=coordinate(table, "name")[once],
        channels=coordinate(table, "channel")[once],
        classes=outcome.classes,
        sites=tuple(sites.tolist()),
        values=values,
        label=label,
        subject=subject,
        sample=numbered(subject, name, label, site),
        site=site,
        source=source,
    ).take(~coordinate(table, "external")[source])


def numbered(*keys: Integers | Floats) -> Integers:
    """A number from 0 for each combination of the keys, in their order."""
    return np.unique(np.stack(keys, axis=1), axis=0, return_inverse=True)[1]


def varies(values: Floats) -> Mask:
    """For each column, whether its known values differ by more than rounding."""
    low, high = (each.reduce(values, axis=0, initial=np.nan) for each in (np.fmin, np.fmax))
    return np.asarray(high - low > _ROUNDING * np.fmax(abs(low), abs(high)))


def z_scores(values: Floats) -> Floats:
    """By column. A constant one is NaN."""
    scores, usable = np.full(values.shape, np.nan), varies(values)
    kept = values[:, usable] / np.nanmax(abs(values[:, usable]), axis=0)
    scores[:, usable] = (kept - np.nanmean(kept, axis=0)) / np.nanstd(kept, axis=0, ddof=1)
    return scores
