"""Any strategy with any model, as a scikit-learn estimator over blocks of columns."""

import warnings
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fusion.errors import InputError, listed
from fusion.evaluation.data.from_table import prepare
from fusion.evaluation.search.candidates import Candidate, SearchSpace
from fusion.evaluation.search.resolve_entries import entries_for
from fusion.evaluation.splits import Split
from fusion.features.screening.screen_table import screen_table
from fusion.features.table.from_arrays import refuse_categories, table_of
from fusion.features.table.limits import check_views
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats, Integers, Task
from fusion.prediction.refit import FittedCandidates
from fusion.registry import defaults
from fusion.study import Compare
from fusion.tasks.failures import blaming_plugins

Views = Mapping[str, str | slice | Sequence[int] | Sequence[str]]
_READING = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _Fused(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"subjects": True}

    def __init__(
        self,
        views: Views | None = None,
        strategy: Any = None,
        model: Any = None,
        *,
        metric: Any = None,
        subject_per_row: bool = False,
        seed: int = 0,
    ) -> None:
        self.views = views
        self.strategy = strategy
        self.model = model
        self.metric = metric
        self.subject_per_row = subject_per_row
        self.seed = seed

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "views_")

    @blaming_plugins()
    def _fit(
        self,
        X: Floats,
        y: Any,
        subjects: Any,
        task: Task,
        stages: list[str] | None = None,
    ) -> Self:
        self.__dict__.pop("views_", None)
        given = {
            "strategies": defaults("strategies")[0] if self.strategy is None else self.strategy,
            "models": defaults("models")[0] if self.model is None else self.model,
        }
        chosen = {name: [each] for name, each in given.items()}
        metrics = [] if self.metric is None else [self.metric]
        settings = Compare.checked({**chosen, "metrics": metrics, "seed": self.seed})
        blocks = _blocks(self.views, X.shape[1], getattr(self, "feature_names_in_", ()))
        rows = {"label": y, "subject": None if subjects is None else np.asarray(subjects)}
        table = table_of({n: X[:, at] for n, at in blocks.items()}, rows, self.subject_per_row)
        column = dict(zip(coordinate(table, "name"), np.hstack([*blocks.values()]), strict=True))
        table = screen_table(table)
        for note in table.attrs["notes"]:
            warnings.warn(note, stacklevel=4)
        data, _ = prepare(table, settings, None, task, [], stages=stages)
        entries = entries_for(data, settings, [])
        metric = next(iter(entries.metrics.values()))
        search_space = SearchSpace(data, entries.strategies, entries.models, metric, "exhaustive")
        (family,) = search_space.families
        self._columns = [column[name] for name in data.sets[family.features].names]
        everyone = np.ones(data.subjects, bool)
        candidate = Candidate(family, search_space.views(family))
        self._fitted = FittedCandidates(
            search_space, [candidate], Split(everyone, ~everyone, settings.seed)
        )
        self.views_ = [data.views[view] for view in self._fitted.views_used[0]]
        return self

    @blaming_plugins()
    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        refuse_categories(X, "X")
        values = validate_data(self, X, reset=False, **_READING)[:, self._columns]
        by_set = dict.fromkeys(self._fitted.data.sets, values)
        return np.asarray(self._fitted.predict(by_set, np.zeros(len(values), np.int64))[0])


