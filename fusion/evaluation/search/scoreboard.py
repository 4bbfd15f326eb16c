"""Runs the search over candidates on a set of splits, and keeps every prediction."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from math import sqrt

import numpy as np

from fusion.evaluation.fitting.fold import CachedFold
from fusion.evaluation.inference.intervals import mean_of_defined
from fusion.evaluation.inference.scoring import (
    HeldOut,
    agreement,
    merit,
    per_split,
    pooled,
    scores_calls,
    with_own_rules,
)
from fusion.evaluation.search.candidates import (
    Candidate,
    Method,
    SearchSpace,
    SplitPredictions,
    predict,
)
from fusion.evaluation.search.inner_rules import inner_rules
from fusion.evaluation.search.stepwise import Path, all_subsets, stepwise
from fusion.evaluation.splits import Split
from fusion.interfaces import Floats, Subset, ToleratesNoise
from fusion.tasks import Runner

CLEAR_T = 3.0
"""Held-out predictions clearly follow the labels if their correlation has this t statistic.
Cross-validation about doubles its variance, so for one candidate this is close to p = 0.02."""


@dataclass
class Scoreboard:
    """Candidates with their held-out predictions and scores, in the order they were added."""

    search_space: SearchSpace
    splits: Sequence[Split]
    pooled: bool
    """Whether to score all splits' predictions together, not average the splits' scores."""
    runner: Runner | None = None
    """Runs the splits in parallel. It is None where the scoreboard is itself inside a task."""
    stage: str = ""
    is_inner: bool = False
    """Whether it only serves a choice among training subjects. They then fit their own rules."""
    place: dict[Candidate, int] = field(default_factory=dict)
    values: Floats = field(default_factory=lambda: np.empty(0))
    paths: list[Path] = field(default_factory=list)
    """The path of a stepwise search, for each family that is searched."""
    failed: dict[Candidate, str] = field(default_factory=dict)
    """Why each candidate that could not be fitted in some split failed. It has no score."""
    inner_rules: dict[Candidate, Floats] = field(default_factory=dict)
    """Each split's rule for calling classes, for the candidates that have needed one."""
    _batches: list[list[SplitPredictions]] = field(default_factory=list)
    _split_scores: list[Floats] = field(default_factory=list)
    _folds: dict[int, dict[str, CachedFold]] = field(default_factory=dict)

    @property
    def candidates(self) -> list[Candidate]:
        return list(self.place)

    @property
    def held(self) -> list[SplitPredictions]:
        """The predictions of all candidates, for each split."""
        if len(self._batches) > 1:
            self._batches = [[_joined(parts) for parts in zip(*self._batches, strict=True)]]
        return self._batches[0]

    @property
    def split_scores(self) -> Floats:
        """The scores as (splits, candidates). A pooled scoreboard has none."""
        return np.concatenate(self._split_scores, axis=1)

    def add(self, candidates: Iterable[Candidate]) -> None:
        new = [candidate for candidate in dict.fromkeys(candidates) if candidate not in self.place]
        if not new:
            return
        search_space = self.search_space
        if self.runner:
            task = partial(predict, search_space, new)
            held = self.runner.map(task, self.splits, self.stage, resumable=True)
        else:  # A stepwise search comes back to each fold, and finds its base models there.
            keep = search_space.direction is not None
            held = [
                predict(
                    search_space, new, split, self._folds.setdefault(number, {}) if keep else None
                )
                for number, split in enumerate(self.splits)
            ]
        if self.is_inner:
            held = with_own_rules(search_space.data, search_space.metric, held)
        elif scores_calls(search_space.data, search_space.metric):
            pairs = zip(held, self._rules_of(new), strict=True)
            held = [replace(each, rules=rules) for each, rules in pairs]
        for outcome in reversed(held):
            self.failed |= outcome.failed
        scored = np.where([each in self.failed for each in new], np.nan, 1)
        if self.pooled:
            values = pooled(search_space.data, search_space.metric, held) * scored
        else:
            self._split_scores.append(
                per_split(search_space.data, search_space.metric, held) * scored
            )
            values = mean_of_defined(self._split_scores[-1])
        self.place.update({each: place for place, each in enumerate(new, len(self.place))})
        self.values = np.concatenate([self.values, values])
        self._batches.append(held)

    def with_rules(self, candidates: Sequence[Candidate]) -> list[HeldOut]:
        """Return these candidates' predictions, with the rules of the training subjects."""
        places = [self.place[each] for each in candidates]
        if not self.search_space.data.outcome.has_threshold:
            return [HeldOut(each.units, each.prior, each.predicted[places]) for each in self.held]
        return [
            HeldOut(each.units, each.prior, each.predicted[places], rules=rules)
            for each, rules in zip(self.held, self._rules_of(candidates), strict=True)
        ]

    def _rules_of(self, candidates: Sequence[Candidate]) -> Floats:
        """Return the rules as (splits, candidates, ...). New ones cost inner folds."""
        if new := [each for each in dict.fromkeys(candidates) if each not in self.inner_rules]:
            task = partial(inner_rules, self.search_space, new)
            if self.runner:
                found = self.runner.map(task, self.splits, "Thresholds", resumable=True)
            else:
                found = list(map(task, self.splits))
            self.inner_rules.update(zip(new, np.stack(found, axis=1), strict=True))
        return np.stack([self.inner_rules[each] for each in candidates], axis=1)

    def values_of(self, candidates: Sequence[Candidate]) -> Floats:
        self.add(candidates)
        return self.values[[self.place[candidate] for candidate in candidates]]

    def search(self) -> "Scoreboard":
        """Add every single view, and every subset of views that the search visits."""
        search_space = self.search_space
        start: list[Candidate] = []
        for family in search_space.families:
            views = search_space.views(family)
            if search_space.searched(family) and search_space.search == "exhaustive":
                subsets = all_subsets(views)
            else:
                subsets = [(view,) for view in views]
                if not search_space.searched(family):
                    subsets.append(views)
            start += [search_space.candidate(family, subset) for subset in subsets]
        self.add(start)
        if search_space.direction:
            searched = filter(search_space.searched, search_space.families)
            self.paths = self.walk([(each, search_space.views(each), ()) for each in searched])
        return self

    def walk(self, walkers: Sequence[tuple[Method, Subset, Subset]]) -> list[Path]:
        """Search stepwise. Each walker has a family, the views to search, and views to keep."""
        search_space = self.search_space

        def score(options: list[list[Subset]]) -> list[Floats]:
            asked = [
                [search_space.candidate(family, tuple(sorted(kept + each))) for each in subsets]
                for (family, _, kept), subsets in zip(walkers, options, strict=True)
            ]
            self.add(candidate for candidates in asked for candidate in candidates)
            return [merit(search_space.metric, self.values_of(each)) for each in asked]

        assert search_space.direction
        return stepwise([views for _, views, _ in walkers], search_space.direction, score)

    def fork(self) -> "Scoreboard":
        """Return a scoreboard that starts from these predictions, and can grow by itself."""
        growing = "place", "failed", "inner_rules", "_batches", "_split_scores"
        return replace(self, **{name: copy(getattr(self, name)) for name in growing})

    def ranking(self) -> list[Candidate]:
        """Return the candidate to use, and then the others by their scores.

        It is the one with the top score, if that clearly follows the labels. Otherwise its lead is
        mostly luck, and a model that `ToleratesNoise` does better on new subjects with all views.
        """
        ranking, correlation = self._sort()
        space, top = self.search_space, ranking[0].family
        units = len(np.unique(np.concatenate([each.units for each in self.held])))
        is_clear = correlation > CLEAR_T / sqrt(max(units - 2, 0) + CLEAR_T**2)
        if is_clear or not isinstance(space.model(top.model), ToleratesNoise):
            return ranking
        whole = (
            each
            for each in ranking
            if (each.family.features, each.family.model) == (top.features, top.model)
            and each.views == space.views(top)
            and each not in self.failed
        )
        return list(dict.fromkeys([next(whole, ranking[0]), *ranking]))

    def by_score(self) -> list[Candidate]:
        """Sort the candidates by their scores, best first.

        Ties go to fewer views, then to fewer features, and then to closer agreement with the truth.
        """
        return self._sort()[0]

    def _sort(self) -> tuple[list[Candidate], float]:
        """Return the candidates by score, and the first one's correlation with the labels."""
        candidates = self.candidates
        merits = np.nan_to_num(merit(self.search_space.metric, self.values).round(12), nan=-np.inf)
        sizes = np.array([len(candidate.views) for candidate in candidates], float)
        models = self.search_space.models
        widths = np.array([models[each.family.model].keep or 0 for each in candidates], float)
        closeness = agreement(self.search_space.data, self.held).round(12)
        order = np.lexsort((-closeness, widths, sizes, -merits))
        return [candidates[index] for index in order], float(closeness[order[0]])


def _joined(parts: Sequence[SplitPredictions]) -> SplitPredictions:
    predicted = np.concatenate([part.predicted for part in parts])
    # A strategy that chooses its views is given all of them in the first batch.
    used = parts[0].used
    failed = {candidate: why for part in parts for candidate, why in part.failed.items()}
    known = [part.rules for part in parts if part.rules is not None]
    rules = np.concatenate(known) if known else None
    return SplitPredictions(parts[0].units, parts[0].prior, predicted, used, failed, rules=rules)
