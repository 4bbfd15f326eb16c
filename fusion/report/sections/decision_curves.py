"""Net benefit (Vickers and Elkin 2006, doi:10.1177/0272989X06295361)."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from fusion.evaluation.search.reference import SIDES
from fusion.hazards import observed_survival
from fusion.interfaces import Floats, Mask
from fusion.report.sections.predictions import unit_columns
from fusion.results.hazard_ratios import truth_of
from fusion.results.record import RunData
from fusion.results.tables import weigh_once

THRESHOLDS = np.arange(1, 96) / 100


def net_benefit(
    probabilities: Mapping[str, Floats], weight: Floats, risk_among: Callable[[Mask], float]
) -> pd.DataFrame:
    """Return the net benefit, at each threshold, of acting by each model and of acting on "all".

    It is the true positives less the false ones, which are weighted by the threshold's odds, for
    each case. `risk_among` gives the share of some cases who have the outcome.
    """

    def benefit(acted: Mask, threshold: float) -> float:
        if not acted.any():
            return 0.0
        risk = risk_among(acted)
        return float(weight[acted].sum() / weight.sum()) * (risk - threshold) / (1 - threshold)

    curves = {
        name: [benefit(each >= threshold, threshold) for threshold in THRESHOLDS]
        for name, each in {**probabilities, "all": np.ones(len(weight))}.items()
    }
    return pd.DataFrame({"threshold": THRESHOLDS, **curves})


def share_among(truth: Floats, weight: Floats) -> Callable[[Mask], float]:
    """Return the `risk_among` of two classes, whose `truth` is 1 for the positive one."""
    return lambda cases: float(np.average(truth[cases], weights=weight[cases]))


def risk_by(horizon: float, truth: Floats, weight: Floats) -> Callable[[Mask], float]:
    """Return the `risk_among` of censored times (doi:10.1186/1472-6947-8-53), by Kaplan-Meier.

    It is NaN for cases whose follow-up ends before the horizon, unless it ends in their events.
    """
    return lambda cases: 1 - observed_survival(truth[cases], horizon, weight[cases])


def side_curves(record: RunData) -> pd.DataFrame:
    """Return the net benefit of the reference, of the other views and of both.

    However often a unit was predicted, its predictions weigh 1 together.
    """
    sides = {side: record.predictions[record.predictions["method"] == side] for side in SIDES}
    rows = sides["both"]
    weight = weigh_once(rows, unit_columns(rows))
    if (horizon := record.summary["horizon"]) is not None:
        risks = {side: 1 - each["survival"].to_numpy(float) for side, each in sides.items()}
        return net_benefit(risks, weight, risk_by(horizon, truth_of(rows), weight))
    truth = np.asarray(rows["label"] == record.summary["positive"], float)
    probabilities = {side: each["probability"].to_numpy(float) for side, each in sides.items()}
    return net_benefit(probabilities, weight, share_among(truth, weight))
