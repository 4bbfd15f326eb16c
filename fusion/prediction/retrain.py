"""Trains a saved predictor's candidates on another cohort."""

import warnings
from dataclasses import replace

import numpy as np
from xarray import DataArray

from fusion.analysis.confounding.control import find_confounding, with_training_groups
from fusion.cohort.tables.covariates import without_gaps
from fusion.errors import InputError, listed
from fusion.evaluation import splits
from fusion.evaluation.data.average_patches import average_patches
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.data.from_table import prepare
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.features.screening.screen_table import leaking_columns, refuse_only_leaks
from fusion.features.table.categories import level_texts, read_levels
from fusion.features.table.level_columns import as_answers
from fusion.features.table.schema import (
    LEVELS,
    ROW_DEFAULTS,
    FeatureInfo,
    coordinate,
    levels_of,
    new_table,
    take_columns,
)
from fusion.prediction.align import find_features
from fusion.prediction.file import SavedPredictor
from fusion.prediction.from_run import method_of, saved_of, with_confounding
from fusion.prediction.new_samples.unlike_acquisition import summarise_acquisition
from fusion.prediction.notes import confounding_notes
from fusion.prediction.refit import candidates_of, search_space_of
from fusion.study import Compare

FOLDS = 5


def retrained(saved: SavedPredictor, use: str, table: DataArray) -> SavedPredictor:
    """Return a predictor with the same candidates, trained and calibrated on `table` alone.

    As in a run, the models are kept from learning an acquisition that follows the label.
    """
    old, members = saved.data, saved.method(use).members
    given = table = _in_trained_kinds(table, find_features(old, members, table), old)
    found, names = find_features(old, members, table), coordinate(table, "name")
    levels = levels_of(table)
    categories = {n: tuple(levels[names[at]]) for n, at in found.items() if names[at] in levels}
    columns = [
        FeatureInfo(
            name := each.names[at],
            each.channels[at],
            feature_set=title,
            tags={"view": old.views[each.view[at]]},
            levels=categories.get(name),
        )
        for title, each in old.sets.items()
        for at in each.first_column
    ]
    refuse_only_leaks(table)
    reading = replace(
        saved.reading, acquisition=summarise_acquisition(table), categories=list(categories)
    )
    notes: list[str] = []
    table = table.copy(data=np.where(leaking_columns(table, notes), np.nan, table.values))
    for note in notes:
        warnings.warn(note, stacklevel=3)
    values = take_columns(table.values, [found.get(column.name, -1) for column in columns])
    if old.icc_filter:  # The new cohort has no repeats, so the old one's verdict stands.
        values[:, old.icc_filter.dropped(old.subject_names, [c.name for c in columns])] = np.nan
    rows = {name: coordinate(table, name) for name in ROW_DEFAULTS}
    arranged = new_table(values, rows, columns, **table.attrs)
    outcome = old.outcome
    positive = outcome.positive if outcome.positive in rows["label"].tolist() else None
    level = None if old.level == old.label_level else old.level
    settings = Compare(by="view", level=level, horizon=outcome.horizon)
    whole = prepare(arranged, settings, positive, outcome.task, [], stages=outcome.order)[0]
    if absent := {view for each in members for view in each.views} - set(whole.views):
        raise InputError(f"There are no values of {listed(sorted(absent))} to train on. Add some.")
    data = average_patches(whole, saved.seed, [])
    if (folds := min(FOLDS, splits.most_folds(data, ~data.is_external))) < 2:
        raise InputError(
            "Fitting needs two subjects in each class, or six for a continuous target."
        )
    search_space = replace(search_space_of(saved), data=data)
    control = find_confounding(given, whole, saved.ignore_acquisition, saved.seed)
    if control.learnt_from:
        search_space = with_training_groups(search_space, control.learnt_from, len(table))
    scoreboard = Scoreboard(
        search_space, splits.kfold(data, ~data.is_external, folds, 1, saved.seed), False
    )
    scoreboard.add(candidates := candidates_of(data, members))
    for cause in scoreboard.failed.values():
        raise InputError(f"A model could not be fitted ({cause}). Check the features.")
    methods = {use: method_of(scoreboard, candidates, whole, None)}
    new = saved_of(scoreboard, whole, methods, saved.entries, saved.seed, reading)
    new = with_confounding(new, control.training, saved.ignore_acquisition)
    for note in confounding_notes(new):
        warnings.warn(note, stacklevel=3)
    return new


def _in_trained_kinds(table: DataArray, found: dict[str, int], old: Dataset) -> DataArray:
    """Return the table with categories where the predictor had them, and quantities elsewhere."""
    trained = {each.names[at[0]] for each in old.sets.values() for at in each.categories}
    values, names, levels = table.values.copy(), coordinate(table, "name"), levels_of(table)
    for name, at in found.items():
        own = levels.pop(names[at], None)
        if name in trained:
            values[:, at], new = read_levels(without_gaps(level_texts(values[:, at], own)))
            levels[str(names[at])] = list(new)
        elif own is not None:
            values[:, at] = as_answers(name, values[:, at], own)
    return table.copy(data=values).assign_attrs({LEVELS: levels})
