"""The candidates of a comparison, and their predictions for one split."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from fusion.errors import InputError
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting import sklearn_fit
from fusion.evaluation.fitting.feature_selection import Learner, Selection
from fusion.evaluation.fitting.fold import CachedFold, fill_unknown
from fusion.evaluation.fitting.fold_factory import FoldFactory
from fusion.evaluation.fitting.reuse_memory import reuse_freed_memory
from fusion.evaluation.fitting.select_in_fold import select_columns, split_by_view
from fusion.evaluation.inference.scoring import HeldOut
from fusion.evaluation.splits import Split, balanced
from fusion.interfaces import (
    Exhibit,
    FittableStrategy,
    Floats,
    Integers,
    Mask,
    Metric,
    Model,
    Rows,
    Strategy,
    Subset,
    Trial,
)
from fusion.study import Search
from fusion.tasks.failures import describe_failure, find_plugin

ROW_PREDICTIONS = 2**22
"""How many row predictions are held at once, before they are averaged into units."""


class Method(NamedTuple):
    """A family of candidates that differ only in their views. `model` labels a `Learner`."""

    features: str
    strategy: str
    model: str


class Candidate(NamedTuple):
    """One method on one subset of the views."""

    family: Method
    views: Subset


@dataclass(frozen=True)
class SearchSpace:
    """All that a comparison can choose from. It is plain data, so it can be sent to a worker."""

    data: Dataset
    strategies: Mapping[str, Strategy]
    models: Mapping[str, Learner]
    metric: Metric
    search: Search
    harmonise: bool = False
    balance: bool = False
    as_in_0_2_0: bool = False
    reference: Subset = ()
    """The views that are had anyway. They change neither the ranking nor the estimate."""
    hides_rare_values: bool = False
    """Whether the models are for export, and so must not learn what only a few subjects hold."""

    @cached_property
    def families(self) -> list[Method]:
        return [
            Method(features, strategy, model)
            for features in self.data.sets
            for strategy in self.strategies
            for model in self.models
        ]

    def views(self, family: Method) -> Subset:
        """Return the views that the family's feature set has."""
        blocks = self.data.sets[family.features].blocks
        return tuple(view for view, block in enumerate(blocks) if block.stop > block.start)

    def searched(self, family: Method) -> bool:
        """Return whether the family is crossed with subsets of the views."""
        return self.search != "together" and not self.strategies[family.strategy].chooses_views

    @property
    def direction(self) -> Literal["forward", "backward"] | None:
        """The direction of a stepwise search, or None for any other search."""
        return self.search if self.search == "forward" or self.search == "backward" else None

    def candidate(self, family: Method, views: Subset) -> Candidate:
        """Return a candidate. One view needs no fusing, so it counts under the first strategy."""
        if len(views) == 1:
            family = Method(family.features, self._first_strategy, family.model)
        return Candidate(family, views)

    @cached_property
    def _first_strategy(self) -> str:
        return min(self.strategies, key=lambda name: self.strategies[name].chooses_views)

    def fold(self, features: str, split: Split) -> CachedFold:
        split = balanced(self.data, split) if self.balance else split
        factory = FoldFactory(
            self.data,
            features,
            self.metric,
            harmonise=self.harmonise,
            as_in_0_2_0=self.as_in_0_2_0,
            hides_rare_values=self.hides_rare_values,
        )
        return factory.fold(split)

    def model(self, label: str) -> Model:
        """Return the model that has this label in the tables."""
        return self.models[label].model

    def selection(self, label: str) -> Selection | None:
        """Return the cleansing and the selector that go with a model's label, if there are any."""
        return self.models[label].selection

    def with_model(self, name: str, model: Model, selecting_as: str) -> SearchSpace:
        """Return this space with `model` alone, given the features of the label `selecting_as`."""
        selection = self.selection(selecting_as)
        learner = Learner(model, selection and replace(selection, base=name))
        return replace(self, models={name: learner})

    def fit(self, fold: CachedFold, candidate: Candidate) -> FittedCandidate:
        """Fit a candidate to the fold's training rows once, so that it can predict any rows."""
        family, views = candidate
        fold = fold.using(self.models[family.model], keep_fits=True)
        model, strategy = self.model(family.model), self.strategies[family.strategy]
        with refusing_failures(family):
            if len(views) == 1:
                fitted = fold.fit(model, [views])
            elif isinstance(strategy, FittableStrategy):
                fitted = strategy.fit(fold, [views], model)
            else:  # It learns only as it predicts. One trial makes its choices and its base fits.
                fitted = partial(_predict_anew, strategy, fold, [views], model)
                fitted(Rows([each[:1] for each in fold.train], fold.train_present[:, :1]))
        chosen = fold.choices.views if strategy.chooses_views else None
        return FittedCandidate(candidate, chosen or views, fold.prior, fitted)

    def fit_estimator(self, fold: CachedFold, candidate: Candidate) -> tuple[Any, Integers]:
        """Fit the model's scikit-learn estimator to the candidate's views side by side.

        Return it with the positions of the features that it was given, or None if there are none.
        """
        learner = self.models[candidate.family.model]
        if not len(columns := select_columns(fold.using(learner), candidate.views)):
            return None, columns
        train = fold.training_rows.side_by_side(candidate.views)[:, columns]
        views = None if learner.selection else fold.view_of_columns(candidate.views)
        task, labels = fold.labels_for(learner.model)
        fitted = sklearn_fit.fit(
            learner.model, task, train, labels, fold.seed, fold.subjects, views
        )
        return fitted, columns

    def features_selected(self, fold: CachedFold, candidate: Candidate) -> Mask:
        """Return, for each feature of the set, whether the candidate's selector takes it."""
        # A fresh copy has no earlier predictions to answer from, and so has to select.
        fold = replace(fold, learner=None).using(self.models[candidate.family.model])
        self.predict_rows(fold, candidate.family, [candidate.views])
        taken = [np.zeros(block.shape[1], bool) for block in fold.train]
        for subset, columns in fold.choices.columns.items():
            for view, kept in split_by_view(fold, subset, columns).items():
                taken[view][kept] = True
        count = len(self.data.sets[fold.source.feature_set].first_column)
        return np.bincount(fold.feature, np.concatenate(taken), count) > 0

    def explain(self, family: Method, trials: Iterable[Trial]) -> Sequence[Exhibit]:
        """Ask the family's strategy to show how it fuses all views in these trials."""
        learner = self.models[family.model]
        own = (replace(each, fold=cast(CachedFold, each.fold).using(learner)) for each in trials)
        return self.strategies[family.strategy].explain(own, self.views(family), learner.model)

    def predict_rows(self, fold: CachedFold, family: Method, subsets: Sequence[Subset]) -> Floats:
        """Predict the held-out rows from each subset: (subsets, rows, outputs).

        A candidate that cannot be fitted predicts the prior, and joins `fold.failed`.
        """
        try:
            return self.predict_strictly(fold, family, subsets)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if len(subsets) > 1:
                return np.concatenate([self.predict_rows(fold, family, [each]) for each in subsets])
            fold.failed[Candidate(family, subsets[0])] = _reason(error)
            return np.tile(fold.prior, (1, len(fold.held_out), 1))

    def predict_strictly(
        self, fold: CachedFold, family: Method, subsets: Sequence[Subset]
    ) -> Floats:
        """Return what `predict_rows` does, but let a failure be raised."""
        fold, model = fold.using(self.models[family.model]), self.model(family.model)
        predicted = np.empty((len(subsets), len(fold.held_out), len(fold.prior)))
        singles = [index for index, subset in enumerate(subsets) if len(subset) == 1]
        fused = [index for index, subset in enumerate(subsets) if len(subset) > 1]
        if singles:
            predicted[singles] = fold.predict(model, [subsets[index] for index in singles])
        if fused:
            strategy, asked = self.strategies[family.strategy], [subsets[at] for at in fused]
            answer = strategy.predict(fold, asked, model)
            predicted[fused] = _complete(answer, family, asked, fold.held_out, fold.prior)
        return _finite(predicted)


