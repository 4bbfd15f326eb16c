"""Tests of two classes, chosen for each feature by normality and then by equal variance."""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from fusion import Floats, Integers, Mask
from fusion_plugins.analyses.groups.arrays import number_combinations, varies
from fusion_plugins.analyses.groups.test_result import TestResult

LEVEL = 0.05
"""Of the tests that choose the test."""
_MOST_EXACT, _MOST_EXACT_PAIRS = 8, 50


def compare_independent(first: Floats, second: Floats) -> TestResult:
    """Compare two (subjects, features) arrays. An effect is positive if `second` is higher."""
    result = TestResult.blank(first.shape[1])
    for at, (a, b) in _without_gaps(first, second):
        m, n = len(a), len(b)
        var_a, var_b = a.var(axis=0, ddof=1), b.var(axis=0, ddof=1)
        below = stats.f.cdf(var_a / var_b, m - 1, n - 1)
        equal = 2 * np.minimum(below, 1 - below) >= LEVEL
        pooled = ((m - 1) * var_a + (n - 1) * var_b) / (m + n - 2)
        error = np.where(equal, pooled * (1 / m + 1 / n), var_a / m + var_b / n)
        welch = error**2 / ((var_a / m) ** 2 / (m - 1) + (var_b / n) ** 2 / (n - 1))
        difference = b.mean(axis=0) - a.mean(axis=0)
        t = difference / np.sqrt(error)
        result.fill(
            at,
            test=np.where(equal, "Student", "Welch"),
            subjects=m + n,
            statistic=t,
            p=2 * stats.t.sf(abs(t), np.where(equal, m + n - 2, welch)),
            effect="Hedges' g",
            effect_size=difference / np.sqrt(pooled) * (1 - 3 / (4 * (m + n) - 9)),
        )
        exact = _untied(np.vstack([a, b])) & (min(m, n) <= _MOST_EXACT)
        for method, which in _by_method(~(_normal(a) & _normal(b)), exact):
            u, p = stats.mannwhitneyu(b[:, which], a[:, which], method=method)  # type: ignore[call-overload]
            result.fill(at[which], test="Mann-Whitney", statistic=u, p=p)
            result.fill(at[which], effect="rank-biserial r", effect_size=2 * u / (m * n) - 1)
    return result


def compare_shares(values: Floats, label: Floats, is_level: Mask, result: TestResult) -> None:
    """Put Fisher's exact test in `result`, for each level that subjects either have or lack."""
    is_whole = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
    for at in np.argwhere(is_level & is_whole & (result.columns["test"] != "")):
        column = values[:, at[0]]
        counts = np.array([[np.sum(column[label == n] == k) for k in (0, 1)] for n in (0, 1)])
        ratio, p = stats.fisher_exact(counts)
        shares = counts[:, 1] / counts.sum(axis=1)
        result.fill(at, test="Fisher's exact", statistic=ratio, p=p)
        result.fill(at, effect="difference in shares", effect_size=shares[1] - shares[0])


def compare_paired(differences: Floats) -> TestResult:
    """Test whether the differences, which are (subjects, features), centre on zero."""
    result = TestResult.blank(differences.shape[1])
    for at, (d,) in _without_gaps(differences):
        n, size = len(d), d.mean(axis=0) / d.std(axis=0, ddof=1)
        t = size * np.sqrt(n)
        result.fill(at, test="paired t", subjects=n, statistic=t, p=2 * stats.t.sf(abs(t), n - 1))
        result.fill(at, effect="Cohen's dz", effect_size=size)
        exact = _untied(abs(d)) & d.all(axis=0) & (n <= _MOST_EXACT_PAIRS)
        for method, which in _by_method(~_normal(d), exact):
            w, p = stats.wilcoxon(d[:, which], method=method, correction=True)  # type: ignore[call-overload]
            moved = np.count_nonzero(d[:, which], axis=0)
            signed = np.sign(d[:, which]) * (stats.rankdata(abs(d[:, which]), axis=0) - n + moved)
            result.fill(at[which], test="Wilcoxon", statistic=w, p=p, effect="rank-biserial r")
            result.fill(at[which], effect_size=2 * signed.sum(axis=0) / (moved * (moved + 1)))
    return result


def _without_gaps(*groups: Floats) -> Iterator[tuple[Integers, list[Floats]]]:
    """Yield batches of features with the same counts of known values, and those values."""
    counts = [np.count_nonzero(~np.isnan(group), axis=0) for group in groups]
    whole = np.vstack(groups)
    # A single group is compared with zero, so a constant difference still counts.
    usable = varies(whole if len(groups) > 1 else np.vstack([whole, np.zeros(whole.shape[1])]))
    usable &= np.min(counts, axis=0) >= 2
    kind = number_combinations(*counts)
    for each in np.unique(kind[usable]):
        at = np.flatnonzero(usable & (kind == each))
        pairs = zip(groups, counts, strict=True)
        yield at, [np.sort(group[:, at], axis=0)[: count[at[0]]] for group, count in pairs]


def _normal(values: Floats) -> Mask:
    """Return which columns pass the Shapiro-Wilk test. Two different values always pass."""
    normal = varies(values)
    if len(values) > 2 and normal.any():
        normal[normal] = stats.shapiro(values[:, normal], axis=0).pvalue >= LEVEL
    return normal


def _untied(values: Floats) -> Mask:
    return np.asarray(np.diff(np.sort(values, axis=0), axis=0).all(axis=0))


def _by_method(ranked: Mask, exact: Mask) -> Iterator[tuple[str, Mask]]:
    for method, which in (("exact", ranked & exact), ("asymptotic", ranked & ~exact)):
        if which.any():
            yield method, which
