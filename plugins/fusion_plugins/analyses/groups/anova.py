"""Analysis of variance with type II sums of squares, and Tukey's comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import stats

from fusion import Floats, Integers
from fusion_plugins.analyses.groups.arrays import number_combinations, starts, varies
from fusion_plugins.analyses.groups.studentised_range import tail
from fusion_plugins.analyses.groups.test_result import TestResult

MOST_LEVELS_COMPARED = 10
_TINY = 1e-9


@dataclass(frozen=True)
class Factor:
    name: str
    levels: Sequence[str]
    level: Integers
    """The number of each row's level."""


Terms = dict[tuple[str, str], TestResult]
"""Results by the name of the term and, for Tukey's test, the pair of levels that it compares."""


def anova(values: Floats, factors: Sequence[Factor], blocks: Integers | None = None) -> Terms:
    """Test each feature against one or two factors.

    Where subjects have several rows, `blocks` gives each row's subject, in ascending order.
    """
    features = values.shape[1]
    designs = [np.eye(len(factor.levels))[factor.level] for factor in factors]
    names = [factor.name for factor in factors]
    if len(factors) == 2:
        cell = number_combinations(*(factor.level for factor in factors))
        designs.append(np.eye(cell.max() + 1)[cell])
        names.append(" x ".join(names))
    pairs = [_pairs(len(factor.levels)) for factor in factors]
    squares, df = np.full((2, len(designs) + 1, features), np.nan)
    estimates = [np.full((2, len(each), features), np.nan) for each in pairs]
    subjects = np.zeros(features, int)

    known, patterns = ~np.isnan(values), dict[bytes, list[int]]()
    for feature in np.flatnonzero(varies(values)).tolist():
        patterns.setdefault(known[:, feature].tobytes(), []).append(feature)
    for at in patterns.values():
        rows = np.flatnonzero(known[:, at[0]])
        first = starts(0 * rows if blocks is None else blocks[rows])
        sizes = np.diff(first, append=len(rows))
        subjects[at] = len(rows) if blocks is None else np.count_nonzero(sizes > 1)
        y, *x = (
            each - np.repeat(np.add.reduceat(each, first) / sizes[:, None], sizes, axis=0)
            for each in (values[rows[:, None], at], *(design[rows] for design in designs))
        )
        for term, design in enumerate(x):
            # Each term is adjusted for the main effects other than itself.
            if others := [each for n, each in enumerate(x[: len(factors)]) if n != term]:
                basis = _decompose(np.hstack(others))[0]
                design = design - basis @ (basis.T @ design)
            u, s, vt = _decompose(design)
            fitted = u.T @ y
            squares[term, at], df[term, at] = (fitted**2).sum(axis=0), len(s) or np.nan
            if term < len(factors):
                contrasts = vt.T[pairs[term][:, 1]] - vt.T[pairs[term][:, 0]]
                contrasts[abs((contrasts**2).sum(axis=1) - 2) > _TINY] = np.nan  # Not estimable.
                estimates[term][0][:, at] = contrasts / s @ fitted
                estimates[term][1][:, at] = ((contrasts / s) ** 2).sum(axis=1)[:, None]
        basis = _decompose(x[-1])[0]
        left = ((y - basis @ (basis.T @ y)) ** 2).sum(axis=0)
        squares[-1, at] = np.where(left > _TINY**2 * (y**2).sum(axis=0), left, np.nan)
        df[-1, at] = len(rows) - len(first) - basis.shape[1] or np.nan

    error = squares[-1] / df[-1]
    test = (
        "blocked ANOVA" if blocks is not None else f"{('one', 'two')[len(factors) - 1]}-way ANOVA"
    )
    terms: Terms = {}
    for term, name in enumerate(names):
        f = squares[term] / df[term] / error
        share = squares[term] / (squares[term] + squares[-1])
        p = stats.f.sf(f, df[term], df[-1])
        terms[name, ""] = _result(test, subjects, f, p, "partial eta squared", share)
    for factor, compared, estimate in zip(factors, pairs, estimates, strict=True):
        for (a, b), difference, variance in zip(compared, *estimate, strict=True):
            q, size = abs(difference) / np.sqrt(error * variance / 2), difference / np.sqrt(error)
            p = tail(q, len(factor.levels), df[-1])
            pair = f"{factor.levels[b]} - {factor.levels[a]}"
            terms[factor.name, pair] = _result("Tukey", subjects, q, p, "Cohen's d", size)
    return terms


def _pairs(levels: int) -> Integers:
    compared = range(levels if levels <= MOST_LEVELS_COMPARED else 0)
    return np.array(list(combinations(compared, 2)), int).reshape(-1, 2)


def _decompose(design: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the singular value decomposition without its zero singular values."""
    u, s, vt = np.linalg.svd(design, full_matrices=False)
    return u[:, s > _TINY], s[s > _TINY], vt[s > _TINY]


def _result(
    test: str, subjects: Integers, statistic: Floats, p: Floats, effect: str, size: Floats
) -> TestResult:
    result, at = TestResult.blank(len(p)), ~np.isnan(p)
    result.fill(at, test=test, subjects=subjects[at], statistic=statistic[at], p=p[at])
    result.fill(at, effect=effect, effect_size=size[at])
    return result
