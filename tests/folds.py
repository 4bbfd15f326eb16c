"""Small simulated cohorts, cut into folds, for tests of the engine."""

import numpy as np

from fusion import Metric, create
from fusion.evaluation import splits
from fusion.evaluation.data.from_table import prepare
from fusion.evaluation.fitting.fold_factory import FoldFactory
from fusion.features.table.from_arrays import table_of
from fusion.study import Compare


def dataset(views, labels, subjects, task=None, level=None, **rows):
    table = table_of(views, {"label": labels, "subject": subjects, **rows}, False)
    return prepare(table, Compare(level=level), None, task, [])[0]


def random_cohort(seed, task="binary", widths=(3, 1, 6), subjects=14, missing=False):
    """Uneven patch counts, features on unlike scales, and a weak effect in every view."""
    rng = np.random.default_rng(seed)
    subject = np.repeat(np.arange(subjects), rng.integers(1, 5, subjects))
    classes = {"binary": 2, "multiclass": 3}.get(task)
    label = np.arange(subjects) % classes if classes else rng.normal(50, 9, subjects)
    signal = ((label - label.mean()) / label.std())[subject, None]
    views = {}
    for number, width in enumerate(widths):
        values = rng.normal(size=(len(subject), width)) + 0.6 * signal
        values = values * 10.0 ** rng.integers(-3, 4, width) + rng.normal(size=width)
        if missing:
            values[np.isin(subject, rng.choice(subjects, 3, replace=False))] = np.nan
        views[f"v{number}"] = values
    return {"views": views, "labels": label[subject], "subjects": subject, "task": task}


def first_split(data, seed=0):
    return splits.kfold(data, np.ones(data.subjects, bool), 3, 1, seed)[0]


def fold_of(data, split=None, harmonise=False):
    metric = create(Metric, "auc" if data.outcome.classes else "r2")
    return FoldFactory(data, "default", metric, harmonise).fold(split or first_split(data))


def raw(data, subset):
    """The unscaled features of some views."""
    features = data.sets["default"]
    return np.hstack([features.values[:, features.blocks[view]] for view in subset])
