"""Tests a run's nested score against each covariate, and scores each subgroup."""

from dataclasses import replace
from typing import Any

import numpy as np

from fusion import Covariate, Mask, RunView
from fusion_plugins.analyses.covariates.added_value import added_value
from fusion_plugins.analyses.covariates.coding import subgroups

CROSS_VALIDATED = 2
"""A's label shapes B's score just as B's shapes A's, so each pair's chance agreement counts twice.
That doubles the variance of a statistic of the pooled scores, for a model linear in the labels."""
METRICS_BY_SUBGROUP = 2
SMALLEST_SUBGROUP = 3


def check_covariates(run: RunView, covariates: list[Covariate]) -> dict[str, Any]:
    """Return the tests of each covariate and of all together, and the scores of the subgroups."""
    inflation = 1 if run.summary["scheme"] == "external" else CROSS_VALIDATED
    scored = np.zeros(len(run.data.truth), bool)
    scored[run.nested_predictions()[0]] = True
    tests = _test_added_value(run, [[each] for each in covariates], inflation)
    usable = [each for each, test in zip(covariates, tests, strict=True) if test["plain"]]
    if len(usable) > 1:
        tests += _test_added_value(run, [usable], inflation)
    return {
        "tests": tests,
        "subgroups": [
            {"covariate": each.name, "group": group, **_score_subgroup(run, inside, inflation)}
            for each in covariates
            for group, inside in subgroups(each, scored).items()
        ],
    }


def _test_added_value(
    run: RunView, sets: list[list[Covariate]], inflation: float
) -> list[dict[str, Any]]:
    """Test whether each subject's mean held-out score adds to each set of covariates."""
    data = run.data
    units, centred = run.nested_predictions(centred=True)
    # Scoring patches or samples of one label gives no more evidence than their subject does.
    labelled = replace(data, level=data.label_level)
    owner = labelled.unit[data.first_row]
    counts = np.bincount(owner[units], None, owner[-1] + 1)
    sums = np.zeros((len(counts), centred.shape[1]))
    np.add.at(sums, owner[units], centred)
    scores = sums / np.maximum(counts, 1)[:, None]
    first = np.unique(owner, return_index=True)[1]
    sets = [[replace(one, values=one.values[first]) for one in each] for each in sets]
    return [added_value(labelled, scores, counts > 0, each, inflation) for each in sets]


def _score_subgroup(run: RunView, inside: Mask, inflation: float) -> dict[str, Any]:
    data = run.data
    own = data.take(inside[data.unit])
    metrics = list(run.metrics.items())[:METRICS_BY_SUBGROUP]
    enough = own.subjects >= SMALLEST_SUBGROUP
    return {
        "subjects": own.subjects,
        "classes": own.class_counts,
        "metrics": {
            name: run.score_units(inside, metric, inflation) if enough else None
            for name, metric in metrics
        },
    }
