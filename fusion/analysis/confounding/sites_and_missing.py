"""Things other than the images that could explain a score: sites, and missing views."""

from collections import defaultdict
from typing import Any

import numpy as np

from fusion.evaluation.data.average_patches import label_association
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.inference.scoring import pool_for, score
from fusion.evaluation.search.nested import ESTIMATE, NestedPredictions
from fusion.interfaces import Mask


def sites(evaluation: Evaluation, harmonised: bool) -> dict[str, Any] | None:
    """Count the subjects by site and class, and score the nested predictions within each site."""
    data, metric = evaluation.plan.search_space.data, evaluation.plan.search_space.metric
    if not len(data.site_names):
        return None
    site = data.site[data.first_row]
    scores: dict[int, list[tuple[float, int]]] = defaultdict(list)
    for held in _comparable(evaluation):
        units, predicted = pool_for(data, metric, held)
        for number in np.unique(site[units]).tolist():
            here = site[units] == number
            truth = data.truth[units[here]]
            if data.outcome.can_be_ranked(truth):
                value = score(metric, truth, predicted[[ESTIMATE]][:, here])[0]
                scores[number].append((value, len(truth)))
    within_site = _mean([pair for pairs in scores.values() for pair in pairs])
    if data.group is not None and evaluation.nested:
        within_site = float(evaluation.choices(metric).value[ESTIMATE])
    return {
        "table": [
            {
                "site": str(name),
                "subjects": _subjects(data, data.site == at),
                "value": _mean(scores[at]),
            }
            for at, name in enumerate(data.site_names)
        ],
        "within_site": within_site,
        "harmonised": harmonised,
    }


def _comparable(evaluation: Evaluation) -> list[list[NestedPredictions]]:
    """Return the nested splits in groups whose predictions may be scored together.

    Holding a subject out moves its site's prior away from its label, so ranks are compared only
    within a split. Other metrics need more subjects than one split has at a site.
    """
    if evaluation.plan.search_space.metric.relative and evaluation.plan.scheme != "external":
        return [[held] for held in evaluation.spread_nested]
    repeats = defaultdict(list)
    for held, split in zip(evaluation.nested, evaluation.nested_splits, strict=False):
        repeats[split.repeat].append(held)
    return list(repeats.values())


def _mean(weighted: list[tuple[float, int]]) -> float | None:
    values, weights = np.array(weighted).reshape(-1, 2).T
    return float(np.average(values, weights=weights)) if weighted else None


def missing_views(data: Dataset) -> list[dict[str, Any]]:
    """Count the subjects that lack each view, and test whether lacking it follows the label."""
    present = np.any([features.present for features in data.sets.values()], axis=0)
    found = []
    for view, has in zip(data.views, present, strict=True):
        if not has.all():
            share = np.bincount(data.unit, has * data.weight).astype(float)
            p_value = label_association(share, data.outcome.fit_targets(data.truth))
            lacking = _subjects(data, ~has)
            found.append(
                {
                    "view": view,
                    "subjects": lacking,
                    "p_value": p_value,
                    "follows_label": p_value < 0.05,
                }
            )
    return found


def _subjects(data: Dataset, rows: Mask) -> dict[str, int]:
    """Count the subjects of each class that have at least one of `rows`."""
    counts = data.take(rows).class_counts if rows.any() else dict.fromkeys(data.outcome.classes, 0)
    return counts or {"all": len(set(data.subject[rows]))}
