"""Cuts a split down to a small fold, so that explaining it costs the same for any cohort."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from fusion.evaluation.data.average_patches import MOST_ROWS, subsample
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.inference.scoring import HeldOut, merit, score, scores_calls
from fusion.evaluation.outcomes.call_rule import call_classes, margins
from fusion.evaluation.search.candidates import Candidate, Method, SearchSpace
from fusion.evaluation.search.inner_rules import inner_rules
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats, Integers, Mask, Subset, Trial

CELLS_AT_ONCE = 2**24
KERNEL_CELLS_AT_ONCE = 2**22

Question = tuple[Floats, Integers]
"""Standardised values to predict from, and the held-out row that each line of them stands for."""


@dataclass(frozen=True)
class SmallFold:
    """One split of a part of the cohort, with the method that is fitted to all of its views.

    `RunView.small_folds` makes them, and they can be sent to workers with `RunView.map`.
    """

    MOST_ROWS: ClassVar[int] = MOST_ROWS
    """The most rows that it trains on."""

    search_space: SearchSpace
    family: Method
    split: Split

    @property
    def data(self) -> Dataset:
        """A copy of its rows. `fold.train_rows` and `fold.test_rows` are positions among them."""
        return self.search_space.data

    @cached_property
    def fold(self) -> CachedFold:
        """Its standardised training and held-out features, as a `Fold`."""
        return self.search_space.fold(self.family.features, self.split)

    def predict(self, questions: Iterable[Question]) -> Floats:
        """Predict held-out rows whose values have been changed.

        Parameters
        ----------
        questions : iterable of (values, rows)
            `values` is (lines, columns), standardised, with all views side by side, and
            `fold.feature` numbers the feature of each column. `rows` gives the held-out row that
            each line stands for. A view that the row lacks stays missing.

        Returns
        -------
        numpy.ndarray
            (lines of all questions, outputs).
        """
        most = CELLS_AT_ONCE // self.data.sets[self.family.features].edges[-1]
        if self.search_space.models[self.family.model].smoother:
            most = min(most, KERNEL_CELLS_AT_ONCE // len(self.fold.targets))
        predict = self.search_space.fit(self.fold, self._candidate)
        batches = _batch_questions(questions, most)
        return np.concatenate([predict(self.fold.changed_rows(*batch)) for batch in batches])

    def merits(self, predicted: Floats) -> Floats:
        """Score predictions of the held-out rows by the run's first metric.

        Parameters
        ----------
        predicted : numpy.ndarray
            (variants, held-out rows, outputs).

        Returns
        -------
        numpy.ndarray
            One score for each variant, with its sign turned so that higher is better.
        """
        metric = self.search_space.metric
        held = HeldOut.of_rows(self.data, self.fold.test_rows, self.fold.prior, predicted)
        if scores_calls(self.data, metric):
            held = replace(held, rules=self._own_rules).seen_by(self.data, metric)
        return merit(metric, score(metric, self.data.truth[held.units], held.predicted))

    def fit_estimator(self) -> tuple[Any, Integers]:
        """Fit the model's scikit-learn estimator to all views side by side.

        Returns
        -------
        estimator
            None if cleansing left no feature.
        columns : numpy.ndarray
            The positions of the features that it was given.
        """
        return self.search_space.fit_estimator(self.fold, self._candidate)

    def as_trial(self) -> Trial:
        """Return the fold as `Strategy.explain` takes it.

        Returns
        -------
        Trial
        """
        data, rows = self.data, self.fold.test_rows
        units, _ = data.per_unit(rows, data.targets[rows])
        return Trial(
            self.fold, data.truth[units], lambda values: data.per_unit(rows, values)[1], self._calls
        )

    def _calls(self, subsets: Sequence[Subset], predicted: Floats) -> Floats:
        candidates = [Candidate(self.family, each) for each in subsets]
        rules = inner_rules(self.search_space, candidates, self.split)
        return call_classes(margins(predicted - self.fold.prior, rules))

    @cached_property
    def _own_rules(self) -> Floats:
        return inner_rules(self.search_space, [self._candidate], self.split)

    @property
    def _candidate(self) -> Candidate:
        return Candidate(self.family, self.search_space.views(self.family))


def cut_fold(
    search_space: SearchSpace, family: Method, split: Split, held_out_rows: int
) -> SmallFold:
    """Keep one feature set, and a random few of the split's training and held-out rows."""
    data = replace(
        search_space.data, sets={family.features: search_space.data.sets[family.features]}
    )
    train = split.train[data.subject]
    if train.sum() > MOST_ROWS:
        train = _thin_rows(data, train & ~data.augmented, MOST_ROWS, split.seed)
    kept = train | _thin_rows(
        data, split.test[data.subject] & ~data.augmented, held_out_rows, split.seed
    )
    subjects = np.unique(data.subject[kept])
    split = replace(split, train=split.train[subjects], test=split.test[subjects])
    return SmallFold(replace(search_space, data=data.take(kept)), family, split)


def _sample_evenly(data: Dataset, rows: Integers, most: int, seed: int) -> Integers:
    """Return the positions in `rows` of at most `most` random ones, spread over the labels."""
    order = np.lexsort((np.random.default_rng(seed).random(len(rows)), *data.targets[rows].T))
    return np.sort(order[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)])


def _thin_rows(data: Dataset, among: Mask, most: int, seed: int) -> Mask:
    """Keep at most `most` of the rows, and drop patches before dropping any scored unit."""
    if among.sum() <= most:
        return among
    units = np.unique(data.unit[among])
    units = units[_sample_evenly(data, data.first_row[units], most, seed)]
    rows = np.flatnonzero(among & np.isin(data.unit, units))
    kept = np.zeros(data.rows, bool)
    kept[rows[subsample(units.searchsorted(data.unit[rows]), most // len(units), seed)]] = True
    return kept


def _batch_questions(questions: Iterable[Question], most: int) -> Iterator[Question]:
    waiting: list[Question] = []
    lines = 0
    for question in questions:
        if waiting and lines + len(question[1]) > most:
            yield _join_questions(waiting)
            waiting, lines = [], 0
        waiting.append(question)
        lines += len(question[1])
    yield _join_questions(waiting)


def _join_questions(questions: list[Question]) -> Question:
    values, rows = zip(*questions, strict=True)
    return np.concatenate(values), np.concatenate(rows)
