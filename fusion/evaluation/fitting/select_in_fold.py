"""Applies a candidate's cleansing and selector to the training rows of a fold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fusion.errors import InputError
from fusion.evaluation.data.dataset import starts
from fusion.evaluation.fitting.code_levels import number_features
from fusion.evaluation.fitting.drop_redundant import cleanse_columns
from fusion.evaluation.fitting.feature_selection import Learner, Selection
from fusion.evaluation.fitting.inner_folds import inner_rows
from fusion.interfaces import Integers, Subset, Training

if TYPE_CHECKING:
    from fusion.evaluation.fitting.fold import CachedFold


def select_columns(fold: CachedFold, subset: Subset) -> Integers:
    """Return the features that the fold's learner gets, as positions among the subset's."""
    if not (fold.learner and (selection := fold.learner.selection)):
        return np.arange(sum(fold.train[view].shape[1] for view in subset))
    key = "columns", selection.ranking_key, subset
    ranked = fold.cache.remember(key, partial(_rank, fold, selection, subset))
    columns = ranked
    if selection.keep:
        columns = ranked[number_features(fold.categories_of(subset)[ranked]) < selection.keep]
    if len(columns) == len(ranked) and not selection.as_in_0_2_0:
        columns = np.sort(columns)  # Their order would sway a forest, with nothing left out.
    fold.choices.columns[subset] = columns
    return columns


def split_by_view(fold: CachedFold, subset: Subset, columns: Integers) -> dict[int, Integers]:
    """Turn positions among a subset's features into ascending positions within each view."""
    columns, edges = np.sort(columns), _edges(fold, subset)
    parts = np.split(columns, columns.searchsorted(edges[1:-1]))
    return {view: part - at for view, part, at in zip(subset, parts, edges, strict=False)}


def narrow_fold(
    fold: CachedFold, subset: Subset, select: bool
) -> tuple[CachedFold, dict[int, Integers]]:
    """Return the fold with only the features that are left, as `Fold.narrow` describes."""
    learner = fold.learner
    if not (learner and (selection := learner.selection)) or selection.as_in_0_2_0:
        return fold, _all_columns(fold, subset)
    if selection.selector and select:
        columns = split_by_view(fold, subset, select_columns(fold, subset))
        narrower = _keep_columns(fold, columns)
    elif selection.cleanse:
        every = {view: _cleanse_view(fold, view) for view in range(len(fold.train))}
        narrower = fold.cache.cleansed = fold.cache.cleansed or _keep_columns(fold, every)
        columns = {view: every[view] for view in subset}
    else:
        return fold, _all_columns(fold, subset)
    deferred = replace(selection, cleanse=False) if selection.selector and not select else None
    narrower = narrower.using(Learner(learner.model, deferred), keep_fits=fold.keeps_fits)
    return narrower, {view: kept for view, kept in columns.items() if len(kept)}


def _all_columns(fold: CachedFold, subset: Subset) -> dict[int, Integers]:
    return {view: np.arange(fold.train[view].shape[1]) for view in subset}


def _keep_columns(fold: CachedFold, columns: Mapping[int, Integers]) -> CachedFold:
    """Return the fold with only these features of some views."""
    train = fold.training_rows.take(columns).views
    categories = [each[columns.get(view, slice(None))] for view, each in enumerate(fold.categories)]
    return replace(fold, train=train, categories=categories, held_out=fold.held_out.take(columns))


def _edges(fold: CachedFold, subset: Subset) -> Integers:
    return np.cumsum([0, *(fold.train[view].shape[1] for view in subset)])


def _rank(fold: CachedFold, selection: Selection, subset: Subset) -> Integers:
    """Return the subset's columns that cleansing leaves, in the selector's order."""
    edges, selector = _edges(fold, subset), selection.selector
    columns = np.arange(edges[-1])
    if selection.cleanse:
        columns = np.concatenate(
            [at + _cleanse_view(fold, view) for at, view in zip(edges, subset, strict=False)]
        )
    if selector is None or len(columns) < 2 or (fold.targets == fold.targets[0]).all():
        return columns
    feature = number_features(fold.categories_of(subset)[columns])
    training = Training(
        features=fold.training_rows.side_by_side(subset)[:, columns],
        targets=fold.targets,
        task=fold.task,
        subjects=fold.subjects,
        splits=inner_rows(fold),
        most=min(selection.most + len(columns) - int(feature[-1]) - 1, len(columns)),
        seed=fold.seed,
    )
    ranking = np.asarray(selector.rank(training))
    if not np.array_equal(np.sort(ranking), np.arange(len(columns))):
        raise InputError(
            f"The selector '{selection.selector_name}' is broken: it must return the position "
            "of every column once."
        )
    # A category takes the place of its best level.
    place = np.minimum.reduceat(ranking.argsort(), starts(feature))
    return np.asarray(columns[place[feature].argsort(kind="stable")])


def _cleanse_view(fold: CachedFold, view: int) -> Integers:
    """Return the columns of one view that cleansing leaves. A category stays or goes whole."""

    def cleanse() -> Integers:
        block, feature = fold.train[view], number_features(fold.categories[view])
        kept = cleanse_columns(block[block.any(axis=1)])  # Imputed rows would all look alike.
        return np.flatnonzero(np.isin(feature, feature[kept]))

    return fold.cache.remember(("cleansed", view), cleanse)
