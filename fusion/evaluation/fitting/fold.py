"""The fit context that strategies and models are given. `fusion.Fold` documents it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from fusion.errors import InputError
from fusion.evaluation import splits
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting import sklearn_fit
from fusion.evaluation.fitting.drop_redundant import cleansed
from fusion.evaluation.fitting.feature_selection import Learner, Selection
from fusion.evaluation.fitting.standardise_combat import Scaler, fit_scaler
from fusion.evaluation.inference.scoring import HeldOut, merit, pooled
from fusion.evaluation.search.stepwise import best_of, stepwise
from fusion.interfaces import (
    DirectFit,
    Fitted,
    Floats,
    Integers,
    Mask,
    Metric,
    Model,
    Rows,
    Subset,
    Task,
    Training,
)

Array = TypeVar("Array", bound=NDArray[Any])

REMEMBERED_BYTES = 2**28
KEPT_PARTS = 8


@dataclass(frozen=True)
class FoldFactory:
    """Cuts one feature set into folds."""

    data: Dataset
    feature_set: str
    metric: Metric
    harmonise: bool = False
    as_in_0_2_0: bool = False
    """Set for that release's predictors. It standardised again even if ComBat changed nothing."""

    @property
    def blocks(self) -> list[slice]:
        """The columns of each view."""
        return self.data.sets[self.feature_set].blocks

    def fold(self, split: splits.Split, *, augmented: bool = False) -> CachedFold:
        """Return a split's fold. Augmented rows are among the held-out rows only if `augmented`."""
        data, features = self.data, self.data.sets[self.feature_set]
        held_out = split.test[data.subject]
        train_rows = split.train[data.subject].nonzero()[0]
        test_rows = (held_out if augmented else held_out & ~data.augmented).nonzero()[0]
        rows, count = np.concatenate([train_rows, test_rows]), len(train_rows)
        harmonised = features.blocks if self.harmonise else []
        values, scaler = fit_scaler(
            features.values[rows], data.site[rows], count, harmonised, self.as_in_0_2_0
        )
        values[np.isnan(values)] = 0
        values.flags.writeable = False
        train_present = features.present[:, train_rows]
        test_present = features.present[:, test_rows] & train_present.any(axis=1, keepdims=True)
        return CachedFold(
            task=data.outcome.fit_task,
            ordered=data.outcome.ordered,
            seed=split.seed,
            views=data.views,
            train=[values[:count, block] for block in features.blocks],
            train_present=train_present,
            held_out=Rows([values[count:, block] for block in features.blocks], test_present),
            targets=data.outcome.fit_targets(data.targets[train_rows]),
            train_rows=train_rows,
            test_rows=test_rows,
            _source=self,
            _split=split,
            _scaler=scaler,
        )


@dataclass
class Choices:
    """What was chosen while a fold fitted one learner."""

    views: Subset | None = None
    """What `search` last returned."""
    columns: dict[Subset, Integers] = field(default_factory=dict)
    """For each subset that a model was fitted to, the positions of the features that it got."""


