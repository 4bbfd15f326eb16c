"""Fits a saved predictor's members once, through the same folds as a run, and scores new rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import cloudpickle
import numpy as np

from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting.ensemble_spread import by_voter
from fusion.evaluation.fitting.feature_selection import Learner, Selection
from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.fitting.select_in_fold import split_by_view
from fusion.evaluation.search.candidates import (
    Candidate,
    Method,
    SearchSpace,
    predict,
    refusing_failures,
)
from fusion.evaluation.splits import Split
from fusion.interfaces import (
    Floats,
    Integers,
    Mask,
    Metric,
    Model,
    Rows,
    Selector,
    Strategy,
    Subset,
)
from fusion.prediction.file import Member, SavedPredictor
from fusion.study import EntrySpec


@dataclass(frozen=True)
class NewRows:
    """New rows. Samples and subjects are numbered from 0, with no gaps."""

    values: Mapping[str, Floats]
    """For each feature set, in the training columns."""
    sample: Integers
    subject: Integers
    site: Integers

    @property
    def first(self) -> Integers:
        """The position of each sample's first row."""
        return np.unique(self.sample, return_index=True)[1]

    def mean(self, values: Floats, group: Integers) -> Floats:
        """Average the rows of each group. Every sample weighs the same, and NaN is left out."""
        weight = ~np.isnan(values) / np.bincount(self.sample)[self.sample, None]
        sums, weights = np.zeros((2, group.max() + 1, values.shape[1]))
        np.add.at(sums, group, np.nan_to_num(values) * weight)
        np.add.at(weights, group, weight)
        return np.asarray(sums / np.where(weights > 0, weights, np.nan))

    def averaged(self) -> "NewRows":
        """Return one row for each sample, which is the mean of its patches."""
        values = {name: self.mean(each, self.sample) for name, each in self.values.items()}
        first = self.first
        return NewRows(values, self.sample[first], self.subject[first], self.site[first])

    def of_samples(self, kept: Mask) -> "NewRows":
        """Return the rows of these samples, with samples and subjects numbered afresh."""
        at = kept[self.sample]
        sample, subject = (
            np.unique(each[at], return_inverse=True)[1] for each in (self.sample, self.subject)
        )
        values = {name: each[at] for name, each in self.values.items()}
        return NewRows(values, sample, subject, self.site[at])


class Scores(NamedTuple):
    """The scores of new samples and of their subjects, and the training prior."""

    samples: Floats
    subjects: Floats
    prior: Floats


class Scorer(Protocol):
    """A predictor that is ready to score new rows, whether it was refitted or exported."""

    saved: SavedPredictor
    use: str
    drift: float
    prior: Floats
    members_used: list[Member]

    def scores(self, rows: NewRows, clipped: bool = False) -> Scores:
        """Score each sample and subject. With `clipped`, values are first brought into range."""

    def spreads(self, rows: NewRows) -> tuple[Floats, Floats] | None:
        """Return the SD over an ensemble's voters of each sample's and each subject's score."""


def search_space_of(saved: SavedPredictor) -> SearchSpace:
    """Create the entries that a saved predictor names."""
    entries = saved.entries
    return SearchSpace(
        saved.data,
        {
            name: EntrySpec.checked(use).create(Strategy)
            for name, use in entries["strategies"].items()
        },
        {name: _learner(**about) for name, about in entries["models"].items()},
        EntrySpec.checked(entries["metric"]).create(Metric),
        "exhaustive",
        saved.harmonise,
        saved.balance,
        saved.is_from_0_2_0,
    )


def _learner(model: Any, selector: Any = None, cleanse: bool = False, **more: Any) -> Learner:
    use = EntrySpec.checked(model)
    if selector is None and not cleanse:
        return Learner(use.create(Model))
    if selector is not None:
        ranking = EntrySpec.checked(selector)
        more |= {"selector": ranking.create(Selector), "selector_name": ranking.use}
    return Learner(use.create(Model), Selection(use.use, cleanse, **more))


