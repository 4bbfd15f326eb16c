"""The fit context that strategies and models are given. `fusion.Fold` documents it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fusion.evaluation import splits
from fusion.evaluation.fitting import inner_folds, sklearn_fit
from fusion.evaluation.fitting.code_levels import LevelCoding, number_features
from fusion.evaluation.fitting.feature_selection import Learner, Selection
from fusion.evaluation.fitting.fold_cache import FoldCache
from fusion.evaluation.fitting.select_in_fold import narrow_fold, select_columns
from fusion.evaluation.fitting.standardise_combat import Scaler
from fusion.evaluation.search.stepwise import best_of, stepwise
from fusion.interfaces import (
    DirectFit,
    Fitted,
    Floats,
    Integers,
    Mask,
    Model,
    Rows,
    Subset,
    Task,
)
from fusion.interfaces.fold import Kept

if TYPE_CHECKING:
    from fusion.evaluation.fitting.fold_factory import FoldFactory


@dataclass
class Choices:
    """What was chosen while a fold fitted one learner."""

    views: Subset | None = None
    """What `search` last returned."""
    columns: dict[Subset, Integers] = field(default_factory=dict)
    """For each subset that a model was fitted to, the positions of the features that it got."""


@dataclass(eq=False)
class CachedFold:
    """A fold that shares work between candidates.

    A search predicts the held-out rows once for each of many candidates. There, `fit` puts off each
    fit until its predictions are asked for, so that smoothers work in batches and only one
    estimator is in memory at a time. With `keeps_fits`, every fit is made at once and kept.
    """

    task: Task
    ordered: bool
    seed: int
    views: Sequence[str]
    train: Sequence[Floats]
    categories: Sequence[Integers]
    train_present: Mask
    held_out: Rows
    targets: Floats
    train_rows: Integers
    test_rows: Integers
    source: FoldFactory
    split: splits.Split
    coding: LevelCoding
    scaler: Scaler
    learner: Learner | None = None
    """The model of the candidate that is being fitted, with the selection that applies to it."""
    keeps_fits: bool = False
    choices: Choices = field(default_factory=Choices)
    prior: Floats = field(init=False)
    failed: dict[Any, str] = field(init=False, default_factory=dict)
    """Why each candidate that could not be fitted here failed."""
    cache: FoldCache = field(init=False, default_factory=FoldCache)
    training_cache: FoldCache = field(init=False)
    """Holds what does not depend on the held-out rows, and so outlives `with_rows`."""

    def __post_init__(self) -> None:
        self.prior = self.source.data.outcome.null_prediction(self.targets)
        self.training_cache = self.cache

    @property
    def test(self) -> Sequence[Floats]:
        return self.held_out.views

    @property
    def test_present(self) -> Mask:
        return self.held_out.present

    @property
    def training_rows(self) -> Rows:
        """The training features, in the same form as `held_out`."""
        return Rows(self.train, self.train_present)

    @property
    def subjects(self) -> Integers:
        """The subject of each training row."""
        return self.source.data.subject[self.train_rows]

    @property
    def truth(self) -> Floats:
        return self.source.data.targets[self.train_rows]

    def labels_for(self, model: Model) -> tuple[Task, Floats]:
        """Return the task and the labels that a model's estimator is fitted to."""
        if self.task in model.tasks:
            return self.task, self.targets
        return self.source.data.outcome.task, self.truth

    @property
    def selects(self) -> bool:
        return bool(self.learner and self.learner.selection)

    @property
    def columns(self) -> list[Integers]:
        """For each view, the place of each of its columns among the feature set's."""
        return [self.coding.columns[block] for block in self.coding.blocks]

    @property
    def feature(self) -> Integers:
        """The feature of each column, where all views lie side by side."""
        return self.source.data.sets[self.source.feature_set].feature[self.coding.columns]

    def count_features(self, subset: Subset) -> int:
        if not self.coding.seen:
            return sum(self.train[view].shape[1] for view in subset)
        return int(number_features(self.categories_of(subset)).max(initial=-1)) + 1

    def categories_of(self, subset: Subset) -> Integers:
        """Return the category of each column, where those of `subset` lie side by side."""
        return np.concatenate([self.categories[view] for view in subset])

    def view_of_columns(self, subset: Subset) -> Integers:
        """Return the view of each feature, where those of `subset` lie side by side."""
        return np.repeat(subset, [self.train[view].shape[1] for view in subset])

    def remember(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        return self.cache.remember(key, make)

    # The same training rows, for another candidate or for other held-out rows

    def using(self, learner: Learner | None, *, keep_fits: bool = False) -> CachedFold:
        """Return this fold for fitting one learner. The two share their cache."""
        if learner is self.learner and keep_fits == self.keeps_fits:
            return self
        return self._copy(learner=learner, keeps_fits=keep_fits, choices=Choices())

    def with_rows(self, rows: Rows) -> CachedFold:
        """Return this fold with `rows` in place of its held-out rows."""
        return self if rows is self.held_out else self._copy(held_out=rows, cache=FoldCache())

    def new_rows(self, values: Floats, site: Integers) -> Rows:
        """Standardise the raw `values` of new rows as the training rows were."""
        values = self.coding(values)
        blocks, present = self.coding.blocks, self.coding.present(values)
        scaled = self.scaler(values, site)
        scaled[np.isnan(scaled)] = 0
        scaled.flags.writeable = False
        trained = self.train_present.any(axis=1, keepdims=True)
        return Rows([scaled[:, block] for block in blocks], present & trained)

    def changed_rows(self, values: Floats, rows: Integers) -> Rows:
        """Return held-out rows with other standardised `values`, one line for each of `rows`.

        A view that the held-out row lacks stays missing, whatever its values.
        """
        present = self.test_present[:, rows]
        blocks = zip(self.coding.blocks, present, strict=True)
        return Rows([values[:, block] * has[:, None] for block, has in blocks], present)

    def _copy(self, **changes: Any) -> CachedFold:
        """Copy the fold with some changes. Unlike `replace`, this keeps its cache."""
        fold = object.__new__(CachedFold)
        fold.__dict__ = vars(self) | changes
        return fold

    # Fitting and predicting

    def fit(self, model: Model, subsets: Sequence[Subset]) -> Fitted:
        if not self.keeps_fits:
            return lambda rows: self.with_rows(rows).predict(model, subsets)
        return self.fit_each(partial(self._fit_once, model), subsets)

    def fit_each(
        self, fit: Callable[[Subset], Callable[[Rows], Floats]], subsets: Sequence[Subset]
    ) -> Fitted:
        if not self.keeps_fits:
            return lambda rows: np.array([fit(subset)(rows) for subset in subsets])
        fitted = [fit(subset) for subset in subsets]
        return lambda rows: np.array([each(rows) for each in fitted])

    def fit_features(self, model: Model, train: Floats) -> Callable[[Floats], Floats]:
        centre = train.sum(axis=0) / len(train)
        fitted = self._fit_matrix(model, train - centre, np.full(len(centre), -1), self.learner)
        return lambda test: fitted(test - centre)

    def fit_predict(self, model: Model, train: Floats, test: Floats) -> Floats:
        return self.fit_features(model, train)(test)

    def predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        if self.keeps_fits:
            return self.fit(model, subsets)(self.held_out)
        predicted = np.empty((len(subsets), len(self.held_out), len(self.prior)))
        complete, singles = self.train_present.all(), self.cache.singles
        key = id(model), self._selection(model)
        by_training_rows: dict[bytes, list[int]] = defaultdict(list)
        for index, subset in enumerate(subsets):
            if len(subset) == 1 and (known := singles.get((key, subset))) and known[0] is model:
                predicted[index] = known[1]
            else:
                rows = b"" if complete else self.train_present[list(subset)].any(axis=0).tobytes()
                by_training_rows[rows].append(index)
        for rows, indices in by_training_rows.items():
            fitted = self._fit_on(np.frombuffer(rows, bool), model, [subsets[i] for i in indices])
            predicted[indices] = fitted(self.held_out)
        fill_unknown(predicted, self.held_out, subsets, self.prior)
        for index, subset in enumerate(subsets):
            if len(subset) == 1:
                singles[key, subset] = model, predicted[index].copy()
        return predicted

    def _fit_once(self, model: Model, subset: Subset) -> Callable[[Rows], Floats]:
        """Fit to the rows that have any of the views. Candidates share their own model's fits."""
        shared = self.training_cache.fits if self.learner and model is self.learner.model else {}
        if (key := (self.learner, subset)) not in shared:
            having, prior = np.asarray(self.train_present[list(subset)].any(axis=0)), self.prior
            fitted = self._fit_on(having, model, [subset])
            shared[key] = lambda rows: fill_unknown(fitted(rows), rows, [subset], prior)[0]
        return shared[key]

    def _fit_on(self, rows: Mask, model: Model, subsets: Sequence[Subset]) -> Fitted:
        """Fit the model to each subset, on only some of the training rows."""
        if len(rows) and not rows.any():  # An empty mask stands for all rows.
            return lambda new: np.tile(self.prior, (len(subsets), len(new), 1))
        return self.trained_on(rows)._fit(model, subsets)

    def trained_on(self, rows: Mask) -> CachedFold:
        """Return this fold with only some of its training rows."""
        if rows.all():
            return self
        if (fold := self.cache.parts.get(rows.tobytes())) is None:
            fold = replace(
                self,
                train=[block[rows] for block in self.train],
                train_present=self.train_present[:, rows],
                targets=self.targets[rows],
                train_rows=self.train_rows[rows],
            )
            self.cache.keep_part(rows.tobytes(), fold)
        return fold._copy(learner=self.learner, keeps_fits=self.keeps_fits, choices=self.choices)

    def _fit(self, model: Model, subsets: Sequence[Subset]) -> Fitted:
        """Fit the model to each subset, on all of this fold's training rows."""
        if selection := self._selection(model):
            return self.fit_each(partial(self._fit_selected, model, selection), subsets)
        if self.keeps_fits and isinstance(model, DirectFit):
            return self.fit_each(partial(model.fit_directly, self), subsets)
        if model.smoother:
            return lambda rows: model.smooth(self.with_rows(rows), subsets)
        if isinstance(model, DirectFit):
            return lambda rows: model.predict_directly(self.with_rows(rows), subsets)
        return self.fit_plainly(model, subsets)

    def _selection(self, model: Model) -> Selection | None:
        """Return the candidate's selection if this is its model, and not, say, a stack's second."""
        return self.learner.selection if self.learner and model is self.learner.model else None

    def _fit_selected(
        self, model: Model, selection: Selection, subset: Subset
    ) -> Callable[[Rows], Floats]:
        if not len(columns := select_columns(self, subset)):
            prior = self.prior
            return lambda rows: np.tile(prior, (len(rows), 1))
        train = self.training_rows.side_by_side(subset)[:, columns]
        if selection.as_in_0_2_0:
            fitted = self.using(None, keep_fits=self.keeps_fits).fit_features(model, train)
        else:  # Centring them again would move filled gaps off 0, and sway a tree.
            fitted = self._fit_matrix(model, train, self.categories_of(subset)[columns], None)
        return lambda rows: fitted(rows.side_by_side(subset)[:, columns])

    def fit_plainly(self, model: Model, subsets: Sequence[Subset]) -> Fitted:
        """Fit the model's scikit-learn estimator to each subset, with no shortcut."""

        def fit(subset: Subset) -> Callable[[Rows], Floats]:
            train = self.training_rows.side_by_side(subset)
            task, labels = self.labels_for(model)
            views = self.view_of_columns(subset)
            fitted = sklearn_fit.fit_predictor(
                model, task, train, labels, self.seed, self.subjects, views, prior=self.prior
            )
            return lambda rows: fitted(rows.side_by_side(subset))

        return self.fit_each(fit, subsets)

    def _fit_matrix(
        self, model: Model, train: Floats, category: Integers, learner: Learner | None
    ) -> Callable[[Floats], Floats]:
        """Fit the model to one matrix of centred features, in a fold that has no other view."""

        def fit(rows: Rows) -> Fitted:
            cache = FoldCache()
            changes = {"cache": cache, "training_cache": cache, "choices": Choices()}
            fold = self._copy(
                train=[train], categories=[category], held_out=rows, learner=learner, **changes
            )
            return fold._fit(model, [(0,)])

        if not self.keeps_fits:
            return lambda test: fit(rows := _one_view(test))(rows)[0]
        fitted = fit(_one_view(train[:0]))
        return lambda test: fitted(_one_view(test))[0]

    # Choosing among the training rows

    def cross_predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        return inner_folds.cross_predict(self, model, subsets)

    def cross_score(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        return inner_folds.cross_score(self, model, subsets)

    def narrow(
        self, subset: Subset, *, select: bool = True
    ) -> tuple[CachedFold, dict[int, Integers]]:
        return narrow_fold(self, subset, select)

    def search(
        self,
        score: Callable[[Sequence[Subset]], Floats],
        views: Subset,
        direction: Literal["forward", "backward"],
    ) -> Subset:
        path = stepwise([views], direction, lambda asked: [score(asked[0])])[0]
        self.choices.views = best_of(path)
        return self.choices.views


def fill_unknown(predicted: Floats, rows: Rows, subsets: Sequence[Subset], prior: Floats) -> Floats:
    """Write the prior into `predicted` for the rows that have none of a subset's views."""
    if not rows.present.all():
        for index, subset in enumerate(subsets):
            predicted[index, ~rows.present[list(subset)].any(axis=0)] = prior
    return predicted


def _one_view(values: Floats) -> Rows:
    return Rows([values], np.ones((1, len(values)), bool))
