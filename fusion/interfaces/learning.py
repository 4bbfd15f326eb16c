"""From features to scores: Strategy, Model and Metric. `fusion.Fold` describes their data."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal

from numpy.typing import ArrayLike

from fusion.errors import InputError
from fusion.interfaces.entry import Entry, Floats, Integers
from fusion.interfaces.exhibit import Exhibit
from fusion.interfaces.fold import Fitted, Fold, Subset, Task, Trial
from fusion.interfaces.release_0_2_0 import ModelFlags, StrategyFlags

ANY_TASK: tuple[Task, ...] = ("binary", "multiclass", "regression")


class Model(Entry, ModelFlags):
    """A classifier or regressor.

    It may also opt in to `DescribesFit`, `DirectFit`, `HasLabelFreePart`, `NeedsOrder`,
    `NeedsSubjects`, `NeedsViews`, `ToleratesNoise` and `Voting`.

    Examples
    --------
    >>> from sklearn.linear_model import Lasso
    >>> class Sparse(fusion.Model):
    ...     penalty: float = 0.1
    ...
    ...     def estimator(self, task, rows, features, seed):
    ...         return Lasso(self.penalty)
    >>> Sparse(penalty=0.5).estimator("regression", rows=30, features=8, seed=0)
    Lasso(alpha=0.5)
    """

    kind = "model"
    tasks: ClassVar[tuple[Task, ...]] = ANY_TASK
    """The tasks that it can be fitted to."""
    smoother: ClassVar[bool] = False
    """Whether predictions are `W @ targets` for some label-free `W`, and `smooth` gives them."""
    most_rows: ClassVar[int | None] = None
    """The most rows that it can be given in reasonable time and memory."""
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """A few values of its settings, which all become candidates when tuning is asked for."""

    @abstractmethod
    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        """Return a new scikit-learn estimator for training data of this size.

        Parameters
        ----------
        task : {"binary", "multiclass", "regression"}
            One of the model's `tasks`.
        rows, features : int
            The shape of the training data.
        seed : int
            The seed for the estimator's random choices.

        Returns
        -------
        estimator
            A classifier is fitted to class numbers, and a regressor to the targets.
        """

    def smooth(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        """Predict what `estimator` would, for many subsets at once. Only a smoother needs this.

        Parameters
        ----------
        fold : Fold
            Its `targets` may have any number of columns.
        subsets : sequence of tuple of int
            The views to fit to.

        Returns
        -------
        ndarray of shape (subsets, held-out rows, outputs)
        """
        raise NotImplementedError

    def cost(self, rows: int, features: int) -> float:
        """Estimate the seconds for one fit. A run sizes its defaults by it."""
        return 2e-3 + 1e-7 * rows * features


class Strategy(Entry, StrategyFlags):
    """A way to fuse views, which learns and predicts in one call.

    A saved predictor has to call `predict` for each batch of new rows. Subclass
    `FittableStrategy` to learn only once. It may also opt in to `ChoosesViews` and
    `DerivedFeatures`.
    """

    kind = "strategy"

    @abstractmethod
    def predict(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> ArrayLike:
        """Learn from the training rows, and predict the held-out rows.

        Parameters
        ----------
        fold : Fold
            The rows, and the means to fit models to them.
        subsets : sequence of tuple of int
            The views to fuse. Each subset has at least two.
        model : Model
            The candidate's model.

        Returns
        -------
        array_like of shape (subsets, held-out rows, outputs)
        """

    def linear(self) -> bool:
        """Return whether it is linear in the targets if its model is, and so cheap to permute."""
        return False

    def fits(self, views: int, subsets: int) -> int:
        """Return how many models it fits in one fold, for `subsets` subsets of `views` views."""
        return subsets

    def explain(self, trials: Iterable[Trial], views: Subset, model: Model) -> Sequence[Exhibit]:
        """Show how it fuses the views, on a few folds.

        Parameters
        ----------
        trials : iterable of Trial
            The folds with their answers. It can be gone through once.
        views : tuple of int
            At least two views.
        model : Model
            The model that it scored best with.

        Returns
        -------
        sequence of Exhibit
        """
        return ()


class FittableStrategy(Strategy):
    """A way to fuse views, which is fitted once and can then predict any rows.

    Examples
    --------
    >>> class Highest(fusion.FittableStrategy):
    ...     def fit(self, fold, subsets, model):
    ...         def fit_subset(subset):
    ...             by_view = fold.fit(model, [(view,) for view in subset])
    ...             return lambda rows: by_view(rows).max(axis=0)
    ...
    ...         return fold.fit_each(fit_subset, subsets)
    >>> X = np.random.default_rng(0).normal(size=(30, 2))
    >>> fused = fusion.StrategyRegressor({"a": [0], "b": [1]}, Highest(), "ridge")
    >>> fused.fit(X, X.sum(axis=1), subjects=range(30)).predict(X[:3]).shape
    (3,)
    """

    @abstractmethod
    def fit(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Fitted:
        """Learn from the training rows.

        Parameters
        ----------
        fold : Fold
            The training rows, and the means to fit models to them.
        subsets : sequence of tuple of int
            The views to fuse. Each subset has at least two.
        model : Model
            The candidate's model.

        Returns
        -------
        callable
            From `Rows` to predictions of shape (subsets, rows, outputs).
        """

    def predict(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> Floats:
        """Call `fit`, and predict the held-out rows. Override this only with a shortcut."""
        return self.fit(fold, subsets, model)(fold.held_out)


class Metric(Entry):
    """A score of predictions. `MaskMetric` and `SpectrumMetric` score other inputs.

    Examples
    --------
    >>> truth = np.array([[0.0], [0.0], [1.0], [1.0]])
    >>> predicted = np.array([[[0.1], [0.6], [0.4], [0.9]]])
    >>> fusion.create(fusion.Metric, "auc").score(truth, predicted)
    array([0.75])
    """

    kind = "metric"
    input: ClassVar[Literal["predictions", "masks", "spectrum"]] = "predictions"
    """What it scores."""
    display_name: ClassVar[str | None] = None
    """What the report calls it, if its name with spaces for underscores will not do."""
    display_meaning: ClassVar[str | None] = None
    """A phrase that explains it on the report's first screen, after "NAME is"."""
    tasks: ClassVar[tuple[Task, ...]] = ("binary", "multiclass")
    """The tasks that it can score."""
    needs_order: ClassVar[bool] = False
    """Whether it reads the outputs as stages, and so is refused for unordered classes."""
    higher_is_better: ClassVar[bool] = True
    """Set it to false for an error."""
    limits: ClassVar[tuple[float, float]] = (float("-inf"), float("inf"))
    """Its lowest and its highest possible value."""
    chance: ClassVar[float | None] = None
    """What guessing scores, if that is the same however the labels are spread."""
    relative: ClassVar[bool] = False
    """Whether adding a constant to the predictions leaves it unchanged, as for the AUC. Each
    fold's training prior is then subtracted before folds are pooled."""
    needs_calls: ClassVar[bool] = False
    """Whether it scores calls, as accuracy does. A run then gives it 1 for the class that is called
    by the training fold's rule, and 0 for the others, in place of the scores. For a time to an
    event it gets survival at 20 even steps up to the horizon, in place of the risk."""

    @abstractmethod
    def score(self, truth: Floats, predicted: Floats) -> ArrayLike:
        """Score each candidate's predictions.

        Parameters
        ----------
        truth : ndarray of shape (subjects, outputs)
            The targets.
        predicted : ndarray of shape (candidates, subjects, outputs)
            Predicted probabilities can stray a little outside 0 to 1.

        Returns
        -------
        array_like of shape (candidates,)
            NaN where the score is undefined.
        """

    def interval(
        self, values: Floats, counts: Integers, subjects: int
    ) -> tuple[Floats, Floats] | None:
        """Return the 95% limits that the cohort's size alone puts on some scores.

        Parameters
        ----------
        values : ndarray
            The scores.
        counts : ndarray of int
            The number of subjects in each class, with the positive class last.
        subjects : int
            The number of subjects.

        Returns
        -------
        (low, high) or None
            Reported intervals are widened to span these limits, if there are any.
        """
        return None


class SpectrumMetric(Metric):
    """A measure of information, which needs no labels. A flatter spectrum scores higher.

    A spectrum is each principal component's share of the variance, largest first, with sum 1.
    Spectra that are to be compared are padded with zeros to one length, of at least 2.
    """

    input = "spectrum"
    tasks = ()

    @abstractmethod
    def measure(self, spectrum: Floats) -> float:
        """Measure how flat a spectrum is.

        Parameters
        ----------
        spectrum : ndarray of shape (components,)
            The shares of the variance.

        Returns
        -------
        float
            NaN where the measure is undefined.
        """

    def score(self, truth: Floats, predicted: Floats) -> ArrayLike:
        raise InputError(
            f"{type(self).__name__} measures a spectrum, and cannot score predictions."
        )
