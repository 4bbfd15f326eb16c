"""Which features rise or fall from stage to stage."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from fusion import LabelledRows
from fusion_plugins.analyses.groups import correlation
from fusion_plugins.analyses.groups.arrays import varies
from fusion_plugins.analyses.groups.choose_tests import (
    LABEL,
    Tests,
    keep_commoner_design,
    table_of_terms,
)
from fusion_plugins.analyses.groups.means import average_subjects
from fusion_plugins.analyses.groups.test_result import TestResult

LEVEL = 0.05


def trend_tests(rows: LabelledRows) -> Tests:
    """Test each feature for a trend over the classes, which must be in their order.

    A feature is `monotonic` if it has a trend at the false-discovery rate `LEVEL`, and its mean
    moves the same way at every step.
    """
    everyone = average_subjects(rows)
    means, within = keep_commoner_design(everyone, everyone.label)
    with np.errstate(all="ignore"):
        if within:
            result = correlation.within_subjects(means.values, means.label, means.subject)
        else:
            result = _jonckheere(means)
    table = table_of_terms({(LABEL, ""): result}, means).drop(columns=["term", "pair"])
    sign = np.sign(table["effect_size"].to_numpy())
    steps = np.diff(table[[f"mean {name}" for name in means.classes]], axis=1)
    steady = (steps * sign[:, None] > 0).all(axis=1)
    table.insert(2, "direction", np.select([sign > 0, sign < 0], ["rises", "falls"], ""))
    table.insert(3, "monotonic", steady & (table["q"] < LEVEL))
    return Tests(table, means, within, len(set(everyone.subject)) - len(set(means.subject)))


def scale_to_largest(means: LabelledRows) -> LabelledRows:
    """Scale each feature to end at 1. The scale starts at 0, or at a negative minimum."""
    low = np.fmin.reduce(means.values, axis=0, initial=0)
    span = np.fmax.reduce(means.values, axis=0, initial=-np.inf) - low
    return replace(means, values=(means.values - low) / np.where(span > 0, span, 1))


def by_stage(means: LabelledRows) -> pd.DataFrame:
    """Return each feature's mean, with a column for each stage."""
    stages = pd.DataFrame(means.values, columns=means.names).groupby(means.label).mean()
    return stages.reindex(range(len(means.classes))).T.set_axis(list(means.classes), axis=1)


def _jonckheere(means: LabelledRows) -> TestResult:
    """Run the Jonckheere-Terpstra test, whose normal approximation is that of Kendall's tau."""
    result = TestResult.blank(len(means.names))
    for at in np.argwhere(varies(means.values)):
        known = ~np.isnan(means.values[:, at[0]])
        stage, values = means.label[known], means.values[known, at[0]]
        if len(stage) > 2 and np.ptp(stage):
            tau, p = kendalltau(stage, values, method="asymptotic")
            result.fill(at, test="Jonckheere-Terpstra", subjects=len(stage), statistic=tau, p=p)
            result.fill(at, effect="Kendall's tau-b", effect_size=tau)
    return result
