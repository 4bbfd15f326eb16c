"""What each member of an ensemble, such as a forest's tree, would have predicted alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fusion.evaluation.fitting import sklearn_fit
from fusion.evaluation.fitting.feature_selection import Narrowed
from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.search.candidates import Candidate, SearchSpace
from fusion.interfaces import Floats, Model, Subset, Task


class _Voter(Model):
    """One member. All members of a model share its fits, each of which is made once."""

    smoother = True  # Only so that the fold asks `smooth` for the predictions.
    model: Model
    number: int
    fits: Any

    def estimator(self, task: Task, rows: int, features: int, seed: int) -> Any:
        return self.model.estimator(task, rows, features, seed)

    def smooth(self, fold: Any, subsets: Sequence[Subset]) -> Floats:
        return np.array([self._votes(fold, subset)[self.number] for subset in subsets])

    def _votes(self, fold: CachedFold, subset: Subset) -> Floats:
        train, test = (np.hstack([part[at] for at in subset]) for part in (fold.train, fold.test))
        targets, key = fold.targets, (fold.seed, train.tobytes(), test.tobytes())
        if key not in self.fits:
            votes = np.tile(targets.mean(axis=0), (self.model.voters, len(test), 1))
            if np.ptp(targets, axis=0).any() and np.ptp(train, axis=0).any():
                fitted = sklearn_fit.fit(
                    self.model, fold.task, train, targets, fold.seed, fold.subjects
                )
                own = self.model.votes(fitted, test)
                votes[..., targets.any(axis=0)] = own[..., int(fold.task == "binary") :]
            self.fits[key] = votes
        return np.asarray(self.fits[key])


def by_voter(
    search_space: SearchSpace, candidate: Candidate
) -> tuple[SearchSpace, list[Candidate]] | None:
    """A candidate for each member, whose mean prediction is `candidate`'s.

    None unless its model is an ensemble, and the views are fused without the labels.
    """
    family = candidate.family
    whole = search_space.models[family.model]
    model = whole.model if isinstance(whole, Narrowed) else whole
    linear = len(candidate.views) == 1 or search_space.strategies[family.strategy].linear()
    if model.voters < 2 or not linear:
        return None
    fits: dict[Any, Floats] = {}
    models: dict[str, Model] = {}
    for number in range(model.voters):
        voter = _Voter(model=model, number=number, fits=fits)
        models[str(number)] = voter if model is whole else whole.model_copy(update={"model": voter})
    candidates = [Candidate(family._replace(model=name), candidate.views) for name in models]
    return replace(search_space, models=models), candidates
