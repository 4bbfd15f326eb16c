"""Arranges the feature table of new samples as the rows that a predictor scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.cohort.manifest.subjects import subject_names
from fusion.errors import InputError, listed
from fusion.evaluation.data.dataset import Dataset
from fusion.features.table.level_columns import as_answers, in_trained_levels, new_level_notes
from fusion.features.table.schema import coordinate, levels_of, take_columns
from fusion.interfaces import Floats, Integers
from fusion.prediction import refit
from fusion.prediction.file import Member, SavedPredictor
from fusion.spelling import normalise_name


def features_of(data: Dataset, members: Sequence[Member]) -> dict[str, str]:
    """Return the channel of each feature that `members` use."""
    return {
        features.names[at]: features.channels[at]
        for name, features in data.sets.items()
        for view in views_in_set(data, members, name)
        for at in np.flatnonzero(features.view == view)
    }


def aligned(
    data: Dataset,
    members: Sequence[Member],
    table: DataArray,
    notes: list[str],
    lenient: bool = False,
) -> dict[str, Floats]:
    """Arrange the table's values in each set's training columns, with NaN in unused columns.

    A level that training lacked is missing. A needed feature that the table lacks is refused,
    unless `lenient` is set.
    """
    found = find_features(data, members, table, lenient)
    names, levels = coordinate(table, "name"), levels_of(table)
    given = {name: levels[names[at]] for name, at in found.items() if names[at] in levels}
    arranged, new = {}, {}
    for title, features in data.sets.items():
        places = [found.get(each, -1) for each in features.names]
        values = arranged[title] = take_columns(table.values, places)
        for columns in features.categories:
            name, trained = features.names[columns[0]], [features.levels[at] for at in columns]
            values[:, columns], new[name] = in_trained_levels(
                values[:, columns[0]], given.get(name), trained
            )
        for at, name in enumerate(features.names if given else ()):
            if name in given and not features.is_level[at]:
                values[:, at] = as_answers(name, values[:, at], given[name])
    notes += new_level_notes(new)
    return arranged


def find_features(
    data: Dataset, members: Sequence[Member], table: DataArray, lenient: bool = False
) -> dict[str, int]:
    """Return the table's column for each feature that `members` use."""
    pairs = list(zip(*(coordinate(table, c).tolist() for c in ("channel", "name")), strict=True))
    owner = {n: c for f in data.sets.values() for n, c in zip(f.names, f.channels, strict=True)}
    # Another spelling will do, unless it is another feature's own.
    spelt = {
        (c, normalise_name(name)): at for at, (c, name) in enumerate(pairs) if owner.get(name) != c
    }
    place = {pair: at for at, pair in enumerate(pairs)}
    empty = set(table.attrs.get("empty", ())) - {channel for channel, _ in pairs}
    found, absent = {}, []
    for name, channel in features_of(data, members).items():
        # A name that another view had taken got a number, which it lacks when read alone.
        stem = name.rpartition(".")[0]
        places = [place.get((channel, name)), spelt.get((channel, normalise_name(name)))]
        if owner.get(stem, channel) != channel:
            places.append(place.get((channel, stem)))
        if matches := [at for at in places if at is not None]:
            found[name] = matches[0]
        elif channel not in empty:
            absent.append(name)
    if absent and not lenient:
        raise InputError(
            f"The predictor needs features of {listed(dict.fromkeys(map(owner.get, absent)))} "
            f"that the new samples lack: {listed(absent, 5)}. Give the same columns, and the same "
            "kind of images, as in training."
        )
    return found


def number_rows(table: DataArray, notes: list[str]) -> tuple[Integers, Integers]:
    """Return the number of each row's subject, and of its sample."""
    sites = coordinate(table, "site").tolist()
    subject = _numbered(subject_names(coordinate(table, "subject").tolist(), (), sites, notes))
    return subject, _numbered(list(zip(subject, coordinate(table, "sample"), strict=True)))


def number_sites(saved: SavedPredictor, table: DataArray) -> Integers:
    """Return the number that each row's site had in training, or -1 for a new site."""
    sites = {normalise_name(name): at for at, name in enumerate(saved.data.site_names.tolist())}
    names = coordinate(table, "site").tolist()
    return np.array([sites.get(normalise_name(name), -1) for name in names])


def rows_to_score(
    saved: SavedPredictor,
    table: DataArray,
    values: dict[str, Floats],
    subject: Integers,
    sample: Integers,
    notes: list[str],
) -> tuple[refit.NewRows, pd.DataFrame]:
    """Return the rows to score, and each sample's names."""
    names = coordinate(table, "site").tolist()
    first = np.unique(sample, return_index=True)[1]
    measured = np.any([~np.isnan(each).all(axis=1) for each in values.values()], axis=0)
    kept = measured | (np.bincount(sample, measured) == 0)[sample]

    site = number_sites(saved, table)
    if saved.harmonise and "" in names:
        raise InputError(
            "This predictor harmonises sites, so it needs each sample's site. Add the site "
            f"column (sites= from Python). It knows: {listed(saved.data.site_names)}."
        )
    if saved.harmonise and (new := sorted(set(np.array(names)[site < 0]))):
        notes.append(f"These sites were not in training, and are not harmonised: {listed(new)}.")
    values = {name: each[kept] for name, each in values.items()}
    about = pd.DataFrame({name: coordinate(table, name)[first] for name in ("subject", "sample")})
    return refit.NewRows(values, sample[kept], subject[kept], site[kept]), about


def _numbered(names: Sequence[Any]) -> Integers:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])


def views_in_set(data: Dataset, members: Sequence[Member], features: str) -> list[int]:
    names = {view for each in members if each.features == features for view in each.views}
    return [at for at, name in enumerate(data.views) if name in names]
