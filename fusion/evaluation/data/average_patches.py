"""Averages the patches of a large cohort before fitting."""

from dataclasses import replace

import numpy as np
from scipy.special import fdtrc

from fusion.errors import listed
from fusion.evaluation.data.dataset import Dataset, starts
from fusion.interfaces import Floats, Integers, Mask

MOST_ROWS = 2000
MOST_CELLS = 300
"""Cells are averaged sooner, since they come in so many views that each split has many fits."""


def average_patches(data: Dataset, seed: int, notes: list[str]) -> Dataset:
    """Average the rows of each scored unit (at each site), if there are too many to fit."""
    most = MOST_CELLS if data.are_cells else MOST_ROWS
    if data.rows <= most or len(data.truth) == data.rows:
        return data
    if data.augmented.any():
        notes.append(f"Augmented rows were left out: with them there are over {most:,} rows.")
        return average_patches(data.take(~data.augmented), seed, notes)
    before, uneven = data.rows, {}
    order = np.lexsort((data.site, data.unit))
    first = starts(data.unit[order] * (data.site.max() + 1) + data.site[order])
    weight = data.weight[order, None]
    sets = {}
    for name, features in data.sets.items():
        values = features.values.copy()
        for view, block, present in zip(data.views, features.blocks, features.present, strict=True):
            if len(surplus := surplus_rows(data, present, seed)):
                values[surplus, block] = np.nan
                uneven[view] = True
        values = values[order]
        known = ~np.isnan(values)
        with np.errstate(invalid="ignore"):
            mean = np.add.reduceat(np.where(known, values * weight, 0), first)
            mean /= np.add.reduceat(known * weight, first)
        sets[name] = replace(features, values=mean)
    if uneven:
        notes.append(
            f"The number of rows of {listed(uneven)} follows the label, so each {data.level} was "
            "first cut to the smallest number, at random."
        )
    notes.append(f"{before:,} rows were averaged into one for each {data.level} before fitting.")
    return replace(data.take(order[first]), sets=sets)


def was_averaged(data: Dataset, whole: Dataset) -> bool:
    return data.rows < int((~whole.augmented).sum())


def surplus_rows(data: Dataset, present: Mask, seed: int) -> Integers:
    """Return the rows to drop from a view so that its counts say nothing of the label.

    The mean of many patches is less noisy than that of few, and a model can see the noise.
    """
    rows = np.flatnonzero(present)
    units, group, counts = np.unique(data.unit[rows], return_inverse=True, return_counts=True)
    if not len(rows) or np.ptp(counts) == 0:
        return rows[:0]
    ranks = np.sort(counts).searchsorted(counts).astype(float)  # One outlier cannot swamp these.
    labels = data.outcome.fit_targets(data.truth[units])
    if min(label_association(each, labels) for each in (1 / counts, ranks)) >= 0.05:
        return rows[:0]
    return np.delete(rows, subsample(group, int(counts.min()), seed))


def subsample(group: Integers, most: int, seed: int) -> Integers:
    """Pick at most `most` random rows of each group, in order. `group` is sorted, from 0 up."""
    shuffled = np.lexsort((np.random.default_rng(seed).random(len(group)), group))
    place = np.arange(len(group)) - starts(group)[group]
    return np.sort(shuffled[place < most])


def label_association(quantity: Floats, truth: Floats) -> float:
    """Return the p-value of the F test that `quantity` depends on the label."""
    centred = quantity - quantity.mean()
    design = truth - truth.mean(axis=0)
    slopes, _, rank, _ = np.linalg.lstsq(design, centred, rcond=1e-9)
    freedom = len(quantity) - int(rank) - 1
    if np.ptp(quantity) < 1e-12 or freedom < 1:
        return 1.0
    explained = float(np.sum((design @ slopes) ** 2))
    left = max(float(centred @ centred) - explained, 1e-15 * explained)
    return float(fdtrc(rank, freedom, explained / rank / (left / freedom)))
