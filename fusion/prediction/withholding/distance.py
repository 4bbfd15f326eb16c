"""Measures how far new rows lie from the training rows, in the features of one view.

A row's distance is that to its nearest training row. It is judged against the distances that the
training subjects themselves have when they are held out.
"""

import numpy as np

from fusion.interfaces import Floats, Integers

FOLDS = 10
USUAL_QUANTILE = 0.95
MARGINS = 1.3, 1.75
"""A row is far if it lies beyond that quantile of the held-out distances, times a margin. This is
the square of the quantile over the median, which tells how long their tail is, within these bounds.
"""
FEW_ROWS = 4
"""So few training rows say so little of their spread that the limit is doubled."""
SMALLEST_LIMIT = 0.75
"""Many rows of few features have very close neighbours. For one normal feature, this is 5 SDs."""
UNUSUAL_QUANTILE = 0.9
BATCH = 1024


class Neighbours:
    """Finds how far rows lie from their nearest training row.

    Radiomic features are heavy-tailed: a real sample may lie 50 SDs out in one of them. So with
    `robust`, each feature is scaled by its quantiles and goes through the inverse hyperbolic sine,
    which is logarithmic far from the median. One wild feature then weighs less than a moderate
    shift of many. Otherwise features are standardised, as the models do.
    """

    def __init__(self, train: Floats, robust: bool) -> None:
        self._robust = robust
        self._centre, spread = train.mean(axis=0), train.std(axis=0)
        self._varies = spread > 1e-9  # The rows come standardised, so the rest is rounding.
        if robust:
            low, self._centre, high = np.quantile(train, [0.1, 0.5, 0.9], axis=0)
            # For a normal feature this is its SD. For a rare category it is 0, and the SD stays.
            spread = np.where(high - low > 1e-9, (high - low) / 2.563, spread)
        self._spread = spread[self._varies]
        self._train = self._scale(train)
        self._lengths = np.einsum("ij,ij->i", self._train, self._train)

    def distances(self, rows: Floats) -> Floats:
        """Return the root mean square difference of each row from its nearest training row."""
        rows = self._scale(rows)
        squares = np.einsum("ij,ij->i", rows, rows)
        for start in range(0, len(rows), BATCH):
            batch = slice(start, start + BATCH)
            squares[batch] += (self._lengths - 2 * rows[batch] @ self._train.T).min(axis=1)
        return np.asarray(np.sqrt(np.maximum(squares, 0) / max(rows.shape[1], 1)))

    def _scale(self, rows: Floats) -> Floats:
        scaled = (rows - self._centre)[:, self._varies] / self._spread
        return np.asarray(np.arcsinh(scaled) if self._robust else scaled)


class TrainingSpread:
    """The training rows of one view, with the limits that their own distances set.

    The rows must be standardised, and belong to at least two subjects.
    """

    def __init__(self, train: Floats, subject: Integers) -> None:
        fold = np.unique(subject, return_inverse=True)[1] % FOLDS
        self._robust, self._plain = Neighbours(train, True), Neighbours(train, False)
        held_out = _held_out_distances(train, fold, True)
        self._usual, self._far = usual_and_far(held_out)
        self.held_out = _held_out_distances(train, fold, False)
        """Each training row's distance on the models' own scale, when its subject is held out."""
        self._unusual = np.quantile(self.held_out, UNUSUAL_QUANTILE)

    def relative_distances(self, rows: Floats) -> Floats:
        """Return each row's distance over that which few held-out training rows exceed."""
        return np.asarray(self._robust.distances(rows) / self._usual)

    def excess(self, rows: Floats) -> Floats:
        """Return by how much each row exceeds two limits, as (rows, 2). Within them it is negative.

        Beyond the first, a row is far: further away than a training subject ever is. Beyond the
        second it is unusual: among the most distant tenth, on the models' own scale.
        """
        far, unusual = self._robust.distances(rows), self._plain.distances(rows)
        return np.column_stack([far - self._far, unusual - self._unusual])


def usual_and_far(held_out: Floats) -> tuple[float, float]:
    """Return the distance that few of the held-out training rows exceed, and that which is far."""
    median, usual = np.quantile(held_out, [0.5, USUAL_QUANTILE]) + 1e-9
    margin = np.clip((usual / median) ** 2, *MARGINS)
    return usual, max(margin * usual, SMALLEST_LIMIT) * (1 + (FEW_ROWS / len(held_out)) ** 2)


def _held_out_distances(train: Floats, fold: Integers, robust: bool) -> Floats:
    found = np.empty(len(train))
    for each in np.unique(fold):
        found[fold == each] = Neighbours(train[fold != each], robust).distances(train[fold == each])
    return found
