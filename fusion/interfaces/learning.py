"""From features to scores: Strategy, Model and Metric.

Labels travel as a (rows, outputs) array of targets: one column that is 1 for the positive class,
one such column for each of several classes, or one column of continuous values. Predictions
estimate the targets and have the same layout. Ordered classes are binary or multiclass like any
others, with their columns and class numbers in that order.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, TypeAlias

from numpy.typing import ArrayLike

from fusion.errors import InputError
from fusion.interfaces.entry import Entry, Floats, Integers, Mask
from fusion.interfaces.exhibit import Exhibit

Task: TypeAlias = Literal["binary", "multiclass", "regression"]
Subset: TypeAlias = tuple[int, ...]
"""Views, as ascending positions in `Fold.train`."""

ANY_TASK: tuple[Task, ...] = ("binary", "multiclass", "regression")


class Fold(Protocol):
    """The fit context: training rows with their targets, and held-out rows without.

    Features are standardised with the training rows, and missing values are 0, the training
    mean. The arrays are shared between candidates and must not be changed.
    """

    task: Task
    ordered: bool
    """Whether the classes are stages, from first to last."""
    seed: int
    views: Sequence[str]
    train: Sequence[Floats]
    """For each view, (training rows, features)."""
    test: Sequence[Floats]
    """For each view, (held-out rows, features)."""
    train_present: Mask
    """(views, training rows): whether the row has the view."""
    test_present: Mask
    targets: Floats
    prior: Floats
    """The mean of `targets`: the prediction for a row about which nothing is known."""

    def predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        """Fit `model` to each subset's features side by side: (subsets, held-out rows, outputs).

        Rows with none of a subset's views do not train it, and are predicted as the prior.
        A single view's model is fitted once per fold, however often it is asked for.
        """

    def fit_predict(self, model: Model, train: Floats, test: Floats) -> Floats:
        """Fit `model` to your own features, centred but not scaled: (held-out rows, outputs)."""

    def narrowed(
        self, model: Model, subset: Subset, *, select: bool = True
    ) -> tuple[Fold, Subset, Model]:
        """Apply the study's cleansing and selector, for a strategy that reads `train` itself.

        Return a fold whose views hold only the features that are left, the views of `subset` that
        still have any, and the model to fit to them. With `select=False` the features are only
        cleansed, and the returned model selects among those that you pass to `fit_predict`.
        Call `cross_predict` and `cross_score` on the original fold, with the original model.
        """

    def cross_predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        """Predict each training row without its subject: (subsets, training rows, outputs)."""

    def cross_score(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        """How far each subset's `cross_predict` beats the prior on the study's metric."""

    def search(
        self,
        score: Callable[[Sequence[Subset]], Floats],
        views: Subset,
        direction: Literal["forward", "backward"],
    ) -> Subset:
        """The subset of `views` with the highest score on a stepwise path."""

    def remember(self, key: Hashable, make: Callable[[], Floats]) -> Floats:
        """`make()`, computed once per fold while memory allows."""


@dataclass(frozen=True)
class Trial:
    """A fold with the answers. Subjects are scored, or samples where a subject's labels vary."""

    fold: Fold
    truth: Floats
    """The targets of those scored: (scored, outputs)."""
    average: Callable[[Floats], Floats]
    """From (..., held-out rows, outputs) to (..., scored, outputs)."""


