"""Fusion in the subspace that the views share."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pydantic import Field, PositiveInt

from fusion import Floats, Fold, Model, Strategy, Subset


class Cca(Strategy):
    """Multi-view canonical correlation analysis, fitted without the labels.

    The principal components of the whitened views are the directions on which they agree most
    (Carroll's generalised CCA). For two views, each is the sum of a pair of canonical variates.
    Cleansing applies to the views' features, and a selector to these components.
    """

    selects_among = "its shared components"

    components: PositiveInt = 5
    """The size of the shared subspace, at most."""
    rank: PositiveInt = 20
    """The principal components kept of each view, so that wide views cannot agree by chance."""
    shrinkage: float = Field(default=0.1, ge=0, le=1)
    """Moves each view's covariance toward the identity."""

    def predict(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Floats:
        return np.array([self._predict(fold, subset, model) for subset in subsets])

    def linear(self) -> bool:
        return True

    def _predict(self, fold: Fold, subset: Subset, model: Model) -> Floats:
        fold, subset, model = fold.narrowed(model, subset, select=False)
        rows = len(fold.targets)
        blocks = [
            fold.remember(
                ("whitened", self.rank, self.shrinkage, v), partial(self._whiten, fold, v)
            )
            for v in subset
        ]
        ranks = [0, 0, *sorted(block.shape[1] for block in blocks)]  # Cleansing may empty a view.
        if not ranks[-1]:
            return np.tile(fold.prior, (len(fold.test[0]), 1))
        # No more directions can be shared than the second widest view has.
        count = min(self.components, ranks[-2] or ranks[-1])
        shared, variances = _principal_components(np.hstack(blocks), rows, count)
        shared /= np.sqrt(variances)
        return fold.fit_predict(model, shared[:rows], shared[rows:])

    def _whiten(self, fold: Fold, view: int) -> Floats:
        both = np.concatenate([fold.train[view], fold.test[view]])
        scores, variances = _principal_components(both, len(fold.targets), self.rank)
        return np.asarray(scores / np.sqrt((1 - self.shrinkage) * variances + self.shrinkage))


def _principal_components(values: Floats, train: int, most: int) -> tuple[Floats, Floats]:
    """All rows' scores on the leading axes of the first `train` rows, and their variances."""
    fitted = values[:train]
    wide = fitted.shape[1] > train
    squares, vectors = np.linalg.eigh(fitted @ fitted.T if wide else fitted.T @ fitted)
    kept = np.flatnonzero(squares > 1e-10 * squares[-1])[::-1][:most]
    axes = fitted.T @ vectors[:, kept] / np.sqrt(squares[kept]) if wide else vectors[:, kept]
    return values @ axes, squares[kept] / train
