"""The candidates of a comparison, and their predictions for one split."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from fusion.errors import InputError
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting import sklearn_fit
from fusion.evaluation.fitting.feature_selection import Narrowed, Selection
from fusion.evaluation.fitting.fold import CachedFold, FoldFactory
from fusion.evaluation.inference.scoring import HeldOut
from fusion.evaluation.splits import Split, balanced
from fusion.interfaces import (
    Exhibit,
    Floats,
    Integers,
    Mask,
    Metric,
    Model,
    Strategy,
    Subset,
    Trial,
)
from fusion.study import Search
from fusion.tasks.failures import describe_failure, find_plugin

ROW_PREDICTIONS = 2**22
"""How many row predictions are held at once, before they are averaged into units."""


class Method(NamedTuple):
    """Candidates that differ only in their views."""

    features: str
    strategy: str
    model: str


class Candidate(NamedTuple):
    family: Method
    views: Subset


@dataclass(frozen=True)
class SearchSpace:
    """Plain data, so that a worker can be sent it."""

    data: Dataset
    strategies: Mapping[str, Strategy]
    models: Mapping[str, Model]
    metric: Metric
    search: Search
    harmonise: bool = False
    balance: bool = False
    as_in_0_2_0: bool = False

    @cached_property
    def families(self) -> list[Method]:
        return [
            Method(features, strategy, model)
            for features in self.data.sets
            for strategy in self.strategies
            for model in self.models
        ]

    def views(self, family: Method) -> Subset:
        """The views that the family's feature set has."""
        blocks = self.data.sets[family.features].blocks
        return tuple(view for view, block in enumerate(blocks) if block.stop > block.start)

    def searched(self, family: Method) -> bool:
        """Whether the family is crossed with subsets of the views."""
        return self.search != "together" and not self.strategies[family.strategy].chooses_views

    @property
    def direction(self) -> Literal["forward", "backward"] | None:
        """Of a stepwise search."""
        return self.search if self.search == "forward" or self.search == "backward" else None

    def candidate(self, family: Method, views: Subset) -> Candidate:
        """One view needs no fusing, so it stands once, under the first strategy."""
        if len(views) == 1:
            family = Method(family.features, self._first_strategy, family.model)
        return Candidate(family, views)

    @cached_property
    def _first_strategy(self) -> str:
        return min(self.strategies, key=lambda name: self.strategies[name].chooses_views)

    def fold(self, features: str, split: Split) -> CachedFold:
        split = balanced(self.data, split) if self.balance else split
        source = FoldFactory(self.data, features, self.metric, self.harmonise, self.as_in_0_2_0)
        return source.fold(split)

    def model(self, label: str) -> Model:
        """Return the model that has this label in the tables."""
        model = self.models[label]
        return model.model if isinstance(model, Narrowed) else model

    def selection(self, label: str) -> Selection | None:
        """Return the cleansing and the selector that go with a model's label, if there are any."""
        if not isinstance(model := self.models[label], Narrowed):
            return None
        return Selection(*(getattr(model, each.name) for each in fields(Selection)))

    def with_model(self, name: str, model: Model, selecting_as: str) -> SearchSpace:
        """Return this space with `model` alone, given the features of the label `selecting_as`."""
        if isinstance(like := self.models[selecting_as], Narrowed):
            model = Narrowed(**{**dict(like), "model": model, "base": name})
        return replace(self, models={name: model})

    def fit(self, fold: CachedFold, candidate: Candidate) -> Callable[[Any], Floats]:
        """Fit a candidate. Return a function from `fold.changed_rows` to (rows, outputs)."""
        return lambda rows: self.predict_rows(rows, candidate.family, [candidate.views])[0]

    def fit_estimator(self, fold: CachedFold, candidate: Candidate) -> tuple[Any, Integers]:
        """Fit the model's scikit-learn estimator to the candidate's views side by side.

        Return it with the positions of the features that it was given, or None if there are none.
        """
        model = self.models[candidate.family.model]
        train = np.hstack([fold.train[view] for view in candidate.views])
        columns = np.arange(train.shape[1])
        if isinstance(model, Narrowed):
            columns, model = fold.columns(model, candidate.views), model.model
        if not len(columns):
            return None, columns
        about = fold.targets, fold.seed, fold.subjects
        return sklearn_fit.fit(model, fold.task, train[:, columns], *about), columns

    def features_selected(self, fold: CachedFold, candidate: Candidate) -> Mask:
        """Return, for each feature of the set, whether the candidate's selector takes it."""
        from fusion.evaluation.fitting.fold import WatchedFold

        watched = WatchedFold(**{f.name: getattr(fold, f.name) for f in fields(fold) if f.init})
        self.predict_rows(watched, candidate.family, [candidate.views])
        return np.isin(np.arange(sum(each.shape[1] for each in fold.train)), watched.taken)

    def explain(self, family: Method, trials: Iterable[Trial]) -> Sequence[Exhibit]:
        """Ask the family's strategy to show how it fuses all views in these trials."""
        strategy = self.strategies[family.strategy]
        return strategy.explain(trials, self.views(family), self.models[family.model])

    def predict_rows(self, fold: CachedFold, family: Method, subsets: Sequence[Subset]) -> Floats:
        """(subsets, held-out rows, outputs). What fails joins `fold.failed`, with the prior."""
        try:
            return self.predict_strictly(fold, family, subsets)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if len(subsets) > 1:
                return np.concatenate([self.predict_rows(fold, family, [each]) for each in subsets])
            fold.failed[Candidate(family, subsets[0])] = _reason(error)
            return np.tile(fold.prior, (1, len(fold.test_rows), 1))

    def predict_strictly(
        self, fold: CachedFold, family: Method, subsets: Sequence[Subset]
    ) -> Floats:
        """Return what `predict_rows` does, but let a failure be raised."""
        model = self.models[family.model]
        predicted = np.empty((len(subsets), len(fold.test_rows), len(fold.prior)))
        singles = [index for index, subset in enumerate(subsets) if len(subset) == 1]
        fused = [index for index, subset in enumerate(subsets) if len(subset) > 1]
        if singles:
            predicted[singles] = fold.predict(model, [subsets[index] for index in singles])
        if fused:
            strategy = self.strategies[family.strategy]
            answer = np.asarray(strategy.predict(fold, [subsets[index] for index in fused], model))
            if answer.shape != (expected := (len(fused), *predicted.shape[1:])):
                raise InputError(
                    f"The strategy '{family.strategy}' is broken: it returned shape "
                    f"{answer.shape}, not (subsets, held-out rows, outputs) = {expected}."
                )
            predicted[fused] = answer
            fold.fill_unknown(subsets, predicted)
        if not np.isfinite(predicted).all():
            raise ArithmeticError("It predicted NaN or infinity.")
        return predicted


