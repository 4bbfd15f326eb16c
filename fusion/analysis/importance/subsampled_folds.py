"""Cuts a run down to a few small folds, so that explaining it costs the same for any cohort."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fusion.evaluation.data.average_patches import MOST_ROWS, subsample
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.search.candidates import Method, SearchSpace
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats, Integers, Mask

MOST_FOLDS = 5
CELLS_AT_ONCE = 2**24
KERNEL_CELLS_AT_ONCE = 2**22

Question = tuple[Floats, Integers]
"""Standardised values, and the held-out row that each of their lines stands for."""


@dataclass(frozen=True)
class SubsampledFold:
    """One split of a part of the cohort, and the family to fit to all its views."""

    search_space: SearchSpace
    family: Method
    split: Split

    @cached_property
    def fold(self) -> CachedFold:
        return self.search_space.fold(self.family.features, self.split)

    def answers(self, questions: Iterable[Question]) -> Floats:
        """Predictions for all the questions' lines, in as few fits as memory allows."""
        features = self.search_space.data.sets[self.family.features].edges[-1]
        most = CELLS_AT_ONCE // features
        if self.search_space.models[self.family.model].smoother:
            most = min(most, KERNEL_CELLS_AT_ONCE // len(self.fold.targets))
        views = [self.search_space.views(self.family)]
        folds = (self.fold.asked_about(*batch) for batch in _batches(questions, most))
        return np.concatenate(
            [self.search_space.predict_rows(f, self.family, views)[0] for f in folds]
        )


@dataclass(frozen=True)
class Scope:
    """What an explanation rests on, for its caption."""

    family: Method
    folds: int
    subjects: int
    rows: int
    external: bool

    @classmethod
    def of(cls, parts: list[SubsampledFold]) -> "Scope":
        held = [(part.search_space.data, part.split.test) for part in parts]
        subjects = {name for data, test in held for name in data.subject_names[test]}
        rows = sum(int(test[data.subject].sum()) for data, test in held)
        external = bool(held[0][0].external.any())
        return cls(parts[0].family, len(parts), len(subjects), rows, external)


def first_splits(evaluation: Evaluation) -> list[Split]:
    """The first few of the run's splits that have a score."""
    scoreboard = evaluation.interval_scores
    scored = np.flatnonzero(~np.isnan(scoreboard.split_scores).all(axis=1))
    return [scoreboard.splits[at] for at in scored[:MOST_FOLDS]] or list(
        scoreboard.splits[:MOST_FOLDS]
    )


def excerpts(evaluation: Evaluation, family: Method, held_out_rows: int) -> list[SubsampledFold]:
    """The external test set, or else the first splits, with at most `held_out_rows` in all."""
    search_space, plan = evaluation.plan.search_space, evaluation.plan
    external = search_space.data.is_external
    splits = [Split(~external, external, plan.seed)] if external.any() else first_splits(evaluation)
    return [excerpt(search_space, family, split, held_out_rows // len(splits)) for split in splits]


def excerpt(
    search_space: SearchSpace, family: Method, split: Split, held_out_rows: int
) -> SubsampledFold:
    data = replace(
        search_space.data, sets={family.features: search_space.data.sets[family.features]}
    )
    train = split.train[data.subject]
    if train.sum() > MOST_ROWS:
        train = _thinned(data, train & ~data.augmented, MOST_ROWS, split.seed)
    kept = train | _thinned(
        data, split.test[data.subject] & ~data.augmented, held_out_rows, split.seed
    )
    subjects = np.unique(data.subject[kept])
    split = replace(split, train=split.train[subjects], test=split.test[subjects])
    return SubsampledFold(replace(search_space, data=data.take(kept)), family, split)


def evenly(data: Dataset, rows: Integers, most: int, seed: int) -> Integers:
    """The places in `rows` of at most `most` random ones, spread over the labels."""
    order = np.lexsort((np.random.default_rng(seed).random(len(rows)), *data.targets[rows].T))
    return np.sort(order[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)])


def _thinned(data: Dataset, among: Mask, most: int, seed: int) -> Mask:
    """At most `most` rows. Patches go before any scored unit does."""
    if among.sum() <= most:
        return among
    units = np.unique(data.unit[among])
    units = units[evenly(data, data.first_row[units], most, seed)]
    rows = np.flatnonzero(among & np.isin(data.unit, units))
    kept = np.zeros(data.rows, bool)
    kept[rows[subsample(units.searchsorted(data.unit[rows]), most // len(units), seed)]] = True
    return kept


def _batches(questions: Iterable[Question], most: int) -> Iterator[Question]:
    waiting: list[Question] = []
    lines = 0
    for question in questions:
        if waiting and lines + len(question[1]) > most:
            yield _joined(waiting)
            waiting, lines = [], 0
        waiting.append(question)
        lines += len(question[1])
    yield _joined(waiting)


def _joined(questions: list[Question]) -> Question:
    values, rows = zip(*questions, strict=True)
    return np.concatenate(values), np.concatenate(rows)
