"""Small simulated cohorts of features, cut into one fold by the code that a run uses."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fusion.cohort.manifest.events import label_of
from fusion.evaluation.data.from_table import prepare
from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.fitting.fold_factory import FoldFactory
from fusion.evaluation.outcomes import read_labels
from fusion.evaluation.outcomes.kinds import OUTCOMES
from fusion.evaluation.splits import Split
from fusion.features.table.from_arrays import table_of
from fusion.interfaces import Floats, Integers, Metric, Task
from fusion.registry import create, defaults
from fusion.study import Compare

ROWS, TRAINING = 45, 36
WIDTHS = {"first": 3, "second": 5, "wide": 40}
CLASSES = {"binary": 2, "multiclass": 3, "regression": 0, "survival": 0}
"""How many classes are simulated for each task that an entry may list."""


def labels_of(task: Task) -> Floats:
    """Return a class number or a continuous value for each row."""
    if count := CLASSES[task]:
        return (np.arange(ROWS) % count).astype(float)
    return np.random.default_rng(0).normal(1, 1, ROWS)


def targets_of(task: Task) -> Floats:
    """Return the simulated labels in the layout that a run gives them."""
    return read_labels(_texts_of(task), range(ROWS), task=task).truth


def _texts_of(task: Task) -> list[str]:
    """Return the labels as a table holds them. A higher value is a shorter time to an event."""
    values = labels_of(task).tolist()
    if OUTCOMES[task].is_time_to_event:
        return [label_of(np.exp(-value), row % 4) for row, value in enumerate(values)]
    return list(map(str, values))


def class_sizes(task: Task) -> Integers:
    """Return the number of rows in each simulated class, or of events."""
    outcome, truth = read_labels(_texts_of(task), range(ROWS), task=task)
    return np.asarray(outcome.membership(truth, np.arange(ROWS)).sum(axis=0))


@dataclass(frozen=True)
class SimulatedCohort:
    """One row for each subject. The first `TRAINING` rows train, and the rest are held out."""

    task: Task
    views: dict[str, Floats]
    targets: Floats

    @classmethod
    def simulated(cls, task: Task, *, gaps: bool) -> SimulatedCohort:
        """Simulate a cohort. With `gaps`, some rows lack the second view."""
        rng, labels = np.random.default_rng(1), labels_of(task)[:, None]
        views = {
            name: rng.normal(size=(ROWS, width)) + labels * rng.normal(size=width) / width**0.5
            for name, width in WIDTHS.items()
        }
        if gaps:
            views["second"][3::7] = np.nan
        return cls(task, views, targets_of(task))

    def with_other_held_out_rows(self) -> SimulatedCohort:
        """Change the features of every held-out row except the first."""
        others = np.arange(ROWS)[:, None] > TRAINING
        views = {name: np.where(others, 5 - 3 * x, x) for name, x in self.views.items()}
        return replace(self, views=views)

    def with_other_held_out_labels(self) -> SimulatedCohort:
        targets = self.targets.copy()
        targets[TRAINING:] = targets[TRAINING + 1]
        return replace(self, targets=targets)

    def fold(self) -> CachedFold:
        rows = {"label": _texts_of(self.task), "subject": [f"s{row:02}" for row in range(ROWS)]}
        data, _ = prepare(table_of(self.views, rows, False), Compare(), None, self.task, [])
        data = replace(data, targets=self.targets)
        source = FoldFactory(data, next(iter(data.sets)), create(Metric, defaults(self.task)[0]))
        training = np.arange(ROWS) < TRAINING
        return source.fold(Split(training, ~training, seed=0))
