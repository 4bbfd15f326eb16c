"""Fits a model the plain way, through its scikit-learn estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fusion.evaluation.outcomes import class_numbers
from fusion.interfaces import Floats, Integers, Model, NeedsViews, Task


def fit(
    model: Model,
    task: Task,
    train: Floats,
    targets: Floats,
    seed: int,
    subjects: Integers,
    views: Integers | None = None,
    features: int | None = None,
) -> Any:
    """Return the model's estimator, fitted to `train`. By default each column is a feature."""
    from sklearn.base import is_classifier

    estimator = model.estimator(task, len(train), features or train.shape[1], seed)
    more = {"subjects": subjects} if model.needs_subjects else {}
    if views is not None and isinstance(model, NeedsViews):
        more["views"] = views
    if is_classifier(estimator):
        estimator.fit(train, class_numbers(targets), **more)
    else:
        estimator.fit(train, targets[:, 0] if targets.shape[1] == 1 else targets, **more)
    return estimator


def has_nothing_to_learn(train: Floats, targets: Floats) -> bool:
    """Return whether all rows have the same targets, or the same features."""
    return bool((targets == targets[0]).all() or (train == train[0]).all())


def fit_predictor(
    model: Model,
    task: Task,
    train: Floats,
    targets: Floats,
    seed: int,
    subjects: Integers,
    views: Integers | None = None,
    *,
    prior: Floats,
) -> Callable[[Floats], Floats]:
    """Fit the model, and return a function from features to predictions laid out as `prior`."""
    if has_nothing_to_learn(train, targets):
        return lambda test: np.tile(prior, (len(test), 1))
    estimator = fit(model, task, train, targets, seed, subjects, views)
    return partial(_predict, estimator, len(prior))


def _predict(estimator: Any, outputs: int, test: Floats) -> Floats:
    from scipy.special import expit, softmax
    from sklearn.base import is_classifier

    predicted = np.zeros((len(test), outputs))
    if not is_classifier(estimator):
        return np.asarray(estimator.predict(test), float).reshape(predicted.shape)

    if hasattr(estimator, "predict_proba"):
        shares = estimator.predict_proba(test)
    elif (margins := estimator.decision_function(test)).ndim == 1:
        shares = expit(np.column_stack([-margins, margins]))
    else:
        shares = softmax(margins, axis=1)
    if outputs == 1:
        predicted[:, 0] = shares[:, 1]
    else:
        predicted[:, estimator.classes_] = shares
    return predicted
