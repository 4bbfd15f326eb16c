"""Describes the follow-up and the risk groups of the scored subjects."""

import numpy as np

from fusion.evaluation.inference.scoring import score
from fusion.evaluation.outcomes import stored_outcome
from fusion.evaluation.outcomes.survival import scored_times
from fusion.hazards import kaplan_meier, observed_survival, quantiles, reverse
from fusion.interfaces import Floats, Metric
from fusion.registry import create
from fusion.report.numbers import Summary, counted, number
from fusion.report.survival.risk_groups import RiskGroups
from fusion.report.survival.wording import horizon_of, with_unit
from fusion.results.hazard_ratios import GROUPS, truth_of


def follow_up(found: RiskGroups, summary: Summary) -> str:
    """Say how many of the scored subjects had the event, and for how long they were followed."""
    truth = truth_of(found.subjects)
    text = f"Of {counted(len(truth), 'scored subject')}, {truth[:, 1].sum():,.0f} had the event."
    if (median := _median(reverse(truth))) is None:
        return text
    return f"{text} The median follow-up was {with_unit(median, summary)} (reverse Kaplan-Meier)."


def group_rows(found: RiskGroups, summary: Summary) -> list[tuple[str, ...]]:
    """Return the lines of a table with a column for each risk group."""
    names = "Subjects", "Events", "Median time", f"Free of the event at {horizon_of(summary)}"
    groups = (found.subjects[found.subjects["risk_group"] == name] for name in GROUPS)
    return list(zip(names, *(_describe(truth_of(each), summary) for each in groups), strict=True))


def error_without_features(found: RiskGroups, summary: Summary) -> str:
    """Return the integrated Brier score of one Kaplan-Meier curve for all scored subjects."""
    truth, horizon = truth_of(found.subjects), summary["horizon"]
    survival = kaplan_meier(truth, scored_times(horizon))
    metrics = (create(Metric, name) for name in stored_outcome(summary).default_metrics())
    metric = next(each for each in metrics if each.needs_calls)
    predicted = np.tile(survival, (1, len(truth), 1))
    return number(score(metric.model_copy(update={"horizon": horizon}), truth, predicted)[0])


def _describe(truth: Floats, summary: Summary) -> list[str]:
    if not len(truth):
        return ["0", "0", "n/a", "n/a"]
    survival, median = observed_survival(truth, summary["horizon"]), _median(truth)
    return [
        f"{len(truth):,}",
        f"{truth[:, 1].sum():,.0f}",
        "Not reached" if median is None else with_unit(median, summary),
        "Not followed" if np.isnan(survival) else f"{survival:.0%}",
    ]


def _median(truth: Floats) -> float | None:
    """Return the first time at which Kaplan-Meier's estimate is at most a half, if there is one."""
    (median,) = quantiles(truth, [0.5]).tolist()
    return None if np.isnan(median) else median