@dataclass(frozen=True)
class FittedCandidate:
    """A candidate that has been fitted. Call it to predict rows: (rows, outputs)."""

    candidate: Candidate
    views: Subset
    """The views that it takes. They are fewer than the candidate's if its strategy chose them."""
    prior: Floats
    _fitted: Callable[[Rows], ArrayLike]

    def __call__(self, rows: Rows) -> Floats:
        family, views = self.candidate
        with refusing_failures(family):
            return np.asarray(
                _finite(_complete(self._fitted(rows), family, [views], rows, self.prior))[0]
            )


def _predict_anew(
    strategy: Strategy, fold: CachedFold, subsets: Sequence[Subset], model: Model, rows: Rows
) -> Floats:
    return np.asarray(strategy.predict(fold.with_rows(rows), subsets, model))


def _complete(
    answer: ArrayLike, family: Method, subsets: Sequence[Subset], rows: Rows, prior: Floats
) -> Floats:
    """Check the shape of a strategy's answer, and give the prior to rows that have no view."""
    predicted = np.array(answer, float)
    if predicted.shape != (expected := (len(subsets), len(rows), len(prior))):
        raise InputError(
            f"The strategy '{family.strategy}' is broken: it returned shape "
            f"{predicted.shape}, not (subsets, held-out rows, outputs) = {expected}."
        )
    return fill_unknown(predicted, rows, subsets, prior)


def _finite(predicted: Floats) -> Floats:
    if not np.isfinite(predicted).all():
        raise ArithmeticError("It predicted NaN or infinity.")
    return predicted


@contextmanager
def refusing_failures(family: Method) -> Iterator[None]:
    """Turn the failure of a candidate that has been picked into a message for the user."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(
            f"The model {family.model} could not be fitted ({_reason(error)}). "
            "Check the features' values and the model's settings, or run the study again."
        ) from error


def _reason(error: Exception) -> str:
    """Say why a candidate could not be fitted. A plugin that raised the error is named."""
    if plugin := find_plugin(error):
        return f"{plugin} {describe_failure(error)}"
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


@dataclass(frozen=True)
class SplitPredictions(HeldOut):
    """One split's predictions, with what its candidates chose and why any failed."""

    used: Mapping[Candidate, Subset]
    """The views that were taken by each candidate that chooses its own."""
    failed: Mapping[Candidate, str]


def predict(
    search_space: SearchSpace,
    candidates: Sequence[Candidate],
    split: Split,
    folds: dict[str, CachedFold] | None = None,
) -> SplitPredictions:
    """Predict the held-out units with each candidate. `folds` keeps work between calls."""
    reuse_freed_memory()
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
            own = fold.using(search_space.models[family.model])
            for start in range(0, len(indices), batch):
                subsets = [candidates[index].views for index in indices[start : start + batch]]
                rows = search_space.predict_rows(own, family, subsets)
                parts.append(HeldOut.of_rows(search_space.data, fold.test_rows, fold.prior, rows))
            if own.choices.views and not search_space.searched(family):
                used[Candidate(family, search_space.views(family))] = own.choices.views
        failed |= fold.failed
    predicted = np.concatenate([part.predicted for part in parts])[np.argsort(order)]
    return SplitPredictions(parts[0].units, parts[0].prior, predicted, used, failed)
