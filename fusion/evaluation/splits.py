"""Splits a cohort for cross-validation. All rows of a subject stay on one side of a split."""

from dataclasses import dataclass, replace

import numpy as np

from fusion.errors import InputError, listed
from fusion.evaluation.data.dataset import Dataset, starts
from fusion.interfaces import Floats, Integers, Mask

INNER_FOLDS = 4
HELD_OUT_SHARE = 0.25


@dataclass(frozen=True)
class Split:
    """Which subjects train, and which are held out."""

    train: Mask
    test: Mask
    seed: int
    """The seed for everything that is random inside this split."""
    repeat: int = 0


def most_folds(data: Dataset, subjects: Mask) -> int:
    """Return how many folds `subjects` can fill."""
    return data.outcome.most_folds(data.holds[subjects])


def kfold(
    data: Dataset, subjects: Mask, folds: int, repeats: int, seed: int, *, blind: bool = False
) -> list[Split]:
    """Split `subjects` by repeated k-fold. The folds are stratified by label unless `blind`."""
    members = subjects.nonzero()[0]
    rng = np.random.default_rng([seed, blind])
    strata = np.zeros(len(members)) if blind else data.outcome.strata(data.stratum[members], folds)
    splits = []
    for repeat in range(repeats):
        dealt = members[_shuffled(strata, rng)]
        for fold, fold_seed in enumerate(rng.integers(2**31, size=folds).tolist()):
            splits.append(_holding_out(subjects, dealt[fold::folds], fold_seed, repeat))
    return splits


def inner(data: Dataset, split: Split) -> list[Split]:
    """Split the training subjects of `split` into the folds that choose a candidate."""
    folds = max(2, min(INNER_FOLDS, most_folds(data, split.train)))
    return kfold(data, split.train, folds, 1, split.seed)


def balanced(data: Dataset, split: Split) -> Split:
    """Leave out random training subjects until each class has as many as the smallest."""
    members = split.train.nonzero()[0]
    dealt = members[_shuffled(data.stratum[members], np.random.default_rng([split.seed, 3]))]
    groups = np.split(dealt, starts(data.holds[dealt].argmax(axis=1))[1:])
    train = np.zeros(data.subjects, bool)
    train[np.concatenate([group[: min(map(len, groups))] for group in groups])] = True
    return replace(split, train=train)


def holdout(data: Dataset, subjects: Mask, repeats: int, seed: int) -> list[Split]:
    """Hold out a stratified quarter of the subjects, `repeats` times."""
    members = subjects.nonzero()[0]
    rng = np.random.default_rng(seed)
    strata = data.outcome.strata(data.stratum[members], round(1 / HELD_OUT_SHARE))
    groups = [members[strata == stratum] for stratum in np.unique(strata)]
    splits = []
    for repeat in range(repeats):
        test = [
            rng.permutation(group)[: max(len(group) > 1, int(len(group) * HELD_OUT_SHARE + 0.5))]
            for group in groups
        ]
        splits.append(_holding_out(subjects, np.concatenate(test), rng.integers(2**31), repeat))
    return splits


def leave_one_subject_out(subjects: Mask, seed: int) -> list[Split]:
    return _each_group(subjects, np.arange(len(subjects)), seed)


def leave_one_site_out(data: Dataset, subjects: Mask, seed: int) -> list[Split]:
    if len(data.site_names) < 2:
        raise InputError("Leaving one site out needs a site column with at least two sites.")
    site = data.site[starts(data.subject)]
    if (moved := data.site != site[data.subject]).any():
        raise InputError(
            f"These subjects have samples at several sites, so a site cannot be left out without "
            f"a leak: {listed(data.subject_names[np.unique(data.subject[moved])])}. Use k-fold."
        )
    return _each_group(subjects, site, seed)


def with_train_only(data: Dataset, dealt: list[Split], by_site: bool = False) -> list[Split]:
    """Add the subjects that are never held out. `by_site` keeps those of a held-out site away."""
    always, site = ~data.is_cross_validated & ~data.is_external, data.site[starts(data.subject)]
    return [
        replace(each, train=each.train | always & ~(by_site & np.isin(site, site[each.test])))
        for each in dealt
    ]


def _each_group(subjects: Mask, group: Integers, seed: int) -> list[Split]:
    rng = np.random.default_rng(seed)
    return [
        _holding_out(subjects, np.flatnonzero(subjects & (group == each)), rng.integers(2**31), 0)
        for each in np.unique(group[subjects])
    ]


def _holding_out(subjects: Mask, held_out: Integers, seed: int | np.integer, repeat: int) -> Split:
    test = np.zeros(len(subjects), bool)
    test[held_out] = True
    return Split(subjects & ~test, test, int(seed), repeat)


def _shuffled(strata: Floats, rng: np.random.Generator) -> Integers:
    return np.lexsort((rng.random(len(strata)), strata))
