"""The honest predictions of a time to an event: curves of the risk groups, and calibration.

Groups and survival come from rules that each split's training subjects fitted. Repeats predict a
subject several times, and nothing here counts it more than once.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fusion.hazards import kaplan_meier, life_table, observed_survival
from fusion.interfaces import Floats
from fusion.report.sections.predictions import nested, wilson
from fusion.results.hazard_ratios import GROUPS, Z, is_high, log_ratio, truth_of
from fusion.results.record import RunData

SUBJECTS_PER_BIN, EVENTS_PER_BIN = 20, 10


class RiskGroups(NamedTuple):
    """What the report shows of a time to an event."""

    subjects: pd.DataFrame
    """One held-out prediction for each subject."""
    curves: pd.DataFrame
    calibration: pd.DataFrame


def risk_groups(record: RunData) -> RiskGroups | None:
    """Return the tables behind the figures of survival, or None for a run that has none."""
    if not record.summary["hazard_ratios"] or (horizon := record.summary["horizon"]) is None:
        return None
    shown = one_per_subject(nested(record), record.summary["scheme"])
    groups = {name: shown[shown["risk_group"] == name] for name in GROUPS}
    curves = [
        curve(truth_of(each)).assign(group=name) for name, each in groups.items() if len(each)
    ]
    return RiskGroups(shown, pd.concat(curves, ignore_index=True), calibration(shown, horizon))


def one_per_subject(rows: pd.DataFrame, scheme: str) -> pd.DataFrame:
    """Take each subject from the most typical repeat that holds it out, by the hazard ratio.

    Groups from a vote of the repeats would look better than those of any one model.
    """
    ratios = pd.Series(
        {
            repeat: log_ratio(each, is_high(each), scheme)[0]
            for repeat, each in rows.groupby("repeat")
        }
    )
    # Of two middle values the lower is taken, so that rounding never decides between them.
    distance = (ratios - float(ratios.quantile(0.5, interpolation="lower"))).abs()
    order = rows["repeat"].map(distance.rank(method="first", na_option="bottom"))
    return rows.iloc[np.argsort(order, kind="stable")].drop_duplicates("subject")


def curve(truth: Floats) -> pd.DataFrame:
    """Return Kaplan-Meier's estimate at each duration, with Greenwood's log-log 95% limits."""
    times, *tallies = life_table(truth)
    at_risk, events, censored = (each.astype(int) for each in tallies)
    survival = kaplan_meier(truth, times)
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))) / np.log(survival)
    power = np.exp(-Z * np.nan_to_num(error))
    counts = {"time": times, "at_risk": at_risk, "events": events, "censored": censored}
    limits = {"low": survival**power, "high": survival ** (1 / power)}
    return pd.DataFrame(counts | {"survival": survival} | limits)


def calibration(subjects: pd.DataFrame, horizon: float) -> pd.DataFrame:
    """Return predicted and Kaplan-Meier survival at the horizon, in bins of similar size.

    The bins are of the risk. Holding out an early event raises its split's baseline survival, so
    bins of predicted survival would sort subjects by their own outcomes.

    A bin whose follow-up ends before the horizon is left out. Where Greenwood's interval has no
    width, Wilson's for the subjects with a known outcome takes its place.
    """
    truth, predicted = truth_of(subjects), subjects["survival"].to_numpy(float)
    is_early = (truth[:, 0] <= horizon) & (truth[:, 1] == 1)
    is_known = is_early | (truth[:, 0] >= horizon)
    count = np.clip(min(len(truth) // SUBJECTS_PER_BIN, is_early.sum() // EVENTS_PER_BIN), 3, 10)
    risk = subjects["prediction"].to_numpy(float)
    bins, lines = np.quantile(risk, np.arange(1, count) / count).searchsorted(risk), []
    for at in (bins == number for number in np.unique(bins)):
        if np.isnan(observed := observed_survival(truth[at], horizon)):
            continue
        limits = wilson(np.asarray(observed), is_known[at].sum())
        if 0 < observed < 1:
            steps = curve(truth[at])
            limits = tuple(steps.loc[steps["time"] <= horizon, ["low", "high"]].iloc[-1])
        lines.append((at.sum(), is_early[at].sum(), predicted[at].mean(), observed, *limits))
    columns = ["count", "events", "predicted", "observed", "low", "high"]
    return pd.DataFrame(lines, columns=columns).sort_values("predicted", ignore_index=True)
