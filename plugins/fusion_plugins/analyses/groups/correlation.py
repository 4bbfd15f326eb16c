"""Rank correlation with a continuous target."""

import numpy as np
import pandas as pd
from scipy import special, stats

from fusion import Floats, Integers
from fusion_plugins.analyses.groups.arrays import starts, varies
from fusion_plugins.analyses.groups.test_result import TestResult
from fusion_plugins.analyses.groups.two_classes import compare_paired

EFFECT = "Spearman's rho"


def between_subjects(values: Floats, target: Floats) -> TestResult:
    rho, n = _spearman(values, target), np.count_nonzero(~np.isnan(values), axis=0)
    t = rho * np.sqrt((n - 2) / (1 - rho**2))
    # The t approximation reaches 0, but a perfect order is only one among n!.
    p = np.maximum(2 * stats.t.sf(abs(t), n - 2), 2 / special.factorial(n))
    result, at = TestResult.blank(len(p)), ~np.isnan(p)
    result.fill(at, test="Spearman", subjects=n[at], statistic=rho[at], p=p[at])
    result.fill(at, effect=EFFECT, effect_size=rho[at])
    return result


def within_subjects(values: Floats, target: Floats, subject: Integers) -> TestResult:
    """Correlate within each subject, and test these correlations against zero."""
    each = np.split(np.arange(len(subject)), starts(subject)[1:])
    rho = np.array([_spearman(values[rows], target[rows]) for rows in each])
    result = compare_paired(rho)
    at = ~np.isnan(result.columns["p"])
    result.fill(at, effect=f"mean {EFFECT}", effect_size=np.nanmean(rho[:, at], axis=0))
    return result


def _spearman(values: Floats, target: Floats) -> Floats:
    targets = np.where(np.isnan(values), np.nan, target[:, None])
    middle = (np.count_nonzero(~np.isnan(values), axis=0) + 1) / 2
    x, y = (np.nan_to_num(pd.DataFrame(v).rank().to_numpy() - middle) for v in (values, targets))
    rho = (x * y).sum(axis=0) / np.sqrt((x**2).sum(axis=0) * (y**2).sum(axis=0))
    return np.where(varies(values), rho.clip(-1, 1), np.nan)