def candidates_of(data: Dataset, members: Sequence[Member]) -> list[Candidate]:
    return [
        Candidate(Method(*each[1:]), tuple(sorted(map(data.views.index, each.views))))
        for each in members
    ]


class FittedCandidates:
    """Candidates that were fitted once to a split's training subjects, and now score new rows."""

    def __init__(
        self, search_space: SearchSpace, candidates: Sequence[Candidate], split: Split
    ) -> None:
        self.data = search_space.data
        self._folds = _training_folds(search_space, candidates, split)
        self._fitted = []
        self.columns_used: dict[tuple[str, int], Mask] = {}
        """For each feature set and view in use, whether any candidate takes each feature."""
        for each in candidates:
            name, learner = each.family.features, search_space.models[each.family.model]
            fold = self._folds[name].using(learner, keep_fits=True)
            self._fitted.append(fitted := search_space.fit(fold, each))
            for view, taken in _columns_taken(fold, fitted.views).items():
                self.columns_used[name, view] = taken | self.columns_used.get((name, view), False)
        self.quantities_used = {
            (name, view): quantities
            for (name, view), taken in self.columns_used.items()
            if (quantities := taken & (self._folds[name].categories[view] < 0)).any()
        }
        """The same without categories, in which no level that training had is out of range."""
        self.prior = self._fitted[0].prior
        self.views_used = [each.views for each in self._fitted]

    def raw_columns(self, name: str, view: int) -> Integers:
        """Return where the `quantities_used` of a view lie among its feature set's raw columns."""
        coding = self._folds[name].coding
        return np.asarray(coding.columns[coding.blocks[view]][self.quantities_used[name, view]])

    def inputs(self, values: Mapping[str, Floats], site: Integers) -> dict[str, Rows]:
        """Standardise and harmonise raw rows, as the models get them in each feature set."""
        return {name: fold.new_rows(values[name], site) for name, fold in self._folds.items()}

    def predict(
        self, values: Mapping[str, Floats], site: Integers, clipped: bool = False
    ) -> Floats:
        """Predict rows from their raw values in each feature set: (candidates, rows, outputs).

        With `clipped`, each value is first brought within its feature's training range.
        """
        rows = self.inputs(values, site)
        if clipped:
            rows = {name: _clip(each, self._folds[name].train) for name, each in rows.items()}
        predicted = [each(rows[each.candidate.family.features]) for each in self._fitted]
        return self.data.outcome.round_ties(np.array(predicted))

    # A fitted strategy is a closure, which `pickle` cannot store by itself.
    def __getstate__(self) -> bytes:
        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))


class FittedPredictor:
    """A saved predictor's `best` or `blend`, fitted to all of its training subjects."""

    def __init__(self, saved: SavedPredictor, use: str) -> None:
        self.saved, self.use = saved, use
        members, search_space = saved.method(use).members, search_space_of(saved)
        candidates = candidates_of(saved.data, members)
        train = np.ones(saved.data.subjects, bool)
        everyone = Split(train, ~train, saved.seed)  # A run gives an external test set this seed.
        self.members = FittedCandidates(search_space, candidates, everyone)
        voting = by_voter(search_space, candidates[0]) if len(candidates) == 1 else None
        self._voters = FittedCandidates(*voting, everyone) if voting else None
        self.drift, self.prior = drift(saved, use), self.members.prior
        self.members_used = [
            member._replace(views=[saved.data.views[view] for view in views])
            for member, views in zip(members, self.members.views_used, strict=True)
        ]
        """Each member with only the views that it takes, where its strategy chooses them."""

    def scores(self, rows: NewRows, clipped: bool = False) -> Scores:
        """Score each new sample and subject by the mean of the members."""
        samples, subjects = self._each(self.members, rows, clipped)
        return Scores(samples.mean(axis=0), subjects.mean(axis=0), self.prior)

    def spreads(self, rows: NewRows) -> tuple[Floats, Floats] | None:
        """Return the SD over an ensemble's voters of each sample's and each subject's score."""
        if not self._voters:
            return None
        samples, subjects = self._each(self._voters, rows)
        return samples.std(axis=0), subjects.std(axis=0)

    def _each(
        self, fitted: FittedCandidates, rows: NewRows, clipped: bool = False
    ) -> tuple[Floats, Floats]:
        predict_rows = partial(fitted.predict, clipped=clipped)
        return score_each(predict_rows, fitted.data, rows, self.saved.averaged)


