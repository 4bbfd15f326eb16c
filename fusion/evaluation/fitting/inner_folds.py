"""Cross-validation among the training subjects of a fold."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fusion.evaluation import splits
from fusion.evaluation.inference.scoring import HeldOut, merit, pooled, with_own_rules
from fusion.interfaces import Floats, Integers, Model, Subset

if TYPE_CHECKING:
    from fusion.evaluation.fitting.fold import CachedFold


def cross_predict(outer: CachedFold, model: Model, subsets: Sequence[Subset]) -> Floats:
    """Predict each training row without its subject: (subsets, training rows, outputs)."""
    predicted = np.tile(outer.prior, (len(subsets), len(outer.train_rows), 1))
    for fold in _inner_folds(outer):
        places = outer.train_rows.searchsorted(fold.test_rows)
        predicted[:, places] = fold.predict(model, subsets)
    return predicted


def cross_score(outer: CachedFold, model: Model, subsets: Sequence[Subset]) -> Floats:
    """Return how far each subset's inner predictions beat the prior on the study's metric."""
    data, metric = outer.source.data, outer.source.metric
    held = []
    for fold in _inner_folds(outer):
        prior = np.tile(fold.prior, (1, len(fold.test_rows), 1))
        scored = ~data.augmented[fold.test_rows]
        predicted = np.concatenate([prior, fold.predict(model, subsets)])[:, scored]
        held.append(HeldOut.of_rows(data, fold.test_rows[scored], fold.prior, predicted))
    if not held:
        return np.zeros(len(subsets))
    if not outer.source.as_in_0_2_0:  # That release called classes at 0.5.
        held = with_own_rules(data, metric, held)
    # A saved predictor has no acquisition groups, and must refit to the same choices.
    merits = merit(metric, pooled(data.ungrouped, metric, held))
    return np.asarray(np.nan_to_num(merits[1:] - np.nan_to_num(merits[0])))


def inner_rows(outer: CachedFold) -> list[tuple[Integers, Integers]]:
    """Return the training and the held-out rows of each inner fold, for a selector."""
    if (cache := outer.training_cache).inner_rows is None:
        subjects = outer.subjects
        rows = [
            (np.flatnonzero(split.train[subjects]), np.flatnonzero(split.test[subjects]))
            for split in splits.inner(outer.source.data, outer.split)
        ]
        cache.inner_rows = [(train, test) for train, test in rows if len(train) and len(test)]
    return cache.inner_rows


def _inner_folds(outer: CachedFold) -> list[CachedFold]:
    if (cache := outer.training_cache).inner is None:
        cache.inner = [
            outer.source.fold(split, augmented=True)
            for split in splits.inner(outer.source.data, outer.split)
            if split.train.any() and split.test.any()
        ]
    return [fold.using(outer.learner) for fold in cache.inner]