class StrategyClassifier(ClassifierMixin, _Fused):  # type: ignore[misc]
    """Fuses blocks of columns to predict a class. Its inner folds keep subjects whole.

    Parameters
    ----------
    views : dict, optional
        Each view's columns: positions, a slice, or names and patterns such as "ct_*". By default,
        all columns are one view.
    strategy, model : str, dict or entry, optional
        Given as to `compare`. By default, the first that it would use.
    metric : str, dict or entry, optional
        Guides a strategy that chooses views.
    order : sequence, optional
        The classes from first to last, where they are stages.
    subject_per_row : bool
        States that each row is a subject of its own, so that `fit` needs no `subjects`.
    seed : int
        Seeds the inner folds and the model.

    Attributes
    ----------
    views_ : list of str
        The views that are used.

    Examples
    --------
    >>> y = np.arange(20) % 2
    >>> X = np.random.default_rng(0).normal(size=(20, 4)) + 5 * y[:, None]
    >>> fused = fusion.StrategyClassifier({"ct": [0, 1], "pet": [2, 3]}, "late", "ridge")
    >>> fused.fit(X, y, subjects=np.arange(20)).predict(X[:4])
    array([0, 1, 0, 1])
    """

    def __init__(
        self,
        views: Views | None = None,
        strategy: Any = None,
        model: Any = None,
        *,
        metric: Any = None,
        order: Sequence[Any] | None = None,
        subject_per_row: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__(
            views, strategy, model, metric=metric, subject_per_row=subject_per_row, seed=seed
        )
        self.order = order

    def fit(self, X: Any, y: Any, subjects: Any = None) -> Self:
        """Fit the strategy and all its models.

        Parameters
        ----------
        X : array_like or DataFrame of shape (rows, columns)
            NaN is a missing value.
        y : array_like of shape (rows,)
            The labels.
        subjects : array_like of shape (rows,), optional
            Each row's subject. It is needed unless `subject_per_row` is set.

        Returns
        -------
        self
        """
        check_views({"X": X}, {"label": y})
        refuse_categories(X, "X")
        X, y = validate_data(self, X, y, **_READING)
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        classes = self.classes_.tolist()
        if len(classes) < 2:
            raise InputError("y has only one class. Give rows of at least two.")
        stages = None
        if self.order is not None:
            if absent := [each for each in classes if each not in self.order]:
                raise InputError(f"order lacks the classes {listed(absent)}. List every class.")
            places = np.argsort(np.argsort([list(self.order).index(each) for each in classes]))
            numbers, stages = places[numbers], [str(place) for place in range(len(classes))]
        self._fit(X, numbers, subjects, "multiclass", stages)  # Two classes are read as binary.
        # The engine's classes are these numbers as text, in an order of its own.
        known = self._fitted.data.outcome.classes
        names = numbers[np.unique(y, return_index=True)[1]]
        if len(known) < len(classes):
            raise InputError("Every row of some class is all NaN. Leave that class out.")
        self._outputs = [known.index(str(name)) for name in names]
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return each class's score or, of two classes, how far the second's lies above 0.5."""
        scores = self._by_class(X)
        return np.asarray(scores[:, 1] - 0.5 if len(self.classes_) == 2 else scores)

    def predict_proba(self, X: Any) -> Floats:
        """Return the scores, cut off at 0 and scaled to a sum of 1. They are not calibrated."""
        shares = self._by_class(X).clip(np.finfo(float).tiny)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> Any:
        """Return the class with the highest score, for each row."""
        called = self._by_class(X).argmax(axis=1)
        return self.classes_[called]

    def _by_class(self, X: Any) -> Floats:
        scores = self._scores(X)
        scores = np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
        return scores[:, self._outputs]


class StrategyRegressor(RegressorMixin, _Fused):  # type: ignore[misc]
    """Fuses blocks of columns to predict a continuous target. Inner folds keep subjects whole.

    Parameters
    ----------
    views : dict, optional
        Each view's columns: positions, a slice, or names and patterns such as "ct_*". By default,
        all columns are one view.
    strategy, model : str, dict or entry, optional
        Given as to `compare`. By default, the first that it would use.
    metric : str, dict or entry, optional
        Guides a strategy that chooses views.
    subject_per_row : bool
        States that each row is a subject of its own, so that `fit` needs no `subjects`.
    seed : int
        Seeds the inner folds and the model.

    Attributes
    ----------
    views_ : list of str
        The views that are used.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 4))
    >>> fused = fusion.StrategyRegressor({"ct": [0, 1], "pet": [2, 3]}, "kernel", "ridge")
    >>> fused.fit(X, X.sum(axis=1), subjects=np.arange(40)).score(X, X.sum(axis=1)) > 0.9
    True
    """

    def fit(self, X: Any, y: Any, subjects: Any = None) -> Self:
        """Fit the strategy and all its models.

        Parameters
        ----------
        X : array_like or DataFrame of shape (rows, columns)
            NaN is a missing value.
        y : array_like of shape (rows,)
            The labels.
        subjects : array_like of shape (rows,), optional
            Each row's subject. It is needed unless `subject_per_row` is set.

        Returns
        -------
        self
        """
        check_views({"X": X}, {"label": y})
        refuse_categories(X, "X")
        X, y = validate_data(self, X, y, y_numeric=True, ensure_min_samples=2, **_READING)
        return self._fit(X, np.asarray(y, float), subjects, "regression")

    def predict(self, X: Any) -> Floats:
        """Predict one value for each row."""
        return self._scores(X)[:, 0]


def _blocks(views: Views | None, width: int, names: Sequence[str]) -> dict[str, Integers]:
    """Return the positions of each view's columns."""
    if views is None:
        return {"all": np.arange(width)}
    if not isinstance(views, Mapping):
        raise InputError('Give views as a dict of columns: {"ct": "ct_*", "pet": [4, 5]}.')
    blocks = {}
    for view, given in views.items():
        items = range(width)[given] if isinstance(given, slice) else np.ravel(given).tolist()
        found = [_positions(view, item, width, list(names)) for item in items]
        if not found:
            raise InputError(f"The view {view} has no columns. X has {width}; give some of them.")
        blocks[view] = pd.unique(np.concatenate(found))
    return blocks


def _positions(view: str, item: Any, width: int, names: list[str]) -> list[int]:
    if type(item) is int and -width <= item < width:
        return [item % width]
    if item in names:
        return [names.index(item)]
    if found := [at for at, name in enumerate(names) if fnmatchcase(name, str(item))]:
        return found
    remedy = f"or names among: {listed(names)}" if names else "or pass a DataFrame to use names"
    raise InputError(
        f"The view {view} asks for the column {item!r}, which X lacks. Give positions below "
        f"{width}, {remedy}."
    )
