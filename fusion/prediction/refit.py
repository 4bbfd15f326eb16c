"""Fits a saved predictor's members again, through the same folds as a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fusion.errors import InputError
from fusion.evaluation.data.dataset import Dataset
from fusion.evaluation.fitting.ensemble_spread import by_voter
from fusion.evaluation.fitting.feature_selection import CleansedSmoother, Narrowed
from fusion.evaluation.search.candidates import (
    Candidate,
    Method,
    SearchSpace,
    SplitPredictions,
    predict,
)
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats, Integers, Metric, Model, Selector, Strategy, Subset
from fusion.prediction.file import Member, SavedPredictor, anonymous_dataset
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
        """Each sample's first row."""
        return np.unique(self.sample, return_index=True)[1]

    def mean(self, values: Floats, group: Integers) -> Floats:
        """In each group, with every sample weighing the same, and NaN left out."""
        weight = ~np.isnan(values) / np.bincount(self.sample)[self.sample, None]
        sums, weights = np.zeros((2, group.max() + 1, values.shape[1]))
        np.add.at(sums, group, np.nan_to_num(values) * weight)
        np.add.at(weights, group, weight)
        return np.asarray(sums / np.where(weights > 0, weights, np.nan))


class Scores(NamedTuple):
    samples: Floats
    subjects: Floats
    prior: Floats


def contest_of(saved: SavedPredictor) -> SearchSpace:
    entries = saved.entries
    return SearchSpace(
        saved.data,
        {
            name: EntrySpec.checked(use).create(Strategy)
            for name, use in entries["strategies"].items()
        },
        {name: _model(**about) for name, about in entries["models"].items()},
        EntrySpec.checked(entries["metric"]).create(Metric),
        "exhaustive",
        saved.harmonise,
        saved.balance,
        any(about.get("as_in_0_2_0") for about in entries["models"].values()),
    )


def _model(
    model: Any,
    cleanse: bool = False,
    selector: Any = None,
    keep: int | None = None,
    most: int = 0,
    as_in_0_2_0: bool = False,
) -> Model:
    plain = (use := EntrySpec.checked(model)).create(Model)
    if selector is None and not cleanse:
        return plain
    return (CleansedSmoother if plain.smoother and selector is None else Narrowed)(
        model=plain,
        base=use.use,
        cleanse=cleanse,
        selector=selector and EntrySpec.checked(selector).create(Selector),
        keep=keep,
        most=most,
        as_in_0_2_0=as_in_0_2_0,
    )


def candidates_of(data: Dataset, members: Sequence[Member]) -> list[Candidate]:
    return [
        Candidate(Method(*each[1:]), tuple(sorted(map(data.views.index, each.views))))
        for each in members
    ]


def scores(
    search_space: SearchSpace,
    candidates: Sequence[Candidate],
    split: Split,
    rows: NewRows,
    averaged: bool,
) -> Scores:
    """Train on `split`, and score each new sample and subject by the mean of the candidates."""
    outcome, samples, subjects = _each(search_space, candidates, split, rows, averaged)
    return Scores(samples.mean(axis=0), subjects.mean(axis=0), outcome.prior)


def spreads(
    saved: SavedPredictor, candidate: Candidate, rows: NewRows
) -> tuple[Floats, Floats] | None:
    """Of each sample's and subject's score, the standard deviation over an ensemble's members."""
    if not (voting := by_voter(contest_of(saved), candidate)):
        return None
    _, samples, subjects = _each(*voting, everyone(saved), rows, saved.averaged)
    return samples.std(axis=0), subjects.std(axis=0)


def _each(
    search_space: SearchSpace,
    candidates: Sequence[Candidate],
    split: Split,
    rows: NewRows,
    averaged: bool,
) -> tuple[SplitPredictions, Floats, Floats]:
    """The outcome, and each candidate's scores of the samples and of the subjects."""
    values, site = rows.values, rows.site
    groups = [rows.sample, rows.subject][: 1 + (search_space.data.level == "subject")]
    if averaged:
        values = {name: np.vstack([rows.mean(x, g) for g in groups]) for name, x in values.items()}
        site = np.concatenate([site[np.unique(g, return_index=True)[1]] for g in groups])
    outcome = _predict(search_space, candidates, split, values, site)
    predicted = np.hstack(list(outcome.predicted))
    if not averaged:
        samples, subjects = (rows.mean(predicted, g) for g in (rows.sample, rows.subject))
    else:
        samples, subjects = np.split(predicted, [len(rows.first)])
        if not len(subjects):
            subjects = rows.mean(samples[rows.sample], rows.subject)
    samples, subjects = (np.array(np.hsplit(x, len(candidates))) for x in (samples, subjects))
    return outcome, samples, subjects


def everyone(saved: SavedPredictor) -> Split:
    """With the seed that a run gives an external test set."""
    train = np.ones(saved.data.subjects, bool)
    return Split(train, ~train, saved.seed)


def members_used(saved: SavedPredictor, members: Sequence[Member]) -> list[Member]:
    """Each member with only the views that it takes, where its strategy chooses them."""
    search_space, data = contest_of(saved), saved.data
    candidates = candidates_of(data, members)
    choosers = [each for each in candidates if not search_space.searched(each.family)]
    if not choosers:
        return list(members)
    used = dict(zip(choosers, views_used(search_space, choosers, everyone(saved)), strict=True))
    return [
        member._replace(views=[data.views[view] for view in used.get(each, each.views)])
        for member, each in zip(members, candidates, strict=True)
    ]


def views_used(
    search_space: SearchSpace, candidates: Sequence[Candidate], split: Split
) -> list[Subset]:
    """Fit each candidate, and tell which of its views it takes."""
    any_row = {name: each.values[:1] for name, each in search_space.data.sets.items()}
    used = _predict(search_space, candidates, split, any_row, search_space.data.site[:1]).used
    return [used.get(each, each.views) for each in candidates]


def drift(saved: SavedPredictor, use: str) -> float:
    """How far one of the run's folds now lies from its stored scores, in SDs of the targets."""
    method = saved.method(use)
    outcome = predict(contest_of(saved), candidates_of(saved.data, method.members), saved.check)
    change = np.abs(outcome.predicted.mean(axis=0) - method.expected).max()
    return float(change / saved.data.targets.std())


def _predict(
    search_space: SearchSpace,
    candidates: Sequence[Candidate],
    split: Split,
    values: Mapping[str, Floats],
    site: Integers,
) -> SplitPredictions:
    """Each new row joins the training rows as a held-out subject of its own."""
    data, new = search_space.data, np.arange(len(site))
    joined = anonymous_dataset(
        **{name: getattr(data, name) for name in ("task", "classes", "views", "level")},
        site_names=data.site_names,
        ordered=data.ordered,
        sets={
            name: replace(each, values=np.vstack([each.values, values[name]]))
            for name, each in data.sets.items()
        },
        targets=np.vstack([data.targets, data.targets[0 * new]]),  # Nothing reads the new ones.
        subject=np.r_[data.subject, data.subjects + new],
        sample=np.r_[data.sample, data.sample.max() + 1 + new],
        site=np.r_[data.site, site],
        augmented=np.r_[data.augmented, new < 0],
    )
    held_out = np.arange(joined.subjects) >= data.subjects
    split = Split(np.r_[split.train, new < 0], held_out, split.seed)
    outcome = predict(replace(search_space, data=joined), candidates, split)
    for candidate, cause in outcome.failed.items():
        raise InputError(
            f"The model {candidate.family.model} could not be fitted ({cause}). "
            "Check the features' values and the model's settings, or run the study again."
        )
    return outcome
