"""The held-out error of `ridge` with one feature more or less, for all features from one solve."""

import numpy as np

from fusion import Floats

PENALTY = 1.0


def ridge_errors(train: Floats, targets: Floats, test: Floats, truth: Floats, used: int) -> Floats:
    """Return the summed squared errors with each later column added to the first `used`.

    If there is no later column, with each column dropped instead. Either way the predictions move
    by a rank-one term: a direction over the held-out rows, times a weight for each output.
    """
    centre, prior = train.mean(axis=0), targets.mean(axis=0)
    train, test, targets = train - centre, test - centre, targets - prior
    if used < train.shape[1]:
        predicted, directions, weights = _added(train, targets, test, used)
    else:
        predicted, directions, weights = _dropped(train, targets, test)
    residuals = truth - prior - predicted
    cross = np.einsum("jo,jo->j", directions.T @ residuals, weights)
    moved = _column_products(directions, directions) * np.square(weights).sum(axis=1)
    return np.asarray(np.square(residuals).sum() - 2 * cross + moved)


def _added(
    train: Floats, targets: Floats, test: Floats, used: int
) -> tuple[Floats, Floats, Floats]:
    """A new column brings only what the old ones cannot predict of it (a Schur complement)."""
    penalty = PENALTY * (used + 1)
    old, new = train[:, :used], train[:, used:]
    inverse, overlaps = _inverse(old.T @ old, penalty), old.T @ new
    coefficients, shadows = inverse @ (old.T @ targets), inverse @ overlaps
    pivots = _column_products(new, new) + penalty - _column_products(overlaps, shadows)
    weights = new.T @ (targets - old @ coefficients) / pivots[:, None]
    return test[:, :used] @ coefficients, test[:, used:] - test[:, :used] @ shadows, weights


def _dropped(train: Floats, targets: Floats, test: Floats) -> tuple[Floats, Floats, Floats]:
    """Holding a weight at 0 moves the others along its column of the inverse scatter."""
    rows, features = train.shape
    penalty = PENALTY * (features - 1)
    if features <= rows:
        inverse = _inverse(train.T @ train, penalty)
        coefficients = inverse @ (train.T @ targets)
        directions, pivots = test @ inverse, inverse.diagonal()
    else:  # By Woodbury's identity. Both are `penalty` times too large, which cancels.
        solved = _inverse(train @ train.T, penalty) @ train
        coefficients = solved.T @ targets
        directions, pivots = test - test @ train.T @ solved, 1 - _column_products(train, solved)
    return test @ coefficients, directions, -coefficients / pivots[:, None]


def _inverse(products: Floats, penalty: float) -> Floats:
    return np.asarray(np.linalg.inv(products + penalty * np.eye(len(products))))


def _column_products(one: Floats, other: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", one, other))
