"""The honest predictions of a time to an event: risk groups, hazard ratios and calibration.

Groups and survival come from rules that each split's training subjects fitted. Repeats predict a
subject several times, and nothing here counts it more than once.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fusion.evaluation.outcomes import stored_outcome
from fusion.hazards import fit_cox, kaplan_meier
from fusion.interfaces import Floats
from fusion.report.numbers import Summary
from fusion.report.sections.predictions import nested, wilson
from fusion.results.record import RunData
from fusion.results.tables import STRATUM

GROUPS = ("low", "high")
HIGH_AGAINST_LOW, PER_SD = "High against low risk", "Per standard deviation of the risk"
SHARED_TRAINING = 2.0
"""The factor on the variance of a cross-validated hazard ratio. Each subject's outcome trains the
others' predictions, so without a signal each pair of subjects can count twice in Cox's score."""
SUBJECTS_PER_BIN, EVENTS_PER_BIN = 20, 10
_Z = 1.959963984540054
_LARGEST_ERROR = 100.0
"""A log hazard ratio with a larger standard error is one that has run off towards infinity."""


class RiskGroups(NamedTuple):
    """What the report shows of a time to an event."""

    subjects: pd.DataFrame
    """One held-out prediction for each subject."""
    curves: pd.DataFrame
    hazard_ratios: pd.DataFrame
    calibration: pd.DataFrame


def has_risk_groups(summary: Summary) -> bool:
    """Return whether the run has honest predictions of a time to an event."""
    return bool(summary["estimate"]) and "kaplan_meier" in stored_outcome(summary).figures


def risk_groups(record: RunData) -> RiskGroups | None:
    """Return the tables behind the figures of survival, or None for a run that has none."""
    if not has_risk_groups(record.summary):
        return None
    rows, scheme = nested(record), record.summary["scheme"]
    shown = one_per_subject(rows, scheme)
    groups = {name: shown[shown["risk_group"] == name] for name in GROUPS}
    curves = [
        curve(truth_of(each)).assign(group=name) for name, each in groups.items() if len(each)
    ]
    return RiskGroups(
        shown,
        pd.concat(curves, ignore_index=True),
        hazard_ratios(rows, scheme),
        calibration(shown, record.summary["horizon"]),
    )


def one_per_subject(rows: pd.DataFrame, scheme: str) -> pd.DataFrame:
    """Take each subject from the most typical repeat that holds it out, by the hazard ratio.

    Groups from a vote of the repeats would look better than those of any one model.
    """
    ratios = pd.Series(
        {
            repeat: _log_ratio(each, _is_high(each), scheme)[0]
            for repeat, each in rows.groupby("repeat")
        }
    )
    # Of two middle values the lower is taken, so that rounding never decides between them.
    distance = (ratios - ratios.quantile(0.5, interpolation="lower")).abs()
    order = rows["repeat"].map(distance.rank(method="first", na_option="bottom"))
    return rows.iloc[np.argsort(order, kind="stable")].drop_duplicates("subject")


def curve(truth: Floats) -> pd.DataFrame:
    """Return Kaplan-Meier's estimate at each duration, with Greenwood's log-log 95% limits."""
    times, at, ended = np.unique(truth[:, 0], return_inverse=True, return_counts=True)
    events, at_risk = np.bincount(at, truth[:, 1]).astype(int), ended[::-1].cumsum()[::-1]
    survival = kaplan_meier(truth, times)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))) / np.log(survival)
    power = np.exp(-_Z * np.nan_to_num(error))
    counts = {"time": times, "at_risk": at_risk, "events": events, "censored": ended - events}
    limits = {"low": survival**power, "high": survival ** (1 / power)}
    return pd.DataFrame(counts | {"survival": survival} | limits)


def hazard_ratios(rows: pd.DataFrame, scheme: str) -> pd.DataFrame:
    """Return the ratio between the risk groups, and that per SD of risk, with 95% limits.

    They are NaN where there is no finite estimate, as when one group has all the events.
    """
    risk = rows["prediction"].to_numpy(float)
    inflation, lines = 1 if scheme == "external" else SHARED_TRAINING, []
    for name, values in {
        HIGH_AGAINST_LOW: _is_high(rows),
        PER_SD: risk / (risk.std() or 1),
    }.items():
        estimate, error = _log_ratio(rows, values, scheme)
        reach = _Z * error * np.sqrt(inflation) if error < _LARGEST_ERROR else np.nan
        lines.append((name, *np.exp(estimate + reach * np.array([0, -1, 1]))))
    return pd.DataFrame(lines, columns=["contrast", "value", "low", "high"])


def calibration(subjects: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Return predicted and Kaplan-Meier survival at the horizon, in bins of similar size.

    A bin whose follow-up ends before the horizon is left out. Where Greenwood's interval has no
    width, Wilson's for the subjects with a known outcome takes its place.
    """
    truth, predicted = truth_of(subjects), subjects["survival"].to_numpy(float)
    is_early = (truth[:, 0] <= horizon) & (truth[:, 1] == 1)
    is_known = is_early | (truth[:, 0] >= horizon)
    count = np.clip(min(len(truth) // SUBJECTS_PER_BIN, is_early.sum() // EVENTS_PER_BIN), 3, 10)
    bins, lines = np.quantile(predicted, np.arange(1, count) / count).searchsorted(predicted), []
    for at in (bins == number for number in np.unique(bins)):
        (observed,) = kaplan_meier(truth[at], [horizon])
        if observed > 0 and truth[at, 0].max() < horizon:
            continue
        limits = wilson(observed, is_known[at].sum())
        if 0 < observed < 1:
            steps = curve(truth[at])
            limits = tuple(steps.loc[steps["time"] <= horizon, ["low", "high"]].iloc[-1])
        lines.append((at.sum(), is_early[at].sum(), predicted[at].mean(), observed, *limits))
    return pd.DataFrame(lines, columns=["count", "events", "predicted", "observed", "low", "high"])


def _log_ratio(rows: pd.DataFrame, values: Floats, scheme: str) -> tuple[float, float]:
    """Fit a Cox model of one covariate, and return its coefficient and standard error.

    Subjects meet only within a repeat, and within what the honest score compares them in.
    """
    within = ["repeat", *rows.columns.intersection([STRATUM])]
    if scheme == "leave-one-site-out":
        within.append("fold")
    weights = 1 / rows.groupby("subject")["subject"].transform("size").to_numpy()
    strata = rows.groupby(within).ngroup().to_numpy()
    (estimate,), ((variance,),) = fit_cox(values[:, None], truth_of(rows), 0, weights, strata)
    return (estimate, np.sqrt(variance)) if variance > 0 else (np.nan, np.nan)


def _is_high(rows: pd.DataFrame) -> Floats:
    return (rows["risk_group"] == GROUPS[1]).to_numpy(float)


def truth_of(rows: pd.DataFrame) -> Floats:
    return rows[["duration", "event"]].to_numpy(float)
