"""Finds the columns that repeat a duration or its event, or that hold another endpoint."""

from collections.abc import Sequence

import numpy as np

from fusion.features.screening.follow_up import events_of
from fusion.features.screening.label_copies import label_copies
from fusion.hazards import cumulative_hazard, reverse
from fusion.interfaces import Floats, Integers, Mask

FEWEST_SHARED = 8
"""With fewer distinct values, such as whole years, a count could equal the duration by chance."""
SHARED = 0.25
"""A column is another endpoint if it equals the duration in this share of the rows."""
DAYS_IN = np.array([1, 7, 30.44, 365.25])
"""The days in a day, a week, a month and a year."""
TOLERANCE = 0.02
"""Times in two units agree to within this share. It allows for rounding, and months of 30 days."""
PROBE_ROWS = 200
UNLIKELY = 1e-3
"""The chance that any of a table's baseline columns is taken for a later event."""


def time_copies(values: Floats, truth: Floats, subject: Integers, headers: Sequence[str]) -> Mask:
    """Return which columns recode the durations or the events, or belong to another endpoint.

    The time to a relapse equals the time to death for everyone who had neither. The event that is
    headed like such a time goes with it.
    """
    copies = np.zeros(values.shape[1], bool)
    for column in truth.T:
        copies |= label_copies(values, list(map(str, column.tolist())), subject)
    durations, equal = truth[:, 0], values == truth[:, :1]
    for column in np.flatnonzero(equal.mean(axis=0) >= SHARED):
        copies[column] |= len(set(durations[equal[:, column]])) >= FEWEST_SHARED
    copies |= _in_another_unit(values, durations)
    events = events_of((headers[at] for at in np.flatnonzero(copies).tolist()), headers)
    return np.asarray(copies | np.isin(headers, list(events)))


def later_events(values: Floats, truth: Floats, subject: Integers, is_category: Mask) -> Mask:
    """Return which categories and two-valued columns have a level that implies the event.

    Death implies the end of disease-free survival, and so does a relapse at any one site. However
    high a baseline risk, some who have it are censored before their event comes. The chance that
    none is, is at most exp(-H), where H is the sum of their cumulative hazards of censoring.
    """
    found, rows = np.zeros(values.shape[1], bool), np.unique(subject, return_index=True)[1]
    rows = rows[~np.isnan(truth[rows, 0])]
    if not len(rows):
        return found
    values, truth = values[rows], truth[rows]
    hazards = cumulative_hazard(np.zeros(len(rows)), reverse(truth), np.nextafter(truth[:, 0], -1))
    is_end = (values == np.fmin.reduce(values)) | (values == np.fmax.reduce(values))
    columns = np.flatnonzero(is_category | (is_end | np.isnan(values)).all(axis=0))
    for column in columns:
        known = ~np.isnan(values[:, column])
        level = np.unique(values[known, column], return_inverse=True)[1]
        uncensored = np.bincount(level, 1 - truth[known, 1]) == 0
        most = np.bincount(level, hazards[known])[uncensored].max(initial=0)
        found[column] = len(uncensored) > 1 and most > np.log(len(columns) / UNLIKELY)
    return found


def _in_another_unit(values: Floats, durations: Floats) -> Mask:
    """Return which columns often equal the duration once their unit is converted."""
    found, rows = np.zeros(values.shape[1], bool), np.flatnonzero(durations > 0)
    if len(rows) < FEWEST_SHARED:
        return found
    rows = rows[:: -(-len(rows) // PROBE_ROWS)]
    durations = durations[rows]
    ratios = values[rows] / durations[:, None]
    for factor in set(np.divide.outer(DAYS_IN, DAYS_IN).flat) - {1}:
        agree = (ratios > factor * (1 - TOLERANCE)) & (ratios < factor * (1 + TOLERANCE))
        for column in np.flatnonzero(agree.mean(axis=0) >= SHARED):
            # A feature that hardly varies would agree with all who were followed for a fixed time.
            steps = np.log(durations[agree[:, column]]) // (4 * TOLERANCE)
            found[column] |= len(set(steps)) >= FEWEST_SHARED
    return found
