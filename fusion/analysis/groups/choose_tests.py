"""Picks the tests that fit how labels and subjects lie, and makes their table."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from fusion.analysis.groups import correlation, two_classes
from fusion.analysis.groups.anova import Factor, Terms, anova
from fusion.analysis.groups.subject_means import SubjectMeans, numbered
from fusion.analysis.groups.test_result import TestResult
from fusion.interfaces import Floats, Integers

LABEL = "label"


@dataclass(frozen=True)
class Tests:
    table: pd.DataFrame
    """Term by term, the label's first, with the smallest p first in each."""
    means: SubjectMeans
    """What was tested."""
    within: bool
    """Whether labels were compared within subjects."""
    left_out: int
    """Subjects that do not fit the design."""


def run_tests(rows: SubjectMeans, factor: str | None = None) -> Tests:
    """With a `factor`, that is the name of what `rows` hold as their site."""
    everyone = rows.per_subject(by_site=factor is not None)
    means, within = one_design(everyone, everyone.label)
    repeated = False
    if factor:
        means, repeated = one_design(means, means.site)
    # A power of two changes no tie, and keeps squares from overflowing.
    exponent = np.frexp(np.fmax.reduce(abs(means.values), axis=0, initial=0))[1]
    scaled = replace(means, values=np.ldexp(means.values, -exponent))
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*shapiro.*N > 5000")
        terms = _two_way(scaled, factor, within, repeated) if factor else _one_way(scaled, within)
    left_out = len(set(everyone.subject)) - len(set(means.subject))
    return Tests(table_of_terms(terms, means), means, within, left_out)


def one_design(means: SubjectMeans, level: Integers | Floats) -> tuple[SubjectMeans, bool]:
    """The subjects in which `level` varies, or else those in which it does not: the majority."""
    first = np.unique(numbered(means.subject, level), return_index=True)[1]
    levels = np.bincount(means.subject[first])
    within = bool(np.count_nonzero(levels > 1) >= np.count_nonzero(levels == 1))
    return means.take((levels > 1)[means.subject] == within), within


def _one_way(means: SubjectMeans, within: bool) -> Terms:
    values, label = means.values, means.label
    if len(means.classes) > 2:
        factor = Factor(LABEL, means.classes, label.astype(int))
        return anova(values, [factor], means.subject if within else None)
    if not means.classes and within:
        outcome = correlation.within_subjects(values, label, means.subject)
    elif not means.classes:
        outcome = correlation.between_subjects(values, label)
    elif within:
        outcome = two_classes.paired(values[label == 1] - values[label == 0])
    else:
        outcome = two_classes.independent(values[label == 0], values[label == 1])
    return {(LABEL, ""): outcome}


def _two_way(means: SubjectMeans, name: str, *within: bool) -> Terms:
    factors = [Factor(LABEL, means.classes, means.label.astype(int))]
    factors.append(Factor(name, means.sites, means.site))
    if not any(within):
        return anova(means.values, factors)
    terms = {} if all(within) else anova(means.values, factors, means.subject)
    # A factor's error lies between the subjects' means over the levels of the other, if that
    # repeats. A mean that lacks one of those levels would carry the other factor's effect.
    for factor, other, blocked, averaged in zip(
        factors, factors[::-1], within, within[::-1], strict=True
    ):
        if averaged:
            first = np.unique(cell := numbered(means.subject, factor.level), return_index=True)[1]
            grid = np.full((len(first), len(set(other.level)), len(means.names)), np.nan)
            grid[cell, numbered(other.level)] = means.values
            alone = replace(factor, level=factor.level[first])
            terms |= anova(grid.mean(axis=1), [alone], means.subject[first] if blocked else None)
    return terms


def table_of_terms(terms: Terms, means: SubjectMeans) -> pd.DataFrame:
    by_class = {
        f"mean {name}": pd.DataFrame(means.values[means.label == number]).mean().to_numpy()
        for number, name in enumerate(means.classes)
    }
    about = {"feature": means.names, "channel": means.channels}
    parts = [
        pd.DataFrame(
            {**about, "term": term, "pair": pair, **_with_q(outcome).columns, **by_class}
        ).sort_values("p", kind="stable")
        for (term, pair), outcome in sorted(terms.items(), key=lambda each: bool(each[0][1]))
    ]
    return pd.concat(parts, ignore_index=True).astype({"test": str, "effect": str})


def _with_q(outcome: TestResult) -> TestResult:
    p = outcome.columns["p"]
    if (tested := ~np.isnan(p)).any():
        outcome.fill(tested, q=false_discovery_control(p[tested]))
    return outcome
