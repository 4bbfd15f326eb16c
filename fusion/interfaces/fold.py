"""What strategies and models are given to learn from, and to predict.

Labels travel as a (rows, outputs) array of targets: one column that is 1 for the positive class,
one such column for each of several classes, or one column of continuous values. Predictions
estimate the targets and have the same layout. Ordered classes are binary or multiclass like any
others, with their columns and class numbers in that order. A time to an event is a continuous
target here: the training rows' martingale residuals.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

from fusion.interfaces.entry import Floats, Integers, Mask

if TYPE_CHECKING:
    from fusion.interfaces.learning import Model

Task: TypeAlias = Literal["binary", "multiclass", "regression", "survival"]
Subset: TypeAlias = tuple[int, ...]
"""Views, as ascending positions in `Fold.train`."""


class Sized(Protocol):
    """An array, or anything else that states how much memory it holds."""

    @property
    def nbytes(self) -> int: ...


Kept = TypeVar("Kept", bound=Sized)


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows to predict. They are standardised as the training rows were, and a missing value is 0.

    Examples
    --------
    >>> rows = fusion.Rows([np.zeros((5, 2)), np.ones((5, 3))], np.ones((2, 5), bool))
    >>> len(rows), rows.side_by_side((0, 1)).shape
    (5, (5, 5))
    """

    views: Sequence[Floats]
    """For each view, (rows, features)."""
    present: Mask
    """(views, rows): whether the row has the view."""

    def __len__(self) -> int:
        return len(self.views[0])

    def side_by_side(self, subset: Subset) -> Floats:
        """Return the features of the views in `subset` as one (rows, features) matrix."""
        return np.concatenate([self.views[view] for view in subset], axis=1)

    def take(self, columns: Mapping[int, Integers]) -> Rows:
        """Return these rows with only the given columns of the views that `columns` names."""
        views = list(self.views)
        for view, kept in columns.items():
            views[view] = views[view].take(kept, 1)
        return Rows(views, self.present)


Fitted: TypeAlias = Callable[[Rows], Floats]
"""What fitting returns: a function from rows to predictions of shape (subsets, rows, outputs)."""


class Fold(Protocol):
    """The fit context: training rows with their targets, and held-out rows without.

    Features are standardised with the training rows, and missing values are 0, the training
    mean. The arrays are shared between candidates and must not be changed.

    Whenever the fold fits the model that the strategy was given, it first applies the candidate's
    cleansing and selector. Any other model gets all the features.
    """

    task: Task
    """Whether the targets are two classes, several classes or a continuous value."""
    ordered: bool
    """Whether the classes are stages, from first to last."""
    seed: int
    """The seed for any random choice."""
    views: Sequence[str]
    """The name of each view."""
    train: Sequence[Floats]
    """For each view, (training rows, features)."""
    categories: Sequence[Integers]
    """For each view, the number of the category that each column is a level of, or -1.

    A category has a column for each level that the training rows have, or one for two levels.
    They are centred, and scaled together to the variance of one feature.
    """
    train_present: Mask
    """(views, training rows): whether the row has the view."""
    targets: Floats
    """(training rows, outputs)"""
    prior: Floats
    """The mean of `targets`: the prediction for a row about which nothing is known."""
    held_out: Rows
    """The rows that `predict` predicts. A strategy's `fit` must not read them."""

    @property
    def test(self) -> Sequence[Floats]:
        """For each view, (held-out rows, features)."""

    @property
    def test_present(self) -> Mask:
        """(views, held-out rows): whether the row has the view."""

    @property
    def subjects(self) -> Integers:
        """A number for the subject of each training row."""

    @property
    def truth(self) -> Floats:
        """The labels of the training rows. For a time to an event they are (training rows, 2):
        the duration, and 1 for an event. Otherwise they are the `targets`.
        """

    @property
    def selects(self) -> bool:
        """Whether cleansing or a selector is still to be applied when the model is fitted."""

    def count_features(self, subset: Subset) -> int:
        """Return the number of features in these views. A category counts once."""

    def fit(self, model: Model, subsets: Sequence[Subset]) -> Fitted:
        """Fit `model` to each subset's features side by side.

        Rows with none of a subset's views do not train it, and are predicted as the prior.
        A single view's model is fitted once per fold, however often it is asked for.

        Returns
        -------
        callable
            From `Rows` to predictions of shape (subsets, rows, outputs).
        """

    def fit_features(self, model: Model, train: Floats) -> Callable[[Floats], Floats]:
        """Fit `model` to your own (training rows, features), which it centres but does not scale.

        Returns
        -------
        callable
            From the same features of other rows to predictions of shape (rows, outputs).
        """

    def fit_each(
        self, fit: Callable[[Subset], Callable[[Rows], Floats]], subsets: Sequence[Subset]
    ) -> Fitted:
        """Fit each subset by itself. A search then holds only one of the fits in memory at a time.

        Parameters
        ----------
        fit : callable
            Fits one subset, and returns a function from `Rows` to (rows, outputs).
        subsets : sequence of tuple of int
            The views to fit.

        Returns
        -------
        callable
            From `Rows` to predictions of shape (subsets, rows, outputs).
        """

    def predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        """Call `fit`, and predict the held-out rows: (subsets, held-out rows, outputs)."""

    def fit_predict(self, model: Model, train: Floats, test: Floats) -> Floats:
        """Call `fit_features`, and predict the rows of `test`: (rows, outputs)."""

    def narrow(self, subset: Subset, *, select: bool = True) -> tuple[Fold, dict[int, Integers]]:
        """Apply the candidate's cleansing and selector, for a strategy that reads `train` itself.

        Parameters
        ----------
        subset : tuple of int
            The views among whose features the selector chooses.
        select : bool
            If false, the features are only cleansed, and the returned fold selects among the
            features that you pass to its `fit_features`.

        Returns
        -------
        fold : Fold
            Its views hold only the features that are left. Call `cross_predict` and `cross_score`
            on the original fold.
        columns : dict
            Those features' positions, for `Rows.take`. A view that has none left is not listed.
        """

    def cross_predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        """Predict each training row without its subject: (subsets, training rows, outputs)."""

    def cross_score(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        """Return how far each subset's `cross_predict` beats the prior on the study's metric."""

    def search(
        self,
        score: Callable[[Sequence[Subset]], Floats],
        views: Subset,
        direction: Literal["forward", "backward"],
    ) -> Subset:
        """Return the subset of `views` that has the highest `score` on a stepwise path."""

    def remember(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        """Return `make()`, which is computed once per fold and key while its `nbytes` allow."""


@dataclass(frozen=True)
class Trial:
    """A fold with the answers. Subjects are scored, or samples where a subject's labels vary."""

    fold: Fold
    """The training rows and the held-out rows."""
    truth: Floats
    """The targets of those scored: (scored, outputs)."""
    average: Callable[[Floats], Floats]
    """From (..., held-out rows, outputs) to (..., scored, outputs)."""
    calls: Callable[[Sequence[Subset], Floats], Floats] = field(
        default_factory=lambda: lambda subsets, predicted: predicted
    )
    """Call classes as the run does. From this strategy's (subsets, scored, outputs) predictions,
    to an array that is highest for the called class, or above 0.5 for a called positive."""
