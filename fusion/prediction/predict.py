"""Predicts new samples from their feature table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from xarray import DataArray

from fusion.cohort.manifest.subjects import subject_names
from fusion.errors import InputError, listed
from fusion.evaluation.data.dataset import Dataset
from fusion.features.table.schema import coordinate
from fusion.interfaces import Floats, Integers, Mask
from fusion.prediction import refit
from fusion.prediction.file import Member, SavedPredictor
from fusion.spelling import normalise_name

DRIFT = 1e-6
FAR, FAR_SHARE, VERY_FAR = 3, 0.1, 30
"""A view is outside if a tenth of its features lie 3 SDs beyond their range, or any lies 30."""


def features_of(data: Dataset, members: Sequence[Member]) -> dict[str, str]:
    """Return the channel of each feature that `members` use."""
    return {
        features.names[at]: features.channels[at]
        for name, features in data.sets.items()
        for view in _views(data, members, name)
        for at in np.flatnonzero(features.view == view)
    }


def aligned(data: Dataset, members: Sequence[Member], table: DataArray) -> dict[str, Floats]:
    """Arrange the table's values in each set's training columns, with NaN in unused columns."""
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
    if absent:
        raise InputError(
            f"The predictor needs features of {listed(dict.fromkeys(map(owner.get, absent)))} "
            f"that the new samples lack: {listed(absent, 5)}. Give the same columns, and the same "
            "kind of images, as in training."
        )
    padded = np.column_stack([table.values, np.full(len(table), np.nan)])
    return {n: padded[:, [found.get(each, -1) for each in f.names]] for n, f in data.sets.items()}


def predictions(
    fitted: refit.FittedPredictor, table: DataArray, from_files: bool = False
) -> pd.DataFrame:
    """Return a row for each sample, in the table's order."""
    saved, use, used = fitted.saved, fitted.use, fitted.members_used
    data, method = saved.data, saved.method(use)
    notes = list(table.attrs.get("notes", ()))
    rows, about = _rows(saved, used, table, notes)
    scores = fitted.scores(rows)
    calls, by_output = data.outcome.calibrated_calls, data.outcome.by_output
    frame = about.assign(**calls(scores.samples, scores.prior, method.calibration.get("sample")))
    if spreads := fitted.spreads(rows):
        frame = frame.assign(**by_output("spread", spreads[0]))
    if data.label_level == "subject":
        subject = rows.subject[rows.first]
        alone = np.bincount(subject)[subject] == 1
        whole = calls(scores.subjects[subject], scores.prior, method.calibration.get("subject"))
        whole |= by_output("spread", spreads[1][subject]) if spreads else {}
        frame = frame.assign(
            **{f"subject_{n}": np.where(alone, frame[n], each) for n, each in whole.items()}
        )
    frame["missing"], frame["outside"] = _flags(data, used, rows)

    if len(gaps := frame[frame["missing"] != ""]):
        notes.append(
            f"Some samples lack a view, or part of one: {_cases(gaps, 'missing')}. They were "
            "predicted from the rest; one with nothing gets only what the training labels say."
        )
    if len(far := frame[frame["outside"] != ""]):
        notes.append(
            f"Some samples lie far outside the training range: {_cases(far, 'outside')}. Check "
            "their units and acquisition before trusting these predictions."
        )
    if from_files and len(seen := frame["sample"][_trained_on(data, rows)]):
        notes.append(
            f"These samples have the very features of a training sample, so their predictions test "
            f"nothing: {listed(seen, 5)}. If they are new, check which files were read."
        )
    if method.calibration and not method.calibration["subject"].slope:
        notes.append(
            "The training subjects' held-out predictions showed no signal, so every sample gets "
            "the same probability."
        )
    if (drift := fitted.drift) > DRIFT:
        notes.append(
            f"The refitted predictor has drifted: it misses the run's stored predictions by up to "
            f"{drift:.2g} SDs of the labels. A library or plugin has changed; restore its version, "
            "or run the study again."
        )
    views = [name for name in data.views if any(name in each.views for each in used)]
    frame.attrs = {"use": use, "views": views, "drift": drift, "notes": notes}
    return frame


def _rows(
    saved: SavedPredictor, used: Sequence[Member], table: DataArray, notes: list[str]
) -> tuple[refit.NewRows, pd.DataFrame]:
    """Return the rows to score, and each sample's names."""
    table = table[~coordinate(table, "augmented")]
    if not len(table):
        raise InputError("There is no sample to predict. Give at least one that is not augmented.")
    values = aligned(saved.data, used, table)
    names = coordinate(table, "site").tolist()
    subject = _numbered(subject_names(coordinate(table, "subject").tolist(), (), names, notes))
    sample = _numbered(list(zip(subject, coordinate(table, "sample"), strict=True)))
    first = np.unique(sample, return_index=True)[1]
    measured = np.any([~np.isnan(each).all(axis=1) for each in values.values()], axis=0)
    kept = measured | (np.bincount(sample, measured) == 0)[sample]

    sites = {normalise_name(name): at for at, name in enumerate(saved.data.site_names.tolist())}
    site = np.array([sites.get(normalise_name(name), -1) for name in names])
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


def _views(data: Dataset, members: Sequence[Member], features: str) -> list[int]:
    names = {view for each in members if each.features == features for view in each.views}
    return [at for at, name in enumerate(data.views) if name in names]


def _flags(data: Dataset, used: Sequence[Member], rows: refit.NewRows) -> list[list[str]]:
    """Name the views that each sample lacks wholly or in part, and those far from training."""
    flags = np.zeros((2, len(rows.first), len(data.views)), bool)
    for name, features in data.sets.items():
        means = rows.mean(rows.values[name], rows.sample)
        for view in _views(data, used, name):
            block = features.blocks[view]
            gaps, usual = np.isnan(means[:, block]), ~np.isnan(features.values[:, block])
            always = usual[features.present[view]].all(axis=0)
            flags[0, :, view] |= gaps.all(axis=1) | gaps[:, always].any(axis=1)
            flags[1, :, view] |= _outside(features.values[:, block], means[:, block])
    return [["+".join(np.array(data.views)[row]) for row in each] for each in flags]


def _trained_on(data: Dataset, rows: refit.NewRows) -> Mask:
    """Return whether each sample has a row that equals a training row."""
    seen = np.zeros(len(rows.first), bool)
    for name, features in data.sets.items():
        read = ~np.isnan(rows.values[name]).all(axis=0)
        known = {row.tobytes() for row in features.values[:, read]}
        # Where training rows repeat, as with coded values, so may new ones.
        if read.any() and len(known) > 0.9 * data.rows:
            seen[rows.sample[[row.tobytes() in known for row in rows.values[name][:, read]]]] = True
    return seen


def _outside(train: Floats, new: Floats) -> Mask:
    low, high = np.fmin.reduce(train), np.fmax.reduce(train)
    varies = high - low > 1e-12 * np.abs(high)  # The models ignore the others.
    beyond = np.maximum(low - new, new - high)[:, varies] / np.nanstd(train[:, varies], axis=0)
    many = (beyond > FAR).sum(axis=1) >= max(FAR_SHARE * varies.sum(), 1)
    return np.asarray(many | (beyond > VERY_FAR).any(axis=1))


def _cases(frame: pd.DataFrame, column: str) -> str:
    return listed(frame["sample"] + " (" + frame[column] + ")", 5)
