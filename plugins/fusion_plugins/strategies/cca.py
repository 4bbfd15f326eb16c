"""Fusion in the subspace that the views share."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from fusion import FittableStrategy, Fitted, Floats, Fold, Model, Rows, Subset


class Cca(FittableStrategy):
    """Multi-view canonical correlation analysis, fitted without the labels.

    The principal components of the whitened views are the directions on which they agree most
    (Carroll's generalised CCA). For two views, each is the sum of a pair of canonical variates.
    Cleansing applies to the views' features, and a selector to these components.
    """

    selects_among: ClassVar[str] = "its shared components"

    components: PositiveInt = 5
    """The size of the shared subspace, at most."""
    rank: PositiveInt = 20
    """The principal components kept of each view, so that wide views cannot agree by chance."""
    shrinkage: float = Field(default=0.1, ge=0, le=1)
    """Moves each view's covariance toward the identity."""

    def fit(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Fitted:
        views = tuple(sorted({view for subset in subsets for view in subset}))
        clean, columns = fold.narrow(views, select=False)
        # Cleansing may leave a view without features, and it then has no say.
        axes = {
            view: clean.remember(
                ("whitening", self.rank, self.shrinkage, view),
                partial(self._whitening, clean.train[view]),
            )
            for view in columns
        }
        white = {view: _whiten(clean.train[view], each) for view, each in axes.items()}
        fitted = fold.fit_each(partial(self._fit, clean, model, white), subsets)

        def predict(rows: Rows) -> Floats:
            kept = enumerate(rows.take(columns).views)
            whitened = [_whiten(x, axes[view]) if view in axes else x for view, x in kept]
            return fitted(Rows(whitened, rows.present))

        return predict

    def linear(self) -> bool:
        return True

    def _fit(
        self, fold: Fold, model: Model, white: Mapping[int, Floats], subset: Subset
    ) -> Callable[[Rows], Floats]:
        """Fit to one subset of the whitened views. The result predicts whitened rows."""
        subset, prior = tuple(view for view in subset if view in white), fold.prior
        ranks = [0, 0, *sorted(white[view].shape[1] for view in subset)]
        if not ranks[-1]:
            return lambda rows: np.tile(prior, (len(rows), 1))
        # No more directions can be shared than the second widest view has.
        count = min(self.components, ranks[-2] or ranks[-1])
        train = np.hstack([white[view] for view in subset])
        axes, variances = _principal_axes(train, count)
        deviations = np.sqrt(variances)
        fitted = fold.fit_features(model, train @ axes / deviations)
        return lambda rows: fitted(rows.side_by_side(subset) @ axes / deviations)

    def _whitening(self, train: Floats) -> Floats:
        """Return a view's principal axes, with a last row that holds the spread along each."""
        axes, variances = _principal_axes(train, self.rank)
        return np.vstack([axes, np.sqrt((1 - self.shrinkage) * variances + self.shrinkage)])


def _whiten(values: Floats, whitening: Floats) -> Floats:
    return np.asarray(values @ whitening[:-1] / whitening[-1])


def _principal_axes(train: Floats, most: int) -> tuple[Floats, Floats]:
    """Return the leading principal axes as columns, and the variance along each."""
    wide = train.shape[1] > len(train)
    squares, vectors = np.linalg.eigh(train @ train.T if wide else train.T @ train)
    kept = np.flatnonzero(squares > 1e-10 * squares[-1])[::-1][:most]
    axes = train.T @ vectors[:, kept] / np.sqrt(squares[kept]) if wide else vectors[:, kept]
    return axes, squares[kept] / len(train)
