"""Finds the columns that repeat a duration or its event."""

import numpy as np

from fusion.features.screening.label_copies import label_copies
from fusion.interfaces import Floats, Integers, Mask

FEWEST_SHARED = 8
"""With fewer distinct values, such as whole years, a count could equal the duration by chance."""
SHARED = 0.25
"""A column is another endpoint if it equals the duration in this share of the rows."""


def time_copies(values: Floats, truth: Floats, subject: Integers) -> Mask:
    """Return which columns recode the durations or the events, or often equal the duration.

    The time to a relapse equals the time to death for everyone who had neither.
    """
    copies = np.zeros(values.shape[1], bool)
    for column in truth.T:
        copies |= label_copies(values, list(map(str, column.tolist())), subject)
    durations, equal = truth[:, 0], values == truth[:, :1]
    for column in np.flatnonzero(equal.mean(axis=0) >= SHARED):
        copies[column] |= len(set(durations[equal[:, column]])) >= FEWEST_SHARED
    return copies
