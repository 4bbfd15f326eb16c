"""The rows of a feature table on which features may be tested against the label."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray

from fusion.cohort.manifest.classes import class_names, class_notes, missing_labels
from fusion.errors import InputError, listed
from fusion.evaluation.outcomes import read_labels, task_of
from fusion.features.screening.duplicates import distinct_subjects
from fusion.features.screening.screen_table import leaking_columns, refuse_only_leaks
from fusion.features.table.level_columns import with_level_columns
from fusion.features.table.schema import coordinate, units_of
from fusion.interfaces import Floats, Integers, Mask, Task
from fusion.spelling import one_spelling

LEVEL_MARK = " = "
FEWEST_IN_LEVEL = 5
"""With fewer subjects, the tests that rest on large samples find too much."""


@dataclass(frozen=True)
class LabelledRows:
    """Rows of a feature table, or means of such rows, with each feature once.

    Attributes
    ----------
    names, channels : ndarray of str
        The name and the channel of each feature.
    classes, sites : tuple of str
        The names that `label` and `site` number. A continuous target has no classes.
    values : ndarray of shape (rows, features)
        A missing value is NaN.
    label : ndarray of shape (rows,)
        The number of each row's class, or its continuous target.
    subject, sample, site : ndarray of int, of shape (rows,)
        The number of each row's subject, sample and site.
    source : ndarray of int, of shape (rows,)
        Each row's position in the feature table. For a mean, it is that of one of its rows.
    times : ndarray of shape (rows, 2), or None
        For a time to an event, the duration and the event. `label` is then the martingale residual.
    levels : frozenset of str
        The `names`, such as "sex = male", of the columns that are 1 for a level of a category and
        0 for its other levels. Two levels have one column, and a rare level has none.
    units : mapping of str to str
        The physical unit of each of the `names` that has one.
    """

    names: NDArray[np.str_]
    channels: NDArray[np.str_]
    classes: tuple[str, ...]
    sites: tuple[str, ...]
    values: Floats
    label: Floats
    subject: Integers
    sample: Integers
    site: Integers
    source: Integers
    times: Floats | None = None
    levels: frozenset[str] = frozenset()
    units: Mapping[str, str] = field(default_factory=dict)

    def take(self, rows: Integers | Mask) -> LabelledRows:
        """Return these rows alone."""
        each = ("values", "label", "subject", "sample", "site", "source")
        times = None if self.times is None else self.times[rows]
        return replace(self, times=times, **{name: getattr(self, name)[rows] for name in each})


def labelled_rows(
    table: DataArray,
    positive: str | None,
    task: Task | None,
    order: Sequence[str] | None = None,
    notes: list[str] | None = None,
    site_is_factor: bool = False,
) -> LabelledRows:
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
    label = outcome.label_numbers(truth)
    name = np.unique(coordinate(table, "sample")[source], return_inverse=True)[1]
    samples = np.column_stack([subject, name, label, site])
    table, levels = with_level_columns(table, [])
    names = coordinate(table, "name")
    names = np.where(levels == "", names, np.strings.add(np.strings.add(names, LEVEL_MARK), levels))
    training = ~coordinate(table, "external")[source]
    rare = _untested_levels(table, levels, source[training], subject[training], notes)
    once = np.sort(np.unique(names, return_index=True)[1])
    once = once[~rare[once]]
    if not len(once):
        raise InputError(f"No feature can be tested. {notes[-1]} Merge some levels.")
    values = np.asarray(table.values[np.ix_(source, once)], dtype=float)
    values[np.isinf(values)] = np.nan
    return LabelledRows(
        names=names[once],
        channels=coordinate(table, "channel")[once],
        classes=outcome.classes,
        sites=tuple(sites.tolist()),
        values=values,
        label=label,
        subject=subject,
        sample=np.unique(samples, axis=0, return_inverse=True)[1],
        site=site,
        source=source,
        times=truth if outcome.is_time_to_event else None,
        levels=frozenset(names[(levels != "") & ~rare].tolist()),
        units=units_of(table),
    ).take(training)


def _untested_levels(
    table: DataArray, levels: NDArray[np.str_], rows: Integers, subject: Integers, notes: list[str]
) -> Mask:
    """Return which columns are rare levels, or the first of two levels, which mirrors the other."""
    names, untested, rare = coordinate(table, "name"), np.zeros(len(levels), bool), []
    for name in dict.fromkeys(names[levels != ""].tolist()):
        own = np.flatnonzero(names == name)
        for at in own:
            values = table.values[rows, at]
            untested[at] = min(len(set(subject[values == n])) for n in (0, 1)) < FEWEST_IN_LEVEL
        if len(own) == 2:
            untested[own[0]], own = True, own[1:]
        rare += [f"{name}{LEVEL_MARK}{levels[at]}" for at in own if untested[at]]
    if rare:
        notes.append(
            f"A level is tested if {FEWEST_IN_LEVEL} subjects have it and as many do not. "
            f"Not tested: {listed(rare, 5)}."
        )
    return untested
