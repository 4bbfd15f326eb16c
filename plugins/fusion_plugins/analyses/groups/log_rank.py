"""The log-rank test of a trend in the hazard along each feature's ranks."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fusion import Floats
from fusion_plugins.analyses.groups.arrays import z_scores
from fusion_plugins.analyses.groups.test_result import TestResult


def log_rank(values: Floats, times: Floats) -> TestResult:
    """Run the score test of a Cox model. For a feature with two values it is the log-rank test."""
    scores = z_scores(pd.DataFrame(values).rank().to_numpy())
    known, scores = ~np.isnan(scores), np.nan_to_num(scores)
    order = np.argsort(times[:, 0], kind="stable")
    first = np.unique(times[order, 0], return_index=True)[1]

    def at_each_time(columns: Floats) -> Floats:
        return np.add.reduceat(columns[order].astype(float), first)

    events = at_each_time(known * times[:, 1:])
    at_risk, sums, squares = (
        at_each_time(each)[::-1].cumsum(axis=0)[::-1] for each in (known, scores, scores**2)
    )
    means = sums / np.maximum(at_risk, 1)
    excess = times[:, 1] @ scores - (events * means).sum(axis=0)
    spread = squares / np.maximum(at_risk, 1) - means**2
    variance = (events * spread * (at_risk - events) / np.maximum(at_risk - 1, 1)).sum(axis=0)
    result, at = TestResult.blank(len(excess)), variance > 1e-9
    statistic = excess[at] ** 2 / variance[at]
    result.fill(at, test="log-rank", subjects=known.sum(axis=0)[at], statistic=statistic)
    effect = "log hazard ratio per SD of rank"
    result.fill(at, p=chdtrc(1, statistic), effect=effect, effect_size=excess[at] / variance[at])
    return result
