"""Gathers what the repeats show of a finished comparison."""

from typing import Any

import numpy as np

from fusion.analysis.robustness import Repeatability
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.pipeline.repeats.agreement import Agreement
from fusion.pipeline.repeats.predictions import shifts_of_predictions
from fusion.tasks import Runner


def repeatability_of(
    agreement: Agreement, by: str, evaluation: Evaluation, whole: Dataset, runner: Runner
) -> Repeatability:
    """Return the ICCs, what the filter dropped, and how far the predictions move."""
    iccs = agreement.iccs(by)
    if whole.icc_filter:
        training = whole.subject_names[~whole.is_external]
        iccs["kept"] = ~whole.icc_filter.dropped(training, iccs["feature"].tolist())
    predictions = shifts_of_predictions(agreement, evaluation, whole, runner)
    return Repeatability(iccs, agreement.describe(), _describe_filter(evaluation), predictions)


def _describe_filter(evaluation: Evaluation) -> dict[str, Any] | None:
    """Count what the filter left of each view, in the outer folds and in the saved predictor."""
    data = evaluation.plan.search_space.data
    if not (icc_filter := data.icc_filter):
        return None
    view_of = {
        n: v for each in data.sets.values() for n, v in zip(each.names, each.view, strict=True)
    }
    names, views = list(view_of), np.array(list(view_of.values()))
    trainings = [split.train for split in evaluation.scoreboard.splits]
    *folds, final = (
        np.bincount(views, ~icc_filter.dropped(data.subject_names[each], names)).astype(int)
        for each in (*trainings, ~data.is_external)
    )

    def judged(training: np.ndarray) -> list[bool]:
        found = icc_filter.criteria(data.subject_names[training])
        return [bool(np.isfinite(each).any()) for each in found]

    everyone = judged(~data.is_external)
    return {
        "min_icc": icc_filter.threshold,
        "lower_bound": icc_filter.lower_bound,
        "folds": len(folds),
        "folds_with_too_few": sum(judged(each) != everyone for each in trainings),
        "views": [
            {
                "view": view,
                "features": np.sum(views == at),
                "kept": final[at],
                "fewest": min(each[at] for each in folds),
                "most": max(each[at] for each in folds),
                "empty_folds": sum(each[at] == 0 for each in folds),
            }
            for at, view in enumerate(data.views)
        ],
    }
