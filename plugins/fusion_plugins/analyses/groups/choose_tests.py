"""Chooses the tests that suit the cohort's design, and gathers their results in a table."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from fusion import Floats, Integers, LabelledRows
from fusion_plugins.analyses.groups import correlation, two_classes
from fusion_plugins.analyses.groups.anova import Factor, Terms, anova
from fusion_plugins.analyses.groups.arrays import number_combinations
from fusion_plugins.analyses.groups.log_rank import log_rank
from fusion_plugins.analyses.groups.means import average_subjects
from fusion_plugins.analyses.groups.test_result import TestResult

LABEL = "label"


@dataclass(frozen=True)
class Tests:
    table: pd.DataFrame
    """The results, sorted by term and then by p. The label is the first term."""
    means: LabelledRows
    """The means that were tested."""
    within: bool
    """Whether labels were compared within subjects."""
    left_out: int
    """The number of subjects that do not fit the design."""


def run_tests(rows: LabelledRows, factor: str | None = None) -> Tests:
    """Test each feature against the label. A `factor` names `rows.site` as a second factor."""
    everyone = average_subjects(rows, by_site=factor is not None)
    means, within = keep_commoner_design(everyone, everyone.label)
    repeated = False
    if factor:
        means, repeated = keep_commoner_design(means, means.site)
    # A power of two changes no tie, and keeps squares from overflowing.
    exponent = np.frexp(np.fmax.reduce(abs(means.values), axis=0, initial=0))[1]
    exponent[np.isin(means.names, [*means.levels])] = 0
    scaled = replace(means, values=np.ldexp(means.values, -exponent))
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*shapiro.*N > 5000")
        terms = _two_way(scaled, factor, within, repeated) if factor else _one_way(scaled, within)
    left_out = len(set(everyone.subject)) - len(set(means.subject))
    return Tests(table_of_terms(terms, means), means, within, left_out)


def select_label_tests(tests: Tests) -> pd.DataFrame:
    """Return the tests of the label alone: a row for each feature, with the smallest p first."""
    return tests.table[(tests.table["term"] == LABEL) & (tests.table["pair"] == "")]


def keep_commoner_design(
    means: LabelledRows, level: Integers | Floats
) -> tuple[LabelledRows, bool]:
    """Keep the subjects in which `level` varies or those in which it does not: the larger set.

    Also return whether it varies within the subjects that were kept.
    """
    first = np.unique(number_combinations(means.subject, level), return_index=True)[1]
    levels = np.bincount(means.subject[first])
    within = bool(np.count_nonzero(levels > 1) >= np.count_nonzero(levels == 1))
    return means.take((levels > 1)[means.subject] == within), within


def _one_way(means: LabelledRows, within: bool) -> Terms:
    values, label = means.values, means.label
    if len(means.classes) > 2:
        factor = Factor(LABEL, means.classes, label.astype(int))
        return anova(values, [factor], means.subject if within else None)
    if means.times is not None:
        result = log_rank(values, means.times)
    elif not means.classes and within:
        result = correlation.within_subjects(values, label, means.subject)
    elif not means.classes:
        result = correlation.between_subjects(values, label)
    elif within:
        result = two_classes.compare_paired(values[label == 1] - values[label == 0])
    else:
        result = two_classes.compare_independent(values[label == 0], values[label == 1])
        two_classes.compare_shares(values, label, np.isin(means.names, [*means.levels]), result)
    return {(LABEL, ""): result}


def _two_way(means: LabelledRows, name: str, *within: bool) -> Terms:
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
            first = np.unique(
                cell := number_combinations(means.subject, factor.level), return_index=True
            )[1]
            grid = np.full((len(first), len(set(other.level)), len(means.names)), np.nan)
            grid[cell, number_combinations(other.level)] = means.values
            alone = replace(factor, level=factor.level[first])
            terms |= anova(grid.mean(axis=1), [alone], means.subject[first] if blocked else None)
    return terms


def table_of_terms(terms: Terms, means: LabelledRows) -> pd.DataFrame:
    by_class = {
        f"mean {name}": pd.DataFrame(means.values[means.label == number]).mean().to_numpy()
        for number, name in enumerate(means.classes)
    }
    about = {"feature": means.names, "channel": means.channels}
    units = {"unit": [means.units.get(name, "") for name in means.names]} if means.units else {}
    parts = [
        pd.DataFrame(
            {**about, "term": term, "pair": pair, **_with_q(result).columns, **by_class, **units}
        ).sort_values("p", kind="stable")
        for (term, pair), result in sorted(terms.items(), key=lambda each: bool(each[0][1]))
    ]
    return pd.concat(parts, ignore_index=True).astype({"test": str, "effect": str})


def _with_q(result: TestResult) -> TestResult:
    p = result.columns["p"]
    if (tested := ~np.isnan(p)).any():
        result.fill(tested, q=false_discovery_control(p[tested]))
    return result