def _reason(error: Exception) -> str:
    """Say why a candidate could not be fitted. A plugin that raised the error is named."""
    if plugin := find_plugin(error):
        return f"{plugin} {describe_failure(error)}"
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


@dataclass(frozen=True)
class SplitPredictions(HeldOut):
    used: Mapping[Candidate, Subset]
    """The views that were taken by each candidate that chooses its own."""
    failed: Mapping[Candidate, str]


def predict(
    search_space: SearchSpace,
    candidates: Sequence[Candidate],
    split: Split,
    folds: dict[str, CachedFold] | None = None,
) -> SplitPredictions:
    """Each candidate's predictions for the held-out units. `folds` keeps work between calls."""
    places: dict[str, dict[Method, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, candidate in enumerate(candidates):
        places[candidate.family.features][candidate.family].append(index)
    parts, order = [], []
    used: dict[Candidate, Subset] = {}
    failed: dict[Candidate, str] = {}
    for features, families in places.items():
        fold = (
            folds[features] if folds and features in folds else search_space.fold(features, split)
        )
        if folds is not None:
            folds[features] = fold
        batch = max(1, ROW_PREDICTIONS // (len(fold.test_rows) * len(fold.prior)))
        for family, indices in families.items():
            order += indices
            fold.found = None
            for start in range(0, len(indices), batch):
                subsets = [candidates[index].views for index in indices[start : start + batch]]
                rows = search_space.predict_rows(fold, family, subsets)
                parts.append(HeldOut.of_rows(search_space.data, fold.test_rows, fold.prior, rows))
            if fold.found and not search_space.searched(family):
                used[Candidate(family, search_space.views(family))] = fold.found
        failed |= fold.failed
    predicted = np.concatenate([part.predicted for part in parts])[np.argsort(order)]
    return SplitPredictions(parts[0].units, parts[0].prior, predicted, used, failed)
