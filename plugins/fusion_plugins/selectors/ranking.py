"""From scores to a ranking. Ties never go by position, which would favour the first view."""

from collections.abc import Callable

import numpy as np

from fusion import Floats, Integers, Training

DROPPED_SHARE = 0.2


def classes_of(training: Training) -> Integers:
    """Return each row's class, numbered among the classes that are present."""
    targets = training.targets
    labels = targets[:, 0] if training.task == "binary" else targets.argmax(axis=1)
    return np.unique(labels, return_inverse=True)[1]


def share_explained(training: Training) -> Floats:
    """Return the share of each column's variance that the labels explain. It rises with F.

    A constant column gets -1.
    """
    centred = training.features - training.features.mean(axis=0)
    if training.task == "regression":
        design = training.targets - training.targets.mean()
    else:
        classes = classes_of(training)
        design = np.eye(classes.max() + 1)[classes]
    between = np.square((design / np.linalg.norm(design, axis=0)).T @ centred).sum(axis=0)
    varying = np.ptp(training.features, axis=0) > 0
    total = np.square(centred).sum(axis=0)
    return np.asarray(np.divide(between, total, out=np.full(len(total), -1.0), where=varying))


def best_first(scores: Floats, training: Training) -> Integers:
    """Sort the columns, best first. Ties go to the higher F, and constant columns come last."""
    shares = share_explained(training)
    return np.lexsort((-shares, -scores, shares < 0))


def by_f(training: Training) -> tuple[Integers, Integers]:
    """Return the varying columns by falling F statistic, and the constant ones."""
    shares = share_explained(training)
    order = np.argsort(-shares, kind="stable")
    return order[shares[order] >= 0], order[shares[order] < 0]


def survivors(features: int, singly: int) -> list[int]:
    """Return how many features each round of an elimination leaves."""
    counts = []
    while features > 1:
        features = min(features - 1, max(singly, int(features * (1 - DROPPED_SHARE))))
        counts.append(features)
    return counts


def eliminate(worth: Callable[[Integers], Floats], training: Training, singly: int) -> Integers:
    """Drop the columns of least `worth` among those left, and rank by how long each lasted."""
    left, dropped = by_f(training)
    for count in survivors(len(left), singly):
        order = np.argsort(-worth(left), kind="stable")
        left, dropped = left[np.sort(order[:count])], np.concatenate([left[order[count:]], dropped])
    return np.concatenate([left, dropped])
