"""The nested predictions of a run, pooled over its splits, and their score in a subgroup."""

from dataclasses import replace

import numpy as np

from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.intervals import bootstrap
from fusion.evaluation.inference.scoring import HeldOut, centre_keeping_ties, pool, pool_for
from fusion.evaluation.search.nested import ESTIMATE
from fusion.interfaces import Floats, Integers, Mask, Metric
from fusion.interfaces.summary import Score


def pool_nested(evaluation: Evaluation, centred: bool) -> tuple[Integers, Floats]:
    """Return the units that each split held out, and their nested predictions."""
    data = evaluation.plan.search_space.data
    units, predicted = pool(data, evaluation.nested, centred)
    if centred and evaluation.scoreboard.pooled:
        raw = pool(data, evaluation.nested, False)[1]
        return units, centre_keeping_ties(raw[ESTIMATE], predicted[ESTIMATE])
    return units, predicted[ESTIMATE]


def score_units(
    evaluation: Evaluation, metric: Metric, inside: Mask, inflation: float
) -> Score | None:
    """Score the units that are `inside`, with a bootstrap whose variance is widened."""
    data = evaluation.plan.search_space.data
    if metric.needs_calls:
        units, calls = pool_for(data, metric, evaluation.nested)
        predicted = calls[ESTIMATE]
    else:
        units, predicted = pool_nested(evaluation, metric.relative)
    here = inside[units]
    held = HeldOut(units[here], evaluation.nested[0].prior, predicted[None, here])
    measured = bootstrap(data, metric, held, evaluation.plan.seed)
    if np.isnan(value := measured.value[0]):
        return None
    wider = value + (measured.replicates - value) * np.sqrt(inflation)
    subjects = np.bincount(data.subject, inside[data.unit]) > 0
    (low,), (high,) = replace(measured, replicates=wider).interval(metric, data, subjects)
    return {"value": value, "low": low, "high": high}
