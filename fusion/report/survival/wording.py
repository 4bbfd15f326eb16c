"""Puts the risk groups and the scores of a time to an event into words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fusion.evaluation.outcomes.survival import TIMES_SCORED
from fusion.hazards import kaplan_meier
from fusion.report.numbers import Summary, counted, interval, number
from fusion.report.survival.risk_groups import (
    GROUPS,
    SHARED_TRAINING,
    RiskGroups,
    has_risk_groups,
    truth_of,
)


def horizon_of(summary: Summary) -> str:
    """Name the horizon, with its unit if that is known."""
    return _time(summary["horizon"], summary)


def hazard_ratio(figure: Any) -> str:
    return "not estimable" if np.isnan(figure["value"]) else interval(figure)


def follow_up(found: RiskGroups, summary: Summary) -> str:
    """Say how many of the scored subjects had the event, and for how long they were followed."""
    truth = truth_of(found.subjects)
    text = f"Of {counted(len(truth), 'scored subject')}, {truth[:, 1].sum():,.0f} had the event."
    if (median := _median(np.column_stack([truth[:, 0], 1 - truth[:, 1]]))) is None:
        return text
    return f"{text} The median follow-up was {_time(median, summary)} (reverse Kaplan-Meier)."


def group_rows(found: RiskGroups, summary: Summary) -> Iterator[list[str]]:
    """Yield each group's name, subjects, events, median time, and survival at the horizon."""
    for name in GROUPS:
        truth = truth_of(found.subjects[found.subjects["risk_group"] == name])
        if not len(truth):
            continue
        (survival,), median = kaplan_meier(truth, [summary["horizon"]]), _median(truth)
        is_known = survival == 0 or truth[:, 0].max() >= summary["horizon"]
        yield [
            name.capitalize(),
            f"{len(truth):,}",
            f"{truth[:, 1].sum():,.0f}",
            "Not reached" if median is None else _time(median, summary).removeprefix("time "),
            f"{survival:.0%}" if is_known else "Not followed",
        ]


def error_without_features(found: RiskGroups, summary: Summary) -> str:
    """Return the integrated Brier score of one Kaplan-Meier curve for all scored subjects."""
    times = summary["horizon"] * np.arange(1, TIMES_SCORED + 1) / TIMES_SCORED
    survival = kaplan_meier(truth_of(found.subjects), times)
    return number(np.trapezoid(survival * (1 - survival)) / (TIMES_SCORED - 1))


def describe_methods(summary: Summary) -> Iterator[str]:
    """Yield the sentences of a paper's methods."""
    if not has_risk_groups(summary):
        return
    yield (
        "Scores up to the horizon weighed each subject by the inverse of its probability of being "
        "uncensored, by the reverse Kaplan-Meier estimate among the subjects scored together."
    )
    repeated = ""
    if summary["scheme"] != "external" and summary["repeats"] > 1:
        repeated = ", in the repeat with the median hazard ratio"
    yield (
        "Kaplan-Meier curves of the held-out risk groups, with Greenwood's log-log intervals, and "
        f"calibration at {horizon_of(summary)} used one prediction for each subject{repeated}."
    )
    yield (
        "Hazard ratios came from Cox models of the held-out group or risk, with Efron's handling "
        "of ties and Wald's intervals, stratified as the score was."
    )
    if summary["scheme"] != "external":
        yield (
            "Each subject weighed 1 over all repeats, and the variance was multiplied by "
            f"{SHARED_TRAINING:g}, because held-out subjects train each other's models."
        )


def _median(truth: Any) -> float | None:
    """Return the first time at which Kaplan-Meier's estimate is at most a half, if there is one."""
    times = np.unique(truth[:, 0])
    return next(iter(times[kaplan_meier(truth, times) <= 0.5 + 1e-12].tolist()), None)


def _time(time: float, summary: Summary) -> str:
    return f"{time:,g} {summary['unit']}" if summary["unit"] else f"time {time:,g}"
