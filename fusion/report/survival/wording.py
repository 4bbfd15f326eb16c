"""Puts the horizon and the hazard ratios of a time to an event into words."""

from collections.abc import Iterator

from fusion.report.numbers import Summary, interval
from fusion.report.sections.acquisition import within
from fusion.report.sections.added_value import p_equals
from fusion.results.hazard_ratios import SHARED_TRAINING

CONTRASTS = {"groups": "High against low risk", "per_sd": "Per SD of the risk"}


def horizon_of(summary: Summary) -> str:
    """Name the horizon, with its unit if that is known."""
    time = with_unit(summary["horizon"], summary)
    return time if summary["unit"] else f"time {time}"


def with_unit(time: float, summary: Summary) -> str:
    """Write a time to four digits, or as a whole number if it has more."""
    text = f"{time:,.0f}" if time >= 1000 else f"{time:.4g}"
    return f"{text} {summary['unit']}" if summary["unit"] else text


def hazard_ratio(figure: Summary) -> str:
    return "not estimable" if figure["value"] is None else interval(figure)


def compare_groups(summary: Summary) -> str:
    """Give the hazard ratio between the risk groups, with its interval and its p-value."""
    ratio = summary["hazard_ratios"]["groups"]
    if ratio["value"] is None:
        return "No finite hazard ratio"
    return f"Hazard ratio {interval(ratio)}, {p_equals(ratio['p_value'])}"


def answer(summary: Summary) -> str:
    """Say how the held-out risk groups differ."""
    who = "test" if summary["scheme"] == "external" else "held-out"
    return f"{compare_groups(summary)}, for the {who} subjects at high against low risk"


def compared_within(summary: Summary) -> str:
    """Say among whom the hazard ratios compare subjects, or return "" if it is among all."""
    by_site = " within sites" if summary["scheme"] == "leave-one-site-out" else ""
    return within(summary, "scored_within") or by_site


def explain_ratios(summary: Summary) -> Iterator[str]:
    """Yield the sentences that say how to read the hazard ratios."""
    yield (
        "A ratio of 1 means no difference. It is an average over the follow-up, and is not "
        "adjusted for covariates."
    )
    if any(each["value"] is None for each in summary["hazard_ratios"].values()):
        yield (
            "There is no estimate where the risks or the groups do not vary, or where they order "
            "the events without an exception."
        )
    if where := compared_within(summary):
        yield (
            f"The ratios compare subjects only{where}. The curves pool all subjects, so their gap "
            "may differ from the ratio."
        )
    if summary["scheme"] != "external":
        yield (
            "Held-out subjects train each other's models, and the intervals and p-values allow for "
            "that. A log-rank test of these groups would claim too much."
        )


def describe_methods(summary: Summary) -> Iterator[str]:
    """Yield the sentences of a paper's methods."""
    if not summary["hazard_ratios"]:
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
        "of ties, and Wald's intervals and two-sided tests."
    )
    if where := compared_within(summary):
        yield f"These models were stratified, so that they compared subjects only{where}."
    if summary["scheme"] != "external":
        yield (
            "The predictions of a subject together had a weight of 1, and the variance was "
            f"multiplied by {SHARED_TRAINING:g}, because held-out subjects train each other's "
            "models."
        )
