"""The fit context that strategies and models are given. `fusion.Fold` documents it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from fusion.errors import InputError
from fusion.evaluation import splits
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting import sklearn_fit
from fusion.evaluation.fitting.drop_redundant import cleansed
from fusion.evaluation.fitting.feature_selection import Narrowed
from fusion.evaluation.fitting.standardise_combat import combat, standardise
from fusion.evaluation.inference.scoring import HeldOut, merit, pooled
from fusion.evaluation.search.stepwise import best_of, stepwise
from fusion.interfaces import Floats, Integers, Mask, Metric, Model, Subset, Task, Training

Array = TypeVar("Array", bound=NDArray[Any])

REMEMBERED_BYTES = 2**28
KEPT_PARTS = 8


@dataclass(frozen=True)
class FoldFactory:
    """What folds are cut from."""

    data: Dataset
    feature_set: str
    metric: Metric
    harmonise: bool = False
    as_in_0_2_0: bool = False
    """For that release's predictors. It standardised again even if ComBat had changed nothing."""

    def fold(self, split: splits.Split, *, augmented: bool = False) -> CachedFold:
        """Augmented rows are among the held-out rows only if `augmented`."""
        data, features = self.data, self.data.sets[self.feature_set]
        held_out = split.test[data.subject]
        train_rows = split.train[data.subject].nonzero()[0]
        test_rows = (held_out if augmented else held_out & ~data.augmented).nonzero()[0]
        rows, count = np.concatenate([train_rows, test_rows]), len(train_rows)
        values = standardise(features.values[rows], count)
        if self.harmonise:
            adjusted = np.hstack(
                [combat(values[:, block], data.site[rows], count) for block in features.blocks]
            )
            # Standardising again moves the last digits, which is enough to sway a tree.
            if self.as_in_0_2_0 or not np.array_equal(adjusted, values, equal_nan=True):
                values = standardise(np.ascontiguousarray(adjusted), count)
        values[np.isnan(values)] = 0
        values.flags.writeable = False
        train_present = features.present[:, train_rows]
        return CachedFold(
            task=data.outcome.fit_task,
            ordered=data.outcome.ordered,
            seed=split.seed,
            views=data.views,
            train=[values[:count, block] for block in features.blocks],
            test=[values[count:, block] for block in features.blocks],
            train_present=train_present,
            test_present=features.present[:, test_rows] & train_present.any(axis=1, keepdims=True),
            targets=data.outcome.fit_targets(data.targets[train_rows]),
            train_rows=train_rows,
            test_rows=test_rows,
            _source=self,
            _split=split,
        )