@dataclass
class _Cache:
    """The work that all candidates of a fold share."""

    singles: dict[Hashable, tuple[Model, Floats]] = field(default_factory=dict)
    fits: dict[Hashable, Callable[[Rows], Floats]] = field(default_factory=dict)
    remembered: dict[Hashable, Any] = field(default_factory=dict)
    remembered_bytes: int = 0
    parts: dict[bytes, CachedFold] = field(default_factory=dict)
    inner: list[CachedFold] | None = None
    inner_rows: list[tuple[Integers, Integers]] | None = None
    cleansed: CachedFold | None = None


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
    train_present: Mask
    held_out: Rows
    targets: Floats
    train_rows: Integers
    test_rows: Integers
    _source: FoldFactory
    _split: splits.Split
    _scaler: Scaler
    learner: Learner | None = None
    """The model of the candidate that is being fitted, with the selection that applies to it."""
    keeps_fits: bool = False
    choices: Choices = field(default_factory=Choices)
    prior: Floats = field(init=False)
    failed: dict[Any, str] = field(init=False, default_factory=dict)
    """Why each candidate that could not be fitted here failed."""
    _cache: _Cache = field(init=False, default_factory=_Cache)
    _training_cache: _Cache = field(init=False)
    """Holds what does not depend on the held-out rows, and so outlives `with_rows`."""

    def __post_init__(self) -> None:
        self.prior = self._source.data.outcome.null_prediction(self.targets)
        self._training_cache = self._cache

    @property
    def test(self) -> Sequence[Floats]:
        return self.held_out.views

    @property
    def test_present(self) -> Mask:
        return self.held_out.present

    @property
    def subjects(self) -> Integers:
        """The subject of each training row."""
        return self._source.data.subject[self.train_rows]

    @property
    def selects(self) -> bool:
        return bool(self.learner and self.learner.selection)

    # The same training rows, for another candidate or for other held-out rows

    def using(self, learner: Learner | None, *, keep_fits: bool = False) -> CachedFold:
        """Return this fold for fitting one learner. The two share their cache."""
        if learner is self.learner and keep_fits == self.keeps_fits:
            return self
        return self._copy(learner=learner, keeps_fits=keep_fits, choices=Choices())

    def with_rows(self, rows: Rows) -> CachedFold:
        """Return this fold with `rows` in place of its held-out rows."""
        return self if rows is self.held_out else self._copy(held_out=rows, _cache=_Cache())

    def new_rows(self, values: Floats, site: Integers) -> Rows:
        """Standardise the raw `values` of new rows as the training rows were."""
        blocks, missing = self._source.blocks, np.isnan(values)
        present = np.array([~missing[:, block].all(axis=1) for block in blocks])
        scaled = self._scaler(values, site)
        scaled[np.isnan(scaled)] = 0
        scaled.flags.writeable = False
        trained = self.train_present.any(axis=1, keepdims=True)
        return Rows([scaled[:, block] for block in blocks], present & trained)

    def changed_rows(self, values: Floats, rows: Integers) -> Rows:
        """Return held-out rows with other standardised `values`, one line for each of `rows`.

        A view that the held-out row lacks stays missing, whatever its values.
        """
        present = self.test_present[:, rows]
        blocks = zip(self._source.blocks, present, strict=True)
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
        fitted = self._fit_matrix(model, train - centre, self.learner)
        return lambda test: fitted(test - centre)

    def fit_predict(self, model: Model, train: Floats, test: Floats) -> Floats:
        return self.fit_features(model, train)(test)

    def predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        if self.keeps_fits:
            return self.fit(model, subsets)(self.held_out)
        predicted = np.empty((len(subsets), len(self.held_out), len(self.prior)))
        complete, singles = self.train_present.all(), self._cache.singles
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
        shared = self._training_cache.fits if self.learner and model is self.learner.model else {}
        if (key := (self.learner, subset)) not in shared:
            having, prior = np.asarray(self.train_present[list(subset)].any(axis=0)), self.prior
            fitted = self._fit_on(having, model, [subset])
            shared[key] = lambda rows: fill_unknown(fitted(rows), rows, [subset], prior)[0]
        return shared[key]

    def _fit_on(self, rows: Mask, model: Model, subsets: Sequence[Subset]) -> Fitted:
        """Fit the model to each subset, on only some of the training rows."""
        if rows.all():
            return self._fit(model, subsets)
        if not rows.any():
            return lambda new: np.tile(self.prior, (len(subsets), len(new), 1))
        # A few such folds are kept, so that models share the rankings that are made in them.
        if (fold := self._cache.parts.get(rows.tobytes())) is None:
            fold = replace(
                self,
                train=[block[rows] for block in self.train],
                train_present=self.train_present[:, rows],
                targets=self.targets[rows],
                train_rows=self.train_rows[rows],
            )
            if len(self._cache.parts) < KEPT_PARTS:
                fold._cache.remembered_bytes = REMEMBERED_BYTES - REMEMBERED_BYTES // KEPT_PARTS
                self._cache.parts[rows.tobytes()] = fold
        fold = fold._copy(learner=self.learner, keeps_fits=self.keeps_fits, choices=self.choices)
        return fold._fit(model, subsets)

    def _fit(self, model: Model, subsets: Sequence[Subset]) -> Fitted:
        """Fit the model to each subset, on all of this fold's training rows."""
        if selection := self._selection(model):
            return self.fit_each(partial(self._fit_selected, model, selection), subsets)
        if (self.keeps_fits or not model.smoother) and isinstance(model, DirectFit):
            return self.fit_each(partial(model.fit_directly, self), subsets)
        if model.smoother:
            return lambda rows: model.smooth(self.with_rows(rows), subsets)
        return self.fit_plainly(model, subsets)

    def fit_plainly(self, model: Model, subsets: Sequence[Subset]) -> Fitted:
        """Fit the model's scikit-learn estimator to each subset, with no shortcut."""

        def fit(subset: Subset) -> Callable[[Rows], Floats]:
            train = _side_by_side(self.train, subset)
            fitted = sklearn_fit.fit_predictor(
                model, self.task, train, self.targets, self.seed, self.subjects
            )
            return lambda rows: fitted(rows.side_by_side(subset))

        return self.fit_each(fit, subsets)

    def _fit_matrix(
        self, model: Model, train: Floats, learner: Learner | None
    ) -> Callable[[Floats], Floats]:
        """Fit the model to one matrix of centred features, in a fold that has no other view."""

        def fit(rows: Rows) -> Fitted:
            cache = _Cache()
            changes = {"_cache": cache, "_training_cache": cache, "choices": Choices()}
            fold = self._copy(train=[train], held_out=rows, learner=learner, **changes)
            return fold._fit(model, [(0,)])

        if not self.keeps_fits:
            return lambda test: fit(rows := _one_view(test))(rows)[0]
        fitted = fit(_one_view(train[:0]))
        return lambda test: fitted(_one_view(test))[0]

    # Inner folds

    def cross_predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        predicted = np.tile(self.prior, (len(subsets), len(self.train_rows), 1))
        for fold in self._inner():
            places = self.train_rows.searchsorted(fold.test_rows)
            predicted[:, places] = fold.predict(model, subsets)
        return predicted

    def cross_score(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        data, metric = self._source.data, self._source.metric
        held = []
        for fold in self._inner():
            prior = np.tile(fold.prior, (1, len(fold.test_rows), 1))
            scored = ~data.augmented[fold.test_rows]
            predicted = np.concatenate([prior, fold.predict(model, subsets)])[:, scored]
            held.append(HeldOut.of_rows(data, fold.test_rows[scored], fold.prior, predicted))
        if not held:
            return np.zeros(len(subsets))
        merits = merit(metric, pooled(data, metric, held))
        return np.asarray(np.nan_to_num(merits[1:] - np.nan_to_num(merits[0])))

    def search(
        self,
        score: Callable[[Sequence[Subset]], Floats],
        views: Subset,
        direction: Literal["forward", "backward"],
    ) -> Subset:
        path = stepwise([views], direction, lambda asked: [score(asked[0])])[0]
        self.choices.views = best_of(path)
        return self.choices.views

    def _inner(self) -> list[CachedFold]:
        if (cache := self._training_cache).inner is None:
            cache.inner = [
                self._source.fold(split, augmented=True)
                for split in splits.inner(self._source.data, self._split)
                if split.train.any() and split.test.any()
            ]
        return [fold.using(self.learner) for fold in cache.inner]

    def _inner_rows(self) -> list[tuple[Integers, Integers]]:
        """Return the training and the held-out rows of each inner fold, for a selector."""
        if (cache := self._training_cache).inner_rows is None:
            subjects = self.subjects
            rows = [
                (np.flatnonzero(split.train[subjects]), np.flatnonzero(split.test[subjects]))
                for split in splits.inner(self._source.data, self._split)
            ]
            cache.inner_rows = [(train, test) for train, test in rows if len(train) and len(test)]
        return cache.inner_rows

    def remember(self, key: Hashable, make: Callable[[], Array]) -> Array:
        cache = self._cache
        value: Array | None = cache.remembered.get(key)
        if value is None:
            value = make()
            if cache.remembered_bytes + value.nbytes <= REMEMBERED_BYTES:
                cache.remembered[key] = value
                cache.remembered_bytes += value.nbytes
        return value

    # Cleansing and selection

    def narrow(
        self, subset: Subset, *, select: bool = True
    ) -> tuple[CachedFold, dict[int, Integers]]:
        learner = self.learner
        if not (learner and (selection := learner.selection)) or selection.as_in_0_2_0:
            return self, {view: np.arange(self.train[view].shape[1]) for view in subset}
        left = replace(selection, cleanse=False) if selection.selector and not select else None
        if selection.selector and select:
            fold = self._with_columns(columns := self.by_view(subset, self.columns(subset)))
        elif selection.cleanse:
            every = {view: self._cleansed(view) for view in range(len(self.train))}
            fold = self._cache.cleansed = self._cache.cleansed or self._with_columns(every)
            columns = {view: every[view] for view in subset}
        else:
            return self, {view: np.arange(self.train[view].shape[1]) for view in subset}
        fold = fold.using(Learner(learner.model, left), keep_fits=self.keeps_fits)
        return fold, {view: kept for view, kept in columns.items() if len(kept)}

    def columns(self, subset: Subset) -> Integers:
        """Return the features that the learner's model gets, as positions among the subset's."""
        if not (self.learner and (selection := self.learner.selection)):
            return np.arange(sum(self.train[view].shape[1] for view in subset))
        key = "columns", selection.ranking_key, subset
        ranked = self.remember(key, partial(self._rank, selection, subset))
        columns = ranked[: selection.keep]
        if len(columns) == len(ranked) and not selection.as_in_0_2_0:
            columns = np.sort(columns)  # Their order would sway a forest, with nothing left out.
        self.choices.columns[subset] = columns
        return columns

    def by_view(self, subset: Subset, columns: Integers) -> dict[int, Integers]:
        """Turn positions among a subset's features into ascending positions within each view."""
        columns, edges = np.sort(columns), self._edges(subset)
        parts = np.split(columns, columns.searchsorted(edges[1:-1]))
        return {view: part - at for view, part, at in zip(subset, parts, edges, strict=False)}

    def _selection(self, model: Model) -> Selection | None:
        """Return the candidate's selection if this is its model, and not, say, a stack's second."""
        return self.learner.selection if self.learner and model is self.learner.model else None

    def _fit_selected(
        self, model: Model, selection: Selection, subset: Subset
    ) -> Callable[[Rows], Floats]:
        if not len(columns := self.columns(subset)):
            prior = self.prior
            return lambda rows: np.tile(prior, (len(rows), 1))
        train = _side_by_side(self.train, subset)[:, columns]
        if selection.as_in_0_2_0:
            fitted = self.using(None, keep_fits=self.keeps_fits).fit_features(model, train)
        else:  # Centring them again would move filled gaps off 0, and sway a tree.
            fitted = self._fit_matrix(model, train, None)
        return lambda rows: fitted(rows.side_by_side(subset)[:, columns])

    def _with_columns(self, columns: Mapping[int, Integers]) -> CachedFold:
        """Return this fold with only these features of some views."""
        train = Rows(self.train, self.train_present).take(columns).views
        return replace(self, train=train, held_out=self.held_out.take(columns))

    def _edges(self, subset: Subset) -> Integers:
        return np.cumsum([0, *(self.train[view].shape[1] for view in subset)])

    def _rank(self, selection: Selection, subset: Subset) -> Integers:
        """Return the subset's columns that cleansing leaves, in the selector's order."""
        edges, selector = self._edges(subset), selection.selector
        columns = np.arange(edges[-1])
        if selection.cleanse:
            columns = np.concatenate(
                [at + self._cleansed(v) for at, v in zip(edges, subset, strict=False)]
            )
        if selector is None or len(columns) < 2 or (self.targets == self.targets[0]).all():
            return columns
        training = Training(
            features=_side_by_side(self.train, subset)[:, columns],
            targets=self.targets,
            task=self.task,
            subjects=self.subjects,
            splits=self._inner_rows(),
            most=min(selection.most, len(columns)),
            seed=self.seed,
        )
        ranking = np.asarray(selector.rank(training))
        if not np.array_equal(np.sort(ranking), np.arange(len(columns))):
            raise InputError(
                f"The selector '{selection.selector_name}' is broken: it must return the position "
                "of every column once."
            )
        return np.asarray(columns[ranking])

    def _cleansed(self, view: int) -> Integers:
        block = self.train[view]  # Imputed rows would all look alike, so they are left out.
        return self.remember(("cleansed", view), lambda: cleansed(block[block.any(axis=1)]))


def fill_unknown(predicted: Floats, rows: Rows, subsets: Sequence[Subset], prior: Floats) -> Floats:
    """Write the prior into `predicted` for the rows that have none of a subset's views."""
    if not rows.present.all():
        for index, subset in enumerate(subsets):
            predicted[index, ~rows.present[list(subset)].any(axis=0)] = prior
    return predicted


def _side_by_side(blocks: Sequence[Floats], subset: Subset) -> Floats:
    return np.concatenate([blocks[view] for view in subset], axis=1)


def _one_view(values: Floats) -> Rows:
    return Rows([values], np.ones((1, len(values)), bool))