def scores(
    search_space: SearchSpace,
    candidates: Sequence[Candidate],
    split: Split,
    rows: NewRows,
    averaged: bool,
) -> Scores:
    """Train on `split`, and score one batch of new rows by the mean of the candidates.

    This keeps no fit, and so it shares work between the candidates as a search does.
    """
    folds, data = _training_folds(search_space, candidates, split), search_space.data

    def predict_rows(values: Mapping[str, Floats], site: Integers) -> Floats:
        asked = {n: fold.with_rows(fold.new_rows(values[n], site)) for n, fold in folds.items()}
        found: dict[Candidate, Floats] = {}
        for family in dict.fromkeys(each.family for each in candidates):
            own = [each for each in candidates if each.family == family]
            with refusing_failures(family):
                subsets = [each.views for each in own]
                predicted = search_space.predict_strictly(asked[family.features], family, subsets)
            found.update(zip(own, predicted, strict=True))
        return data.outcome.round_ties(np.array([found[each] for each in candidates]))

    samples, subjects = score_each(predict_rows, data, rows, averaged)
    return Scores(samples.mean(axis=0), subjects.mean(axis=0), next(iter(folds.values())).prior)


def drift(saved: SavedPredictor, use: str) -> float:
    """Return how far one of the run's folds now lies from its stored scores, in target SDs."""
    data, method = saved.data, saved.method(use)
    found = predict(search_space_of(saved), candidates_of(data, method.members), saved.check)
    change = np.abs(found.predicted.mean(axis=0) - method.expected).max()
    return float(change / data.outcome.fit_targets(data.targets).std())


def _training_folds(
    search_space: SearchSpace, candidates: Sequence[Candidate], split: Split
) -> dict[str, CachedFold]:
    """Return a fold without held-out rows for each feature set that the candidates use."""
    split = replace(split, test=np.zeros_like(split.test))
    names = dict.fromkeys(each.family.features for each in candidates)
    return {name: search_space.fold(name, split) for name in names}


def _columns_taken(fold: CachedFold, views: Subset) -> dict[int, Mask]:
    """Return which features of each view were selected for the candidate that `fold` has fitted."""
    selected = fold.choices.columns
    taken = {view: np.full(fold.train[view].shape[1], not selected) for view in views}
    for subset, columns in selected.items():
        for view, kept in split_by_view(fold, subset, columns).items():
            if view in taken:
                taken[view][kept] = True
    return {view: each for view, each in taken.items() if each.any()}


def _clip(rows: Rows, train: Sequence[Floats]) -> Rows:
    pairs = zip(rows.views, train, strict=True)
    return Rows([new.clip(old.min(axis=0), old.max(axis=0)) for new, old in pairs], rows.present)


def score_each(
    predict_rows: Callable[[Mapping[str, Floats], Integers], Floats],
    data: Dataset,
    rows: NewRows,
    averaged: bool,
) -> tuple[Floats, Floats]:
    """Return each candidate's scores of the samples, and of the subjects."""
    values, site = rows.values, rows.site
    groups = [rows.sample, rows.subject][: 1 + (data.level == "subject")]
    if averaged:
        values = {name: np.vstack([rows.mean(x, g) for g in groups]) for name, x in values.items()}
        site = np.concatenate([site[np.unique(g, return_index=True)[1]] for g in groups])
    by_candidate = predict_rows(values, site)
    predicted = np.hstack(list(by_candidate))
    if not averaged:
        samples, subjects = (rows.mean(predicted, g) for g in (rows.sample, rows.subject))
    else:
        samples, subjects = np.split(predicted, [len(rows.first)])
        if not len(subjects):
            subjects = rows.mean(samples[rows.sample], rows.subject)
    samples, subjects = (np.array(np.hsplit(x, len(by_candidate))) for x in (samples, subjects))
    return samples, subjects
