"""The contract of selectors."""

from dataclasses import replace
from functools import partial

import numpy as np

from fusion.interfaces import Integers, Selector, Task, Training
from fusion.testing.cohorts import TRAINING, SimulatedCohort
from fusion.testing.learners import check_claims
from fusion.testing.rules import repeatable, require, rule


def check_selector(selector: Selector) -> None:
    check_claims(selector)
    for task in selector.tasks:
        training = _training(task)
        with rule(f"handles the task '{task}' that it lists"):
            repeatable(partial(_rank, selector), training)
        with rule("accepts constant and duplicated columns"):
            _rank(selector, replace(training, features=training.features[:, [0] * 3] * [0, 1, 1]))
            _rank(selector, replace(training, features=np.zeros_like(training.features)))
        with rule("accepts a fold that is too small for inner folds"):
            _rank(selector, replace(training, splits=[]))


def _training(task: Task) -> Training:
    """Simulate training data with more features than rows, and two rows for each subject."""
    fold = SimulatedCohort.simulated(task, gaps=False).fold()
    rows = np.arange(TRAINING)
    subjects = rows % (TRAINING // 2)
    splits = [(rows[subjects // 6 != part], rows[subjects // 6 == part]) for part in range(3)]
    return Training(np.hstack(fold.train), fold.targets, task, subjects, splits, most=3, seed=0)


def _rank(selector: Selector, training: Training) -> Integers:
    ranking = np.asarray(selector.rank(training))
    columns = np.arange(training.features.shape[1])
    complete = ranking.dtype.kind in "iu" and np.array_equal(np.sort(ranking), columns)
    require(complete, "returns the position of every column once")
    return ranking
