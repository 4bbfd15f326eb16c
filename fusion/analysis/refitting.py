"""Lets an analysis fit and score candidates as the run did, without changing the run."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fusion.analysis.small_folds import SmallFold, cut_fold
from fusion.errors import InputError, nearest
from fusion.evaluation.evaluate import Evaluation
from fusion.evaluation.fitting.feature_selection import Selection
from fusion.evaluation.inference.scoring import merit
from fusion.evaluation.search.candidates import Candidate, Method, SearchSpace
from fusion.evaluation.search.scoreboard import Scoreboard
from fusion.evaluation.search.stepwise import stepwise
from fusion.evaluation.splits import Split
from fusion.interfaces import Exhibit, Floats, Mask, Model, Strategy, Subset
from fusion.registry import create
from fusion.tasks import Runner

MOST_FIRST_SPLITS = 5


class Refitting:
    """The part of `RunView` that fits and scores candidates. Nothing fitted here can be picked."""

    def __init__(self, evaluation: Evaluation, runner: Runner) -> None:
        self._evaluation, self._runner = evaluation, runner
        self._scoreboards: dict[tuple[Method, bool], Scoreboard] = {}

    @property
    def ranking(self) -> list[Candidate]:
        """Every candidate that was scored, best first."""
        return list(self._evaluation.ranking)

    @property
    def models(self) -> Mapping[str, Model]:
        """The run's models, by their label in the tables."""
        return {label: self._space.model(label) for label in self._space.models}

    @property
    def selections(self) -> Mapping[str, Selection]:
        """The cleansing, `selector` and `keep` that go with a model's label, where it has any."""
        return {name: each for name in self._space.models if (each := self._space.selection(name))}

    @property
    def strategies(self) -> Mapping[str, Strategy]:
        """The run's strategies, by their label in the tables."""
        return dict(self._space.strategies)

    @property
    def search(self) -> str:
        """How sets of views were searched: "exhaustive", "forward", "backward" or "together"."""
        return self._space.search

    @property
    def first_splits(self) -> list[Split]:
        """Up to five of the run's splits that have a score. K-fold stands in for leave-one-out."""
        scoreboard = self._evaluation.interval_scores
        scored = np.flatnonzero(~np.isnan(scoreboard.split_scores).all(axis=1)).tolist()
        splits = [scoreboard.splits[at] for at in scored] or scoreboard.splits
        return deepcopy(list(splits[:MOST_FIRST_SPLITS]))

    def candidate(
        self,
        views: Iterable[str] | None = None,
        *,
        features: str | None = None,
        strategy: str | None = None,
        model: str | None = None,
    ) -> Candidate:
        """Return a candidate, whether or not the run has scored it.

        Parameters
        ----------
        views : iterable of str, optional
            By default all the views of the feature set.
        features, strategy, model : str, optional
            By default those of the best candidate. A strategy or a model is a label of the run,
            or else any registered name. Such a model gets the best candidate's cleansing and
            selector.

        Returns
        -------
        Candidate
        """
        best, data = self._evaluation.ranking[0].family, self._space.data
        family = Method(features or best.features, strategy or best.strategy, model or best.model)
        if family.features not in data.sets:
            remedy = nearest(family.features, data.sets)
            raise InputError(f"There is no feature set '{family.features}'. {remedy}")
        known = {data.views[view]: view for view in self._space.views(family)}
        names = list(known if views is None else [views] if isinstance(views, str) else views)
        for name in names:
            if name not in known:
                raise InputError(f"There is no view '{name}'. {nearest(name, known)}")
        return Candidate(family, tuple(sorted({known[name] for name in names})))

    def describe(self, candidate: Candidate) -> dict[str, Any]:
        """Name a candidate's parts, as the summary does for the best one.

        Parameters
        ----------
        candidate : Candidate

        Returns
        -------
        dict
            Its `views`, `features`, `strategy` and `model`.
        """
        views = [self._space.data.views[view] for view in candidate.views]
        return {"views": views, **candidate.family._asdict()}

    def score(self, candidates: Sequence[Candidate], quick: bool = False) -> Floats:
        """Score candidates on the run's splits. Those that the run has scored cost nothing.

        Parameters
        ----------
        candidates : sequence of Candidate
        quick : bool
            Use only `first_splits`.

        Returns
        -------
        numpy.ndarray
            Each one's value of the first metric, or NaN if it could not be fitted. These values
            are not nested, so the best of several is too high to quote.
        """
        scored, values = self._evaluation.scoreboard, np.empty(len(candidates))
        new: dict[Method, list[int]] = {}
        for at, candidate in enumerate(candidates):
            place = scored.place.get(self._space.candidate(*candidate))
            if quick or place is None:
                new.setdefault(candidate.family, []).append(at)
            else:
                values[at] = scored.values[place]
        for family, places in new.items():
            if (family, quick) not in self._scoreboards:
                splits = self.first_splits if quick else scored.splits
                self._scoreboards[family, quick] = Scoreboard(
                    self._space_for(family),
                    splits,
                    scored.pooled and not quick,
                    self._runner,
                    "Scoring more candidates",
                )
            asked = [candidates[at] for at in places]
            values[places] = self._scoreboards[family, quick].values_of(asked)
        return values

    def search_views(
        self, candidate: Candidate, direction: Literal["forward", "backward"], quick: bool = False
    ) -> list[Candidate]:
        """Add or drop a candidate's views one at a time, taking the best step each time.

        Parameters
        ----------
        candidate : Candidate
        direction : {"forward", "backward"}
        quick : bool
            As for `score`.

        Returns
        -------
        list of Candidate
            The candidate after each step. A backward search starts with all the views.
        """

        def merits(asked: list[list[Subset]]) -> list[Floats]:
            options = [candidate._replace(views=subset) for subset in asked[0]]
            return [merit(self._space.metric, self.score(options, quick))]

        (path,) = stepwise([candidate.views], direction, merits)
        return [candidate._replace(views=subset) for subset, _ in path]

    def small_folds(self, method: Method, held_out_rows: int) -> list[SmallFold]:
        """Cut the run down to a few folds, so that explaining it costs the same for any cohort.

        Parameters
        ----------
        method : Method
            A candidate's `family`: the feature set, strategy and model to fit to all views.
        held_out_rows : int
            The most held-out rows of all folds together.

        Returns
        -------
        list of SmallFold
            One for the external test set, or else one for each of `first_splits`.
        """
        external, seed = self._space.data.is_external, self._evaluation.plan.seed
        splits = [Split(~external, external, seed)] if external.any() else self.first_splits
        space = self._space_for(method)
        return [cut_fold(space, method, split, held_out_rows // len(splits)) for split in splits]

    def training_fold(self, method: Method) -> SmallFold:
        """Return a small fold that holds nothing out, and trains on all but an external test set.

        Parameters
        ----------
        method : Method
            As for `small_folds`.

        Returns
        -------
        SmallFold
        """
        training = ~self._space.data.is_external
        split = Split(training, np.zeros_like(training), self._evaluation.plan.seed)
        return cut_fold(self._space_for(method), method, split, 0)

    def explain_strategy(self, folds: Sequence[SmallFold]) -> Sequence[Exhibit]:
        """Ask the strategy of these folds to show how it fuses the views.

        Parameters
        ----------
        folds : sequence of SmallFold
            From `small_folds`.

        Returns
        -------
        sequence of Exhibit
            What `Strategy.explain` returns.
        """
        # A lone task stays in this process, as it must: a drawing cannot be sent back.
        return self._runner.map(_explain_strategy, [folds])[0]

    def selected_features(self, candidates: Sequence[Candidate], most_splits: int) -> Mask:
        """Find which features each candidate's selector takes in the first splits.

        Folds that leave out one subject are nearly the same, so k-fold stands in for them.

        Parameters
        ----------
        candidates : sequence of Candidate
            With one feature set, and the run's own models and strategies.
        most_splits : int

        Returns
        -------
        numpy.ndarray
            A boolean array of (candidates, splits, features of the set).
        """
        splits = self._evaluation.interval_scores.splits[:most_splits]
        task = partial(_select_features, self._space, candidates)
        return np.stack(self._runner.map(task, splits, "Stability"), axis=1)

    @property
    def _space(self) -> SearchSpace:
        return self._evaluation.plan.search_space

    def _space_for(self, method: Method) -> SearchSpace:
        """Return the run's search space, with the method's strategy and model if it lacks them."""
        space = self._space
        if method.strategy not in space.strategies:
            space = replace(space, strategies={method.strategy: create(Strategy, method.strategy)})
        if method.model not in space.models:
            best = self._evaluation.ranking[0].family.model
            space = space.with_model(method.model, create(Model, method.model), best)
        return space


def _explain_strategy(folds: Sequence[SmallFold]) -> Sequence[Exhibit]:
    return folds[0].search_space.explain(folds[0].family, (each.as_trial() for each in folds))


def _select_features(space: SearchSpace, candidates: Sequence[Candidate], split: Split) -> Mask:
    fold = space.fold(candidates[0].family.features, split)
    return np.array([space.features_selected(fold, each) for each in candidates])
