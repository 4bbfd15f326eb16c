"""Which features rise or fall from stage to stage."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from fusion.analysis.groups import correlation
from fusion.analysis.groups.choose_tests import LABEL, Tests, one_design, table_of_terms
from fusion.analysis.groups.subject_means import SubjectMeans, varies
from fusion.analysis.groups.test_result import TestResult

LEVEL = 0.05


def trend_tests(rows: SubjectMeans) -> Tests:
    """A row for each feature, with the smallest p first. Classes must be in their order.

    A feature is `monotonic` if it has a trend at the false-discovery rate `LEVEL`, and its mean
    moves the same way at every step.
    """
    everyone = rows.per_subject()
    means, within = one_design(everyone, everyone.label)
    with np.errstate(all="ignore"):
        if within:
            outcome = correlation.within_subjects(means.values, means.label, means.subject)
        else:
            outcome = _jonckheere(means)
    table = table_of_terms({(LABEL, ""): outcome}, means).drop(columns=["term", "pair"])
    sign = np.sign(table["effect_size"].to_numpy())
    steps = np.diff(table[[f"mean {name}" for name in means.classes]], axis=1)
    steady = (steps * sign[:, None] > 0).all(axis=1)
    table.insert(2, "direction", np.select([sign > 0, sign < 0], ["rises", "falls"], ""))
    table.insert(3, "monotonic", steady & (table["q"] < LEVEL))
    return Tests(table, means, within, len(set(everyone.subject)) - len(set(means.subject)))


def relative(means: SubjectMeans) -> SubjectMeans:
    """As shares of each feature's largest value, from 0 or else from a negative lowest value."""
    low = np.fmin.reduce(means.values, axis=0, initial=0)
    span = np.fmax.reduce(means.values, axis=0, initial=-np.inf) - low
    return replace(means, values=(means.values - low) / np.where(span > 0, span, 1))


def by_stage(means: SubjectMeans) -> pd.DataFrame:
    """Each feature's mean, with a column for each stage."""
    stages = pd.DataFrame(means.values, columns=means.names).groupby(means.label).mean()
    return stages.reindex(range(len(means.classes))).T.set_axis(list(means.classes), axis=1)


def _jonckheere(means: SubjectMeans) -> TestResult:
    """Its normal approximation, with ties, is that of Kendall's tau between feature and stage."""
    outcome = TestResult.blank(len(means.names))
    for at in np.argwhere(varies(means.values)):
        known = ~np.isnan(means.values[:, at[0]])
        stage, values = means.label[known], means.values[known, at[0]]
        if len(stage) > 2 and np.ptp(stage):
            tau, p = kendalltau(stage, values, method="asymptotic")
            outcome.fill(at, test="Jonckheere-Terpstra", subjects=len(stage), statistic=tau, p=p)
            outcome.fill(at, effect="Kendall's tau-b", effect_size=tau)
    return outcome
