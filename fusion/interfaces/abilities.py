"""What only a few models, strategies and metrics can do. An entry opts in to each ability."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol, runtime_checkable

from fusion.interfaces.entry import Floats
from fusion.interfaces.fold import Fold, Rows, Subset


class DirectFit(ABC):
    """A second base class for a model that can be fitted without its scikit-learn estimator.

    A smoother without it calls `smooth` again whenever a saved predictor predicts.
    """

    @abstractmethod
    def fit_directly(self, fold: Fold, subset: Subset) -> Callable[[Rows], Floats]:
        """Fit the model to all the training rows of a fold.

        Parameters
        ----------
        fold : Fold
            Its `train` and `targets` are the training data.
        subset : tuple of int
            The views to use.

        Returns
        -------
        callable
            From `Rows` to what the estimator would predict, of shape (rows, outputs).
        """


class NeedsSubjects:
    """A second base class for a model whose estimator's `fit` takes `subjects`.

    That argument then has a number for each row's subject.
    """

    needs_subjects: ClassVar[bool] = True
    """A model may also set this itself."""


@runtime_checkable
class Voting(Protocol):
    """A model with these two members averages several voters, and their spread is reported."""

    @property
    def voters(self) -> int:
        """How many members, such as trees, it averages."""

    def votes(self, fitted: Any, rows: Floats) -> Floats:
        """Predict with each member of the `fitted` estimator: (voters, rows, classes or 1)."""


@runtime_checkable
class DerivedFeatures(Protocol):
    """A strategy with this member lets a selector rank features that it makes itself."""

    @property
    def selects_among(self) -> str:
        """What the methods call those features, such as "its shared components"."""


@runtime_checkable
class CurveFit(Protocol):
    """A spectrum metric with this member fits a curve, which the report then draws."""

    def fit(self, spectrum: Floats) -> tuple[Mapping[str, float], Floats] | None:
        """Return the parameters and values of the curve through the cumulative shares, if any."""