@dataclass(eq=False)
class CachedFold:
    task: Task
    ordered: bool
    seed: int
    views: Sequence[str]
    train: Sequence[Floats]
    test: Sequence[Floats]
    train_present: Mask
    test_present: Mask
    targets: Floats
    train_rows: Integers
    test_rows: Integers
    _source: FoldFactory
    _split: splits.Split
    prior: Floats = field(init=False)
    found: Subset | None = field(init=False, default=None)
    """What `search` last returned."""
    failed: dict[Any, str] = field(init=False, default_factory=dict)
    """Why each candidate that could not be fitted here failed."""
    _singles: dict[tuple[int, Subset], tuple[Model, Floats]] = field(
        init=False, default_factory=dict
    )
    _remembered: dict[Hashable, Any] = field(init=False, default_factory=dict)
    _parts: dict[bytes, CachedFold] = field(init=False, default_factory=dict)
    _bytes: int = field(init=False, default=0)
    _original: CachedFold | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.prior = self._source.data.outcome.null_prediction(self.targets)

    def predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        predicted = np.empty((len(subsets), len(self.test_rows), len(self.prior)))
        complete = self.train_present.all()
        by_training_rows: dict[bytes, list[int]] = defaultdict(list)
        for index, subset in enumerate(subsets):
            if len(subset) == 1 and (known := self._singles.get((id(model), subset))):
                predicted[index] = known[1]
            else:
                rows = b"" if complete else self.train_present[list(subset)].any(axis=0).tobytes()
                by_training_rows[rows].append(index)
        for rows, indices in by_training_rows.items():
            having = np.frombuffer(rows, bool)
            if complete or having.any():
                fold = self if having.all() else self._trained_on(having)
                predicted[indices] = fold._fit(model, [subsets[index] for index in indices])
        self.fill_unknown(subsets, predicted)
        for index, subset in enumerate(subsets):
            if len(subset) == 1:  # Holding the model keeps its id from being used again.
                self._singles[id(model), subset] = model, predicted[index].copy()
        return predicted

    def fill_unknown(self, subsets: Sequence[Subset], predicted: Floats) -> None:
        """Predict the prior for held-out rows that have none of a subset's views."""
        if not self.test_present.all():
            for index, subset in enumerate(subsets):
                predicted[index, ~self.test_present[list(subset)].any(axis=0)] = self.prior

    def fit_predict(self, model: Model, train: Floats, test: Floats) -> Floats:
        centre = train.sum(axis=0) / len(train)
        fold = replace(self, train=[train - centre], test=[test - centre])
        predicted: Floats = fold._fit(model, [(0,)])[0]
        return predicted

    def narrowed(
        self, model: Model, subset: Subset, *, select: bool = True
    ) -> tuple[CachedFold, Subset, Model]:
        if not isinstance(model, Narrowed) or model.as_in_0_2_0:
            return self, subset, model
        if model.selector and select:
            fold, remaining = self._with_columns(self._selected(model, subset)), model.model
        else:
            fold = self._cleansed_fold if model.cleanse else self
            selecting = model.model_copy(update={"cleanse": False})
            remaining = selecting if model.selector else model.model
        return fold, tuple(view for view in subset if fold.train[view].shape[1]), remaining

    def cross_predict(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        predicted = np.tile(self.prior, (len(subsets), len(self.train_rows), 1))
        for fold in self._inner:
            predicted[:, self.train_rows.searchsorted(fold.test_rows)] = fold.predict(
                model, subsets
            )
        return predicted

    def cross_score(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        data, metric = self._source.data, self._source.metric
        held = []
        for fold in self._inner:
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
        self.found = best_of(stepwise([views], direction, lambda asked: [score(asked[0])])[0])
        return self.found

    def remember(self, key: Hashable, make: Callable[[], Array]) -> Array:
        value: Array | None = self._remembered.get(key)
        if value is None:
            value = make()
            if self._bytes + value.nbytes <= REMEMBERED_BYTES:
                self._remembered[key] = value
                self._bytes += value.nbytes
        return value

    def asked_about(self, values: Floats, rows: Integers) -> CachedFold:
        """This fold with other held-out values. Each line stands for the held-out row in `rows`.

        A view that the row lacks stays missing, whatever its values.
        """
        present = self.test_present[:, rows]
        blocks = self._source.data.sets[self._source.feature_set].blocks
        test = [values[:, block] * has[:, None] for block, has in zip(blocks, present, strict=True)]
        fold = replace(self, test=test, test_present=present, test_rows=self.test_rows[rows])
        fold._original = self
        return fold

    changed_rows = asked_about

    @property
    def subjects(self) -> Integers:
        """Of each training row."""
        return self._source.data.subject[self.train_rows]

    @cached_property
    def _inner(self) -> list[CachedFold]:
        if self._original:  # The training rows are the same, and so are the inner fits.
            return self._original._inner
        return [
            self._source.fold(split, augmented=True)
            for split in splits.inner(self._source.data, self._split)
            if split.train.any() and split.test.any()
        ]

    def _trained_on(self, rows: Mask) -> CachedFold:
        """A few of these are kept, so that models share the rankings that are made in them."""
        if (fold := self._parts.get(rows.tobytes())) is None:
            fold = replace(
                self,
                train=[block[rows] for block in self.train],
                train_present=self.train_present[:, rows],
                targets=self.targets[rows],
                train_rows=self.train_rows[rows],
            )
            if len(self._parts) < KEPT_PARTS:
                fold._bytes = REMEMBERED_BYTES - REMEMBERED_BYTES // KEPT_PARTS
                self._parts[rows.tobytes()] = fold
        return fold

    def _fit(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        if isinstance(model, Narrowed):
            return np.array([self._fit_narrowed(model, subset) for subset in subsets])
        if model.smoother:
            return model.smooth(self, subsets)
        return self.fit_plainly(model, subsets)

    def _fit_narrowed(self, model: Narrowed, subset: Subset) -> Floats:
        if not len(columns := self.columns(model, subset)):
            return np.tile(self.prior, (len(self.test_rows), 1))
        train, test = (_side_by_side(part, subset)[:, columns] for part in (self.train, self.test))
        if model.as_in_0_2_0:
            return self.fit_predict(model.model, train, test)
        # They are centred already. Doing it again would move filled gaps off 0, and sway a tree.
        return np.asarray(replace(self, train=[train], test=[test])._fit(model.model, [(0,)])[0])

    def columns(self, model: Narrowed, subset: Subset) -> Integers:
        """The features that `model` uses, as positions among the subset's own."""
        key = ("columns", model.cleanse, id(model.selector), subset)
        ranked = self.remember(key, partial(self._ranked, model, subset))
        if len(columns := ranked[: model.keep]) < len(ranked) or model.as_in_0_2_0:
            return columns
        return np.sort(columns)  # Their order sways a forest, though nothing was left out.

    def _selected(self, model: Narrowed, subset: Subset) -> dict[int, Integers]:
        """Return, for each view of the subset, the positions of the features that `model` uses."""
        columns = np.sort(self.columns(model, subset))
        edges = np.cumsum([0, *(self.train[view].shape[1] for view in subset)])
        parts = np.split(columns, columns.searchsorted(edges[1:-1]))
        return {view: part - at for view, part, at in zip(subset, parts, edges, strict=False)}

    @cached_property
    def _cleansed_fold(self) -> CachedFold:
        return self._with_columns({view: self._cleansed(view) for view in range(len(self.train))})

    def _with_columns(self, columns: Mapping[int, Integers]) -> CachedFold:
        """Return this fold with only these features of some views."""
        train, test = list(self.train), list(self.test)
        for view, kept in columns.items():
            train[view], test[view] = train[view].take(kept, 1), test[view].take(kept, 1)
        return replace(self, train=train, test=test)

    def _ranked(self, model: Narrowed, subset: Subset) -> Integers:
        edges = np.cumsum([0, *(self.train[view].shape[1] for view in subset)])
        columns = np.arange(edges[-1])
        if model.cleanse:
            columns = np.concatenate(
                [at + self._cleansed(v) for at, v in zip(edges, subset, strict=False)]
            )
        if model.selector is None or len(columns) < 2 or (self.targets == self.targets[0]).all():
            return columns
        data = self._source.data
        subjects = data.subject[self.train_rows]
        inner = [
            (np.flatnonzero(split.train[subjects]), np.flatnonzero(split.test[subjects]))
            for split in splits.inner(data, self._split)
        ]
        training = Training(
            features=_side_by_side(self.train, subset)[:, columns],
            targets=self.targets,
            task=self.task,
            subjects=subjects,
            splits=[(train, test) for train, test in inner if len(train) and len(test)],
            most=min(model.most, len(columns)),
            seed=self.seed,
        )
        ranking = np.asarray(model.selector.rank(training))
        if not np.array_equal(np.sort(ranking), np.arange(len(columns))):
            raise InputError(
                f"The selector '{model.selector_name}' is broken: it must return the position of "
                "every column once."
            )
        return np.asarray(columns[ranking])

    def _cleansed(self, view: int) -> Integers:
        block = self.train[view]  # Imputed rows would all look alike, so they are left out.
        return self.remember(("cleansed", view), lambda: cleansed(block[block.any(axis=1)]))

    def fit_plainly(self, model: Model, subsets: Sequence[Subset]) -> Floats:
        """What the model's scikit-learn estimator predicts, with no shortcut."""
        predicted = []
        for subset in subsets:
            train, test = _side_by_side(self.train, subset), _side_by_side(self.test, subset)
            predicted.append(
                sklearn_fit.fit_predict(
                    model, self.task, train, self.targets, test, self.seed, self.subjects
                )
            )
        return np.array(predicted)


@dataclass(eq=False)
class WatchedFold(CachedFold):
    """Notes what is selected, since a strategy may select among all its views or within each."""

    taken: list[int] = field(default_factory=list)

    def columns(self, model: Narrowed, subset: Subset) -> Integers:
        columns = super().columns(model, subset)
        if len(self.train) == len(self.views):  # Otherwise the strategy made its own features.
            edges = np.cumsum([0, *(block.shape[1] for block in self.train)])
            places = np.concatenate([np.arange(edges[view], edges[view + 1]) for view in subset])
            self.taken += places[columns].tolist()
        return columns


def _side_by_side(blocks: Sequence[Floats], subset: Subset) -> Floats:
    return np.hstack([blocks[view] for view in subset])
