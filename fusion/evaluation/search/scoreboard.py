"""Runs the search over candidates on a set of splits, and keeps every prediction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from fusion.evaluation.fitting.feature_selection import kept
from fusion.evaluation.fitting.fold import Fold
from fusion.evaluation.inference.intervals import mean_of_defined
from fusion.evaluation.inference.scoring import agreement, merit, per_split, pooled
from fusion.evaluation.search.candidates import Candidate, Contest, Outcome, predict
from fusion.evaluation.search.stepwise import Path, all_subsets, stepwise
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats, Subset
from fusion.tasks import Runner


@dataclass
class Board:
    """Candidates with their held-out predictions and scores, in the order they were added."""

    contest: Contest
    splits: Sequence[Split]
    pooled: bool
    """Whether to score all splits' predictions together, not average the splits' scores."""
    runner: Runner | None = None
    """None inside a task."""
    stage: str = ""
    place: dict[Candidate, int] = field(default_factory=dict)
    values: Floats = field(default_factory=lambda: np.empty(0))
    paths: list[Path] = field(default_factory=list)
    """Of a stepwise search: one for each family that is searched."""
    failed: dict[Candidate, str] = field(default_factory=dict)
    """Why each candidate that could not be fitted in some split failed. It has no score."""
    _batches: list[list[Outcome]] = field(default_factory=list)
    _split_scores: list[Floats] = field(default_factory=list)
    _folds: dict[int, dict[str, Fold]] = field(default_factory=dict)

    @property
    def candidates(self) -> list[Candidate]:
        return list(self.place)

    @property
    def held(self) -> list[Outcome]:
        """For each split."""
        if len(self._batches) > 1:
            self._batches = [[_joined(parts) for parts in zip(*self._batches, strict=True)]]
        return self._batches[0]

    @property
    def split_scores(self) -> Floats:
        """(splits, candidates), of a board that is not pooled."""
        return np.concatenate(self._split_scores, axis=1)

    def add(self, candidates: Iterable[Candidate]) -> None:
        new = [candidate for candidate in dict.fromkeys(candidates) if candidate not in self.place]
        if not new:
            return
        contest = self.contest
        if self.runner:
            task = partial(predict, contest, new)
            held = self.runner.map(task, self.splits, self.stage, resumable=True)
        else:  # A stepwise search comes back to each fold, and finds its base models there.
            keep = contest.direction is not None
            held = [
                predict(contest, new, split, self._folds.setdefault(number, {}) if keep else None)
                for number, split in enumerate(self.splits)
            ]
        for outcome in reversed(held):
            self.failed |= outcome.failed
        scored = np.where([each in self.failed for each in new], np.nan, 1)
        if self.pooled:
            values = pooled(contest.data, contest.metric, held) * scored
        else:
            self._split_scores.append(per_split(contest.data, contest.metric, held) * scored)
            values = mean_of_defined(self._split_scores[-1])
        self.place.update({each: place for place, each in enumerate(new, len(self.place))})
        self.values = np.concatenate([self.values, values])
        self._batches.append(held)

    def values_of(self, candidates: Sequence[Candidate]) -> Floats:
        self.add(candidates)
        return self.values[[self.place[candidate] for candidate in candidates]]

    def search(self) -> "Board":
        """Add every single view, and what the contest's search visits."""
        contest = self.contest
        start: list[Candidate] = []
        for family in contest.families:
            views = contest.views(family)
            if contest.searched(family) and contest.search == "exhaustive":
                subsets = all_subsets(views)
            else:
                subsets = [(view,) for view in views] + [views] * (not contest.searched(family))
            start += [contest.candidate(family, subset) for subset in subsets]
        self.add(start)
        if contest.direction:
            families = [family for family in contest.families if contest.searched(family)]

            def score(options: list[list[Subset]]) -> list[Floats]:
                asked = [
                    [contest.candidate(family, subset) for subset in subsets]
                    for family, subsets in zip(families, options, strict=True)
                ]
                self.add(candidate for candidates in asked for candidate in candidates)
                return [merit(contest.metric, self.values_of(each)) for each in asked]

            self.paths = stepwise(list(map(contest.views, families)), contest.direction, score)
        return self

    def ranking(self) -> list[Candidate]:
        """Best first. Ties go to fewer views, fewer features, and then closer agreement."""
        candidates = self.candidates
        merits = np.nan_to_num(merit(self.contest.metric, self.values).round(12), nan=-np.inf)
        sizes = np.array([len(candidate.views) for candidate in candidates], float)
        models = self.contest.models
        widths = np.array([kept(models[each.family.model]) or 0 for each in candidates], float)
        closeness = agreement(self.contest.data, self.held).round(12)
        return [candidates[index] for index in np.lexsort((-closeness, widths, sizes, -merits))]


def _joined(parts: Sequence[Outcome]) -> Outcome:
    predicted = np.concatenate([part.predicted for part in parts])
    used = {candidate: views for part in parts for candidate, views in part.used.items()}
    failed = {candidate: why for part in parts for candidate, why in part.failed.items()}
    return Outcome(parts[0].units, parts[0].prior, predicted, used, failed)
