"""Averages the rows of a feature table into samples and subjects."""

from dataclasses import replace

import numpy as np

from fusion import Floats, Integers, LabelledRows
from fusion_plugins.analyses.groups.arrays import number_combinations, starts


def average_by(rows: LabelledRows, *keys: Integers | Floats) -> LabelledRows:
    """Average the rows that agree in all keys, ignoring gaps, and sort them by the keys."""
    group = number_combinations(*keys)
    order = np.argsort(group, kind="stable")
    first = starts(group[order])
    if len(first) == len(order):  # A table of cells has as many samples as rows.
        return rows.take(order)
    values = rows.values[order]
    with np.errstate(invalid="ignore"):
        sums = np.add.reduceat(np.nan_to_num(values), first)
        means = sums / np.add.reduceat(~np.isnan(values), first)
    # Equal values must keep their value exactly, or rounding would betray their number.
    means = np.clip(means, np.fmin.reduceat(values, first), np.fmax.reduceat(values, first))
    return replace(rows.take(order[first]), values=means)


def average_subjects(rows: LabelledRows, by_site: bool = False) -> LabelledRows:
    """Average patches into samples, and samples into a mean for each subject and label."""
    samples = average_by(rows, rows.sample)
    return average_by(samples, samples.subject, samples.label, samples.site * by_site)
