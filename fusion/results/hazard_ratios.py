"""The hazard ratios of held-out risks, with intervals that allow for how they were predicted."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from fusion.hazards import fit_cox
from fusion.interfaces import Floats
from fusion.interfaces.summary import HazardRatio, HazardRatios
from fusion.results.tables import STRATUM, weigh_once

GROUPS = ("low", "high")
SHARED_TRAINING = 2.0
"""The factor on the variance of a cross-validated hazard ratio. Each subject's outcome trains the
others' predictions, so without a signal each pair of subjects can count twice in Cox's score."""
Z = float(ndtri(0.975))
_LARGEST_ERROR = 100.0
"""A log hazard ratio with a larger standard error is one that has run off towards infinity."""


def hazard_ratios(predictions: pd.DataFrame, scheme: str) -> HazardRatios | None:
    """Return the ratio between the nested risk groups, and that per standard deviation of risk.

    A run without nested risk groups has none.
    """
    rows = predictions[predictions["method"] == "estimate"]
    if rows.empty or "risk_group" not in rows:
        return None
    risk = rows["prediction"].to_numpy(float)
    return {
        "groups": _hazard_ratio(rows, is_high(rows), scheme),
        "per_sd": _hazard_ratio(rows, risk / (risk.std() or 1), scheme),
    }


def log_ratio(rows: pd.DataFrame, values: Floats, scheme: str) -> tuple[float, float]:
    """Fit a Cox model of one covariate, and return its coefficient and plain standard error.

    Subjects meet only within a repeat, and within what the honest score compares them in. The rows
    of a subject weigh 1 together.
    """
    within = ["repeat", *rows.columns.intersection([STRATUM])]
    if scheme == "leave-one-site-out":
        within.append("fold")
    weights = weigh_once(rows, ["subject"])
    strata = np.asarray(rows.groupby(within).ngroup(), np.int64)
    (estimate,), ((variance,),) = fit_cox(values[:, None], truth_of(rows), 0, weights, strata)
    return (estimate, np.sqrt(variance)) if variance > 0 else (np.nan, np.nan)


def is_high(rows: pd.DataFrame) -> Floats:
    """Return 1 for each prediction of the high-risk group, and 0 for the others."""
    return np.where(rows["risk_group"] == GROUPS[1], 1.0, 0.0)


def truth_of(rows: pd.DataFrame) -> Floats:
    """Return the predictions' durations and events, as (rows, 2)."""
    return rows[["duration", "event"]].to_numpy(float)


def _hazard_ratio(rows: pd.DataFrame, values: Floats, scheme: str) -> HazardRatio:
    estimate, error = log_ratio(rows, values, scheme)
    if not error < _LARGEST_ERROR:  # The values do not vary, or they order the events perfectly.
        return {"value": None, "low": None, "high": None, "p_value": None}
    if scheme != "external":
        error *= np.sqrt(SHARED_TRAINING)
    value, low, high = np.exp(estimate + Z * error * np.array([0, -1, 1])).tolist()
    p_value = float(2 * ndtr(-abs(estimate) / error))
    return {"value": value, "low": low, "high": high, "p_value": p_value}
