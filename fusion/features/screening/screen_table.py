"""Leaves out the given columns that are no measurements, and would leak the label."""

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.cohort.manifest.classes import (
    FEW_CLASSES,
    MOST_NUMBERED_CLASSES,
    class_names,
    number_of,
)
from fusion.cohort.manifest.events import are_times, split_labels
from fusion.errors import InputError, listed
from fusion.features.screening.counters import FEWEST_ROWS, counters
from fusion.features.screening.label_copies import label_copies
from fusion.features.screening.level_copies import level_copies
from fusion.features.screening.time_copies import later_events, time_copies
from fusion.features.table.schema import DURATION, EVERY_SET, NAMED, coordinate, levels_of
from fusion.interfaces import Floats, Integers, Mask
from fusion.spelling import identifier_key

_CAUSES = (
    ("repeats the label", "repeat the label"),
    ("gives the outcome away", "give the outcome away"),
    ("counts the rows or the subjects", "count the rows or the subjects"),
    ("repeats the subjects' identifiers", "repeat the subjects' identifiers"),
    ("is headed as an identifier or a date", "are headed as identifiers or dates"),
)
_OF_TIMES = (
    "repeats the outcome or belongs to another endpoint",
    "repeat the outcome or belong to another endpoint",
)
BOOKKEEPING = "bookkeeping"
"""The table attribute that names a DataFrame's columns of identifiers and dates.

Files do not need it, since such columns are dropped when they are read.
"""


def screen_table(table: DataArray) -> DataArray:
    """Return the table without its `leaking_columns`, and with a note on each.

    Its attribute `left_out` lists the channel of each column that is gone. A table with no other
    column stays whole, so that its labels and settings can be checked before it is refused.
    """
    notes = list(table.attrs.get("notes", ()))
    leaks = leaking_columns(table, notes)
    if not leaks.any():
        return table
    if leaks.all():
        return table.assign_attrs(notes=list(dict.fromkeys(notes)))
    left_out = [*table.attrs.get("left_out", ()), *coordinate(table, "channel")[leaks].tolist()]
    return table[:, ~leaks].assign_attrs(notes=notes, left_out=left_out)


def refuse_only_leaks(table: DataArray) -> None:
    """Refuse a table that has nothing but `leaking_columns`."""
    notes: list[str] = []
    if leaking_columns(table[:, :1], []).all() and leaking_columns(table, notes).all():
        raise InputError(f"No feature is left. {' '.join(notes)} Add measured features.")


def leaking_columns(table: DataArray, notes: list[str]) -> Mask:
    """Return which columns give the label away, count the rows or repeat the subjects' names.

    Features that were extracted from images are never flagged, and the test set's rows are ignored.
    """
    leaks = np.zeros(table.shape[1], bool)
    given = coordinate(table, "feature_set") == EVERY_SET
    training = ~coordinate(table, "external") & ~coordinate(table, "augmented")
    if not (given.any() and training.any()):
        return leaks
    values = np.asarray(table.values, float)
    if not (given.all() and training.all()):
        values = values[np.ix_(training, given)]
    labels = coordinate(table, "label")[training].tolist()
    spelling, spellings = pd.factorize(coordinate(table, "subject")[training])
    subject, identifiers = pd.factorize(np.array(list(map(identifier_key, spellings.tolist()))))
    subject = subject[spelling]
    sample = pd.factorize(coordinate(table, "sample")[training])[0]
    names, channels = (coordinate(table, each)[given] for each in ("name", "channel"))
    pairs = zip(names.tolist(), channels.tolist(), strict=True)
    headers = [name.removeprefix(f"{view}_") for name, view in pairs]

    is_category = np.isin(names, list(levels_of(table)))
    is_named = np.isin(names, table.attrs.get(NAMED, ()))
    unasked = is_category & ~is_named
    amounts = np.where(is_category, np.nan, values) if is_category.any() else values
    # Scores such as 0, 1+ and 2+ are written like censored times, but there are few of them.
    is_timed = DURATION in table.attrs or (are_times(labels) and len(set(labels)) > FEW_CLASSES)
    outcomes = _times_as_labels(labels) if is_timed else [labels]
    telling = np.zeros(len(names), bool)
    for each in outcomes if unasked.any() else ():
        telling[unasked] |= level_copies(values[:, unasked], each, subject)
    if is_timed:
        telling |= later_events(values, split_labels(labels), subject, is_category) & ~is_named

    with np.errstate(invalid="ignore", over="ignore"):
        findings = (
            time_copies(values, split_labels(labels), subject, headers)
            if is_timed
            else label_copies(values, labels, subject),
            telling,
            _counters(amounts, labels, subject, sample, pd.factorize(channels)[0], headers),
            _identifiers(amounts, identifiers.tolist(), subject),
            np.isin(names, table.attrs.get(BOOKKEEPING, ())),
        )
    found = np.zeros(len(names), bool)
    causes = (_OF_TIMES, *_CAUSES[1:]) if is_timed else _CAUSES
    for columns, (singular, plural) in zip(findings, causes, strict=True):
        if titles := names[columns & ~found].tolist():
            cause = f"{singular}, and was" if len(titles) == 1 else f"{plural}, and were"
            notes.append(f"{listed(titles)} {cause} left out.")
        found |= columns
    leaks[given] = found
    return leaks


def _times_as_labels(labels: list[str]) -> list[list[str]]:
    """Return the durations and the events, each as the labels of a study."""
    return [list(map(str, column.tolist())) for column in split_labels(labels).T]


def _counters(
    values: Floats,
    labels: list[str],
    subject: Integers,
    sample: Integers,
    view: Integers,
    headers: list[str],
) -> Mask:
    """Return the columns that count the rows, the samples or the subjects."""
    label, classes = pd.factorize(np.array(class_names(labels)))
    if len(classes) > MOST_NUMBERED_CLASSES:
        label = 0 * label
    levels = (np.arange(len(values)), subject * len(values) + sample, subject)
    firsts = (np.sort(np.unique(level, return_index=True)[1]) for level in levels)
    distinct = {len(rows): rows for rows in firsts}.values()
    found = [counters(values, rows, label, view, headers) for rows in distinct]
    return np.asarray(np.any(found, axis=0))


def _identifiers(values: Floats, identifiers: list[str], subject: Integers) -> Mask:
    """Return the columns that equal each row's subject, where that is a number."""
    same = np.zeros(values.shape[1], bool)
    if len(identifiers) >= FEWEST_ROWS and number_of(identifiers[0]) is not None:
        numbers = np.array(list(map(number_of, identifiers)), float)[subject]
        columns = np.flatnonzero((values[:FEWEST_ROWS] == numbers[:FEWEST_ROWS, None]).any(axis=0))
        cells = values[:, columns]
        equal = cells == numbers[:, None]
        same[columns] = (equal | np.isnan(cells)).all(axis=0) & (equal.mean(axis=0) > 0.5)
    return same
