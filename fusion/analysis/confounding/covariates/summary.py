"""The covariates' part of the summary."""

from dataclasses import replace
from typing import Any

import numpy as np
from xarray import DataArray

from fusion.analysis.confounding.covariates.added_value import added_value
from fusion.analysis.confounding.covariates.values import Covariate, covariates
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.intervals import bootstrap
from fusion.evaluation.inference.scoring import HeldOut, centre_keeping_ties, pool
from fusion.evaluation.search.nested import ESTIMATE
from fusion.features.table.schema import covariates_of
from fusion.interfaces import Floats, Integers, Mask, Metric

CROSS_VALIDATED = 2
"""A's label shapes B's score just as B's shapes A's, so each pair's chance agreement counts twice.
That doubles the variance of a statistic of the pooled scores, for a model linear in the labels."""
METRICS_BY_SUBGROUP = 2
SMALLEST_SUBGROUP = 3


def covariate_checks(
    evaluation: Evaluation, table: DataArray, notes: list[str]
) -> dict[str, Any] | None:
    """Tests of the nested score against each covariate and all together, and its subgroups."""
    if not covariates_of(table):
        return None
    if not evaluation.nested:
        notes.append("The covariates were not checked: that needs the nested estimate.")
        return None
    data = evaluation.plan.search_space.data
    named = covariates(table, data, notes)
    scored = np.zeros(len(data.truth), bool)
    scored[_pooled(evaluation, False)[0]] = True
    tests = tests_of(evaluation, [[each] for each in named])
    usable = [each for each, test in zip(named, tests, strict=True) if test["plain"]]
    return {
        "tests": tests + tests_of(evaluation, [usable] * (len(usable) > 1)),
        "subgroups": [
            {"covariate": each.name, "group": group, **_subgroup(evaluation, inside)}
            for each in named
            for group, inside in each.groups(scored).items()
        ],
    }


def tests_of(evaluation: Evaluation, sets: list[list[Covariate]]) -> list[dict[str, Any]]:
    """`added_value` of each subject's mean held-out score, over each set of covariates."""
    data = evaluation.plan.search_space.data
    units, centred = _pooled(evaluation, True)
    # Scoring patches or samples of one label gives no more evidence than their subject does.
    labelled = replace(data, level=data.label_level)
    owner = labelled.unit[data.first_row]
    sums, counts = np.zeros(labelled.truth.shape), np.bincount(owner[units], None, owner[-1] + 1)
    np.add.at(sums, owner[units], centred)
    scores = sums / np.maximum(counts, 1)[:, None]
    first = np.unique(owner, return_index=True)[1]
    sets = [[replace(one, values=one.values[first]) for one in each] for each in sets]
    return [
        added_value(labelled, scores, counts > 0, each, _inflation(evaluation)) for each in sets
    ]


def _inflation(evaluation: Evaluation) -> float:
    return 1 if evaluation.plan.scheme == "external" else CROSS_VALIDATED


def _pooled(evaluation: Evaluation, centred: bool) -> tuple[Integers, Floats]:
    """The units and the nested predictions of every split."""
    data = evaluation.plan.search_space.data
    units, predicted = pool(data, evaluation.nested, centred)
    if centred and evaluation.scoreboard.pooled:
        raw = pool(data, evaluation.nested, False)[1]
        return units, centre_keeping_ties(raw[ESTIMATE], predicted[ESTIMATE])
    return units, predicted[ESTIMATE]


def _subgroup(evaluation: Evaluation, inside: Mask) -> dict[str, Any]:
    data = evaluation.plan.search_space.data
    subjects = np.bincount(data.subject, inside[data.unit]) > 0
    metrics = list(evaluation.plan.metrics.items())[:METRICS_BY_SUBGROUP]
    return {
        "subjects": int(subjects.sum()),
        "classes": data.take(inside[data.unit]).class_counts,
        "metrics": {name: _figure(evaluation, each, inside, subjects) for name, each in metrics},
    }


def _figure(
    evaluation: Evaluation, metric: Metric, inside: Mask, subjects: Mask
) -> dict[str, float] | None:
    """With a bootstrap of the subjects, widened for what their scores share."""
    plan, (units, predicted) = evaluation.plan, _pooled(evaluation, metric.relative)
    if subjects.sum() < SMALLEST_SUBGROUP:
        return None
    here = inside[units]
    held = HeldOut(units[here], evaluation.nested[0].prior, predicted[None, here])
    measured = bootstrap(plan.search_space.data, metric, held, plan.seed)
    if np.isnan(value := measured.value[0]):
        return None
    wider = value + (measured.replicates - value) * np.sqrt(_inflation(evaluation))
    (low,), (high,) = replace(measured, replicates=wider).interval(
        metric, plan.search_space.data, subjects
    )
    return {"value": value, "low": low, "high": high}
