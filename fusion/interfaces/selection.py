"""Ranks features inside a training fold."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from numpy.typing import ArrayLike

from fusion.interfaces.entry import Entry, Floats, Integers
from fusion.interfaces.fold import Task
from fusion.interfaces.learning import ANY_TASK


@dataclass(frozen=True)
class Training:
    """A fold's training rows. The arrays must not be changed."""

    features: Floats
    """(rows, features), standardised and without NaN. A constant column is all 0."""
    targets: Floats
    """(rows, outputs), laid out as in a `Fold`."""
    task: Task
    """Whether the targets are two classes, several classes or a continuous value."""
    subjects: Integers
    """A number for each row's subject."""
    splits: Sequence[tuple[Integers, Integers]]
    """Inner folds by subject, as the rows that train and the rows that are held out."""
    most: int
    """How many of the leading features will be used. The order of the rest does not matter."""
    seed: int
    """The seed for any random choice."""


class Selector(Entry):
    """Ranks features. One ranking serves every model and every number of features in a fold.

    Examples
    --------
    >>> class Covariance(fusion.Selector):
    ...     def rank(self, training):
    ...         return np.argsort(-np.abs(training.features.T @ training.targets).sum(axis=1))
    >>> features, targets = np.array([[0.0, -1.0], [0.0, 1.0]]), np.array([[0.0], [1.0]])
    >>> Covariance().rank(fusion.Training(features, targets, "binary", np.arange(2), [], 1, 0))
    array([1, 0])
    """

    kind = "selector"
    tasks: ClassVar[tuple[Task, ...]] = ANY_TASK
    """The tasks that it can rank features for."""

    @abstractmethod
    def rank(self, training: Training) -> ArrayLike:
        """Order the features by their use for predicting the targets.

        Parameters
        ----------
        training : Training
            The training rows of a fold.

        Returns
        -------
        array_like of int
            The position of every column, the most useful first.
        """

    def cost(self, rows: int, features: int) -> float:
        """Estimate the seconds for one ranking. A run sizes its defaults by it."""
        return 1e-4 + 1e-8 * rows * features
