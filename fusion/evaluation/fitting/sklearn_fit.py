"""Fits a model the plain way, through its scikit-learn estimator."""

from typing import Any

import numpy as np

from fusion.evaluation.data.dataset import class_numbers
from fusion.interfaces import Floats, Integers, Model, Task


def fit(
    model: Model, task: Task, train: Floats, targets: Floats, seed: int, subjects: Integers
) -> Any:
    """The model's estimator, fitted."""
    from sklearn.base import is_classifier

    estimator = model.estimator(task, len(train), train.shape[1], seed)
    more = {"subjects": subjects} if model.needs_subjects else {}
    if is_classifier(estimator):
        estimator.fit(train, class_numbers(targets), **more)
    else:
        estimator.fit(train, targets[:, 0] if targets.shape[1] == 1 else targets, **more)
    return estimator


def fit_predict(
    model: Model,
    task: Task,
    train: Floats,
    targets: Floats,
    test: Floats,
    seed: int,
    subjects: Integers,
) -> Floats:
    """Predictions for `test`, laid out as `targets`."""
    from scipy.special import expit, softmax
    from sklearn.base import is_classifier

    predicted = np.zeros((len(test), targets.shape[1]))
    if (targets == targets[0]).all() or (train == train[0]).all():
        return np.asarray(predicted + targets.mean(axis=0))
    estimator = fit(model, task, train, targets, seed, subjects)
    if not is_classifier(estimator):
        return np.asarray(estimator.predict(test), float).reshape(predicted.shape)

    if hasattr(estimator, "predict_proba"):
        shares = estimator.predict_proba(test)
    elif (margins := estimator.decision_function(test)).ndim == 1:
        shares = expit(np.column_stack([-margins, margins]))
    else:
        shares = softmax(margins, axis=1)
    if task == "binary":
        predicted[:, 0] = shares[:, 1]
    else:
        predicted[:, estimator.classes_] = shares
    return predicted
