"""Scores and their paired differences, as the summary states them."""

from collections.abc import Mapping, Sequence
from math import isfinite

from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.intervals import ScoreWithSpread
from fusion.interfaces import Metric

USEFUL_GAIN = 0.02


def figure(value: float, low: float, high: float) -> dict[str, float]:
    return {"value": value, "low": low, "high": high}


def figures_of(
    evaluation: Evaluation, metric: Metric, measured: ScoreWithSpread
) -> list[dict[str, float]]:
    """Return each of the scores with its interval."""
    data = evaluation.data_for(metric)
    low, high = measured.interval(metric, data, evaluation.scored_subjects)
    return [figure(*three) for three in zip(measured.value, low, high, strict=True)]


def paired_gain(
    metric: Metric,
    measured: ScoreWithSpread,
    ways: Sequence[dict[str, float]],
    better: int,
    worse: int,
) -> dict[str, float]:
    """Return the gain of `better` over `worse`, paired by split. A smaller error is a gain too."""
    order = (better, worse) if metric.higher_is_better else (worse, better)
    difference = measured.difference(*order)
    span = metric.limits[1] - metric.limits[0]
    (low,), (high,) = difference.limits(-span, span)
    if all(ways[way]["value"] in metric.limits for way in order):
        # Two perfect scores never differ between folds, yet each is uncertain.
        more, less = (ways[way] for way in order)
        low, high = more["low"] - less["high"], more["high"] - less["low"]
    return figure(difference.value[0], low, high)


def useful_gain(metric: Metric, rival: float) -> float:
    """Return the smallest gain over the score `rival` that is worth having."""
    # An error has no scale but the rival's: guessing a rare event has a Brier score near 0.
    has_scale = metric.higher_is_better and isfinite(metric.limits[1])
    return USEFUL_GAIN * (1 if has_scale else abs(rival))


def judge_gain(metric: Metric, gain: Mapping[str, float], rival: float) -> str:
    """Return what the interval of a gain over the score `rival` shows."""
    useful = useful_gain(metric, rival)
    if gain["low"] > 1e-12:
        return "helps"
    return "no useful gain" if gain["high"] < useful else "this cohort cannot tell"
