"""Finds the score that the usual mistake, splitting rows and not subjects, would have given."""

from dataclasses import replace

import numpy as np

from fusion.evaluation import splits
from fusion.evaluation.data.average_patches import MOST_ROWS, subsample
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.plan import Plan
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.tasks import Runner

ROWS_TRIED = MOST_ROWS // 2


def split_by_patch(data: Dataset, plan: Plan, runner: Runner) -> float | None:
    """Return the best candidate's inflated score, or None if each subject has only one row.

    `data` is the cohort before any averaging. A large one is thinned to whole subjects with
    several rows each, since it is those rows that leak.
    """
    data = data.take(~data.augmented & data.is_cross_validated[data.subject])
    if data.rows == data.subjects:
        return None
    if data.rows > ROWS_TRIED:
        data = data.take(subsample(data.subject, max(10, ROWS_TRIED // data.subjects), plan.seed))
        everyone = np.ones(data.subjects, bool)
        share = splits.kfold(data, everyone, round(data.rows / ROWS_TRIED) or 1, 1, plan.seed)[0]
        data = data.take(share.test[data.subject])
    rows = np.arange(data.rows)
    data = replace(data, subject=rows, sample=rows, subject_names=data.subject_names[data.subject])
    everyone = np.ones(data.rows, bool)
    folds = splits.kfold(
        data, everyone, min(5, max(2, splits.most_folds(data, everyone))), 1, plan.seed
    )
    scoreboard = Scoreboard(
        replace(plan.search_space, data=data), folds, False, runner, "Leakage check"
    ).search()
    return float(scoreboard.values[scoreboard.place[scoreboard.by_score()[0]]])