class Model(Entry):
    """A classifier or regressor."""

    kind = "model"
    tasks: ClassVar[tuple[Task, ...]] = ANY_TASK
    needs_order: ClassVar[bool] = False
    """Whether it reads class numbers as stages, and so is refused for unordered classes."""
    needs_subjects: ClassVar[bool] = False
    """Whether its estimator's `fit` takes `subjects`, with a number for each row's subject."""
    smoother: ClassVar[bool] = False
    """Whether predictions are `W @ targets` for some label-free `W`, and `smooth` gives them."""
    most_rows: ClassVar[int | None] = None
    """The most rows that it can be given in reasonable time and memory."""
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}
    """A few values of its settings, which all become candidates when tuning is asked for."""

    @abstractmethod
    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        """A new scikit-learn estimator for training data of this size.

        A classifier is fitted to class numbers, and a regressor to the targets.
        """

    def smooth(self, fold: Fold, subsets: Sequence[Subset]) -> Floats:
        """A smoother's shortcut to what `estimator` predicts: (subsets, held-out rows, outputs).

        `fold.targets` may have any number of columns.
        """
        raise NotImplementedError

    @property
    def voters(self) -> int:
        """How many members, such as trees, it averages. Their spread is reported, by `votes`."""
        return 0

    def votes(self, fitted: Any, rows: Floats) -> Floats:
        """Each member's prediction by the `fitted` estimator: (voters, rows, its classes or 1)."""
        raise NotImplementedError

    def cost(self, rows: int, features: int) -> float:
        """Rough seconds for one fit. A run sizes its defaults by it."""
        return 2e-3 + 1e-7 * rows * features


class Strategy(Entry):
    """A way to fuse views."""

    kind = "strategy"
    chooses_views: ClassVar[bool] = False
    """Whether it picks views itself, and so is one candidate over all of them."""
    selects_among: ClassVar[str] = ""
    """What a selector ranks, if that is not the views' own features: "its shared components"."""

    @abstractmethod
    def predict(self, fold: Fold, subsets: Sequence[Subset], model: Model) -> ArrayLike:
        """Learn from the training rows and predict: (subsets, held-out rows, outputs).

        Each subset has at least two views.
        """

    def implied_for(self, task: Task) -> Mapping[str, Any]:
        """As `implied`, for settings whose values depend on the task."""
        return self.implied()

    def linear(self) -> bool:
        """Whether, given a smoother, it is one too. Only then is it cheap to permute."""
        return False

    def fits(self, views: int, subsets: int) -> int:
        """How many models it fits in one fold, for `subsets` subsets of `views` views."""
        return subsets

    def explain(self, trials: Iterable[Trial], views: Subset, model: Model) -> Sequence[Exhibit]:
        """Show how it fuses `views`, of which there are at least two, on a few folds.

        `model` is the one that it scored best with. `trials` can be gone through once.
        """
        return ()


class Metric(Entry):
    """A score of predictions. Each other `input` has a subclass with a method of its own."""

    kind = "metric"
    input: ClassVar[Literal["predictions", "masks", "spectrum"]] = "predictions"
    tasks: ClassVar[tuple[Task, ...]] = ("binary", "multiclass")
    needs_order: ClassVar[bool] = False
    """Whether it reads the outputs as stages, and so is refused for unordered classes."""
    higher_is_better: ClassVar[bool] = True
    limits: ClassVar[tuple[float, float]] = (float("-inf"), float("inf"))
    chance: ClassVar[float | None] = None
    """What guessing scores, if that is the same however the labels are spread."""
    relative: ClassVar[bool] = False
    """Whether adding a constant to the predictions leaves it unchanged, as for the AUC. Each
    fold's training prior is then subtracted before folds are pooled."""

    @abstractmethod
    def score(self, truth: Floats, predicted: Floats) -> ArrayLike:
        """One value for each candidate, NaN where it is undefined.

        `truth` is (subjects, outputs), and `predicted` (candidates, subjects, outputs). Predicted
        probabilities can stray a little outside 0 to 1.
        """

    def interval(
        self, values: Floats, counts: Integers, subjects: int
    ) -> tuple[Floats, Floats] | None:
        """The 95% limits that the cohort's size alone puts on `values`, if there are any.

        `counts` gives the subjects in each class, the positive class last. Reported intervals
        are widened to span these limits.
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
        """NaN where it is undefined."""

    def fit(self, spectrum: Floats) -> tuple[Mapping[str, float], Floats] | None:
        """The parameters and values of the curve that it fits to the cumulative shares, if any."""
        return None

    def score(self, truth: Floats, predicted: Floats) -> ArrayLike:
        raise InputError(
            f"{type(self).__name__} measures a spectrum, and cannot score predictions."
        )
