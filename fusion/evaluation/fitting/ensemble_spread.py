"""Predicts with each member of an ensemble by itself, such as each tree of a forest."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fusion.evaluation.fitting import sklearn_fit
from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.search.candidates import Candidate, SearchSpace
from fusion.interfaces import DirectFit, Floats, Model, Rows, Subset, Task, Voting


class _Voter(Model, DirectFit):
    """One member of an ensemble. All members share its fits, each of which is made once."""

    model: Any
    number: int
    fits: Any

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        return self.model.estimator(task, rows, features, seed)

    def fit_directly(self, fold: Any, subset: Subset) -> Callable[[Rows], Floats]:
        train = np.hstack([fold.train[view] for view in subset])
        if (key := (fold.seed, train.tobytes())) not in self.fits:
            self.fits[key] = _fit_ensemble(self.model, fold, train)
        votes, number = self.fits[key], self.number
        return lambda rows: votes(rows.side_by_side(subset))[number]


def _fit_ensemble(model: Any, fold: CachedFold, train: Floats) -> Callable[[Floats], Floats]:
    """Return a function from features to all members' predictions: (voters, rows, outputs)."""
    targets, estimator = fold.targets, None
    if not sklearn_fit.has_nothing_to_learn(train, targets):
        estimator = sklearn_fit.fit(model, fold.task, train, targets, fold.seed, fold.subjects)
    latest: dict[bytes, Floats] = {}  # The members are asked about the same rows in turn.

    def vote(test: Floats) -> Floats:
        if (votes := latest.get(test.tobytes())) is None:
            votes = np.tile(targets.mean(axis=0), (model.voters, len(test), 1))
            if estimator is not None:
                own = model.votes(estimator, test)
                votes[..., targets.any(axis=0)] = own[..., -targets.shape[1] :]
            latest.clear()
            latest[test.tobytes()] = votes
        return votes

    return vote


def by_voter(
    search_space: SearchSpace, candidate: Candidate
) -> tuple[SearchSpace, list[Candidate]] | None:
    """Return a candidate for each member of an ensemble. Their mean prediction is `candidate`'s.

    Return None unless its model is an ensemble, and the views are fused without the labels.
    """
    family = candidate.family
    learner = search_space.models[family.model]
    linear = len(candidate.views) == 1 or search_space.strategies[family.strategy].linear()
    if not (isinstance(model := learner.model, Voting) and model.voters > 1 and linear):
        return None
    fits: dict[Any, Any] = {}
    models = {
        str(number): replace(learner, model=_Voter(model=model, number=number, fits=fits))
        for number in range(model.voters)
    }
    candidates = [Candidate(family._replace(model=name), candidate.views) for name in models]
    return replace(search_space, models=models), candidates
