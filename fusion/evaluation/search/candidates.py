"""The candidates of a comparison, and their predictions for one split."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fusion.errors import InputError
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting.fold import CachedFold, FoldFactory
from fusion.evaluation.inference.scoring import HeldOut
from fusion.evaluation.splits import Split, balanced
from fusion.interfaces import Floats, Metric, Model, Strategy, Subset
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
